"""Adapting trained weights to new cameras, with no labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from training.checkpoint import Checkpoint
from training.loop import train
from training.recipe import Recipe, load_recipe


def adapt(
    target: Path,
    out: Path,
    *,
    start: str | Path = "default",
    overrides: Sequence[str] = (),
    device: str = "auto",
) -> Path:
    """Run `mcrn-small` on the network of `start`, with no source set. Return the checkpoint.

    `target` has one subfolder for each camera. `overrides` are as for `reid train --set`.
    """
    changes = {"start": str(start), "network": Checkpoint.load(start).recipe.network}
    recipe = Recipe.checked(dict(load_recipe("mcrn-small", overrides)) | changes, "mcrn-small")
    return train(recipe, [], out, device, [target])
