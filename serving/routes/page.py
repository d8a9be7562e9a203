"""The operator's page. Its files are read once, so no request ever names a path on disk."""

from __future__ import annotations

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
FILES = {
    path.name: (path.read_bytes(), TYPES[path.suffix])
    for path in (Path(__file__).parents[1] / "page").iterdir()
    if path.suffix in TYPES
}
# Nothing from outside, no framing, and no string can become markup even by a slip of ours.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "media-src blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)

router = APIRouter(include_in_schema=False)


@router.get("/")
async def index() -> Response:
    return await file("index.html")


@router.get("/page/{name}")
async def file(name: str) -> Response:
    if name not in FILES:
        raise HTTPException(404)
    content, media_type = FILES[name]
    return Response(content, 200, {"Content-Security-Policy": POLICY}, media_type)
