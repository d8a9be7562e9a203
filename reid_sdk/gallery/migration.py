"""Bringing a gallery of an earlier format up to date."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from reid_sdk.gallery import reads, writes
from reid_sdk.gallery.schema import FORMAT, MIGRATIONS
from reid_sdk.gallery.store import Session, Store
from reid_sdk.io.labels import tidy

QUIET_UP_TO = 100_000  # entries, with which it is over before anyone would wonder

log = logging.getLogger(__name__)


def migrate(store: Store, session: Session) -> None:
    def announced(statements: Sequence[str]) -> Iterator[str]:
        slow = [statement for statement in statements if "INDEX entries" in statement]
        for statement in statements:
            if statement in slow and state.entries > QUIET_UP_TO:
                step = slow.index(statement) + 1, len(slow)
                log.warning("Upgrading %s to format %d: %d of %d.", store.location, FORMAT, *step)
            yield statement

    while (state := reads.state(session)).format in MIGRATIONS:
        store.check_owner(session)
        store.migrate(session, MIGRATIONS[state.format], announced)
        if state.format == 1:
            writes.keep_model(session, session.run("SELECT data FROM model")[0][0])  # for a digest
            _tidy_labels(session)
        session.run("UPDATE state SET format = format + 1")


def _tidy_labels(session: Session) -> None:
    """Format 1 kept no-break spaces, so nothing typed now could find such a name or camera."""
    for camera in reads.cameras(session):
        if tidy(camera) != camera:
            statement = "UPDATE entries SET camera = ? WHERE camera = ?"
            session.run(statement, tidy(camera) or None, camera)
    for person, name in session.run("SELECT id, name FROM people WHERE name IS NOT NULL"):
        if tidy(name) == name:
            continue
        if same := session.run("SELECT id FROM people WHERE name = ?", tidy(name)):
            kept = writes.merge(session, person, same[0][0])
            log.warning("Person %d is merged into %d: their names look the same.", person, kept)
        else:
            session.run("UPDATE people SET name = ? WHERE id = ?", tidy(name) or None, person)
