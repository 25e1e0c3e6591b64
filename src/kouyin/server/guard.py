"""Keeping out other sites' pages, and clients without the token, and letting them hear why."""

import asyncio
import hmac
import ipaddress
import re
from contextlib import suppress

from fastapi import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kouyin.server.protocol import refusal
from kouyin.server.settings import Settings

_PUBLIC = re.compile(r"/(health|docs|openapi\.json|page/.*)?")


class Guard:
    """Middleware for both HTTP and WebSockets. It reads nothing but headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token = app, settings.token
        self._names = {name.lower() for name in settings.hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = None if scope["type"] == "lifespan" else self._objection(HTTPConnection(scope))
        await (refusal(error) if error else self._app)(scope, receive, send)

    def _objection(self, client: HTTPConnection) -> HTTPException | None:
        host, origin = client.headers.get("host", "").lower(), client.headers.get("origin")
        # Another site can point its own name at this machine, and then be its own origin here.
        if not ((name := _without_port(host)) in {"localhost", *self._names} or _is_address(name)):
            return HTTPException(403, f"unknown host {name!r}: allow it with --allow-host")
        # A proxy may rewrite Host, so the page is also ours under an allowed name.
        site = host if origin is None else origin.lower().partition("://")[2]
        if site != host and _without_port(site) not in self._names:
            return HTTPException(403, "pages of other sites may not use this server")
        if self._token and not _PUBLIC.fullmatch(client.scope["path"]):
            expected = self._token.encode()
            if not any(hmac.compare_digest(token, expected) for token in _tokens(client)):
                message = "the token is missing or wrong: send Authorization: Bearer TOKEN"
                return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return None


def _tokens(client: HTTPConnection) -> list[bytes]:
    """A browser's WebSocket can set no header but its subprotocols, and URLs end up in logs."""
    scheme, _, token = client.headers.get("authorization", "").partition(" ")
    offered = re.findall(r"bearer\.((?:[0-9a-f]{2})+)", str(client.scope.get("subprotocols")))
    in_header = [token.strip().encode()] if scheme.lower() == "bearer" else []
    return [*in_header, *map(bytes.fromhex, offered)]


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
