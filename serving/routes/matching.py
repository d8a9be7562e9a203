"""The routes that take pictures."""

from __future__ import annotations

from collections.abc import Iterable

import orjson
from fastapi import APIRouter, Request, Response

from reid_sdk.errors import ImageError
from reid_sdk.gallery import Gallery, Match, NewEntry
from reid_sdk.gallery.enrolment import Embedded, enrolled_entries
from reid_sdk.investigation.inquiry import Inquiry, with_entries
from reid_sdk.matching.pooling import pool_query
from serving.protocol import schemas
from serving.protocol.errors import LimitError, NoGalleryError
from serving.protocol.limits import MATCHES
from serving.service import EmbeddedCrops, service_of
from serving.service.audit import audited
from serving.service.forms import documented

RAW = "application/octet-stream"

router = APIRouter()


@router.post(
    "/embed",
    openapi_extra=documented(schemas.Pictures),
    response_model=schemas.Embeddings,
    responses={200: {"content": {RAW: {}}}},
)
async def embed(request: Request) -> Response:
    """One unit row for each picture, and a zero row for a box with no pixels.

    With `Accept: application/octet-stream`, the rows come as little-endian float32, and the header
    `X-Shape` says `rows,dimension`.
    """
    service = service_of(request)
    async with service.features(await service.form(request, schemas.Pictures)) as features:
        vectors = features.vectors
    if request.headers.get("accept", "").startswith(RAW):
        shape = {"X-Shape": "{},{}".format(*vectors.shape)}
        return Response(vectors.astype("<f4", copy=False).tobytes(), 200, shape, RAW)
    # As float32, which has half the digits of a Python float for the client to parse.
    text = orjson.dumps({"embeddings": vectors}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(text, media_type="application/json")


@router.post("/enroll", openapi_extra=documented(schemas.Enrolment))
async def enroll(request: Request) -> schemas.Enrolled:
    """Add pictures to a person. They are on disk when the answer comes."""
    service = service_of(request)
    if not service.can_enroll:
        raise NoGalleryError("this server has nowhere to keep people: start it with --gallery")
    form = await service.form(request, schemas.Enrolment)

    def write(gallery: Gallery, features: EmbeddedCrops) -> schemas.Enrolled:
        with audited("enroll", request) as line:
            person = gallery.enroll(form.who, _new_entries(form, features), once=form.once)
            line |= {"person": person, "added": form.count}
        return schemas.Enrolled(person=person, added=form.count)

    return await service.with_features(form, write)


@router.post("/search", openapi_extra=documented(schemas.Search))
async def search(request: Request) -> schemas.Found:
    """For each query, the `k` nearest entries. `confident` marks those a stranger rarely equals."""
    service = service_of(request)
    form = await service.form(request, schemas.Search)
    if form.k * (1 if form.pool else form.count) > MATCHES:
        raise LimitError(f"k times the queries is over the limit of {MATCHES:,} matches")

    def rank(gallery: Gallery, features: EmbeddedCrops) -> schemas.Found:
        with audited("search", request) as line:
            found = (_as_one if form.is_one_query else _each)(gallery, form, features)
            line |= {"queries": form.count, "people": _people(m for row in found for m in row)}
        return schemas.Found(matches=found)

    return await service.with_features(form, rank)


@router.post("/sightings", openapi_extra=documented(schemas.OnePerson))
async def sightings(request: Request) -> schemas.Sighted:
    """Every entry of one person, as `reid search --all` lists them."""
    service = service_of(request)
    form = await service.form(request, schemas.OnePerson)

    def find(gallery: Gallery, features: EmbeddedCrops) -> schemas.Sighted:
        with audited("search", request) as line:
            found = _inquiry(gallery, form, features).sightings(form.where, MATCHES)
            line |= {"queries": form.count, "people": _people([*found.matches, *found.near])}
        return schemas.Sighted(**found._asdict())

    return await service.with_features(form, find)


@router.post("/identify", openapi_extra=documented(schemas.Identification))
async def identify(request: Request) -> schemas.Identified:
    """For each query, the enrolled person, or null. At most `rate` of strangers are named."""
    service = service_of(request)
    form = await service.form(request, schemas.Identification)

    def name(gallery: Gallery, features: EmbeddedCrops) -> schemas.Identified:
        with audited("identify", request) as line:
            queries, agreement = features.vectors, 1.0
            if form.pool:
                queries, agreement = pool_query(queries, has_maps=features.maps is not None)
            nearest = gallery.nearest(
                queries,
                camera=form.camera,
                where=form.where,
                rate=form.rate,
                maps=features.maps,
                agreement=agreement,
            )
            found = [match if match and match.confident else None for match in nearest]
            line |= {"queries": form.count, "people": _people(nearest)}
        return schemas.Identified(matches=found, nearest=nearest)

    return await service.with_features(form, name)


def _new_entries(form: schemas.Enrolment, features: EmbeddedCrops) -> list[NewEntry]:
    pixels, boxes, empty = features.crops
    if empty:
        raise ImageError(f"box {empty[0]} has no pixels inside the frame")
    maps = features.maps
    pictures = (
        Embedded(crop, vector, None if maps is None else maps[at], box=boxes[at] if boxes else None)
        for at, (crop, vector) in enumerate(zip(pixels, features.vectors, strict=True))
    )
    return enrolled_entries(pictures, form.camera, form.time, keep_pictures=form.keep_pictures)


def _inquiry(gallery: Gallery, form: schemas.Ranking, features: EmbeddedCrops) -> Inquiry:
    return Inquiry(
        gallery,
        features.vectors,
        confirmed=form.entries or (),
        rejected=form.rejected or (),
        maps=features.maps,
        **form.ranking,
    )


def _as_one(gallery: Gallery, form: schemas.Search, features: EmbeddedCrops) -> list[list[Match]]:
    inquiry = _inquiry(gallery, form, features)
    return [inquiry.matches(form.k, form.where, each_camera=form.each_camera)]


def _each(gallery: Gallery, form: schemas.Search, features: EmbeddedCrops) -> list[list[Match]]:
    own = form.entries or []
    queries, maps, lengths = with_entries(gallery, features.vectors, features.maps, own)
    ranked = gallery.search(
        queries, form.k + len(own), where=form.where, maps=maps, agreement=lengths, **form.ranking
    )
    return [[match for match in row if match.entry not in own][: form.k] for row in ranked]


def _people(matches: Iterable[Match | None]) -> list[int]:
    return sorted({match.person for match in matches if match and match.person})
