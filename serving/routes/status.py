"""The routes about the server itself."""

from __future__ import annotations

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from serving.protocol.schemas import Info, Status
from serving.service import service_of

public, router = APIRouter(), APIRouter()


@public.get("/healthz")
async def health() -> Status:
    """The process is alive, with its model loaded."""
    return Status()


@public.get("/readyz")
async def readiness(request: Request) -> Status:
    """The gallery answers too, and the audit log can be written."""
    await service_of(request).check_ready()
    return Status()


@public.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    text = generate_latest(service_of(request).metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


@router.get("/info")
async def info(request: Request) -> Info:
    """The model, and this server's limits."""
    service = service_of(request)
    manifest = service.reid.manifest
    return Info(
        model=manifest.name,
        space=manifest.space,
        height=manifest.height,
        width=manifest.width,
        dimension=manifest.dimension,
        matcher=manifest.matcher is not None,
        calibrated=manifest.calibration is not None,
        device=service.reid.device,
        can_enroll=service.can_enroll,
        limits=service.limits,
    )
