"""Which requests the server answers, and what its pages are allowed to load."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES, MAX_FORM_BYTES = 100_000_000, 4_000_000
UPLOAD_PATH = "/files"
# Any other name that reaches this server is one that a stranger's DNS has pointed at it.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-cache",
}


def _refusal(scope: Scope) -> tuple[int, str] | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return 403, "This server answers only at 127.0.0.1 or localhost."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return 403, "This server answers only its own pages."
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    limit = MAX_UPLOAD_BYTES if scope["path"] == UPLOAD_PATH else MAX_FORM_BYTES
    if int(headers.get("content-length", 0)) > limit:
        return 413, f"This is over the limit of {limit // 10**6} MB. Use the command line for it."
    return None


class Guard:
    """Refuses a request from its headers, before any of its body is read."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self.app
        if scope["type"] == "http" and (refusal := _refusal(scope)):
            answer = JSONResponse({"error": refusal[1]}, refusal[0])
        await answer(scope, receive, send_with_headers)
