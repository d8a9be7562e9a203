"""What every request passes first: access, room and size are checked before its body is read."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import anyio
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reid_sdk.errors import ReidError
from serving.protocol.errors import LimitError, SlowUploadError
from serving.protocol.limits import BODIES_HELD, JSON_BYTES, Quota
from serving.service import Service
from serving.transport.access import check_access, is_public
from serving.transport.problems import problem

HEADERS = [
    (b"cache-control", b"no-store"),  # a forgotten person must not stay in a browser's cache
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


@dataclass(eq=False, slots=True)
class _Upload:
    waiting: anyio.CancelScope
    held: int = 0  # bytes
    heard: float = 0.0  # when the last of them came


class Gate:
    def __init__(
        self, app: ASGIApp, service: Service, key: str | None, routes: Collection[str]
    ) -> None:
        self._app, self._service, self._key, self._routes = app, service, key, routes
        self._requests = Quota(service.limits.requests, "requests")
        self._bytes = Quota(BODIES_HELD * service.limits.body_bytes, "uploads")
        self._uploads: set[_Upload] = set()
        watch = service.metrics.watch
        watch("reid_open_requests", "Accepted and not yet answered.", self._open_requests)
        watch("reid_held_bytes", "Bodies of the open requests.", lambda: self._bytes.used)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status, path = time.perf_counter(), 500, scope["path"]

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *HEADERS]
            await send(message)

        scope["service"], headers = self._service, dict(scope["headers"])
        try:
            check_access(self._key, path, headers)
            if is_public(path):  # these read no body, and must answer however full we are
                await self._app(scope, receive, answer)
            else:
                await self._admit(scope, headers, receive, answer)
        except ReidError as error:
            await problem(error)(scope, receive, answer)
        except ClientDisconnect:
            status = 499
        finally:
            self._service.metrics.answered(self._route(path), status, time.perf_counter() - start)

    async def _admit(
        self, scope: Scope, headers: Mapping[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        limits = self._service.limits
        is_form = headers.get(b"content-type", b"").lower().startswith(b"multipart/")
        most = limits.body_bytes if is_form else min(JSON_BYTES, limits.body_bytes)
        stated = int(headers.get(b"content-length", 0))
        _check_size(stated, most)
        if is_form:
            self._service.queue.check(1)
        self._make_room(stated)
        self._requests.check(1)
        upload = _Upload(anyio.move_on_after(limits.wait_seconds))
        try:
            unread = [{"type": "http.request", "body": await self._read(receive, upload, most)}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            with self._requests.taking(1):  # only now, so that a slow upload keeps no other out
                await self._app(scope, replay, send)
        finally:
            self._free(upload)

    async def _read(self, receive: Receive, upload: _Upload, most: int) -> bytes:
        """Only bytes that have come take room."""
        chunks = []
        self._uploads.add(upload)
        try:
            with upload.waiting:
                while (message := await receive())["type"] == "http.request":
                    chunks.append(chunk := message.get("body", b""))
                    _check_size(upload.held + len(chunk), most)
                    upload.heard = time.monotonic()
                    self._make_room(len(chunk))
                    self._bytes.take(len(chunk))
                    upload.held += len(chunk)
                    if not message.get("more_body"):
                        return b"".join(chunks)
                raise ClientDisconnect
        finally:
            self._uploads.remove(upload)
        seconds = self._service.limits.wait_seconds
        raise SlowUploadError(f"the body stalled, or did not arrive within {seconds:g} seconds")

    def _make_room(self, size: int) -> None:
        """Uploads that have stalled give way, the largest first."""
        if not self._bytes.fits(size):
            since = time.monotonic() - self._service.limits.stall_seconds
            stalled = [upload for upload in self._uploads if upload.held and upload.heard < since]
            stalled.sort(key=lambda upload: upload.held)
            while stalled and not self._bytes.fits(size):
                stalled[-1].waiting.cancel()
                self._free(stalled.pop())
        self._bytes.check(size)

    def _free(self, upload: _Upload) -> None:
        self._bytes.release(upload.held)
        upload.held = 0

    def _open_requests(self) -> int:
        return self._requests.used + len(self._uploads)

    def _route(self, path: str) -> str:
        route = path if path in self._routes else re.sub(r"/\d+", "/{id}", path)
        return route if route in self._routes else "other"


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise LimitError(f"the body is over the limit of {most:,} bytes")
