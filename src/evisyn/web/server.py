"""Running the app on the loopback address."""

import socket
import sys
import warnings
from contextlib import suppress

import uvicorn

from evisyn.errors import InputError, UnreliableWarning
from evisyn.web.app import create_app

HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """No other port is tried, because a browser keeps each port's work apart."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used ({error.strerror}). If evisyn is already running, open "
            f"http://{HOST}:{port}/. Otherwise choose another with --port."
        ) from None
    # Without this, a reply's body waits up to 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(listener: socket.socket) -> None:
    """Serve until Ctrl-C."""
    # The pages show these themselves.
    warnings.simplefilter("ignore", UnreliableWarning)
    # A preview must not queue behind a thread that is drawing a figure.
    sys.setswitchinterval(0.0005)
    config = uvicorn.Config(
        create_app(), log_level="warning", ws="none", timeout_graceful_shutdown=1
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run(sockets=[listener])
