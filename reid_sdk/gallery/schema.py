"""A gallery's tables, and the statements that bring an earlier format up to date."""

from __future__ import annotations

from collections.abc import Mapping

FORMAT = 2
# A fixed shuffle of IDs (Fibonacci hashing). The first rows in its order are an even sample.
SHUFFLE = "(id * 40503) & 65535"
# An entry's span in capture time. An entry with no span is one moment.
BEGAN = '"time" + COALESCE("first" - "offset", 0)'
ENDED = '"time" + COALESCE("last" - "offset", 0)'

# A column's name is in double quotes wherever either database reserves it.
_SINCE_1 = """
CREATE TABLE state (
    format INTEGER NOT NULL,
    space TEXT NOT NULL,
    entries BIGINT NOT NULL,
    changes BIGINT NOT NULL,     -- rises with every write
    layout BIGINT NOT NULL,      -- changes when an index held in memory must be read afresh
    scrub BIGINT NOT NULL        -- the change whose erased bytes may still be on disk, or 0
);
CREATE TABLE model (data {blob} NOT NULL, digest TEXT);
CREATE TABLE people (id {serial}, name TEXT UNIQUE);
CREATE TABLE entries (
    id {serial},
    person BIGINT REFERENCES people (id),
    kind TEXT NOT NULL,
    camera TEXT,
    "time" DOUBLE PRECISION,
    source TEXT,
    "offset" DOUBLE PRECISION,
    x1 DOUBLE PRECISION, y1 DOUBLE PRECISION, x2 DOUBLE PRECISION, y2 DOUBLE PRECISION,
    added DOUBLE PRECISION NOT NULL,
    keep DOUBLE PRECISION,       -- seconds after which any tracker may erase it
    "first" DOUBLE PRECISION,
    "last" DOUBLE PRECISION,
    crops INTEGER NOT NULL DEFAULT 1,
    quality DOUBLE PRECISION,
    agreement DOUBLE PRECISION,
    digest TEXT
);
CREATE INDEX entries_by_person ON entries (person) WHERE person IS NOT NULL;
CREATE INDEX entries_by_source ON entries (source) WHERE source IS NOT NULL;
CREATE INDEX entries_by_kind ON entries (kind, added);
CREATE INDEX entries_by_camera ON entries (camera, ({shuffle}), id) WHERE camera IS NOT NULL;
CREATE TABLE vectors (entry {of_entry}, data {blob} NOT NULL);
CREATE TABLE pictures (entry {of_entry}, thumbnail {blob}, crop {blob});
CREATE TABLE maps (entry {of_entry}, data {blob} NOT NULL);
CREATE TABLE sources (
    path TEXT PRIMARY KEY,
    size BIGINT NOT NULL,
    modified BIGINT NOT NULL,
    "position" DOUBLE PRECISION,
    settings TEXT,
    fingerprint TEXT,
    frame_rate DOUBLE PRECISION,
    camera TEXT,                 -- the labels of entries that were replaced, for those that follow
    start DOUBLE PRECISION
);
"""
_SINCE_2 = """
CREATE TABLE appearances (
    entry {of_entry}, path {blob}, pooled {blob}, views {blob}, tracklets {blob}
);
CREATE TABLE drafts (host TEXT, target {blob}, PRIMARY KEY (host, target));  -- copies under way
CREATE INDEX entries_by_beginning ON entries (({began})) WHERE "time" IS NOT NULL;
CREATE INDEX entries_by_length ON entries (("last" - "first")) WHERE "first" IS NOT NULL;
CREATE INDEX entries_by_digest ON entries (digest) WHERE digest IS NOT NULL;
CREATE INDEX sources_by_fingerprint ON sources (fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX sources_by_date ON sources (modified) WHERE fingerprint IS NULL;
"""
SCHEMA = _SINCE_1 + _SINCE_2

# Neither database rewrites a row to add a column, so only the new indexes take time.
_COLUMNS_SINCE_2 = """
ALTER TABLE model ADD digest TEXT;
ALTER TABLE entries ADD "first" DOUBLE PRECISION;
ALTER TABLE entries ADD "last" DOUBLE PRECISION;
ALTER TABLE entries ADD crops INTEGER NOT NULL DEFAULT 1;
ALTER TABLE entries ADD quality DOUBLE PRECISION;
ALTER TABLE entries ADD agreement DOUBLE PRECISION;
ALTER TABLE entries ADD digest TEXT;
ALTER TABLE sources ADD settings TEXT;
ALTER TABLE sources ADD fingerprint TEXT;
ALTER TABLE sources ADD frame_rate DOUBLE PRECISION;
ALTER TABLE sources ADD camera TEXT;
ALTER TABLE sources ADD start DOUBLE PRECISION;
DROP INDEX entries_by_time;
"""
MIGRATIONS = {1: _COLUMNS_SINCE_2 + _SINCE_2}  # from each earlier format to the next
# Shows format 1 as the current one, on one connection, where its file cannot be written.
VIEWS_OF_1 = """
CREATE TEMP VIEW state AS SELECT 2 AS format, space, entries, changes, layout, 0 AS scrub
    FROM main.state;
CREATE TEMP VIEW model AS SELECT data, NULL AS digest FROM main.model;
CREATE TEMP VIEW entries AS SELECT *, NULL AS "first", NULL AS "last", 1 AS crops, NULL AS quality,
    NULL AS agreement, NULL AS digest FROM main.entries;
CREATE TEMP VIEW sources AS SELECT *, NULL AS settings, NULL AS fingerprint,
    NULL AS frame_rate, NULL AS camera, NULL AS start FROM main.sources;
CREATE TEMP TABLE appearances (entry, path, pooled, views, tracklets);
"""


def statements(script: str, types: Mapping[str, str]) -> list[str]:
    """`types` has one database's words for `blob`, `serial` and `of_entry`."""
    return script.format(shuffle=SHUFFLE, began=BEGAN, **types).split(";")[:-1]
