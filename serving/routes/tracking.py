"""The routes that follow people from frame to frame."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from reid_sdk.cameras import Event
from reid_sdk.errors import ReidError
from reid_sdk.gallery import Gallery, checks
from serving.protocol import schemas
from serving.protocol.errors import LimitError
from serving.service import Service, service_of
from serving.service.audit import audited
from serving.service.event_log import with_names
from serving.service.forms import documented
from serving.service.pictures import frame_of

STREAM = "text/event-stream"
PULSE = 15  # seconds of silence before a comment, which keeps proxies from closing the stream

router = APIRouter()


@router.post("/track", openapi_extra=documented(schemas.Track))
async def track(request: Request) -> schemas.Tracked:
    """Give each person in a camera's frame their ID. Send a camera's frames one after another."""
    service, arrived = service_of(request), time.time()
    form = await service.form(request, schemas.Track)
    if len(form.boxes or ()) > service.limits.images:
        raise LimitError(f"over the limit of {service.limits.images} boxes in one request")
    name = checks.label(form.camera, "camera")
    stated = form.time.timestamp() if isinstance(form.time, datetime) else form.time
    when = arrived if stated is None else stated

    def follow(_: Gallery) -> schemas.Tracked:
        with frame_of(form.frame, service.limits, form.boxes or ()) as picture:
            with audited("track", request) as line:
                seen = service.tracking.track(name, picture, when, form)
                line |= {"boxes": len(seen.boxes), "people": sorted({*seen.people} - {-1})}
            return seen

    with service.queue.taking(len(form.boxes or ()) or 1):
        async with service.tracking.camera(name).turn:
            return await service.in_tracker(follow)


@router.post("/track/finish")
async def finish_tracking(request: Request) -> schemas.Status:
    """End every track and make the last decisions, as when the footage is over."""
    service = service_of(request)

    def finish(_: Gallery) -> None:
        with audited("finish", request):
            service.tracking.finish()

    async with AsyncExitStack() as turns:
        for camera in list(service.tracking.cameras.values()):
            await turns.enter_async_context(camera.turn)
        await service.in_tracker(finish)
    return schemas.Status()


class EventStream(StreamingResponse):
    media_type = STREAM

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with scope["service"].streams.taking(1):
            await super().__call__(scope, receive, send)


@router.get("/events", response_class=EventStream, status_code=200)
async def events(
    request: Request,
    query: Annotated[schemas.EventsQuery, Query()],
    last_event_id: Annotated[int, Header(ge=0, description="It outranks `after`.")] = 0,
) -> EventStream:
    """The tracker's events, as server-sent events: each has an `id`, and JSON as its `data`."""
    service, after = service_of(request), last_event_id or query.after
    service.streams.check(1)

    def admit(_: Gallery) -> None:
        with audited("events", request):
            service.tracking.events.after(after)

    await service.in_gallery(admit)
    stopping = request.scope.get("stopping") or asyncio.Event()
    lines = _lines(service, after, stopping, follow=query.follow)
    return EventStream(lines, headers={"X-Accel-Buffering": "no"})


async def _lines(
    service: Service, after: int, stopping: asyncio.Event, *, follow: bool
) -> AsyncIterator[bytes]:
    log = service.tracking.events
    try:
        while not stopping.is_set():
            grown = log.grown
            if batch := log.after(after):
                after = batch[-1][0]
                named = await service.in_gallery(partial(with_names, events=batch))
                yield b"".join(b"id: %d\ndata: %s\n\n" % (at, _ascii(one)) for at, one in named)
            elif not follow:
                return
            elif not await _either(grown, stopping):
                yield b":\n\n"
    except ReidError as error:  # too late for a status
        problem = schemas.Problem(error=type(error).__name__, detail=str(error))
        yield b"event: problem\ndata: %s\n\n" % problem.model_dump_json().encode()


def _ascii(event: Event) -> bytes:
    """Some readers end a line at U+2028, which a name may hold."""
    return json.dumps(asdict(event)).encode()


async def _either(*events: asyncio.Event) -> bool:
    """Whether one of them is set within `PULSE` seconds."""
    waits = [asyncio.create_task(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, timeout=PULSE, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
    return any(event.is_set() for event in events)
