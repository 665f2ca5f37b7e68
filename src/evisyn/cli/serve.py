"""`evisyn serve`."""

from typing import Annotated

from typer import Option

from evisyn.cli.running import reporting_errors, say


def serve(
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port; 0 takes any that is free.")
    ] = 8642,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open the browser.")] = False,
) -> None:
    """Open the web app, which runs on this computer alone."""
    import webbrowser
    from threading import Thread

    from evisyn.web import server

    with reporting_errors():
        listener = server.listen(port)
    address = "http://{}:{}/".format(*listener.getsockname())
    say(f"evisyn is at {address} (Ctrl-C stops it).")
    if not no_browser:
        Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.run(listener)
