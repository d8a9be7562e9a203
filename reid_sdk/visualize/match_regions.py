"""A picture of which regions of a query and its matches the QAConv matcher paired."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from reid_sdk.errors import ReidError
from reid_sdk.gallery import Match
from reid_sdk.images import Image, decode, resize
from reid_sdk.matching.qaconv import Correspondence, correspondences
from reid_sdk.reidentifier import ReIdentifier
from reid_sdk.visualize.plots import plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MATCHES, COLUMNS, LINKS = 10, 5, 5
LISTED, COMPARED = 1_000, 32  # entries that show how well a region usually matches
GAP = 0.25  # between the two pictures, in widths


def write_explanation(
    reid: ReIdentifier, query: Image, matches: Sequence[Match], path: Path
) -> None:
    """Draw the query beside each of its first matches, with the most telling regions joined."""
    manifest = reid.manifest
    if manifest.matcher is None:
        raise ReidError(
            f"{manifest.name} ranks by one vector a picture, so no regions are matched: "
            "explaining needs a QAConv model"
        )
    if not matches:
        raise ReidError("there is no match to explain")
    [batch] = reid.embedder.batches([query])
    listed = reid.gallery.entries(limit=LISTED)
    others = [reid.gallery.feature_map(e.entry) for e in listed[:: 1 + len(listed) // COMPARED]]
    matches = matches[:MOST_MATCHES]
    columns, rows = min(COLUMNS, len(matches)), -(-len(matches) // COLUMNS)
    height = 2.6 / (2 + GAP) * manifest.height / manifest.width
    size = 2.6 * max(2, columns), (height + 0.5) * rows + 0.4
    with plotting(path, size, private=True) as figure:
        figure.suptitle("The regions that set each match apart, and their cosines")
        for rank, match in enumerate(matches, 1):
            thumbnail = reid.gallery.thumbnail(match.entry)
            other = np.full_like(batch.crops[0], 225)  # for an entry that kept no picture
            if thumbnail:
                other = resize(decode(thumbnail), manifest.size)
            entry = reid.gallery.feature_map(match.entry)
            links = correspondences(batch.outputs[1][0], entry, others)
            axes = figure.add_subplot(rows, columns, rank)
            label = match.name or Path(match.source or f"entry {match.entry}").name
            axes.set_title(
                f"{rank}.  query and match, score {match.score:.2f}\n{label[:28]}", fontsize=9
            )
            _draw(axes, batch.crops[0], other, links[:LINKS], manifest.matcher.shape[1:])


def _draw(
    axes: Axes,
    left: np.ndarray,
    right: np.ndarray,
    links: Sequence[Correspondence],
    grid: tuple[int, int],
) -> None:
    from matplotlib.patches import Rectangle

    height, width = left.shape[:2]
    gap = np.full((height, round(GAP * width), 3), 255, np.uint8)
    both = np.hstack([left, gap, right])[..., ::-1]
    axes.imshow(both, extent=(0, both.shape[1], height, 0))
    axes.set_axis_off()
    cell = np.array([width / grid[1], height / grid[0]])
    for at, link in enumerate(links):
        colour = f"C{at}"
        # A padded, strided convolution centres location n on pixel n * stride.
        middles = np.array([link.query[::-1], link.entry[::-1]]) * cell  # x and y, on each side
        across = np.array([[0, 0], [width + gap.shape[1], 0]])
        lows, highs = (middles - cell / 2).clip(0) + across, middles + cell / 2 + across
        for (x, y), size in zip(lows, highs - lows, strict=True):
            axes.add_patch(Rectangle((x, y), *size, fill=False, color=colour, linewidth=1.2))
        centres = (lows + highs) / 2
        axes.plot(*centres.T, color=colour, linewidth=1, marker=".")
        x, y = centres.mean(axis=0)
        label = {"facecolor": "white", "edgecolor": colour, "pad": 1}
        axes.text(x, y, f"{link.cosine:.2f}", ha="center", va="center", size=6, bbox=label)
