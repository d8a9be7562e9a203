"""A store, bound to one model: opening it, and the transactions that check the binding."""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.extras import needs_extra
from reid_sdk.gallery import reads
from reid_sdk.gallery.fingerprints import digest
from reid_sdk.gallery.migration import migrate
from reid_sdk.gallery.schema import FORMAT, MIGRATIONS
from reid_sdk.gallery.sqlite import SqliteStore
from reid_sdk.gallery.store import Session, State, Store
from reid_sdk.model import NAMED, ModelFile
from reid_sdk.model.file import released_calibrations

type Location = str | os.PathLike[str] | None

log = logging.getLogger(__name__)

EARLIER_DEFAULT = (
    "keeps the earlier default model that filled it. "
    "reid gallery reembed --model default moves it to today's."
)


def is_url(location: Location) -> bool:
    return isinstance(location, str) and bool(re.search(r"://|\b(password|dbname)=", location))


def open_store(location: Location, *, create: bool) -> Store:
    if location is None or location == ":memory:":
        return SqliteStore(None)
    if is_url(location):
        if not str(location).startswith(("postgresql://", "postgres://")):
            raise GalleryError("a gallery is a file's path or a postgresql:// URL")
        with needs_extra("postgres", GalleryError):
            from reid_sdk.gallery.postgres import PostgresStore
        return PostgresStore(str(location))
    path = Path(location).expanduser()
    if not create and not path.exists():
        raise GalleryError(f"{location}: no such gallery; reid index or reid enroll makes one")
    return SqliteStore(path)


class Connection:
    """Threads take turns. Processes do too, through the database's own locks."""

    def __init__(
        self, location: Location, model: str | os.PathLike[str] | ModelFile | None, *, create: bool
    ) -> None:
        bundled = isinstance(model, str) and model in NAMED
        if model is not None and not isinstance(model, ModelFile):
            model = ModelFile.load(model)
        self.store = open_store(location, create=create)
        self.lock, self._closed = threading.RLock(), False
        try:
            self.model = self._bind(model, create=create or location is None, bundled=bundled)
            with self.reading():  # which refuses another model's gallery
                pass
        except BaseException:
            self.store.close()
            raise
        try:
            self.finish_erasing()
        except StoreError as error:  # a full disk must not also stop searches
            log.warning("%s", error)

    @contextmanager
    def reading(self) -> Iterator[tuple[Session, State]]:
        with self.transaction(write=False) as session:
            yield session, self._checked_state(session)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        with self.transaction(write=True) as session:
            self._checked_state(session)
            yield session
            session.run("UPDATE state SET changes = changes + 1")

    def finish_erasing(self) -> bool:
        """False if it is left for a connection with more rights."""
        with self.lock:
            with self.reading() as (_, state):
                if not state.scrub:
                    return True
            try:
                if not self.store.scrub():
                    return False
            except StoreError as error:
                raise StoreError(
                    f"{error}; erased bytes stay on disk until it is next opened"
                ) from error
            with self.transaction(write=True) as session:
                session.run("UPDATE state SET scrub = 0 WHERE scrub = ?", state.scrub)
            return True

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.store.index.clear()
            self.store.close()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        """One that neither checks the model nor counts as a change."""
        with self.lock:
            if self._closed:
                raise GalleryError(f"{self.store.location} is closed")
            with self.store.transaction(write=write) as session:
                yield session

    def _bind(self, model: ModelFile | None, *, create: bool, bundled: bool) -> ModelFile:
        """A `bundled` model's name also stands for its weights in an earlier release."""
        store = self.store
        with self.transaction(write=False) as session:
            empty = store.is_empty(session)
        if empty and not create:
            raise GalleryError(f"{store.location}: no gallery; reid index or reid enroll makes one")
        if empty:
            first = model or ModelFile.load("default")
            with self.transaction(write=True) as session:
                if store.is_empty(session):  # unless another process has just made it
                    store.create(session)
                    session.run(
                        "INSERT INTO state VALUES (?, ?, 0, 0, 0, 0)", FORMAT, first.manifest.space
                    )
                    session.run("INSERT INTO model VALUES (?, ?)", first.data, digest(first.data))
                    store.index.rebuild(session)
                    return first
        with self.transaction(write=False) as session:
            version = reads.state(session).format
        if version in MIGRATIONS:
            self._migrate()
        with self.transaction(write=False) as session:
            self._check_format(state := reads.state(session))
            other = model and model.manifest.space != state.space
            if bundled and other and state.space in released_calibrations():
                log.warning("%s %s", store.location, EARLIER_DEFAULT)
                return self._stored_model(session)
            return model or self._stored_model(session)

    def _migrate(self) -> None:
        """In one transaction, so that whatever stops it leaves the gallery as it was."""
        try:
            with self.transaction(write=True) as session:
                migrate(self.store, session)
        except StoreError as error:
            refusal = (
                f"{error}. It is unchanged, at an earlier format: open it once as its owner, with "
                "room to write, to upgrade it"
            )
            if not self.store.read_unmigrated(refusal):
                raise StoreError(refusal) from error

    def _check_format(self, state: State) -> None:
        where = self.store.location
        if state.format in MIGRATIONS:
            raise StoreError(f"{where} was replaced by one of an earlier format: open it again")
        if state.format != FORMAT:
            raise GalleryError(f"{where}: format {state.format} needs a newer reid-sdk")

    def _checked_state(self, session: Session) -> State:
        state = reads.state(session)
        self._check_format(state)
        if state.space != self.model.manifest.space:
            raise GalleryError(
                f"this gallery holds embeddings by {self._stored_model(session)}, which cannot be "
                f"compared with those of {self.model}. Open it without naming a model, or convert "
                "it with reid gallery reembed"
            )
        return state

    def _stored_model(self, session: Session) -> ModelFile:
        return ModelFile.parse(reads.model_bytes(session), self.store.location)
