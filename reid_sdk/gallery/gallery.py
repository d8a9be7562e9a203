"""The gallery's public face, the same on every store."""

from __future__ import annotations

import logging
import numbers
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import GalleryError, ModelError, UnknownEntryError
from reid_sdk.gallery import checks, drafts, erasure, reads, revisions, writes
from reid_sdk.gallery.backup import back_up
from reid_sdk.gallery.camera_biases import CameraBiases
from reid_sdk.gallery.cohorts import Cohorts
from reid_sdk.gallery.connection import Connection, Location
from reid_sdk.gallery.exchange import export_entries, import_entries
from reid_sdk.gallery.indexer import Indexer
from reid_sdk.gallery.person_query import PersonQuery
from reid_sdk.gallery.records import (
    Entry,
    Erasure,
    Filter,
    Match,
    NewEntry,
    Person,
    Source,
    Span,
    Time,
    Who,
)
from reid_sdk.gallery.search import Search, most_matches, query_batches
from reid_sdk.gallery.sightings import Sightings
from reid_sdk.gallery.store import Session
from reid_sdk.matching.open_set import DEFAULT_RATE, check_rate, judge_of
from reid_sdk.matching.person_verdicts import PersonVerdicts
from reid_sdk.model import ModelFile

log = logging.getLogger(__name__)


class Gallery:
    """Safe to share between threads. Each write is all or nothing, and on disk when it returns."""

    def __init__(
        self,
        location: Location = None,
        model: str | os.PathLike[str] | ModelFile | None = None,
        *,
        create: bool = True,
    ) -> None:
        """With no `model`, an existing gallery uses its own copy and a new one the default."""
        self.connection = Connection(location, model, create=create)
        self._index, self._biases = self.connection.store.index, CameraBiases()
        self._cohorts = Cohorts()
        self.indexer = Indexer(self.connection)

    @property
    def model(self) -> ModelFile:
        return self.connection.model

    @property
    def version(self) -> int:
        """Rises by one with each write, by any process."""
        with self.connection.reading() as (_, state):
            return state.changes

    def __len__(self) -> int:
        with self.connection.reading() as (_, state):
            return state.entries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    # Adding

    def add(
        self,
        names: Who | Iterable[Who | None] | None,
        embeddings: ArrayLike,
        *,
        cameras: str | Iterable[str | None] | None = None,
        times: Time | Iterable[Time | None] | None = None,
    ) -> list[int]:
        """Store vectors, and return their entry IDs. One name, camera or time serves for all."""
        vectors = checks.unit_rows(embeddings, self.model.manifest.dimension)
        labels = {"names": names, "cameras": cameras, "times": times}
        columns = [checks.one_each(values, len(vectors), what) for what, values in labels.items()]
        return self.write(
            [
                NewEntry(vector, who, "indexed" if who is None else "enrolled", camera, when)
                for vector, who, camera, when in zip(vectors, *columns, strict=False)
            ]
        )

    def write(self, entries: Sequence[NewEntry], sources: Sequence[Source] = ()) -> list[int]:
        """Store entries, and mark the files that they were indexed from as read.

        What was indexed from another version of a file, or with other settings, is replaced.
        """
        with self.indexer.writing(sources) as (session, update):
            admitted = update.admit(entries)
            return writes.add_entries(session, self._index, self.model.manifest, admitted)

    def write_people(
        self, groups: Sequence[Sequence[NewEntry]], sources: Sequence[Source] = ()
    ) -> list[list[tuple[int, int]]]:
        """As `write`, with each group one person. Return each entry's (person, entry) IDs.

        That is the group's `who` if they still exist, or else a new person with no name. Entries
        of a file that is already done are left out.
        """
        with self.indexer.writing(sources) as (session, update):
            admitted = [update.admit(group) for group in groups]
            return writes.add_groups(session, self._index, self.model.manifest, admitted)

    def enroll(self, who: Who, entries: Sequence[NewEntry], *, once: bool = False) -> int:
        """Store entries of one person, and return that person's ID.

        With `once`, a picture that they have with the same camera and time is not stored again.
        """
        with self.connection.writing() as session:
            entries = reads.not_held(session, who, entries) if once else entries
            own = [replace(entry, who=who) for entry in entries]
            writes.add_entries(session, self._index, self.model.manifest, own)
            revisions.confirm(session, [person := reads.person_id(session, who)])
            return person

    def new_people(self, entries: Sequence[NewEntry]) -> list[tuple[int, int]]:
        """Store each entry under a new person with no name. Return their (person, entry) IDs."""
        return [own[0] for own in self.write_people([[replace(e, who=None)] for e in entries])]

    # Indexing

    def recognise(self, source: Source) -> Source | None:
        """What is held of a file, wherever it was and whatever its date. Its entries follow it.

        None if it is new, has changed or was indexed with other settings: index it from the start.
        """
        return self.indexer.recognise_all([source]).get(source.path)

    def claim(self, path: str | os.PathLike[str]) -> AbstractContextManager[bool]:
        """Yield True to one caller at a time, among all who share the gallery. It never waits.

        The claim ends with the block, or with its process. If it is lost sooner, as with a broken
        connection, a write that has the file among its `sources` raises `ClaimError`.
        """
        return self.indexer.claim(path)

    # Searching

    def search(
        self,
        embeddings: ArrayLike,
        k: int = 10,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        rerank: bool = False,
        rate: float = DEFAULT_RATE,
        maps: np.ndarray | None = None,
        exact: bool = False,
        agreement: ArrayLike = 1.0,
    ) -> list[list[Match]]:
        """Each query's `k` best entries. `maps` and `exact` are for a model with a matcher."""
        k = checks.count(k, "k", most_matches(rerank=rerank))
        if rerank and self.model.manifest.matcher:
            raise GalleryError("re-ranking works on cosines, and this model ranks with its matcher")
        found: list[list[Match]] = []
        for queries in query_batches(self.model.manifest, embeddings, maps, agreement):
            with self._searching(camera, where, rate) as search:
                found += search.rank(queries, k, rerank=rerank, exact=exact)
        return found

    def sightings(
        self,
        embedding: ArrayLike,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        rerank: bool = False,
        rate: float = DEFAULT_RATE,
        maps: np.ndarray | None = None,
        exact: bool = False,
        agreement: float = 1.0,
    ) -> Sightings:
        """Every entry of whoever one query matches, and the other matches just under the bar."""
        query = PersonQuery(self, embedding, camera, rerank, rate, maps, exact, agreement)
        return query.sightings(where)

    def judge_people(
        self,
        embedding: ArrayLike,
        *,
        where: Filter | None = None,
        rate: float = DEFAULT_RATE,
        agreement: float = 1.0,
    ) -> PersonVerdicts:
        """How one query compares with the people of the gallery's appearances, if it can tell."""
        vectors = checks.unit_rows(embedding, self.model.manifest.dimension)
        if len(vectors) != 1:
            raise GalleryError(f"give one embedding, and not {len(vectors)}")
        with self._searching(None, where, rate) as search:
            return search.judge_people(vectors[0] * agreement)

    def identify(
        self,
        embeddings: ArrayLike,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        rate: float = DEFAULT_RATE,
        maps: np.ndarray | None = None,
        agreement: ArrayLike = 1.0,
    ) -> list[Match | None]:
        """Each query's named person, or None. At most `rate` of strangers are given a name.

        For a query that is a mean of embeddings, `agreement` is the length of that mean.
        """
        nearest = self.nearest(
            embeddings, camera=camera, where=where, rate=rate, maps=maps, agreement=agreement
        )
        return [match if match and match.confident else None for match in nearest]

    def nearest(
        self,
        embeddings: ArrayLike,
        *,
        camera: str | None = None,
        where: Filter | None = None,
        rate: float = DEFAULT_RATE,
        maps: np.ndarray | None = None,
        agreement: ArrayLike = 1.0,
    ) -> list[Match | None]:
        """As `identify`, but an unknown query gets its nearest named person, not `confident`."""
        if self.model.manifest.calibration is None:
            raise ModelError(
                f"{self.model.origin} cannot tell strangers yet: run reid calibrate with "
                "--gallery, or give a calibrated copy of its model as --model"
            )
        found: list[Match | None] = []
        for queries in query_batches(self.model.manifest, embeddings, maps, agreement):
            with self._searching(camera, where, rate) as search:
                found += search.nearest(queries)
        return found

    # Listing

    def people(
        self,
        *,
        named: bool | None = None,
        indexed: bool | None = None,
        after: int = 0,
        limit: int = reads.LAST_ID,
    ) -> list[Person]:
        """In order of ID. For the next page, pass the last ID as `after`.

        `indexed` keeps only, or leaves out, those who have no name and only indexed entries.
        """
        with self.connection.reading() as (session, _):
            return reads.people(session, named, indexed, after, limit)

    def person(self, who: Who) -> Person:
        with self.connection.reading() as (session, _):
            return reads.people(session, None, None, reads.person_id(session, who) - 1, 1)[0]

    def entry(self, entry: int) -> Entry:
        with self.connection.reading() as (session, _):
            if not (rows := reads.entry_rows(session, checks.ids(entry, "an entry"))):
                raise UnknownEntryError(f"no entry {entry} in the gallery")
            return reads.record(Entry, rows[entry])

    def entries(
        self, where: Filter | None = None, *, after: int = 0, limit: int = reads.LAST_ID
    ) -> list[Entry]:
        """In order of ID. For the next page, pass the last ID as `after`."""
        with self.connection.reading() as (session, _):
            return reads.entries(session, where, after, limit)

    def spans(
        self, where: Filter | None = None, *, timed: bool | None = None, limit: int = reads.LAST_ID
    ) -> list[Span]:
        """The entries from video, in no order. It is several times quicker than `entries`."""
        with self.connection.reading() as (session, _):
            return reads.spans(session, where, timed, limit)

    def cameras(self) -> dict[str, int]:
        """Each camera's number of entries."""
        with self.connection.reading() as (session, _):
            return reads.cameras(session)

    def sources(self, paths: Collection[str]) -> dict[str, Source]:
        """Those of `paths` that have been indexed."""
        with self.connection.reading() as (session, _):
            return reads.sources(session, paths)

    def vectors(self, entries: Sequence[int]) -> np.ndarray:
        if len(entries) == 0:
            return np.empty((0, self.model.manifest.dimension), np.float32)
        with self.connection.reading() as (session, _):
            return reads.vectors(session, checks.ids(entries, "an entry"))

    def held_vectors(self, entries: Collection[int]) -> dict[int, np.ndarray]:
        """As `vectors`, but entries that have gone are passed over."""
        with self.connection.reading() as (session, _):
            return reads.held_vectors(session, entries)

    def feature_map(self, entry: int) -> np.ndarray:
        if (matcher := self.model.manifest.matcher) is None:
            raise GalleryError(f"{self.model.origin} has no matcher, so it keeps no feature maps")
        with self.connection.reading() as (session, _):
            return reads.arrays(session, "maps", [int(entry)], "<f2").reshape(matcher.shape)

    def thumbnail(self, entry: int) -> bytes | None:
        """A JPEG, if the entry exists and kept one."""
        with self.connection.reading() as (session, _):
            return reads.blobs(session, "pictures", "thumbnail", [int(entry)]).get(entry)

    def path(self, entry: int) -> np.ndarray:
        """(N, 5): the offsets and boxes along an appearance, if it kept them."""
        return self._box_rows("path", entry)

    def pooled(self, entry: int) -> np.ndarray:
        """(M, 6): the offset, box and weight of each crop in its vector, if it kept them."""
        return self._box_rows("pooled", entry)

    def views(self, entry: int) -> np.ndarray:
        """(K, D): the mean of each second's crops, if it kept them."""
        size = self.model.manifest.dimension
        with self.connection.reading() as (session, _):
            found = reads.views(session, checks.ids(entry, "an entry"), size)
        return found.get(entry, np.empty((0, size))).astype(np.float32)

    # Changing

    def assign(self, entries: Collection[int], who: Who | None, *, new: bool = False) -> int | None:
        """Move entries to a person, or to nobody, and return that person's ID.

        With `new` the person is made, and `who` is their name if they have one. Entries that have
        gone are passed over, and people left with no entry are removed.
        """
        with self.connection.writing() as session:
            return writes.assign(session, checks.ids(entries, "an entry"), who, new=new)

    def rename(self, who: Who, name: str) -> None:
        with self.connection.writing() as session:
            writes.rename(session, who, name)

    def merge(self, who: Who, into: Who) -> int:
        """Give `into` the entries of `who`, and their name if it has none. Return its ID."""
        with self.connection.writing() as session:
            return writes.merge(session, who, into)

    def keep_model(self, model: ModelFile) -> None:
        """Replace the gallery's copy of its model with another file of the same embedding space."""
        with self.connection.writing() as session:
            if model.manifest.space != self.model.manifest.space:
                raise GalleryError(f"{model} cannot stand in for {self.model}: re-embed instead")
            writes.keep_model(session, model.data)
        self.connection.model = model

    def remove(self, entries: Collection[int]) -> None:
        """Drop entries cheaply. Their bytes may stay in the file until the next erasure."""
        with self.connection.writing() as session:
            writes.remove_entries(
                session, self._index, checks.ids(entries, "an entry"), erase=False
            )

    # Copying

    def backup(self, target: Location) -> None:
        """Copy everything, with its IDs, to a new file or an empty PostgreSQL database."""
        back_up(self.connection, target)

    def export_to(self, path: str | os.PathLike[str], where: Filter | None = None) -> int:
        """Write entries to a new JSON Lines file, and return how many."""
        return export_entries(self.connection, Path(path), where)

    def import_from(self, path: str | os.PathLike[str]) -> int:
        """Add the entries of an export that are not here yet, and return how many."""
        return import_entries(self.connection, Path(path))

    # Erasing

    def forget(self, who: Who) -> Erasure:
        """Erase a person's entries, and any unnamed ones of the same pictures."""
        with self._erasing() as session:
            return erasure.forget(session, self._index, who)

    def preview_forget(self, who: Who) -> Erasure:
        """What `forget` would return now."""
        with self.connection.reading() as (session, _):
            return erasure.preview(session, self._index, who)

    def erase(self, entries: Collection[int]) -> Erasure:
        """Forget entries by ID, whether or not they belong to a person."""
        with self._erasing() as session:
            return writes.remove_entries(
                session, self._index, checks.ids(entries, "an entry"), erase=True
            )

    def expire(self, age: timedelta | float, where: Filter | None = None) -> Erasure:
        """Erase the entries that were added more than `age` (or that many seconds) ago."""
        seconds = age.total_seconds() if isinstance(age, timedelta) else age
        if not isinstance(seconds, numbers.Real) or not seconds >= 0:
            raise GalleryError(f"an age is a timedelta or seconds, and not negative: not {age!r}")
        where, until = where or Filter(), max(0, time.time() - float(seconds))
        if (asked := checks.seconds(where.added_until)) is not None:
            until = min(until, asked)
        with self._erasing() as session:
            old = replace(where, added_until=until)
            return writes.remove_entries(
                session, self._index, reads.entry_ids(session, old), erase=True
            )

    def _box_rows(self, column: str, entry: int) -> np.ndarray:
        with self.connection.reading() as (session, _):
            found = reads.box_rows(session, column, checks.ids(entry, "an entry"))
        return found.get(entry, np.empty((0, reads.WIDTHS[column])))

    @contextmanager
    def _erasing(self) -> Iterator[Session]:
        with self.connection.writing() as session:
            yield session
            self._biases.clear()
            self._cohorts.clear()
            drafts.remove_abandoned(session)
        if not self.connection.finish_erasing():
            log.warning(
                "The rows are deleted, but this role may not vacuum their tables. Their bytes stay "
                "until autovacuum runs, or the tables' owner opens the gallery."
            )

    @contextmanager
    def _searching(self, camera: str | None, where: Filter | None, rate: float) -> Iterator[Search]:
        manifest = self.model.manifest
        if manifest.calibration:
            check_rate(manifest.calibration, rate)
            self._biases.strangers = manifest.calibration.scores[0]
        with self.connection.reading() as (session, state):
            yield Search(
                session,
                state,
                self._index,
                self._biases,
                self._cohorts,
                judge_of(manifest),
                manifest,
                checks.camera(camera),
                where,
                rate,
            )
