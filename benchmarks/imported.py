"""Peers wrapped by `reid import`, beside their own files: `python -m benchmarks.imported STEP`.

The steps are `wrap`, which writes them under $REID_DATA/imported, then `accuracy` and `speed`.
"""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from benchmarks.accuracy import row
from benchmarks.peers import FASTEST, FILES, Peer
from benchmarks.report import hardware, publish, table
from benchmarks.research_data import DATA, MARKET
from export import foreign
from reid_sdk import ReIdentifier
from reid_sdk.images import find_images
from reid_sdk.timing import median_seconds

PRECISIONS = ("fp32", "int8")
ROUNDS, PICTURES = 3, 256


def path_of(peer: str, precision: str) -> Path:
    return DATA / "imported" / f"{Path(FILES[peer]).stem}-{precision}.onnx"


def wrap() -> None:
    for peer in FASTEST:
        file, preset = DATA / "peers" / FILES[peer], "intel" if "Intel" in peer else "torchreid"
        foreign.command(file, preset, path_of(peer, "fp32"))
        foreign.command(file, preset, path_of(peer, "int8"), "int8", MARKET / "bounding_box_train")


def accuracy() -> None:
    rows = [
        row(f"{peer}, {precision.upper()}", ReIdentifier(path_of(peer, precision)).embed)
        for peer in FASTEST
        for precision in PRECISIONS
    ]
    publish("imported-accuracy", table(rows))


def speed() -> None:
    """Rounds alternate between the ways to run a peer, and each way's best round counts."""
    files, rows = list(find_images(MARKET / "query"))[:PICTURES], []
    for peer in FASTEST:
        ways = {"Its own file": Peer(peer).embed} | {
            f"Imported, {p.upper()}": ReIdentifier(path_of(peer, p), device="cpu").embed
            for p in PRECISIONS
        }
        rounds = [
            {
                way: PICTURES / median_seconds(partial(embed, files), 0)
                for way, embed in ways.items()
            }
            for _ in range(ROUNDS)
        ]
        rows.append({"Crops/s": peer} | {w: f"{max(r[w] for r in rounds):,.0f}" for w in ways})
    publish("imported-speed", f"{table(rows)}\n\nFrom JPEG files, on {hardware()}.")


if __name__ == "__main__":
    {"wrap": wrap, "accuracy": accuracy, "speed": speed}[sys.argv[1]]()
