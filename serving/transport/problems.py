"""Every refusal as one JSON shape, with one line that says why."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from reid_sdk.errors import ReidError, summarise
from serving.protocol.errors import STATUSES, RequestError
from serving.protocol.schemas import Problem

HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused. Nothing was changed."},
    503: {"model": Problem, "description": "Full, or the database is away. See Retry-After."},
}


def problem(error: ReidError) -> Response:
    kind = next(kind for kind in type(error).__mro__ if kind in STATUSES)
    return _response(STATUSES[kind], kind, str(error), HEADERS.get(STATUSES[kind]))


def answer_errors(api: FastAPI) -> None:
    @api.exception_handler(ReidError)
    async def ours(_: Request, error: ReidError) -> Response:
        return problem(error)

    @api.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: Any) -> Response:  # FastAPI's own would echo the input
        return problem(RequestError(summarise(error)))

    @api.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        return _response(error.status_code, RequestError, error.detail, error.headers)


def _response(status: int, kind: type, detail: str, headers: Mapping[str, str] | None) -> Response:
    body = json.dumps({"error": kind.__name__, "detail": detail})
    return Response(body, status, headers, "application/json")
