"""What one request may hold, and how much the server holds at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import Field, PositiveFloat, PositiveInt

from reid_sdk.model.manifest import Frozen
from serving.protocol.errors import BusyError

MIB = 2**20
JSON_BYTES = MIB
FIELD_BYTES = 2**16  # of one text field in a form
FIELDS = 1024
HEAD_BYTES = 2**16  # of the request line and headers
BODIES_HELD = 8  # of the largest size
MATCHES = 10_000  # in one answer
PAGE = 1_000


class Limits(Frozen):
    body_bytes: PositiveInt = 32 * MIB
    images: PositiveInt = Field(256, description="Pictures or boxes in one request.")
    pixels: PositiveInt = Field(64_000_000, description="Of one picture.")
    queue: PositiveInt = Field(1024, description="Pictures accepted and not yet answered.")
    requests: PositiveInt = Field(256, description="Requests accepted and not yet answered.")
    cameras: PositiveInt = Field(1024, description="That frames are tracked from.")
    streams: PositiveInt = Field(64, description="Of events, open at once.")
    wait_seconds: PositiveFloat = Field(60, description="For a body, or a turn at the gallery.")
    stall_seconds: PositiveFloat = Field(5, description="Of silence, before an upload gives way.")
    connections: PositiveInt = Field(4096, description="Past this, the longest idle is closed.")
    # Longer than clients and balancers keep a connection, so that they are the ones to end it.
    idle_seconds: PositiveFloat = Field(75, description="To read an answer and send new headers.")

    @property
    def request_pixels(self) -> int:
        return 4 * self.pixels


class Quota:
    """A count with a ceiling, used from the event loop alone. An unused one takes anything."""

    def __init__(self, size: int, what: str) -> None:
        self.size, self.used, self._what = size, 0, what

    def fits(self, amount: int) -> bool:
        return not self.used or self.used + amount <= self.size

    def check(self, amount: int) -> None:
        if not self.fits(amount):
            raise BusyError(f"the server has no room for more {self._what}: try again shortly")

    def take(self, amount: int) -> None:
        self.check(amount)
        self.used += amount

    def release(self, amount: int) -> None:
        self.used -= amount

    @contextmanager
    def taking(self, amount: int) -> Iterator[None]:
        self.take(amount)
        try:
            yield
        finally:
            self.release(amount)
