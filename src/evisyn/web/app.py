"""The application: its four pages, their routes, and how errors reach them."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from evisyn.errors import InputError, SamplingError
from evisyn.examples import Example, examples
from evisyn.formats.kinds import kind_of_file
from evisyn.web import audit, diagnose, network, trial, uploads
from evisyn.web.guard import MAX_UPLOAD_BYTES, Guard
from evisyn.web.jobs import Jobs
from evisyn.web.render import environment
from evisyn.web.work import AbandonedError

PAGES = {"trial": "Trial", "tests": "Tests", "network": "Network", "audit": "Audit"}


def _page_of(example: Example) -> str:
    if kind_of_file(example.path) == "network":
        return "network"
    return {"trial": "trial", "diagnose": "tests"}.get(example.command, "audit")


def _page(page: str) -> HTMLResponse:
    if page not in PAGES:
        raise HTTPException(404)
    own = [example for example in examples().values() if _page_of(example) == page]
    template = environment().get_template(f"{page}.html")
    return HTMLResponse(
        template.render(page=page, pages=PAGES, examples=own, upload_limit=MAX_UPLOAD_BYTES)
    )


async def _explained(request: Request, error: Exception) -> JSONResponse:
    """Bad input is an ordinary answer, so its status is 200 and the browser logs no failure."""
    if isinstance(error, uploads.MissingUploadError):
        return JSONResponse({"missing": str(error)})
    message = request.app.state.uploads.shown(str(error))
    return JSONResponse({"error": message, "field": getattr(error, "field", None)})


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with TemporaryDirectory(prefix="evisyn-", ignore_cleanup_errors=True) as folder:
        app.state.uploads, app.state.jobs = uploads.Uploads(Path(folder)), Jobs()
        try:
            yield
        finally:
            app.state.jobs.close()


def create_app() -> FastAPI:
    app = FastAPI(lifespan=_lifespan, openapi_url=None)
    app.add_middleware(Guard)
    for error in (InputError, SamplingError, AbandonedError, uploads.MissingUploadError):
        app.add_exception_handler(error, _explained)
    for module in (uploads, trial, diagnose, network, audit):
        app.include_router(module.router)
    report_css = environment().get_template("report.css").render()
    app.get("/report.css")(lambda: Response(report_css, media_type="text/css"))
    app.get("/")(lambda: RedirectResponse("/trial"))
    app.get("/{page}")(_page)
    # Windows may list scripts as plain text, which a browser will not run.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    app.mount("/static", StaticFiles(packages=[("evisyn.web", "static")]))
    return app
