"""A server's model and gallery, behind the same methods as `ReIdentifier`."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError

from reid_sdk.cameras import Event
from reid_sdk.errors import ImageError, ReidError
from reid_sdk.extras import needs_extra
from reid_sdk.gallery import Entry, Erasure, Filter, Match, Person, checks
from reid_sdk.gallery.records import Time, Who
from reid_sdk.gallery.sightings import Sightings
from reid_sdk.images import Color, Image, Images, Size, cut_boxes, decode, each_image
from reid_sdk.investigation.report import Format
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.visits import Every, Visits
from serving.client import packing
from serving.client.packing import Part
from serving.protocol import schemas
from serving.protocol.errors import STATUSES, BusyError
from serving.protocol.limits import MATCHES, PAGE

with needs_extra("serve"):
    import httpx

ERRORS = {kind.__name__: kind for kind in STATUSES}


class Client(AbstractContextManager["Client"]):
    """Safe to share between threads. It raises the errors that `ReIdentifier` would.

    `api_key` defaults to $REID_API_KEY. A full server is asked again up to `retries` times.
    """

    def __init__(
        self, url: str, api_key: str | None = None, *, timeout: float = 120, retries: int = 3
    ) -> None:
        key = (api_key or os.environ.get("REID_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise ReidError("an API key is printable ASCII")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ReidError("not a valid URL for a server") from error
        local = base.host in ("localhost", "127.0.0.1", "::1")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=timeout,
            mounts={f"all://{base.netloc.decode()}": None} if local else None,  # never by a proxy
        )
        self._where, self._retries = base.netloc.decode() or url, retries

    @cached_property
    def info(self) -> schemas.Info:
        return schemas.Info.model_validate(self._send("GET", "info").json())

    def embed(self, images: Images, *, color: Color = "bgr") -> np.ndarray:
        """(N, D) float32, with rows of unit length. Any number of pictures may be given."""
        accept = {"Accept": "application/octet-stream"}
        parts = self._requests(images, color, self.info.limits.images, people=False)
        answers = ((self._post("embed", p, {}, headers=accept).content, len(p)) for p in parts)
        rows = [np.frombuffer(data, "<f4").reshape(count, -1) for data, count in answers]
        return np.concatenate(rows) if rows else np.empty((0, self.info.dimension), np.float32)

    def embed_boxes(self, frame: Image, xyxy: ArrayLike, *, color: Color = "bgr") -> np.ndarray:
        """(N, D), with a zero row for a box with no pixels. Only the boxes' pixels are sent."""
        cuts = cut_boxes(frame, xyxy, color)
        kept = {at: cut for at, cut in enumerate(cuts) if cut is not None}
        vectors = np.zeros((len(cuts), self.info.dimension), np.float32)
        vectors[list(kept)] = self.embed(kept.values())
        return vectors

    def enroll(
        self,
        name: Who,
        images: Images,
        *,
        camera: str | None = None,
        time: Time | None = None,
        color: Color = "bgr",
        keep_pictures: bool = True,
    ) -> int:
        """Add all of `images` to a person, or none of them. Return the person's ID."""
        fields = {
            "name" if isinstance(name, str) else "person": name,
            "camera": camera,
            "time": packing.time(time),
            "keep_pictures": keep_pictures,
        }
        [part] = self._requests(images, color, None)
        return self._post("enroll", part, fields).json()["person"]

    def search(
        self,
        images: Images,
        k: int = 10,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        pool: bool = False,
        rerank: bool = False,
        exact: bool = False,
        rate: float = DEFAULT_RATE,
        color: Color = "bgr",
    ) -> list[list[Match]]:
        """For each image, the `k` nearest entries, best first."""
        fields = packing.where(where) | {"k": k, "camera": camera, "pool": pool, "rate": rate}
        fields |= {"rerank": rerank, "exact": exact}
        most = min(self.info.limits.images, MATCHES // checks.count(k, "k", MATCHES))
        parts = self._requests(images, color, None if pool else most)
        answers = (self._post("search", part, fields).content for part in parts)
        return [row for text in answers for row in schemas.Found.model_validate_json(text).matches]

    def sightings(
        self,
        images: Images,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        rerank: bool = False,
        exact: bool = False,
        rate: float = DEFAULT_RATE,
        color: Color = "bgr",
    ) -> Sightings:
        """Every entry of the one person in `images`, and the other matches just under the bar."""
        fields = {"camera": camera, "rerank": rerank, "exact": exact, "rate": rate}
        [part] = self._requests(images, color, None)
        answer = self._post("sightings", part, fields | packing.where(where))
        return Sightings(**dict(schemas.Sighted.model_validate_json(answer.content)))

    def identify(
        self,
        images: Images,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        pool: bool = False,
        rate: float = DEFAULT_RATE,
        color: Color = "bgr",
    ) -> list[Match | None]:
        """For each image, the enrolled person, or None."""
        found = self.nearest(images, camera=camera, where=where, pool=pool, rate=rate, color=color)
        return [match if match and match.confident else None for match in found]

    def nearest(
        self,
        images: Images,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        pool: bool = False,
        rate: float = DEFAULT_RATE,
        color: Color = "bgr",
    ) -> list[Match | None]:
        """As `identify`, but an unknown image gets its nearest person, and the `reason`."""
        fields = {"camera": camera, "pool": pool, "rate": rate} | packing.where(where)
        parts = self._requests(images, color, None if pool else self.info.limits.images)
        answers = (self._post("identify", part, fields).content for part in parts)
        return [m for text in answers for m in schemas.Identified.model_validate_json(text).nearest]

    def track(
        self,
        camera: str,
        frame: Image,
        xyxy: ArrayLike | None = None,
        *,
        time: Time | None = None,
        scores: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
        color: Color = "bgr",
    ) -> schemas.Tracked:
        """As `MultiCameraTracker.observe`. Without `xyxy`, the server finds the people."""
        rows = {"boxes": xyxy, "scores": scores, "track_ids": track_ids}
        fields = {name: packing.numbers(values, name) for name, values in rows.items()}
        when = checks.seconds(time) if isinstance(time, datetime) else time
        data = packing.given({**fields, "camera": camera, "time": when})
        files = {"frame": (None, packing.frame(frame, color))}
        answer = self._send("POST", "track", files=files, data=data)
        return schemas.Tracked.model_validate_json(answer.content)

    def finish_tracking(self) -> None:
        """End every camera's tracks, so that the last decisions become events."""
        self._send("POST", "track/finish")

    def events(self, after: int = 0, *, follow: bool = True) -> Iterator[tuple[int, Event]]:
        """Each event with its number, which as `after` resumes. It ends if the server stops."""
        query, adapter, number = {"after": after, "follow": follow}, TypeAdapter(Event), after
        is_problem = False
        with closing(self._send("GET", "events", params=query, stream=True)) as answer:
            try:
                for field, _, value in (line.partition(": ") for line in answer.iter_lines()):
                    if field == "id":
                        number = int(value)
                    elif field == "event":
                        is_problem = value == "problem"
                    elif field == "data" and is_problem:
                        raise _raised_by(value)
                    elif field == "data":
                        yield number, adapter.validate_json(value)
            except httpx.HTTPError as error:
                raise ReidError(f"the events from {self._where} broke off: {error}") from error

    def forget(self, who: Who) -> Erasure:
        return Erasure(**self._send("POST", "forget", json={"who": packing.plain(who)}).json())

    def erase(self, entries: Collection[int]) -> Erasure:
        return Erasure(**self._send("POST", "erase", json={"entries": [*map(int, entries)]}).json())

    def rename(self, who: Who, name: str) -> None:
        self._send("POST", "rename", json={"who": packing.plain(who), "name": name})

    def merge(self, who: Who, into: Who) -> int:
        body = {"who": packing.plain(who), "into": packing.plain(into)}
        return self._send("POST", "merge", json=body).json()["person"]

    def assign(self, entries: Collection[int], who: Who | None, *, new: bool = False) -> int | None:
        body = {"entries": [*map(int, entries)], "who": packing.plain(who), "new": new}
        return self._send("POST", "assign", json=body).json()["person"]

    def people(self, *, named: bool | None = None, indexed: bool | None = None) -> list[Person]:
        found = self._pages("people", {"named": named, "indexed": indexed})
        return TypeAdapter(list[Person]).validate_python(found)

    def entries(self, where: Filter | None = None) -> list[Entry]:
        found = self._pages("entries", packing.where(where))
        return TypeAdapter(list[Entry]).validate_python(found)

    def visits(
        self,
        since: Time | None = None,
        until: Time | None = None,
        *,
        cameras: str | Collection[str] | None = None,
        zone: str | None = None,
        every: Every | None = None,
        min_seconds: float = 0,
    ) -> Visits:
        """What `count_visits` gives for the server's gallery."""
        if cameras is not None and not len(cameras):
            raise ReidError("give at least one camera, or None for all")
        query = packing.where(Filter(cameras, since, until)) | {"zone": zone, "every": every}
        query["min_seconds"] = min_seconds
        answer = self._send("GET", "visits", params=packing.given(query))
        return TypeAdapter(Visits).validate_json(answer.content)

    def thumbnail(self, entry: int) -> bytes:
        return self._send("GET", f"entries/{int(entry)}/thumbnail").content

    def clip(self, entry: int, *, whole: bool = False) -> bytes:
        """An MP4 file of an indexed appearance, with the person boxed."""
        return self._send("GET", f"entries/{int(entry)}/clip", params={"whole": whole}).content

    def report(
        self, entries: Collection[int], form: Format = "html", *, zone: str | None = None
    ) -> bytes:
        """What `Report.encode` gives for the server's gallery."""
        fields = [("format", form), *(("entries", entry) for entry in entries), ("zone", zone)]
        parts = [(name, (None, str(value))) for name, value in fields if value is not None]
        return self._send("POST", "report", files=parts).content

    def close(self) -> None:
        self._http.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _requests(
        self, images: Images, color: Color, most: int | None, *, people: bool = True
    ) -> Iterator[list[Part]]:
        size = Size(self.info.height, self.info.width)
        parts = (
            packing.picture(image, at, color, size, compact=most is None, people=people)
            for at, image in enumerate(each_image(images))
        )
        return packing.in_requests(parts, most, self.info.limits.body_bytes)

    def _pages(self, path: str, fields: dict[str, Any]) -> list[Any]:
        found, after = [], 0
        while after is not None:
            query = packing.given(fields) | {"after": after, "limit": PAGE}
            page = self._send("GET", path, params=query).json()
            found += page[path]
            after = page["next"]
        return found

    def _post(
        self, path: str, parts: list[Part], fields: dict[str, Any], **options: Any
    ) -> httpx.Response:
        files = [("images", (None, part.data)) for part in parts]
        try:
            return self._send("POST", path, files=files, data=packing.given(fields), **options)
        except ImageError:
            for part in parts:  # the server knows neither a file's name nor its place in the call
                decode(part.data, label=part.label)
            raise

    def _send(
        self, method: str, path: str, *, stream: bool = False, **options: Any
    ) -> httpx.Response:
        for retries_left in range(self._retries, -1, -1):
            try:
                request = self._http.build_request(method, f"v1/{path}", **options)
                response = self._http.send(request, stream=stream)
                if not response.is_success:
                    response.read()
            except (httpx.HTTPError, UnicodeError) as error:
                raise ReidError(f"no answer from {self._where}: {error}") from error
            if response.is_success:
                return response
            refusal = self._error(response)
            if not (isinstance(refusal, BusyError) and retries_left):
                break
            time.sleep(float(response.headers["Retry-After"]))
        raise refusal

    def _error(self, response: httpx.Response) -> ReidError:
        try:
            return _raised_by(response.content)
        except ValidationError:  # such as a proxy's own page
            return ReidError(f"{self._where}: {response.status_code} {response.reason_phrase}")


def _raised_by(text: str | bytes) -> ReidError:
    problem = schemas.Problem.model_validate_json(text)
    return ERRORS.get(problem.error, ReidError)(problem.detail)
