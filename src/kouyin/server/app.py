"""The routes of the service."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Path, Query, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from kouyin.audio.recording import Recording
from kouyin.errors import KouyinError
from kouyin.model import Model
from kouyin.server import reference
from kouyin.server.call import Call
from kouyin.server.guard import Guard, Linger
from kouyin.server.pages import add_pages
from kouyin.server.protocol import Options, Reply, UploadOptions, wording
from kouyin.server.service import Service
from kouyin.server.settings import Settings
from kouyin.server.upload import Upload, read_upload, while_awaited

# FastAPI would hand requests to any OpenTelemetry exporter that the environment sets up.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def create_app(model: Model, settings: Settings) -> FastAPI:
    service = Service(model, settings)
    monitor = service.monitor

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.uploads.threads, service.calls.threads:
            yield

    app = FastAPI(
        title="kouyin",
        version=version("kouyin"),
        description=reference.DESCRIPTION,
        docs_url=None,  # the stock pages load scripts from a CDN
        redoc_url=None,
        servers=[{"url": "."}],  # a proxy may add a prefix
        telemetry=_NO_TELEMETRY,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, KouyinError, Exception), service.refuse
        ),
    )
    app.add_middleware(Guard, settings=settings, refuse=service.refuse)
    app.add_middleware(Linger)
    add_pages(app)
    reference.add_reference(app, settings)

    async def judge(request: Request, options: Options, job: Callable[[Upload], Any]) -> Response:
        """Reply with what `job` makes of the upload on a thread: a result, or a list of them."""
        route = request.scope["route"].name
        try:
            with service.uploads.place():  # before the body is read, or bodies would fill memory
                upload = await read_upload(request, settings, type(options).model_fields)
                with monitor.delay.labels(route).time():
                    made = await while_awaited(request, service.uploads.run(lambda: job(upload)))
        except ClientDisconnect:
            monitor.abandoned.inc()
            return Response(status_code=400)
        results = made if isinstance(made, list) else [made]
        rows = [replace(r, path=upload.name).worded(wording(request)).to_dict() for r in results]
        for row in rows:
            monitor.record(route, row)
        if rows[0]["status"] == "error":
            return Reply(rows[0], 413 if rows[0]["reason"] == "too_large" else 422)
        return Reply(rows if isinstance(made, list) else rows[0])

    @app.post("/identify", **reference.IDENTIFY)
    async def identify(request: Request, options: Annotated[UploadOptions, Query()]) -> Response:
        """Judge one recording: the body itself, or the file of a form. A form's file is read by
        its name, so that call.ulaw needs no option."""
        listening, priors = options.listening(settings.max_seconds), options.priors_by_label()
        model.decision.hierarchy.priors(priors)  # refuse bad ones before the work

        def job(upload: Upload) -> Any:
            recording = Recording(upload.audio, listening, upload.name)
            return replace(model.decide([model.score(recording)], priors), **recording.place)

        return await judge(request, options, job)

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await Call(socket, service).take()

    @app.get("/calls/{id:path}", **reference.CALLS)
    async def calls(
        request: Request, id: Annotated[str, Path(description="As the call named itself.")]
    ) -> Reply:
        """The latest result of a live call, or the last of one that has just ended."""
        result = service.recent.latest(id).worded(wording(request))
        return Reply(result.to_dict(), headers={"Cache-Control": "no-store"})

    @app.get("/model", name="model")
    async def describe() -> Reply:
        """The model's labels, settings, training data and validation figures."""
        return Reply(model.describe())

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus: results by status and reason, delays, queues and calls."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/limits", **reference.PUBLIC)
    async def limits() -> Reply:
        """An upload's max_bytes and max_seconds, and its timeout. It needs no token."""
        names = ("max_bytes", "max_seconds", "timeout")
        return Reply({name: getattr(settings, name) for name in names})

    @app.get("/health", **reference.PUBLIC)
    async def health() -> Reply:
        """Answers once the model is ready, whatever the Host. It needs no token."""
        return Reply({"status": "ok"})

    return app
