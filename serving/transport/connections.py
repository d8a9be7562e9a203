"""Limits on a connection, for all that happens outside a request that the gate has in hand."""

from __future__ import annotations

import asyncio
import os
import sys
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from serving.protocol.limits import HEAD_BYTES, Limits


def most_connections(limits: Limits) -> int:
    """A quarter of the files that the process may open stay free, for the gallery and the log."""
    files = -1 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    return min(limits.connections, files * 3 // 4) if files > 0 else limits.connections


class LimitedConnection(HttpToolsProtocol):
    """uvicorn alone would wait without end for headers, a refused body, or a client to read."""

    _head: int | None = 0  # bytes so far, or None within a body

    def __init__(self, *, idle_seconds: float, most: int, **settings: Any) -> None:
        super().__init__(**settings)
        self._idle_seconds, self._most = idle_seconds, most
        self._since = self.loop.time()  # it opened, was answered, or sent more of an upload
        self._stopping = asyncio.Event()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._idle_seconds, self._check_idle)
        if len(self.connections) > self._most:  # refusing the newest would let idlers keep all out
            ours = (one for one in self.connections if isinstance(one, LimitedConnection))
            waiting = (one for one in ours if one._clients_turn or one._head is None)
            min(waiting, key=lambda one: one._since)._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head is not None:
            self._head += len(data)
        elif not self._clients_turn:
            self._since = self.loop.time()
        super().data_received(data)
        if self._head is not None and self._head > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head = None
        self.scope["stopping"] = self._stopping  # type: ignore[typeddict-unknown-key]
        super().on_headers_complete()

    def shutdown(self) -> None:
        """uvicorn waits for each answer to end, which a stream's does only when it is told."""
        self._stopping.set()
        super().shutdown()

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._since = self.loop.time()
        super().on_response_complete()

    @property
    def _clients_turn(self) -> bool:
        """No request is under way, or its answer is stuck behind one that was not read."""
        return self.cycle is None or self.cycle.response_complete or self.flow.write_paused

    def _check_idle(self) -> None:
        left = self._idle_seconds
        if self._clients_turn:
            left -= self.loop.time() - self._since
        if left > 0:
            self._timer = self.loop.call_later(left, self._check_idle)
        else:
            self._drop()

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # closing would wait until all that is unsent had been read
