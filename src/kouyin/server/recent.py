"""The latest answer of each named call, for a dialplan to look up."""

from collections.abc import Sequence
from typing import Protocol

from cachetools import TTLCache

from kouyin.errors import KouyinError
from kouyin.result import Result
from kouyin.voices import Voiceprint
from kouyin.words import notice

KEPT_CALLS, KEPT_SECONDS = 10_000, 600


class LiveCall(Protocol):
    latest: Result

    def ignore(self, voice: Voiceprint) -> None: ...


class RecentCalls:
    """A live call is kept however long it is on hold. Of two with one id, the later counts."""

    def __init__(self) -> None:
        self._live: dict[str, LiveCall] = {}
        self._ended: TTLCache[str, Result] = TTLCache(KEPT_CALLS, KEPT_SECONDS)

    def begin(self, ids: Sequence[str], call: LiveCall) -> None:
        self._live |= dict.fromkeys(ids, call)

    def end(self, ids: Sequence[str], call: LiveCall) -> None:
        for id in ids:
            if self._live.get(id, call) is call:  # a refused call never began
                self._live.pop(id, None)
                self._ended[id] = call.latest

    def live(self, id: str) -> LiveCall:
        if id not in self._live:
            raise KouyinError(notice("unknown_call"))
        return self._live[id]

    def latest(self, id: str) -> Result:
        return (id not in self._live and self._ended.get(id)) or self.live(id).latest
