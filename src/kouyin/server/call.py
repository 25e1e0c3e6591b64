"""A live call on a WebSocket: binary audio and then "end" in, JSON events out."""

import asyncio
from collections import deque
from contextlib import suppress

from fastapi import HTTPException, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from kouyin.arrays import RATE
from kouyin.audio.listening import ENCODINGS, Listening
from kouyin.errors import KouyinError, UsageError
from kouyin.model import Model
from kouyin.result import Result, to_json
from kouyin.server.capacity import Capacity
from kouyin.server.protocol import HTTP, CallOptions, failure

MAX_MESSAGE = 1 << 20
# Seconds of audio in one turn on a thread: enough to be worth the trip, too few to stall others.
_LEAST, _MOST = 0.25, 10
_NORMAL, _REFUSED, _TRY_LATER = 1000, 1008, 1013


async def take_call(socket: WebSocket, model: Model, capacity: Capacity, timeout: float) -> None:
    # Accept first: a browser is not told why a handshake was refused.
    await socket.accept("kouyin" if "kouyin" in socket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with capacity.place():
                options = CallOptions.model_validate(dict(socket.query_params))
                call = _Call(socket, model, options, capacity, timeout)
                result = await call.hold()
            event, code = call.event("final", result), _NORMAL
        except (KouyinError, HTTPException, ValidationError) as error:
            status, result = failure(error)
            event = to_json({"event": "error", "result": result.to_dict()})
            code = _TRY_LATER if status == 503 else _REFUSED
        async with asyncio.timeout(timeout):
            await socket.send_text(event)
            await socket.close(code)


class _Call:
    """Audio piles up while a thread is busy, so a call that falls behind catches up in one step."""

    def __init__(
        self,
        socket: WebSocket,
        model: Model,
        options: CallOptions,
        capacity: Capacity,
        timeout: float,
    ) -> None:
        form = Listening(options.sample_rate, options.encoding)
        rate, encoding = form.sample_rate or RATE, form.encoding or "s16le"
        self._stream = model.stream(rate, encoding, priors=options.priors_by_label())
        self._socket, self._capacity, self._timeout = socket, capacity, timeout
        self._second = rate * ENCODINGS[encoding]  # bytes
        self._batches: deque[bytes] = deque()
        self._arrived, self._taken = asyncio.Event(), asyncio.Event()
        self._ended = False

    async def hold(self) -> Result:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen())
                tasks.create_task(self._answer())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        return await self._capacity.run(self._stream.finish)

    def event(self, name: str, result: Result) -> str:
        seconds = round(self._stream.seconds, 2)
        return to_json(
            {"event": name, "audio_seconds": seconds, "result": result.worded(HTTP).to_dict()}
        )

    async def _listen(self) -> None:
        size, audio = round(_LEAST * self._second), bytearray()
        while not self._ended:
            await self._receive(audio, size)
            while len(audio) >= size or (audio and self._ended):
                self._batches.append(bytes(audio[:size]))
                del audio[:size]
            self._arrived.set()
            while len(self._batches) >= _MOST / _LEAST:  # TCP then holds back a fast sender
                self._taken.clear()
                await self._taken.wait()

    async def _receive(self, audio: bytearray, size: int) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                while len(audio) < size and not self._ended:
                    message = await self._socket.receive()
                    if message["type"] == "websocket.disconnect":
                        raise WebSocketDisconnect
                    if (text := message.get("text")) not in (None, "end"):
                        raise UsageError('send audio as binary messages, and then the text "end"')
                    audio += message.get("bytes") or b""
                    self._ended = text == "end"
        except TimeoutError:
            raise UsageError(f"no audio came for {self._timeout:g} s") from None

    async def _answer(self) -> None:
        announced = None
        while self._batches or not self._ended:
            if not self._batches:
                self._arrived.clear()
                await self._arrived.wait()
                continue
            result = await self._capacity.run(self._feed)
            self._taken.set()
            if result:
                name = "update" if result.accent in (None, announced) else "confident"
                announced = result.accent or announced
                async with asyncio.timeout(self._timeout):  # a client may never read
                    await self._socket.send_text(self.event(name, result))

    def _feed(self) -> Result | None:
        """Runs on a thread, and takes what has arrived by the time that its turn comes."""
        count = min(len(self._batches), round(_MOST / _LEAST))
        return self._stream.feed(b"".join(self._batches.popleft() for _ in range(count)))
