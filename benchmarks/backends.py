"""The bundled model's mAP on every backend that runs here: `python -m benchmarks.backends`.

Market-1501 takes minutes on ONNX Runtime's CPU provider, so it is scored only with --market.
"""

from __future__ import annotations

import sys
from contextlib import suppress

from benchmarks.accuracy import SPLITS, score_split
from benchmarks.report import hardware, publish, table
from reid_sdk import ReIdentifier
from reid_sdk.backends import BACKENDS, nvidia
from reid_sdk.backends.base import UnavailableError


def main() -> None:
    splits = {k: title for k, title in SPLITS.items() if k != "market" or "--market" in sys.argv}
    rows = []
    for device in BACKENDS:
        with suppress(UnavailableError):
            with ReIdentifier(device=device) as reid:
                scores = {title: score_split(reid.embed, k).mean_ap for k, title in splits.items()}
            rows.append({"mAP": f"`{device}`"} | {t: f"{s:.2f}" for t, s in scores.items()})
    machine = ", ".join([hardware(), *map(str, nvidia.gpus()[:1])])
    publish("backends", f"{table(rows)}\n\nMeasured on {machine}.")


if __name__ == "__main__":
    main()
