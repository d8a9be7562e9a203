"""The facade: a model, a runtime and a gallery behind one object."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.embedder import Embedder
from reid_sdk.gallery import Erasure, Filter, Gallery, Match
from reid_sdk.gallery.connection import Location
from reid_sdk.gallery.enrolment import Embedded, enrolled_entries
from reid_sdk.gallery.records import Time, Who
from reid_sdk.gallery.sightings import Sightings
from reid_sdk.images import Color, Image, Images, each_image
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.matching.pooling import pool_query
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import Manifest

QUERIES_AT_ONCE = 256


class ReIdentifier:
    """Finds people by their looks. Safe to share between threads.

    An image is a path, encoded bytes, a PIL image or a uint8 array, and `images` is one or any
    iterable of them. Arrays are BGR, BGRA or grey unless `color="rgb"`. Each is the crop of one
    person: only `embed` and `embed_boxes` take a whole scene.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | ModelFile | None = None,
        *,
        device: str = "auto",
        gallery: Location = None,
        create: bool = True,
    ) -> None:
        """With no `model`, use the one that filled `gallery`, or else the bundled one.

        A `gallery` that does not exist is made, unless `create` is false.
        """
        self.gallery = Gallery(gallery, model, create=create)
        try:
            self.embedder = Embedder(self.gallery.model, device)
        except BaseException:
            self.gallery.close()
            raise

    @property
    def device(self) -> str:
        return self.embedder.device

    @property
    def manifest(self) -> Manifest:
        return self.embedder.model.manifest

    def embed(self, images: Images, *, color: Color = "bgr") -> np.ndarray:
        """(N, D) float32, with rows of unit length."""
        return self.embedder.embed(images, color)

    def embed_boxes(self, frame: Image, xyxy: ArrayLike, *, color: Color = "bgr") -> np.ndarray:
        """(N, D). Boxes are clipped to the frame, and one with no pixels gives a zero row."""
        return self.embedder.embed_boxes(frame, xyxy, color)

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
        pictures = (
            Embedded(batch.crops[at], batch.vectors[at], batch.feature_map(at), _source(image))
            for batch in self.embedder.batches(images, color, people=True)
            for at, image in enumerate(batch.images)
        )
        entries = enrolled_entries(pictures, camera, time, keep_pictures=keep_pictures)
        return self.gallery.enroll(name, entries)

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
        """For each image, the `k` nearest entries, best first.

        `camera` took `images`. With `pool`, they are of one person and give one list.
        """
        ask = partial(
            self.gallery.search,
            k=k,
            camera=camera,
            where=where,
            rerank=rerank,
            rate=rate,
            exact=exact,
        )
        return self._each(ask, images, color, pool=pool)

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
        pictures = list(each_image(images))
        [(vectors, maps, agreement)] = self._features(pictures, color, pool=len(pictures) != 1)
        return self.gallery.sightings(
            vectors,
            camera=camera,
            where=where,
            rerank=rerank,
            rate=rate,
            maps=maps,
            exact=exact,
            agreement=agreement,
        )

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
        """For each image, the enrolled person, or None. At most `rate` of strangers are named.

        Naming the `camera` finds more of the people who were enrolled from other cameras.
        """
        ask = partial(self.gallery.identify, camera=camera, where=where, rate=rate)
        return self._each(ask, images, color, pool=pool)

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
        ask = partial(self.gallery.nearest, camera=camera, where=where, rate=rate)
        return self._each(ask, images, color, pool=pool)

    def forget(self, who: Who) -> Erasure:
        """Erase a person, by name or ID, and list the files that would bring them back."""
        return self.gallery.forget(who)

    def close(self) -> None:
        self.embedder.close()
        self.gallery.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _each[T](
        self, ask: Callable[..., list[T]], images: Images, color: Color, *, pool: bool
    ) -> list[T]:
        return [
            answer
            for vectors, maps, agreement in self._features(images, color, pool=pool)
            for answer in ask(vectors, maps=maps, agreement=agreement)
        ]

    def _features(
        self, images: Images, color: Color, *, pool: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None, float]]:
        if pool:
            has_maps = self.manifest.matcher is not None
            rows = [batch.vectors for batch in self.embedder.batches(images, color, people=True)]
            vectors = np.concatenate(rows or [np.empty((0, self.manifest.dimension), np.float32)])
            mean, agreement = pool_query(vectors, has_maps=has_maps)
            yield mean, None, agreement
        else:
            for vectors, maps in self.embedder.features(images, color, QUERIES_AT_ONCE):
                yield vectors, maps, 1.0


def _source(image: Image) -> str | None:
    return os.path.abspath(image) if isinstance(image, (str, os.PathLike)) else None  # noqa: PTH100
