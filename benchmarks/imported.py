"""Peers wrapped by `reid import`, beside their own files: `python -m benchmarks.imported STEP`.

The steps are `wrap`, which writes them under $REID_DATA/imported, then `accuracy` and `speed`.
"""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.accuracy import Embed, row
from benchmarks.peers import FASTEST, FILES, Peer
from benchmarks.report import hardware, publish, table
from benchmarks.research_data import DATA, MARKET
from export import foreign
from reid_sdk import ReIdentifier
from reid_sdk.backends.base import UnavailableError
from reid_sdk.images import find_images

WAYS = {"FP32": ("fp32", "cpu"), "FP32 on cpu-bf16": ("fp32", "cpu-bf16"), "INT8": ("int8", "cpu")}
ROUNDS, PICTURES = 3, 512


def path_of(peer: str, precision: str) -> Path:
    return DATA / "imported" / f"{Path(FILES[peer]).stem}-{precision}.onnx"


def wrap() -> None:
    for peer in FASTEST:
        file, preset = DATA / "peers" / FILES[peer], "intel" if "Intel" in peer else "torchreid"
        foreign.command(file, path_of(peer, "fp32"), preset)
        foreign.command(file, path_of(peer, "int8"), preset, "int8", MARKET / "bounding_box_train")


def imported(peer: str) -> dict[str, Embed]:
    ways = {}
    for title, (precision, device) in WAYS.items():
        with suppress(UnavailableError):
            ways[title] = ReIdentifier(path_of(peer, precision), device=device).embed
    return ways


def accuracy() -> None:
    rows = [
        row(f"{peer}, {way}", embed) for peer in FASTEST for way, embed in imported(peer).items()
    ]
    publish("imported-accuracy", table(rows))


def speed() -> None:
    """Rounds alternate between the ways to run a peer, and each way's best round counts."""
    files, rows = list(find_images(MARKET / "query"))[:PICTURES], []
    for peer in FASTEST:
        ways = {"Its own file": Peer(peer).embed, **imported(peer)}
        rates = dict.fromkeys(ways, 0.0)
        for way, embed in [*ways.items()] * ROUNDS:
            began = time.perf_counter()
            embed(files)
            rates[way] = max(rates[way], PICTURES / (time.perf_counter() - began))
        rows.append({"Crops/s": peer} | {way: f"{rate:,.0f}" for way, rate in rates.items()})
    publish("imported-speed", f"{table(rows)}\n\nFrom JPEG files, on {hardware()}.")


if __name__ == "__main__":
    {"wrap": wrap, "accuracy": accuracy, "speed": speed}[sys.argv[1]]()
