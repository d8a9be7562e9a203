"""Plots, such as the CMC curve, saved with no window and no global state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from reid_sdk.errors import ReidError
from reid_sdk.io.files import replacing
from reid_sdk.visualize.fonts import legible, own_font

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from reid_sdk.evaluation.ranking import Scores


@contextmanager
def plotting(
    path: Path, size: tuple[float, float] = (6.4, 4.2), *, private: bool = False
) -> Iterator[Figure]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    if path.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf"):
        raise ReidError(f"{path}: a plot's name must end in .png, .jpg, .svg or .pdf")
    with rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}):
        figure = Figure(size, layout="constrained")
        yield figure
        _make_legible(figure)
        with replacing(path, private=private) as draft:
            figure.savefig(draft, dpi=130)


def _make_legible(figure: Figure) -> None:
    from matplotlib.text import Text

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [label.get_text() for label in axis.get_ticklabels()]
        if (spelt := [legible(label)[0] for label in labels]) != labels:
            axis.set_ticks(axis.get_ticklocs(), spelt)  # or drawing would write them afresh
    for text in figure.findobj(Text):
        words, font = legible(text.get_text())
        text.set_text(words)
        if font != own_font():
            text.get_fontproperties().set_file(font)


def plot_cmc(scores: Scores, title: str, path: Path) -> None:
    with plotting(path) as figure:
        axes = figure.subplots()
        axes.plot(range(1, len(scores.cmc) + 1), scores.cmc, marker=".")
        axes.set(xlabel="Rank", ylabel="Queries with a true match by this rank (%)")
        axes.set_title(f"{title}: rank-1 {scores.rank1:.1f}, mAP {scores.mean_ap:.1f}")
