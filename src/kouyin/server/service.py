"""What all requests and calls share."""

from collections.abc import Callable, Collection, Sequence

from starlette.requests import ClientDisconnect, HTTPConnection, Request

from kouyin.audio.listening import Listening
from kouyin.model import Model
from kouyin.result import Result
from kouyin.server.capacity import Capacity
from kouyin.server.monitor import Monitor
from kouyin.server.protocol import Options, Reply, failure, refusal, wording
from kouyin.server.recent import RecentCalls
from kouyin.server.settings import Settings
from kouyin.server.upload import Outcome, Upload, read_upload, while_awaited
from kouyin.sounds.profile import SoundProfile
from kouyin.voices.voiceprint import voiceprints
from kouyin.workers import cores


class Service:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.ignored = voiceprints(list(settings.ignore_voice), Listening())
        workers = settings.workers or cores()
        self.uploads = Capacity(workers, workers + settings.queue)
        self.calls = Capacity(workers, settings.max_calls)
        self.recent = RecentCalls()
        self.monitor = Monitor({"upload": self.uploads, "call": self.calls}, log=settings.log)

    async def work_on(
        self,
        request: Request,
        options: Options,
        job: Callable[[Upload], Outcome],
        parts: Collection[str] = (),
    ) -> Outcome:
        """Read the upload, and give it to `job` on a thread, for as long as the client waits."""
        with self.uploads.place():  # before the body is read, or waiting bodies would fill memory
            upload = await read_upload(request, self.settings, type(options).model_fields, parts)
            with self.monitor.delay.labels(_route(request)).time():
                return await while_awaited(request, self.uploads.run(lambda: job(upload)))

    def reply(
        self, request: Request, results: Sequence[Result | SoundProfile], *, listed: bool = False
    ) -> Reply:
        rows = [result.worded(wording(request)).to_dict() for result in results]
        for row in rows:
            self.monitor.record(_route(request), row)
        if rows[0]["status"] == "error":
            return Reply(rows[0], 413 if rows[0]["reason"] == "too_large" else 422)
        return Reply(rows if listed else rows[0])

    async def refuse(self, client: HTTPConnection, error: Exception) -> Reply:
        status, result = failure(client, error)
        if isinstance(error, ClientDisconnect):
            self.monitor.abandoned.inc()
        else:
            self.monitor.record(_route(client), result.to_dict())
        return refusal(status, result)


def _route(client: HTTPConnection) -> str:
    """One of a few names, since each makes a series in Prometheus."""
    name = client.scope["path"].removeprefix("/").partition("/")[0]
    return name if name in ("identify", "sounds", "stream", "calls") else "other"
