"""The listening socket, and uvicorn on it."""

from __future__ import annotations

import ipaddress
import math
import os
import socket
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from reid_sdk.errors import ReidError
from serving.protocol.limits import Limits
from serving.transport.connections import LimitedConnection, most_connections

BACKLOG = 2048
DRAIN_SECONDS = 120


def listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        if not has_key and not ipaddress.ip_address(address[0]).is_loopback:
            raise ReidError(
                f"other machines could reach {host}: set REID_API_KEY to a long random secret"
            )
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        raise ReidError(f"cannot listen on {host} port {port}: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def address_of(listener: socket.socket, *, tls: bool = False) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def new_server(
    app: ASGIApp, limits: Limits, certificate: Path | None = None, private_key: Path | None = None
) -> uvicorn.Server:
    """Told to exit, it stops listening and finishes the requests that it has accepted."""
    idle, most = limits.idle_seconds, most_connections(limits)
    config = uvicorn.Config(
        app,
        http=partial(LimitedConnection, idle_seconds=idle, most=most),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers="FORWARDED_ALLOW_IPS" in os.environ,  # or a client could forge the audit
        backlog=BACKLOG,
        timeout_keep_alive=math.ceil(idle),
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=certificate,
        ssl_keyfile=private_key,
    )
    try:
        config.load()
    except OSError as error:
        raise ReidError(f"{certificate}: not a PEM certificate with its key: {error}") from error
    return uvicorn.Server(config)
