"""The web server of `plot` and `label`: loopback only, and only for a browser that knows the token."""

import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Protocol, get_type_hints

import jinja2
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from strainwise.errors import StrainwiseError, checked

Handler = Callable[[Request], Awaitable[Response]]
Answer = Callable[[Any], Any]

MAX_REQUEST_BYTES = 1 << 20
_PACKAGE = Path(__file__).parents[1]
# Not Python's `mimetypes`: on Windows that asks the registry, which may call a script plain text.
_MEDIA = {".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Page(Protocol):
    """A `template` in this project, and the methods that its scripts may call as `api/NAME`.

    Each method has one parameter `asked`, whose type is the Pydantic model of its request.
    """

    template: str

    def answers(self) -> Sequence[Answer]: ...


class Server:
    """Listens from the moment that it is made, and answers during `run`. Port 0 takes a free one."""

    def __init__(self, page: Page, port: int = 0) -> None:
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
            _application(page, token),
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


def _application(page: Page, token: str) -> Starlette:
    async def guard(request: Request, proceed: Handler) -> Response:
        # The token travels in addresses, since a cookie would also go to every other port of this host.
        given = request.scope["path"].split("/")[1] or request.query_params.get("token", "")
        own = f"http://{request.headers['host']}"
        if not secrets.compare_digest(given.encode(), token.encode()):
            return PlainTextResponse("Open the address that the command printed, token included.", 403)
        if request.headers.get("origin", own) != own:
            return PlainTextResponse("Requests from other pages are refused.", 403)
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_PACKAGE), autoescape=True)
    html = templates.get_template(page.template).render(token=token)
    routes = [
        _file("plotly.js", Path(str(files("plotly") / "package_data" / "plotly.min.js"))),
        *(
            _file(p.relative_to(_PACKAGE).as_posix(), p)
            for end in _MEDIA
            for p in _PACKAGE.glob(f"*/static/*{end}")
        ),
        *map(_api, page.answers()),
    ]
    return Starlette(
        routes=[Route("/", lambda _: HTMLResponse(html)), Mount(f"/{token}", routes=routes)],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"], www_redirect=False),
            Middleware(BaseHTTPMiddleware, dispatch=guard),
        ],
        max_body_size=MAX_REQUEST_BYTES,
    )


def _file(name: str, path: Path) -> Route:
    return Route(f"/{name}", lambda _: FileResponse(path, media_type=_MEDIA[path.suffix]))


def _api(answer: Answer) -> Route:
    form = get_type_hints(answer)["asked"]

    async def handle(request: Request) -> Response:
        try:
            with checked("Bad request"):
                asked = form.model_validate_json(await request.body())
            return JSONResponse(await run_in_threadpool(answer, asked))
        except (StrainwiseError, OSError) as error:
            return PlainTextResponse(str(error), 400)

    return Route(f"/api/{answer.__name__}", handle, methods=["POST"])
