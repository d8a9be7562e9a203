"""Writing a backup or an export, so that the draft of a killed run can be found and removed."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reid_sdk.errors import GalleryError, StoreError
from reid_sdk.gallery.connection import Connection
from reid_sdk.gallery.locks import try_lock
from reid_sdk.gallery.store import Session
from reid_sdk.io.files import draft_of, drafts_of, replacing

UNLIST = "DELETE FROM drafts WHERE host = ? AND target = ?"

log = logging.getLogger(__name__)


@contextmanager
def drafting(connection: Connection, target: Path) -> Iterator[Path]:
    """As `replacing`. Meanwhile the gallery lists the target, if it can be written to."""

    def note(statement: str) -> None:
        with suppress(StoreError), connection.transaction(write=True) as session:
            session.run(statement, socket.gethostname(), os.fsencode(target.absolute()))

    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if not stack.enter_context(_swept(target)):
                raise GalleryError(f"another process is writing {target}")
        except OSError as error:
            raise GalleryError(f"cannot write {target}: {error.strerror}") from error
        note("INSERT INTO drafts (host, target) VALUES (?, ?) ON CONFLICT DO NOTHING")
        stack.callback(note, UNLIST)
        yield stack.enter_context(replacing(target, private=True))


def remove_abandoned(session: Session) -> None:
    """Those that runs on this machine left, wherever they were writing to."""
    host = socket.gethostname()
    for (name,) in session.run("SELECT target FROM drafts WHERE host = ?", host):
        target, abandoned = Path(os.fsdecode(name)), True
        try:
            with suppress(FileNotFoundError), _swept(target) as abandoned:
                pass
        except OSError as error:
            log.warning("A draft of %r may remain: %s", str(target), error.strerror)
            continue
        if abandoned:
            session.run(UNLIST, host, name)


@contextmanager
def _swept(target: Path) -> Iterator[bool]:
    """False if a live process is writing `target`. Otherwise its old drafts are gone."""
    with try_lock(draft_of(target, "lock")) as lock:
        for draft in drafts_of(target) if lock else ():
            draft.unlink(missing_ok=True)
        yield lock is not None
