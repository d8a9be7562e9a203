"""Printing a benchmark's table, and putting it in the docs."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).parent.parent


def arguments() -> list[str]:
    """Those of the command line that are not options."""
    return [word for word in sys.argv[1:] if not word.startswith("--")]


def table(rows: Sequence[Mapping[str, object]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def hardware(cores: int | None = None) -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    name = re.search(r"model name\s*: (.*)", text)
    known = {"avx512_vnni": "AVX-512 VNNI", "avx512f": "AVX-512", "avx2": "AVX2"}
    flags = [title for flag, title in known.items() if flag in text][:1]
    cores = cores or os.cpu_count()
    processor = name[1] if name else platform.machine()
    return ", ".join([f"{cores} core{'s' * (cores != 1)} of {processor}", *flags])


def peak_megabytes() -> float:
    """This process's most resident memory. `ru_maxrss` would start from its parent's."""
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def publish(name: str, text: str) -> None:
    """Print `text`. With --publish, it also replaces the text between its markers in the docs."""
    print(text, flush=True)
    if "--publish" not in sys.argv:
        return
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    marked = [page for page in pages if start in page.read_text(encoding="utf-8")]
    if not marked:
        raise SystemExit(f"no page has the marker {start}")
    for page in marked:
        before, rest = page.read_text(encoding="utf-8").split(start)
        page.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}", encoding="utf-8")
