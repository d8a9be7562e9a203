"""The ASGI application."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from serving.routes import footage, matching, page, people, status, tracking, visits
from serving.service import Service
from serving.transport.gate import Gate
from serving.transport.problems import DOCUMENTED, answer_errors

# FastAPI would report to any OpenTelemetry provider in the process, with the inputs it refused.
NO_TELEMETRY: Any = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)


def create_app(service: Service, key: str | None) -> ASGIApp:
    """For HTTP alone: run it without lifespan events or WebSockets."""
    api = FastAPI(
        title="reid-sdk",
        version=version("reid-sdk"),
        summary="Find a person on other cameras.",
        docs_url=None,  # both viewers load scripts from other sites
        redoc_url=None,
        redirect_slashes=False,
        responses=DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        telemetry=NO_TELEMETRY,
    )
    answer_errors(api)
    for routes in (matching, tracking, people, footage, visits, status):
        api.include_router(routes.router, prefix="/v1")
    api.include_router(status.public)
    api.include_router(page.router)
    document = api.openapi()
    if key is not None:
        _document_key(document)
    api.openapi = lambda: document  # type: ignore[method-assign]

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's layers do nothing for this route, and cost a large share of one crop's time.
        if scope["path"] == "/v1/embed" and scope["method"] == "POST":
            response = await matching.embed(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await api(scope, receive, send)

    return Gate(dispatch, service, key, set(document["paths"]))


def _document_key(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values() if path.startswith("/v1/") else ():
            operation["security"] = [{"key": []}]
