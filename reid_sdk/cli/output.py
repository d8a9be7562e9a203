"""Printing results as a table or as JSON."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo

from pydantic_core import to_json
from rich.cells import cell_len

from reid_sdk import ReIdentifier
from reid_sdk.cli.run import printable

RESEARCH_ONLY = "Research use only"


def print_json(value: object) -> None:
    print(to_json(value, indent=2).decode())


def print_skipped(failure: Exception) -> None:
    print(f"skipped {printable(str(failure))}", file=sys.stderr)


def print_terms(reid: ReIdentifier, named: str | None, *, always: bool = False) -> None:
    """Of a research-only model that was not `named`: once for a gallery, unless `always`."""
    restricted = reid.manifest.provenance.terms.startswith(RESEARCH_ONLY)
    if restricted and named is None and (always or not len(reid.gallery)):
        print_research_only(reid.manifest.name)


def print_research_only(model: str, option: str = "--model") -> None:
    note = f"The model {model!r} is for research use only."
    print(f"{note} For commercial use, see reid models and {option}.", file=sys.stderr)


def print_table(rows: Sequence[Mapping[str, object]], zone: tzinfo | None = None) -> None:
    """Columns that are empty throughout are left out. No cell is cut or wrapped."""
    names = [name for name in (rows[0] if rows else ()) if any(r[name] is not None for r in rows)]
    lines = [names, *([_cell(row[name], zone) for name in names] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def _cell(value: object, zone: tzinfo | None) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, datetime):
        return (value.astimezone(zone) if zone else value).isoformat(timespec="seconds")
    return printable(str(value))
