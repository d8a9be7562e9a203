"""The route that counts visitors."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from reid_sdk.gallery import Gallery
from reid_sdk.gallery.checks import time_in
from reid_sdk.io.tables import CSV_ENCODING
from reid_sdk.visits import Visits, count_visits, visits_csv
from serving.protocol import schemas
from serving.service import service_of
from serving.service.audit import audited

CSV = "text/csv"

router = APIRouter()


@router.get("/visits", response_model=Visits, responses={200: {"content": {CSV: {}}}})
async def visits(request: Request, query: Annotated[schemas.VisitsQuery, Query()]) -> Response:
    """The different people in indexed recordings. With `Accept: text/csv`, a row for each."""
    period = time_in(query.since, query.zone), time_in(query.until, query.zone)

    def count(gallery: Gallery) -> Response:
        with audited("visits", request) as line:
            found = count_visits(gallery, *period, **query.model_dump(exclude={"since", "until"}))
            line["visitors"] = found.visitors
        if request.headers.get("accept", "").startswith(CSV):
            return Response(visits_csv(found).encode(CSV_ENCODING), media_type=CSV)
        return Response(to_json(found), media_type="application/json")

    return await service_of(request).in_background(count)
