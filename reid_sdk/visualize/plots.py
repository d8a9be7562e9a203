"""Saving a Matplotlib figure, with no window and no global state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from reid_sdk.errors import ReidError
from reid_sdk.io.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        with replacing(path, private=private) as draft:
            figure.savefig(draft, dpi=130)
