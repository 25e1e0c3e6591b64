"""Keeping out other sites' pages, and clients without the token, and letting them hear why."""

import asyncio
import base64
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kouyin.errors import KouyinError
from kouyin.server.settings import Settings
from kouyin.words import Notice, notice

_PUBLIC = re.compile(r"/(docs|limits|openapi\.json|passage|page/.*)?")


class Guard:
    """Middleware for both HTTP and WebSockets. It reads nothing but headers."""

    def __init__(
        self,
        app: ASGIApp,
        settings: Settings,
        refuse: Callable[[HTTPConnection, Exception], Awaitable[ASGIApp]],
    ) -> None:
        self._app, self._token, self._refuse = app, settings.token, refuse
        self._names = {name.lower() for name in settings.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        # A probe may name any host, and learns nothing.
        if scope["type"] != "lifespan" and scope["path"] != "/health":
            client = HTTPConnection(scope)
            if objection := self._wrong_site(client) or self._wrong_token(client):
                app = await self._refuse(client, KouyinError(objection))
        await app(scope, receive, send)

    def _wrong_site(self, client: HTTPConnection) -> Notice | None:
        host, origin = client.headers.get("host", "").lower(), client.headers.get("origin")
        # Another site can point its own name at this machine, and then be its own origin here.
        if not ((name := _without_port(host)) in {"localhost", *self._names} or _is_address(name)):
            return notice("forbidden", rule=notice("unknown_host", name=name, flag="--allow-host"))
        # A proxy may rewrite Host, so the page is also ours under an allowed name.
        site = host if origin is None else origin.lower().partition("://")[2]
        if site != host and _without_port(site) not in self._names:
            return notice("forbidden", rule=notice("other_site"))
        return None

    def _wrong_token(self, client: HTTPConnection) -> Notice | None:
        scope, token = client.scope, self._token
        client.state.signed_in = not token or any(is_token(t, token) for t in _tokens(client))
        # Twilio can set no header or subprotocol, so `Line` looks for its token in a frame.
        may_follow = (scope["type"], scope["path"]) == ("websocket", "/stream") and not (
            scope["subprotocols"] or "authorization" in client.headers
        )
        if client.state.signed_in or may_follow or _PUBLIC.fullmatch(scope["path"]):
            return None
        return notice("wrong_token")


def is_token(given: str, token: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, token)


def _tokens(client: HTTPConnection) -> list[str]:
    """A browser's WebSocket can set no header but its subprotocols, and URLs end up in logs."""
    offered = re.findall(r"bearer\.((?:[0-9a-f]{2})+)", str(client.scope.get("subprotocols")))
    tokens = [bytes.fromhex(token).decode("latin-1") for token in offered]
    scheme, _, given = client.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        tokens.append(given.strip())
    elif scheme.lower() == "basic":  # any user name will do
        with suppress(ValueError):
            tokens.append(base64.b64decode(given).decode("latin-1").partition(":")[2])
    return tokens


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


_SECONDS = 5


class Linger:
    """Middleware that discards the rest of a body once the reply is out.

    Closing a connection with unread data resets it, and the client would never see the reply.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread = scope["type"] == "http"

        async def read() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def write(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS):
                        while unread:
                            await read()
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, read if unread else receive, write if unread else send)
