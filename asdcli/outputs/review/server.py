"""Serving one run to the user's own browser, and to nothing else."""

import secrets
import socket
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asdcli.core.errors import AsdError, InputError
from asdcli.core.files import AnyPath
from asdcli.outputs.review import playback
from asdcli.outputs.review.session import Outdated, Session
from asdcli.runs.run import Run, find_run

_HERE = Path(__file__).parent
_SHARED = _HERE.parent / "pages"
_FILES = {
    "": _HERE / "page.html",
    **{name: _HERE / name for name in ("page.css", "page.js", "lanes.js", "player.js")},
    **{name: _SHARED / name for name in ("common.css", "common.js")},
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; img-src data:; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def review(
    run: Run | AnyPath | None = None, *, port: int = 0, ready: Callable[[str], None]
) -> None:
    """Serve a run on this machine until Ctrl-C. `ready` is given the page's secret address."""
    secret = secrets.token_urlsafe(24)
    app = _app(find_run(run), secret)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot use port {port} ({error.strerror}). Choose another --port, or leave it out."
        ) from error
    with listener:
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            _guarded(app, port, secret),
            lifespan="off",
            ws="none",
            log_level="critical",
            timeout_graceful_shutdown=1,
        )
        ready(f"http://127.0.0.1:{port}/{secret}/")
        uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, port: int, secret: str) -> ASGIApp:
    """Other sites can reach loopback through the browser, by their own name or origin."""
    hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        own = f"http://{headers.get('host')}"
        origin = headers.get("origin", own if scope["method"] in ("GET", "HEAD") else "")
        given = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        knows_secret = secrets.compare_digest(given, secret.encode())

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        allowed = knows_secret and headers.get("host") in hosts and origin == own
        refusal = PlainTextResponse("Open the address that asd review printed.", 403)
        await (app if allowed else refusal)(scope, receive, with_headers)

    return guard


def _app(run: Run, secret: str) -> Starlette:
    info, sound, session = run.video(), run.sound(), Session(run)
    session.state()  # so that a run that cannot be read is refused before the browser opens
    converted = lru_cache(16)(partial(playback.converted, info, sound))
    about = {
        "title": info.path.name.encode(errors="replace").decode(),
        "span": run.manifest.span,
        "fps": info.fps,
        "piece": playback.PIECE,
        "direct": playback.plays_as_it_is(info, sound),
        "offset": run.offsets().describe(),
    }
    editing, converting = Lock(), Lock()

    def state(request: dict | None = None) -> Response:
        with editing:
            return JSONResponse(session.state() if request is None else session.change(request))

    async def change(request: Request) -> Response:
        try:
            asked = dict(await request.json())
        except (ValueError, TypeError):
            return JSONResponse({"error": "A change must be a JSON object."}, 400)
        return await run_in_threadpool(state, asked)

    def piece(request: Request) -> Response:
        start = (number := request.path_params["number"]) * playback.PIECE
        boxes = session.boxes(start, start + playback.PIECE)
        return JSONResponse({"boxes": boxes, "peaks": playback.peaks(sound, number)})

    def video(request: Request) -> Response:
        with converting:
            return Response(converted(request.path_params["number"]), media_type="video/mp4")

    def file(path: Path, kind: str) -> Callable[[Request], Response]:
        return lambda _: FileResponse(path, media_type=kind)

    routes = [
        *(Route(f"/{name}", file(path, _TYPES[path.suffix])) for name, path in _FILES.items()),
        Route("/about", lambda _: JSONResponse(about)),
        Route("/state", lambda _: state()),
        Route("/change", change, methods=["POST"]),
        Route("/piece/{number:int}", piece),
        Route("/video/{number:int}", video),
        Route("/source", file(info.path, "video/mp4")),
    ]
    return Starlette(
        routes=[Mount(f"/{secret}", routes=routes)], exception_handlers={AsdError: _error}
    )


def _error(_: Request, error: Exception) -> Response:
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, 409 if isinstance(error, Outdated) else 400)
