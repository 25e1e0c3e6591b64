"""Binding an address, and serving on it until told to stop."""

import ipaddress
import logging
import signal
import socket
from collections.abc import Callable

import numpy as np
import uvicorn

from kouyin.arrays import RATE
from kouyin.errors import KouyinError, UsageError
from kouyin.model import Model
from kouyin.server.app import create_app
from kouyin.server.line import MAX_MESSAGE
from kouyin.server.settings import Settings
from kouyin.workers import single_blas


def bind(host: str, port: int, *, may_expose: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found)  # IPv4, if the name has both kinds
        if not (may_expose or ipaddress.ip_address(address[0]).is_loopback):
            raise UsageError(
                f"other machines can reach {host}: set KOUYIN_TOKEN or --token, "
                "or let everyone in with --no-token"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise KouyinError(f"cannot listen on {host}, port {port}: {cause}") from error
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_server(model: Model, settings: Settings) -> uvicorn.Server:
    # Loading the encoder now spares the first caller, and a damaged one stops the start.
    model.scorer.score_features(
        model.scorer.extract(np.sin(np.arange(RATE, dtype=np.float32) / 10)), 1
    )
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes malformed bodies
    config = uvicorn.Config(
        create_app(model, settings),
        log_level="warning",
        access_log=False,
        ws_max_size=MAX_MESSAGE,
        ws_per_message_deflate=False,
        # Pings keep a held call open through proxies, and show TCP when its other end has died.
        ws_ping_interval=20,
        ws_ping_timeout=None,  # a pong would wait behind queued audio
        timeout_graceful_shutdown=round(settings.timeout) + 1,
    )
    return uvicorn.Server(config)


def run(server: uvicorn.Server, listener: socket.socket, ready: Callable[[str], None]) -> None:
    """Tell `ready` the URL, and serve until SIGINT or SIGTERM."""
    # uvicorn raises the signal again once it has stopped, which would make a clean stop a failure.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    host, port = listener.getsockname()[:2]
    ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    with single_blas:  # held throughout, so that no request pays for switching it
        server.run([listener])
