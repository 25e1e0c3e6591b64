"""What all requests and calls share."""

from starlette.requests import HTTPConnection

from kouyin.model import Model
from kouyin.server.capacity import Capacity
from kouyin.server.monitor import Monitor
from kouyin.server.protocol import Reply, failure, refusal
from kouyin.server.recent import RecentCalls
from kouyin.server.settings import Settings
from kouyin.workers import cores

_ROUTES = ("identify", "sounds", "stream", "calls")


class Service:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        workers = settings.workers or cores()
        self.uploads = Capacity(workers, workers + settings.queue)
        self.calls = Capacity(workers, settings.max_calls)
        self.recent = RecentCalls()
        self.monitor = Monitor({"upload": self.uploads, "call": self.calls}, log=settings.log)

    async def refuse(self, client: HTTPConnection, error: Exception) -> Reply:
        status, result = failure(client, error)
        route = client.scope["path"].removeprefix("/").partition("/")[0]
        self.monitor.record(route if route in _ROUTES else "other", result.to_dict())
        return refusal(status, result)
