"""The routes that list and change what the gallery holds."""

from __future__ import annotations

from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from reid_sdk.gallery import Entry, Erasure, Filter, Gallery, Person
from serving.protocol import schemas
from serving.protocol.schemas import Id
from serving.routes.footage import answers
from serving.service import service_of
from serving.service.audit import audited

JPEG = answers("image/jpeg")
PORTRAIT_TRIES = 8

router = APIRouter()


@router.get("/people")
async def people(
    request: Request, query: Annotated[schemas.PeopleQuery, Query()]
) -> schemas.People:
    """In order of ID."""
    asked = query.model_dump()
    asked["limit"] += 1  # which shows whether there is a next page
    found = await service_of(request).in_gallery(lambda gallery: gallery.people(**asked))
    page = found[: query.limit]
    return schemas.People(people=page, next=page[-1].person if found[query.limit :] else None)


@router.get("/people/{id}")
async def person(request: Request, id: Id) -> Person:
    return await service_of(request).in_gallery(lambda gallery: gallery.person(id))


@router.get("/people/{id}/thumbnail", **JPEG)
async def portrait(request: Request, id: Id) -> Response:
    """One of the person's first pictures."""

    def first(gallery: Gallery) -> bytes | None:
        own = gallery.entries(Filter(people=[id]), limit=PORTRAIT_TRIES)
        return next(filter(None, (gallery.thumbnail(entry.entry) for entry in own)), None)

    return _jpeg(await service_of(request).in_gallery(first), f"person {id}")


@router.get("/people/{id}/erasure")
async def preview_forget(request: Request, id: Id) -> Erasure:
    """What forgetting them would erase now. It changes nothing."""
    return await service_of(request).in_gallery(lambda gallery: gallery.preview_forget(id))


@router.get("/entries")
async def entries(
    request: Request, query: Annotated[schemas.EntriesQuery, Query()]
) -> schemas.Entries:
    """In order of ID. With `people`, this is where and when they were seen."""

    def read(gallery: Gallery) -> schemas.Entries:
        with audited("list", request) as line:
            found = gallery.entries(query.where, after=query.after, limit=query.limit + 1)
            page = found[: query.limit]
            line["people"] = sorted({entry.person for entry in page if entry.person})
        return schemas.Entries(entries=page, next=page[-1].entry if found[query.limit :] else None)

    return await service_of(request).in_gallery(read)


@router.get("/entries/{id}")
async def entry(request: Request, id: Id) -> Entry:
    def read(gallery: Gallery) -> Entry:
        with audited("list", request) as line:
            found = gallery.entry(id)
            line["people"] = [found.person] if found.person else []
        return found

    return await service_of(request).in_gallery(read)


@router.get("/entries/{id}/thumbnail", **JPEG)
async def thumbnail(request: Request, id: Id) -> Response:
    picture = await service_of(request).in_gallery(lambda gallery: gallery.thumbnail(id))
    return _jpeg(picture, f"entry {id}")


@router.get("/cameras")
async def cameras(request: Request) -> schemas.Cameras:
    return await service_of(request).in_gallery(
        lambda gallery: schemas.Cameras(cameras=gallery.cameras(), entries=len(gallery))
    )


@router.get("/version")
async def version(request: Request) -> schemas.Version:
    """Ask this to learn whether what you show is out of date."""
    return schemas.Version(version=await service_of(request).in_gallery(attrgetter("version")))


@router.post("/merge")
async def merge(request: Request, body: schemas.Merging) -> Person:
    """Give `into` the entries of `who`, and their name if it has none."""

    def write(gallery: Gallery) -> Person:
        with audited("merge", request) as line:
            line["people"] = both = [gallery.person(one).person for one in (body.who, body.into)]
            return gallery.person(gallery.merge(*both))

    return await service_of(request).in_gallery(write)


@router.post("/assign")
async def assign(request: Request, body: schemas.Assignment) -> schemas.Assigned:
    """Move entries to a person, or to nobody. A person who is left with none is removed."""

    def write(gallery: Gallery) -> schemas.Assigned:
        with audited("assign", request) as line:
            line["entries"] = body.entries
            if person := gallery.assign(body.entries, body.who, new=body.new):
                line["person"] = person
        return schemas.Assigned(person=person)

    return await service_of(request).in_gallery(write)


@router.post("/rename")
async def rename(request: Request, body: schemas.Renaming) -> Person:
    """Give a person a name that nobody else has."""

    def write(gallery: Gallery) -> Person:
        with audited("rename", request) as line:
            line["person"] = known = gallery.person(body.who).person
            gallery.rename(known, body.name)
            return gallery.person(known)

    return await service_of(request).in_gallery(write)


@router.post("/forget")
async def forget(request: Request, body: schemas.Someone) -> Erasure:
    """Erase a person for good. `sources` are files that would bring them back if indexed again."""

    def write(gallery: Gallery) -> Erasure:
        with audited("forget", request) as line:
            line["person"] = known = gallery.person(body.who).person
            erasure = gallery.forget(known)
            line["erased"] = erasure.entries
        return erasure

    return await service_of(request).in_gallery(write)


@router.post("/erase")
async def erase(request: Request, body: schemas.SomeEntries) -> Erasure:
    """Erase single entries, whether or not they belong to a person."""

    def write(gallery: Gallery) -> Erasure:
        with audited("erase", request) as line:
            line["entries"] = body.entries
            erasure = gallery.erase(body.entries)
            line["erased"] = erasure.entries
        return erasure

    return await service_of(request).in_gallery(write)


def _jpeg(picture: bytes | None, of: str) -> Response:
    if picture is None:
        raise HTTPException(404, f"no picture of {of} in the gallery")
    return Response(picture, media_type="image/jpeg")
