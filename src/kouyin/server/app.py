"""The routes of the service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from kouyin.audio.recording import Recording
from kouyin.errors import KouyinError
from kouyin.model import Model
from kouyin.result import Result
from kouyin.server.call import take_call
from kouyin.server.capacity import Capacity
from kouyin.server.guard import Guard, Linger
from kouyin.server.pages import add_pages
from kouyin.server.protocol import HTTP, Reply, UploadOptions, refusal
from kouyin.server.settings import Settings
from kouyin.server.upload import read_upload
from kouyin.workers import cores

_DESCRIPTION = """\
Tells which accent speech sounds like, never where a person is from. Every refusal is a result \
whose status is "error". If the server has a token, send "Authorization: Bearer TOKEN".

Live calls use the WebSocket /stream, with the options sample_rate, encoding and priors. Send \
headerless mono audio as binary messages, then the text "end". Each reply is JSON with an event \
(update, confident, final or error) and a result."""
_FILE = {"type": "string", "format": "binary"}
_BODIES = {
    "application/octet-stream": {"schema": _FILE},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
}
_REPLIES = {
    200: "The audio was read. The result's status says what came of it.",
    400: "An option or the form is wrong.",
    401: "The token is missing or wrong.",
    403: "The request came from another site's page, or named an unknown host.",
    408: "The upload took too long.",
    413: "The body is too large, or the audio too long.",
    422: "The body is not audio that can be read.",
    503: "The queue is full. Try again after the seconds in Retry-After.",
}
# FastAPI would hand requests to any OpenTelemetry exporter that the environment sets up.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def create_app(model: Model, settings: Settings) -> FastAPI:
    workers = settings.workers or cores()
    uploads = Capacity(workers, workers + settings.queue)
    calls = Capacity(workers, settings.max_calls)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with uploads.threads, calls.threads:
            yield

    async def refuse(_: Request, error: Exception) -> Reply:
        return refusal(error)

    app = FastAPI(
        title="kouyin",
        version=version("kouyin"),
        description=_DESCRIPTION,
        docs_url=None,  # the stock pages load scripts from a CDN
        redoc_url=None,
        telemetry=_NO_TELEMETRY,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(
            (HTTPException, RequestValidationError, KouyinError, Exception), refuse
        ),
    )
    app.add_middleware(Guard, settings=settings)
    app.add_middleware(Linger)
    add_pages(app)

    @app.post(
        "/identify",
        responses={code: {"description": text, "model": Result} for code, text in _REPLIES.items()},
        openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
    )
    async def identify(request: Request, options: Annotated[UploadOptions, Query()]) -> Reply:
        """Judge one recording: the body itself, or the one file of a form."""
        listening, priors = options.listening(settings.max_seconds), options.priors_by_label()
        model.decision.hierarchy.priors(priors)  # refuse bad ones before the work
        with uploads.place():  # before the body is read, or waiting bodies would fill memory
            audio, name = await read_upload(request, settings)
            with audio:
                recording = Recording(audio, listening, name)
                scored = await uploads.run(partial(model.scorer.score, recording))
        place: dict[str, Any] = recording.place | {"path": name}
        result = replace(model.decide([scored], priors), **place).worded(HTTP)
        failed = 413 if result.reason == "too_large" else 422
        return Reply(result.to_dict(), failed if result.status == "error" else 200)

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await take_call(socket, model, calls, settings.timeout)

    @app.get("/model", name="model")
    async def describe() -> Reply:
        """The model's labels, settings, training data and validation figures."""
        return Reply(model.describe())

    @app.get("/health")
    async def health() -> Reply:
        """Answers once the model is ready. It needs no token."""
        return Reply({"status": "ok"})

    return app
