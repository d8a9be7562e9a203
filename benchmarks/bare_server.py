"""What one would write without `reid serve`: a handler that calls `embed` once a request."""

from __future__ import annotations

import uvicorn
from fastapi import FastAPI, UploadFile

from reid_sdk import ReIdentifier
from serving.transport.listener import address_of, listen

# With its return type declared, FastAPI writes the answer through pydantic, its fastest way.
type Answer = dict[str, list[list[float]]]


def main() -> None:
    app, reid = FastAPI(), ReIdentifier()

    @app.post("/def")
    def in_threads(images: list[UploadFile]) -> Answer:
        return {"embeddings": reid.embed([image.file.read() for image in images]).tolist()}

    @app.post("/async")
    async def on_the_loop(images: list[UploadFile]) -> Answer:
        return {"embeddings": reid.embed([await image.read() for image in images]).tolist()}

    listener = listen("127.0.0.1", 0, has_key=False)
    print(address_of(listener), flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False)).run([listener])


if __name__ == "__main__":
    main()
