"""A call's WebSocket, in whichever framing the other end speaks: audio in, events out."""

import asyncio
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from kouyin.errors import KouyinError
from kouyin.result import to_json
from kouyin.server.frames import Media, Opening, Stop, read_frame
from kouyin.server.guard import is_token
from kouyin.server.protocol import MAX_ID
from kouyin.server.settings import Settings
from kouyin.words import notice

MAX_MESSAGE = 1 << 20
SIGN_IN_SECONDS = 5
_OPENING_SECONDS = 1
_SUBPROTOCOLS = {"media": "asterisk", "audio.jambonz.org": "jambonz"}
# These may hang up on the caller when the socket closes.
_KEPT_OPEN = ("asterisk", "jambonz", "twilio", "vonage")
# These log a warning for each reply.
_DEAF = ("asterisk", "twilio")


class Line:
    def __init__(self, socket: WebSocket, settings: Settings) -> None:
        self.socket, self._settings = socket, settings
        offered = [name for name in socket.scope["subprotocols"] if not name.startswith("bearer.")]
        self._subprotocol = "kouyin" if "kouyin" in offered else next(iter(offered), None)
        self.opening = Opening(_SUBPROTOCOLS.get(self._subprotocol or "", "other"))
        self._is_telephone = (
            self._subprotocol not in (None, "kouyin")
            or "id" in socket.query_params
            or socket.headers.get("authorization", "").lower().startswith("basic ")
        )
        self._begun = self._deaf = False
        self._signed_in: bool = socket.state.signed_in
        self.ended = self.hung_up = False

    @property
    def ids(self) -> list[str]:
        given = self.socket.query_params.get("id", "")
        return [given] * (0 < len(given) <= MAX_ID) + self.opening.ids if self._signed_in else []

    @property
    def patience(self) -> float:
        """Seconds without audio. A telephone call may be on hold."""
        return self._settings.max_hold if self._is_telephone else self._settings.timeout

    async def answer(self) -> None:
        """Accept before any other check: a browser is not told why a handshake was refused."""
        await self.socket.accept(self._subprotocol)
        if not self._signed_in:
            await self.await_opening(min(SIGN_IN_SECONDS, self._settings.timeout))
            self._begun = True
            self._signed_in = is_token(self.opening.token or "", self._settings.token or "")
            if not self._signed_in:
                raise KouyinError(notice("wrong_token"))

    async def await_opening(self, seconds: float = _OPENING_SECONDS) -> None:
        """Learn who is calling, if they say so soon. Any audio is dropped."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._begun or self.ended):
                    await self.receive()

    async def receive(self) -> bytes:
        """The audio in the next message, which may have none."""
        message = await self.socket.receive()
        audio, text = message.get("bytes") or b"", message.get("text")
        self.hung_up = message["type"] == "websocket.disconnect"
        self.ended = self.hung_up or text == "end"
        if text is not None and not self.ended:
            self._is_telephone = True
            match read_frame(text):
                case Opening() as opening if not self._begun:
                    self.opening, self._begun = opening, True
                case Media() as media if media.track == self.opening.track:
                    audio = media.audio
                case Stop() if self.opening.platform == "twilio":
                    self.ended = True
        self._begun |= bool(audio)
        return audio

    async def send(self, event: dict[str, object]) -> None:
        if self._deaf or self.hung_up or (self._signed_in and self.opening.platform in _DEAF):
            return
        try:
            async with asyncio.timeout(self._settings.timeout):
                await self.socket.send_text(to_json(event))
        except (TimeoutError, WebSocketDisconnect):  # it never reads, or has left
            self._deaf = True
            if not self.ids and self.opening.platform not in _KEPT_OPEN:
                raise WebSocketDisconnect from None

    async def close(self, code: int) -> None:
        while self._signed_in and self.opening.platform in _KEPT_OPEN and not self.ended:
            await self.receive()
        if not (self.hung_up or self._deaf):
            with suppress(TimeoutError, WebSocketDisconnect):
                async with asyncio.timeout(self._settings.timeout):
                    await self.socket.close(code)
