"""The routes that show scenes and footage, and hand them over."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request, Response

from reid_sdk.gallery import Gallery
from reid_sdk.images import encode_jpeg
from reid_sdk.images.resize import shrink
from reid_sdk.images.scenes import is_scene
from reid_sdk.investigation import Footage, Report
from reid_sdk.investigation.scenes import people_in
from serving.protocol import schemas
from serving.protocol.schemas import Id
from serving.service import service_of
from serving.service.audit import audited
from serving.service.forms import documented
from serving.service.pictures import frame_of

PREVIEW_SIDE = 1920
REPORTS = {"html": "text/html", "csv": "text/csv", "zip": "application/zip"}

router = APIRouter()


def answers(*types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {t: {} for t in types}}}}


@router.post("/preview", openapi_extra=documented(schemas.Scene), **answers("image/jpeg"))
async def preview(request: Request) -> Response:
    """A picture as the server reads it: upright, and at most 1,920 pixels a side.

    The header `X-Size` has the `width,height` that boxes refer to, and `X-Scene` is 1 for a whole
    scene and 0 for a crop of one person.
    """
    service = service_of(request)
    form = await service.form(request, schemas.Scene)

    def show() -> Response:
        with frame_of(form.frame, service.limits) as picture:
            height, width = picture.shape[:2]
            facts = {"X-Size": f"{width},{height}", "X-Scene": f"{is_scene(picture):d}"}
            jpeg = encode_jpeg(shrink(picture, PREVIEW_SIDE), 92)
        return Response(jpeg, 200, facts, "image/jpeg")

    with service.queue.taking(1):
        return await service.in_decoder(show)


@router.post("/detect", openapi_extra=documented(schemas.Scene))
async def detect(request: Request) -> schemas.Detected:
    """The people in a scene, from left to right."""
    service = service_of(request)
    form = await service.form(request, schemas.Scene)

    def find(_: Gallery) -> schemas.Detected:
        with frame_of(form.frame, service.limits) as picture:
            return schemas.Detected(boxes=people_in(picture, service.detector))

    with service.queue.taking(1):
        return await service.in_background(find)


@router.get("/entries/{id}/still", **answers("image/jpeg"))
async def still(request: Request, id: Id) -> Response:
    """The frame that an indexed entry was cut from, with its box, or its picture file."""

    def read(gallery: Gallery) -> bytes:
        with audited("still", request) as line:
            line["entries"] = [id]
            return encode_jpeg(Footage(gallery, gallery.entry(id)).still())

    return Response(await service_of(request).in_background(read), media_type="image/jpeg")


@router.get("/entries/{id}/clip", **answers("video/mp4"))
async def clip(request: Request, id: Id, whole: bool = False) -> Response:
    """Ten seconds of an appearance, or the `whole` of it, with the person boxed."""

    def read(gallery: Gallery) -> bytes:
        with audited("clip", request) as line:
            line["entries"] = [id]
            return Footage(gallery, gallery.entry(id)).clip(whole=whole)

    return Response(await service_of(request).in_encoder(read), media_type="video/mp4")


@router.post("/report", openapi_extra=documented(schemas.Reporting), **answers(*REPORTS.values()))
async def report(request: Request) -> Response:
    """Entries as one HTML file, as CSV, or as a ZIP of both with clips."""
    service = service_of(request)
    form = await service.form(request, schemas.Reporting)

    def write(gallery: Gallery) -> bytes:
        with audited("report", request) as line:
            line["entries"], query = form.entries, None
            if form.frame:
                with frame_of(form.frame, service.limits) as picture:
                    query = shrink(picture, PREVIEW_SIDE)
            made = Report(gallery, form.entries, zone=form.zone, title=form.title, query=query)
            return made.encode(form.format)

    name = {"Content-Disposition": f'attachment; filename="sightings.{form.format}"'}
    return Response(await service.in_encoder(write), 200, name, REPORTS[form.format])
