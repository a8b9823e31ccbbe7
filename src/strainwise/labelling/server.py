"""The page's web server: loopback only, and only for a browser that knows the start-up address."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from strainwise.errors import StrainwiseError, checked
from strainwise.labelling.requests import Change, NewClass, OfFile, View
from strainwise.labelling.workbench import Workbench

Asked = TypeVar("Asked", bound=BaseModel)
Handler = Callable[[Request], Awaitable[Response]]

MAX_REQUEST_BYTES = 1 << 20
_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """Listens from the moment that it is made, and answers during `run`. Port 0 takes a free one."""

    def __init__(self, workbench: Workbench, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise StrainwiseError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another."
            ) from error
        # Small answers would otherwise wait 40 ms for the browser's acknowledgement of their headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://127.0.0.1:{self._socket.getsockname()[1]}/?token={token}"
        config = uvicorn.Config(
            _application(workbench, token),
            log_level="warning",
            ws="none",
            lifespan="off",
            proxy_headers=False,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _application(workbench: Workbench, token: str) -> Starlette:
    async def guard(request: Request, proceed: Handler) -> Response:
        # The token travels in addresses, since a cookie would also go to every other port of this host.
        given = request.scope["path"].split("/")[1] or request.query_params.get("token", "")
        own = f"http://{request.headers['host']}"
        if not secrets.compare_digest(given.encode(), token.encode()):
            return PlainTextResponse("Open the address that `strainwise label` printed, token included.", 403)
        if request.headers.get("origin", own) != own:
            return PlainTextResponse("Requests from other pages are refused.", 403)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    page = (_STATIC / "index.html").read_text(encoding="utf-8").replace("TOKEN", token)
    plotly = str(files("plotly") / "package_data" / "plotly.min.js")
    routes = [
        Route("/plotly.js", lambda _: FileResponse(plotly, media_type="text/javascript")),
        Route("/api/files", lambda _: JSONResponse(workbench.files()), methods=["POST"]),
        _api("/api/describe", OfFile, workbench.describe),
        _api("/api/state", OfFile, workbench.state),
        _api("/api/view", View, workbench.view),
        _api("/api/change", Change, workbench.change),
        _api("/api/class", NewClass, workbench.add_class),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return Starlette(
        routes=[Route("/", lambda _: HTMLResponse(page)), Mount(f"/{token}", routes=routes)],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False),
            Middleware(BaseHTTPMiddleware, dispatch=guard),
        ],
        max_body_size=MAX_REQUEST_BYTES,
    )


def _api(path: str, form: type[Asked], answer: Callable[[Asked], Any]) -> Route:
    async def handle(request: Request) -> Response:
        try:
            with checked("Bad request"):
                asked = form.model_validate_json(await request.body())
            return JSONResponse(await run_in_threadpool(answer, asked))
        except (StrainwiseError, OSError) as error:
            return PlainTextResponse(str(error), 400)

    return Route(path, handle, methods=["POST"])
