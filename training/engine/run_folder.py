"""The files that a run leaves, and the check that a resume continues the same run."""

from __future__ import annotations

import json
import time
from pathlib import Path

from reid_sdk.errors import ReidError
from reid_sdk.io.files import replacing
from training.engine.checkpoint import Checkpoint
from training.engine.curves import plot_curves
from training.engine.recipe import Recipe

SECONDS_BETWEEN_PLOTS = 60


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.best, self.last = path, path / "best.pt", path / "last.pt"
        self._plotted = time.monotonic()

    def open(self, recipe: Recipe, fingerprint: str) -> Checkpoint | None:
        """Return the checkpoint to resume from, if any. Another run's files are never replaced."""
        if not self.last.exists():
            if self.best.exists() and Checkpoint.load(self.best).epoch > 0:
                raise ReidError(f"{self.best} exists, with no last.pt to resume: use another --out")
            return None
        last = Checkpoint.load(self.last)
        recipe = recipe.following(last.recipe)
        changed = [name for name, value in recipe if getattr(last.recipe, name) != value]
        if not last.resume or last.resume["data"] != fingerprint:
            changed.append("data")
        # The schedule follows the share of the run that is done, so a run can be lengthened.
        if refused := [name for name in changed if name not in ("epochs", "discriminants")]:
            raise ReidError(
                f"{self.path} holds a run with other {' and '.join(refused)}: use another --out"
            )
        if recipe.epochs < last.epoch:
            raise ReidError(f"{self.path} has already trained for {last.epoch} epochs")
        return last

    def save(self, checkpoint: Checkpoint, *, is_best: bool, is_last: bool) -> None:
        """last.pt goes last: after a kill before it, the epoch runs again and rewrites the rest."""
        assert checkpoint.resume
        history = checkpoint.resume["history"]
        if is_best:
            checkpoint.model_copy(update={"resume": None}).save(self.best)
        with replacing(self.path / "recipe.json") as draft:
            draft.write_text(checkpoint.recipe.model_dump_json(indent=2) + "\n", encoding="utf-8")
        with replacing(self.path / "metrics.jsonl") as draft:
            draft.write_text("".join(json.dumps(row) + "\n" for row in history), encoding="utf-8")
        if is_last or time.monotonic() > self._plotted + SECONDS_BETWEEN_PLOTS:
            plot_curves(history, self.path / "curves.png")
            self._plotted = time.monotonic()
        checkpoint.save(self.last)
