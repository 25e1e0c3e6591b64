"""The routes of the service."""

from collections.abc import AsyncIterator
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
from kouyin.errors import KouyinError, UsageError
from kouyin.model import Model
from kouyin.result import Result
from kouyin.server import reference
from kouyin.server.call import Call
from kouyin.server.guard import Guard, Linger
from kouyin.server.pages import add_pages
from kouyin.server.protocol import IdentifyOptions, Options, Reply, SoundsOptions, wording
from kouyin.server.service import Service
from kouyin.server.settings import Settings
from kouyin.server.upload import Upload
from kouyin.sounds.measure import measure
from kouyin.sounds.profile import SoundProfile
from kouyin.sounds.text import parse, passage
from kouyin.voices import Diarisation, Voiceprint
from kouyin.voices.rttm import parse_turns, to_rttm
from kouyin.words import notice

_CallId = Annotated[str, Path(description="As the call named itself.")]
_REFUSED = (HTTPException, RequestValidationError, KouyinError, ClientDisconnect, Exception)
# FastAPI would hand requests to any OpenTelemetry exporter that the environment sets up.
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def create_app(model: Model, settings: Settings) -> FastAPI:
    service = Service(model, settings)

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
        exception_handlers=dict.fromkeys(_REFUSED, service.refuse),
    )
    app.add_middleware(Guard, settings=settings, refuse=service.refuse)
    app.add_middleware(Linger)
    add_pages(app)
    reference.add_reference(app, settings)

    @app.post("/identify", **reference.IDENTIFY)
    async def identify(request: Request, options: Annotated[IdentifyOptions, Query()]) -> Response:
        """Judge one recording: the body itself, or the file of a form. A form's file is read by
        its name, so that call.ulaw needs no option. The form may also hold ignore_voice, a sample
        of a voice that is to have no vote, and turns, an RTTM file from another diariser."""
        listening, priors = options.listening(settings.max_seconds), options.priors_by_label()
        model.decision.hierarchy.priors(priors)  # refuse bad ones before the work
        how = Diarisation(options.by_voice, options.voices)
        if options.format == "rttm" and not how.by_voice:
            raise UsageError(notice("needs_by_voice"))

        def job(upload: Upload) -> list[Result]:
            recording, rttm = Recording(upload.audio, listening, upload.name), upload.text("turns")
            turns = None if rttm is None else parse_turns(rttm.splitlines(), "turns", of_one=True)
            samples = upload.samples("ignore_voice", options.whole(settings.max_seconds))
            ignored = (*service.ignored, *map(Voiceprint.of, samples))
            scored = model.score(recording, replace(how, turns=turns, ignored=ignored))
            place: dict[str, Any] = recording.place | {"path": upload.name}
            if how.by_voice:
                return model.decide_voices(scored, priors, place)
            return [replace(model.decide([scored], priors), **place)]

        results = await service.work_on(request, options, job, ("ignore_voice", "turns"))
        reply = service.reply(request, results, listed=how.by_voice)
        if options.format == "rttm" and reply.status_code == 200:
            return PlainTextResponse("".join(map(to_rttm, results)))
        return reply

    @app.post("/sounds", **reference.SOUNDS)
    async def sounds(request: Request, options: Annotated[SoundsOptions, Query()]) -> Reply:
        """Measure which sounds a reader keeps apart. The text may also be a part of the form."""
        listening = options.listening(settings.max_seconds)

        def job(upload: Upload) -> SoundProfile:
            text = options.text if "text" not in upload.parts else upload.text("text")
            profile = measure(Recording(upload.audio, listening, upload.name), text)
            return replace(profile, path=upload.name)

        return service.reply(request, [await service.work_on(request, options, job, ["text"])])

    @app.get("/passage", **reference.PUBLIC)
    def text_to_read() -> Reply:
        """The text to read for /sounds, and its pieces with their pinyin. It needs no token."""
        pieces = [{"text": piece.text, "pinyin": piece.pinyin} for piece in parse(passage())]
        return Reply({"text": passage(), "pieces": pieces})

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await Call(socket, service).take()

    @app.get("/calls/{id:path}", **reference.CALLS)
    async def calls(request: Request, id: _CallId) -> Reply:
        """The latest result of a live call, or the last of one that has just ended."""
        result = service.recent.latest(id).worded(wording(request))
        return Reply(result.to_dict(), headers={"Cache-Control": "no-store"})

    @app.post("/calls/{id:path}/ignore_voice", **reference.IGNORE_VOICE)
    async def ignore_voice(
        request: Request, id: _CallId, options: Annotated[Options, Query()]
    ) -> None:
        """Take away a voice's vote in a live call, given a sample of it, until the call ends."""
        call = service.recent.live(id)
        listening = options.whole(settings.max_seconds)

        def job(upload: Upload) -> Voiceprint:
            return Voiceprint.of(Recording(upload.audio, listening, upload.name))

        call.ignore(await service.work_on(request, options, job))

    @app.get("/model", name="model")
    async def describe() -> Reply:
        """The model's labels, settings, training data and validation figures."""
        return Reply(model.describe())

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus: results by status and reason, delays, queues and calls."""
        text = generate_latest(service.monitor.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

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
