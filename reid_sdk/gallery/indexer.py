"""What indexing alone asks of a gallery: its files, the claims on them, and revisions."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from reid_sdk.errors import ClaimError
from reid_sdk.gallery import revisions, writes
from reid_sdk.gallery import sources as files
from reid_sdk.gallery.connection import Connection
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.records import Entry, Group, Source, Time
from reid_sdk.gallery.store import ClaimCheck, Session


class Indexer:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._index = connection, connection.store.index
        self._claims: dict[str, ClaimCheck] = {}

    def regroup(
        self,
        people: Sequence[Group],
        nobody: Group,
        source: Source,
        basis: revisions.Basis | None = None,
    ) -> int:
        """Store a recording's appearances, and move the earlier ones that are still revisable.

        Return how many were added. See `Gallery.write` for the `source`. If any of the `basis`
        has been edited since it was read, it raises `OutdatedError` and changes nothing.
        """
        with self.writing([source]) as (session, update):
            if basis:
                revisions.check(session, basis)
            *people, nobody = (g._replace(new=update.admit(g.new)) for g in (*people, nobody))
            manifest = self._connection.model.manifest
            return writes.regroup(session, self._index, manifest, people, nobody)

    def tracklets(self, entries: Collection[int]) -> dict[int, bytes]:
        """Those of the appearances that are still revisable."""
        with self._connection.reading() as (session, _):
            return revisions.tracklets(session, entries)

    def latest_appearances(self, people: Collection[int], each: int) -> list[Entry]:
        """Those that were indexed last."""
        with self._connection.reading() as (session, _):
            return revisions.latest(session, people, each)

    def appearances_in(self, source: str, first: float, last: float) -> list[Entry]:
        """Those of a recording that lie at least partly between two offsets."""
        with self._connection.reading() as (session, _):
            return revisions.within(session, source, first, last)

    def recognise_all(self, sources: Sequence[Source]) -> dict[str, Source]:
        """`Gallery.recognise` for many files at once, by path."""
        now = {source.path: source for source in sources}
        with self._connection.reading() as (session, _):
            held = files.find(session, [*now.values()])
        if any(row != files.as_now(row, now[path]) for path, row in held.items()):
            with self._connection.writing() as session:
                held = files.follow(session, [*now.values()])
        return {path: row for path, row in held.items() if now[path].has_settings(row)}

    def label_pictures(self, cameras: Mapping[str, str | None], when: Time | None) -> None:
        """Give indexed picture files, by path, a camera and a time. None leaves either as it is."""
        with self._connection.writing() as session:
            files.label_pictures(session, cameras, when)

    def relabel(self, source: str, camera: str | None, start: Time | None) -> None:
        """Set the camera of an indexed recording's entries, and their times from its start."""
        with self._connection.writing() as session:
            files.relabel(session, source, camera, start)

    @contextmanager
    def claim(self, path: str | os.PathLike[str]) -> Iterator[bool]:
        """See `Gallery.claim`."""
        name = os.path.abspath(path)  # noqa: PTH100 (as `describe` spells it)
        with self._connection.store.claim(digest(os.fsencode(name))) as check:
            mine = check is not None and self._claims.setdefault(name, check) is check
            try:
                yield mine
            finally:
                if mine:
                    del self._claims[name]

    @contextmanager
    def writing(self, sources: Sequence[Source]) -> Iterator[tuple[Session, files.SourceUpdate]]:
        """A write about these files, which fails if a claim on one of them has been lost."""
        with self._connection.writing() as session:
            for path in (source.path for source in sources):
                if (is_held := self._claims.get(path)) and not is_held(session):
                    raise ClaimError(f"{path}: the claim on it was lost; index it again to resume")
            update = files.SourceUpdate(session, sources)
            yield session, update
            update.finish(self._index)
