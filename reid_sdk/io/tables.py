"""CSV files, as a spreadsheet saves and opens them."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from reid_sdk.errors import DatasetError
from reid_sdk.io.files import replacing
from reid_sdk.io.labels import tidy

SEPARATORS = ",;\t|"
CSV_ENCODING = "utf-8-sig"  # without the mark, Excel takes the local code page


class Row(NamedTuple):
    where: str  # file and line, for messages
    cells: dict[str, str]


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Return the trimmed cells of each row. The header is the first line with every required name.

    A required cell is never empty. An optional cell that is missing is "".
    """
    try:
        text = path.read_text(encoding=CSV_ENCODING)
        for separator in SEPARATORS:
            lines = _lines(text, separator)
            for _, cells in lines:
                header = _names(cells)
                if set(required) <= set(header):
                    return list(_rows(path, lines, header, required, optional))
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error
    except (OSError, csv.Error) as error:
        raise DatasetError(f"{path}: {getattr(error, 'strerror', error)}") from error
    raise DatasetError(f"{path}: no header line with the columns {', '.join(required)}")


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Times are local, with no offset, since a spreadsheet reads no other kind as a time."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # a ; in a name splits no cell
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, text: str) -> None:
    with replacing(path, private=True) as draft:
        draft.write_bytes(text.encode(CSV_ENCODING))


def _cell(value: object) -> object:
    """An apostrophe keeps text from being run as a formula, or read as a number or a date."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    if isinstance(value, str) and value and not (value[0].isalpha() or value[0] == "/"):
        return f"'{value}"
    return value


def _names(cells: list[str]) -> list[str]:
    return [tidy(cell).lower() for cell in cells]


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield reader.line_num, [cell.strip() for cell in cells]


def _rows(
    path: Path,
    lines: Iterator[tuple[int, list[str]]],
    header: list[str],
    required: Sequence[str],
    optional: Sequence[str],
) -> Iterator[Row]:
    wanted = [*required, *optional]
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise DatasetError(f"{path}: two columns are named {repeated[0]}")
    for number, cells in lines:
        where = f"{path}, line {number}"
        if _names(cells) == header:  # two files joined end to end
            continue
        if any(cells[len(header) :]):
            raise DatasetError(f"{where}: more cells than the header; quote any with a separator")
        named = dict(zip(header, cells, strict=False))
        if empty := [name for name in required if not named.get(name)]:
            raise DatasetError(f"{where}: {empty[0]} is empty")
        yield Row(where, {name: named.get(name, "") for name in wanted})
