"""A live call from its first frame to its last answer."""

import asyncio
import logging
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from kouyin.errors import KouyinError
from kouyin.result import Result
from kouyin.server.caller import Caller
from kouyin.server.line import Line
from kouyin.server.protocol import CallOptions, failure, wording
from kouyin.server.service import Service
from kouyin.voices import Voiceprint
from kouyin.words import notice

# Seconds of audio in one turn on a thread: enough to be worth the trip, too few to stall others.
_LEAST, _MOST = 0.25, 10
_NORMAL, _REFUSED, _TRY_LATER = 1000, 1008, 1013


class Call:
    """Audio piles up while a thread is busy, so a call that falls behind catches up in one step."""

    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._line, self._service = Line(socket, service.settings), service
        self._batches: deque[tuple[float, bytes]] = deque()  # with the time of arrival
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._flushed = self._idle = False
        self._ignored = list(service.ignored)
        self.latest = service.model.decide([])

    def ignore(self, voice: Voiceprint) -> None:
        self._ignored.append(voice)
        self._caller.ignore(voice)

    async def take(self) -> None:
        line, service, code = self._line, self._service, _NORMAL
        event: dict[str, object] = {}
        try:
            await line.answer()
            with service.calls.place():
                await self._judge()
            if self._idle:  # the evidence stays for a lookup
                wait = notice("call_idle", seconds=line.patience)
                code, error = _REFUSED, KouyinError(notice("timed_out", wait=wait))
                event = {"event": "error", "result": failure(line.socket, error)[1].to_dict()}
            else:
                event = self._event("final")
        except WebSocketDisconnect:
            pass
        except Exception as error:  # even a fault of ours must not hang up on the caller
            if not isinstance(error, KouyinError | ValidationError):
                logging.getLogger("uvicorn.error").exception("A call failed")
            await line.await_opening()
            status, result = failure(line.socket, error)
            self._keep(result)
            code = _TRY_LATER if status == 503 else _REFUSED
            event = {"event": "error", "result": self.latest.to_dict()}
        finally:
            service.recent.end(line.ids, self)
        service.monitor.record("stream", self.latest.to_dict())
        service.monitor.calls.labels(line.opening.platform).inc()
        with suppress(WebSocketDisconnect):
            if event:
                await line.send(event)
            await line.close(code)

    async def _judge(self) -> None:
        line, audio = self._line, bytearray()
        # Wrong options are refused at once, but the channels may yet be stated in a frame.
        self._caller = self._new_caller({"channel": None})
        self._register()
        await self._receive(audio, 1)
        self._caller = self._new_caller(line.opening.options)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(audio))
                tasks.create_task(self._answer())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        with self._service.monitor.delay.labels("stream").time():
            self._keep(await self._service.calls.run(self._caller.finish))

    def _new_caller(self, stated: dict[str, object]) -> Caller:
        options = CallOptions.model_validate(dict(self._line.socket.query_params) | stated)
        is_sure = "sample_rate" in stated and self._line.opening.platform != "other"
        caller = Caller(self._service.model, options, doubt_rate=not is_sure)
        caller.ignore(self._ignored)
        return caller

    def _register(self) -> None:
        self._keep(self.latest)
        self._service.recent.begin(self._line.ids, self)

    def _keep(self, result: Result) -> None:
        name = next(iter(self._line.ids), None)
        self.latest = replace(result, id=name).worded(wording(self._line.socket))

    def _event(self, name: str) -> dict[str, object]:
        seconds = round(self._caller.seconds, 2)
        return {"event": name, "audio_seconds": seconds, "result": self.latest.to_dict()}

    async def _receive(self, audio: bytearray, size: int) -> None:
        """Add to `audio` until it has `size` bytes, or the call is over."""
        line, since = self._line, asyncio.get_running_loop().time()
        try:
            while len(audio) < size and not (line.ended or self._idle):
                opening = line.opening
                async with asyncio.timeout_at(since + line.patience):
                    audio += await line.receive()
                if line.opening is not opening:
                    self._register()
        except TimeoutError:
            self._idle = True
        if line.hung_up and not line.ids:  # nobody could ask for a last result
            raise WebSocketDisconnect

    async def _listen(self, audio: bytearray) -> None:
        size = self._caller.size_of(_LEAST)
        while not self._flushed:
            await self._receive(audio, size)
            self._flushed = self._line.ended or self._idle
            while len(audio) >= size or (audio and self._flushed):
                self._batches.append((time.monotonic(), bytes(audio[:size])))
                del audio[:size]
            self._arrived.set()
            while len(self._batches) >= _MOST / _LEAST:  # TCP then holds back a fast sender
                self._taken.clear()
                await self._taken.wait()

    async def _answer(self) -> None:
        announced = None
        while self._batches or not self._flushed:
            if not self._batches:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            arrival = self._batches[0][0]
            result = await self._service.calls.run(self._feed)
            self._taken.set()
            if result:
                self._keep(result)
                self._service.monitor.delay.labels("stream").observe(time.monotonic() - arrival)
                name = "update" if result.accent in (None, announced) else "confident"
                announced = result.accent or announced
                await self._line.send(self._event(name))

    def _feed(self) -> Result | None:
        """Runs on a thread, and takes what has arrived by the time that its turn comes."""
        count = min(len(self._batches), round(_MOST / _LEAST))
        return self._caller.feed(b"".join(self._batches.popleft()[1] for _ in range(count)))
