"""What the routes share: the model behind its queue, and the gallery behind its threads."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
from fastapi import Request
from pydantic import BaseModel

from reid_sdk import Gallery, ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from reid_sdk.errors import StoreError
from reid_sdk.video.detectors.base import Detector
from serving.protocol.errors import BusyError, LimitError
from serving.protocol.limits import Limits, Quota
from serving.protocol.schemas import Pictures
from serving.service.audit import check_audit
from serving.service.batcher import Batcher
from serving.service.detection import SharedDetector, default_detector
from serving.service.forms import parse_form
from serving.service.metrics import Metrics
from serving.service.pictures import Crops, crops_of, jpeg_pixels, prepare
from serving.service.tracking import Tracking

# Up to these, work on the event loop costs less than handing it to a thread.
QUICK_BYTES, QUICK_IMAGES, QUICK_PIXELS = 2**18, 4, 2**16
DECODERS = 16  # at most
LONG_JOBS = 2  # of each kind at once
PROBE_SECONDS = 2

log = logging.getLogger(__name__)


@dataclass(slots=True)
class EmbeddedCrops:
    """A row for each picture or box. A box with no pixels has a zero vector."""

    crops: Crops
    vectors: np.ndarray
    maps: np.ndarray | None


class Service:
    def __init__(
        self,
        reid: ReIdentifier,
        limits: Limits,
        *,
        can_enroll: bool = True,
        detector: Callable[[], Detector] = default_detector,
        tracker: Callable[[ReIdentifier], MultiCameraTracker] = MultiCameraTracker,
    ) -> None:
        """`detector` and `tracker` make those when they are first needed."""
        self.reid, self.limits, self.can_enroll = reid, limits, can_enroll
        self._manifest = reid.manifest
        self.metrics, self.queue = Metrics(), Quota(limits.queue, "pictures")
        self.metrics.watch("reid_queued_pictures", "Not yet answered.", lambda: self.queue.used)
        self.detector, self.streams = SharedDetector(detector), Quota(limits.streams, "streams")
        self.tracking = Tracking(partial(tracker, reid), self.detector, limits.cameras)
        self._batcher = Batcher(reid.embedder, self.metrics.batches.observe)
        threads = min(os.cpu_count() or 1, DECODERS)
        self._decoders = ThreadPoolExecutor(threads, "reid-decode")
        self._trackers = ThreadPoolExecutor(threads, "reid-track")
        self._gallery = ThreadPoolExecutor(1, "reid-gallery")  # its calls take turns anyway
        self._background = ThreadPoolExecutor(LONG_JOBS, "reid-background")
        self._encoders = ThreadPoolExecutor(LONG_JOBS, "reid-encode")
        self._prober = ThreadPoolExecutor(1, "reid-probe")
        self._probe: Future[None] | None = None
        self._failure: str | None = None

    async def form[Form: BaseModel](self, request: Request, model: type[Form]) -> Form:
        body = (await request.receive())["body"]  # the gate has gathered it
        kind = request.headers.get("content-type", "")
        parse = partial(parse_form, model, kind, body, self.limits.images)
        if len(body) <= QUICK_BYTES:
            return parse()
        return await self.in_decoder(parse)

    @asynccontextmanager
    async def features(self, form: Pictures) -> AsyncIterator[EmbeddedCrops]:
        """The pictures keep their places in the queue until the caller is done with them."""
        count = form.count
        if count > self.limits.images:
            raise LimitError(f"over the limit of {self.limits.images} queries in one request")
        with self.queue.taking(count):
            yield await self._embed(form)

    async def with_features[Result](
        self, form: Pictures, call: Callable[[Gallery, EmbeddedCrops], Result]
    ) -> Result:
        async with self.features(form) as features:
            return await self.in_gallery(lambda gallery: call(gallery, features))

    async def in_gallery[Result](self, call: Callable[[Gallery], Result]) -> Result:
        return await self._in_turn(self._gallery, call)

    async def in_background[Result](self, call: Callable[[Gallery], Result]) -> Result:
        """For long work that only reads the gallery now and then, so that searches pass it."""
        return await self._in_turn(self._background, call)

    async def in_encoder[Result](self, call: Callable[[Gallery], Result]) -> Result:
        """For clips and reports, which take longest, and must not hold up the first frame."""
        return await self._in_turn(self._encoders, call)

    async def in_decoder[Result](self, call: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self._decoders.submit(call))

    async def in_tracker[Result](self, call: Callable[[Gallery], Result]) -> Result:
        try:
            return await self._in_turn(self._trackers, call)
        finally:
            self.tracking.events.wake_readers()

    async def _in_turn[Result](
        self, threads: Executor, call: Callable[[Gallery], Result]
    ) -> Result:
        deadline = time.monotonic() + self.limits.wait_seconds

        def in_turn() -> Result:
            if time.monotonic() > deadline:  # or a stalled database would leave hours of backlog
                raise BusyError("the gallery is busy: try again shortly")
            return self._reporting(call)

        return await asyncio.wrap_future(threads.submit(in_turn))

    async def check_ready(self) -> None:
        """Raise unless the gallery and the audit log work. One probe is under way at most."""
        if self._probe is None or self._probe.done():
            self._probe = self._prober.submit(self._try_stores)
        probe = asyncio.wrap_future(self._probe)
        probe.add_done_callback(asyncio.Future.exception)  # seen, even if it comes late
        await asyncio.wait([probe], timeout=PROBE_SECONDS)
        if not probe.done() or probe.exception():
            raise StoreError("the gallery is not answering, or the audit log cannot be written")

    def close(self) -> None:
        self._batcher.close()
        long_jobs = self._trackers, self._background, self._encoders
        for pool in (self._decoders, *long_jobs, self._gallery, self._prober):
            pool.shutdown()
        self.tracking.finish()

    async def _embed(self, form: Pictures) -> EmbeddedCrops:
        crops = await self._crops(form)
        if not len(crops.pixels):
            matcher, dimension = self._manifest.matcher, self._manifest.dimension
            maps = np.empty((0, *matcher.shape), np.float32) if matcher else None
            return EmbeddedCrops(crops, np.empty((0, dimension), np.float32), maps)
        vectors, *more = await self._batcher.run(crops.pixels)
        for at in crops.empty:
            vectors[at] = 0
        return EmbeddedCrops(crops, vectors, more[0] if more else None)

    async def _crops(self, form: Pictures) -> Crops:
        size, images = self._manifest.size, form.images or []
        few = len(images) <= QUICK_IMAGES and sum(len(u.data) for u in images) <= QUICK_BYTES
        pixels = jpeg_pixels(images) if few else None
        if pixels and pixels <= min(QUICK_PIXELS, self.limits.pixels):
            return crops_of(images, size, people=form.of_people)
        return await self.in_decoder(partial(prepare, form, size, self.limits))

    def _try_stores(self) -> None:
        self._reporting(len)
        check_audit()

    def _reporting[Result](self, call: Callable[[Gallery], Result]) -> Result:
        """A failure's cause names paths and hosts, so it goes to the log, and only once."""
        try:
            result = call(self.reid.gallery)
        except StoreError as error:
            if self._failure != str(error):
                self._failure = str(error)
                log.error("%s", error)
            raise StoreError("the gallery's database failed: the server's log says why") from error
        if self._failure:
            self._failure = None
            log.info("The gallery answers again.")
        return result


def service_of(request: Request) -> Service:
    return request.scope["service"]
