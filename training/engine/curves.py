"""The plot of a run's metrics."""

from __future__ import annotations

from pathlib import Path

from reid_sdk.visualize.plots import plotting

COLUMNS = 3
SHARED = {"_margin": "margins and distances", "_distance": "margins and distances", "loss": "loss"}
SCORES = ("rank1", "mean_ap")


def plot_curves(history: list[dict[str, float]], path: Path) -> None:
    """One panel for each metric, except that those in the same units share one."""
    panels: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for row in reversed(history) for name in row):
        shared = (title for ending, title in SHARED.items() if name.endswith(ending))
        title = "validation (%)" if name in SCORES else next(shared, name.replace("_", " "))
        panels.setdefault(title, []).append(name)
    del panels["epoch"]
    rows = max(1, -(-len(panels) // COLUMNS))
    with plotting(path, (4 * COLUMNS, 3 * rows)) as figure:
        for at, (title, names) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, COLUMNS, at, title=title, xlabel="epoch")
            axes.locator_params("x", integer=True)
            for name in names:
                points = [(row["epoch"], row[name]) for row in history if name in row]
                axes.plot(*zip(*points, strict=True), marker=".", label=name.replace("_", " "))
            if len(names) > 1:
                axes.legend(fontsize=8)
