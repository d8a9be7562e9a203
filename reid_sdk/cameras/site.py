"""A site's cameras: which overlap, how long it takes to get between them, and what to ignore."""

from __future__ import annotations

import logging
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, ValidationError

from reid_sdk.cameras import masks as regions
from reid_sdk.errors import ReidError, summarise
from reid_sdk.gallery import checks

log = logging.getLogger(__name__)


class _Travel(BaseModel):
    model_config = ConfigDict(extra="forbid")

    between: tuple[str, str]
    seconds: float = Field(ge=0, allow_inf_nan=False, strict=True)


class _Mask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    camera: str
    box: tuple[StrictFloat, StrictFloat, StrictFloat, StrictFloat] | None = None
    polygon: list[tuple[StrictFloat, StrictFloat]] | None = None


class _SiteFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    overlaps: list[list[str]] | None = None
    travel: list[_Travel] | None = None
    mask: list[_Mask] = []


class Site:
    """Two cameras that are not listed as overlapping never see one person at the same time.

    A site that gives only masks has no layout, and says nothing of that.
    """

    def __init__(
        self,
        overlaps: Iterable[Iterable[str]] | None = None,
        travel: Mapping[tuple[str, str], float] | None = None,
        masks: Mapping[str, Iterable[ArrayLike]] | None = None,
    ) -> None:
        """Each of `overlaps` is a group of cameras. `travel` is the least seconds, either way.

        Each of a camera's `masks` is a box, as x1, y1, x2, y2, or a polygon's corners, in pixels.
        """
        self.has_layout = overlaps is not None or travel is not None or masks is None
        self._least: dict[frozenset[str], float | None] = {}
        for group in map(_cameras, overlaps or ()):
            self._least |= {frozenset((a, b)): None for a in group for b in group if a != b}
        for between, seconds in (travel or {}).items():
            pair = _cameras(between)
            if len(pair) != 2:
                raise ReidError(f"travel is between two different cameras, not {between}")
            if self._least.setdefault(pair, seconds) != seconds:
                raise ReidError(f"{' and '.join(between)} are listed twice, in different ways")
        self.cameras = frozenset().union(*self._least)  # those in the layout
        self.masks: dict[str, list[np.ndarray]] = {}  # each camera's polygons
        for camera, shapes in (masks or {}).items():
            polygons = self.masks.setdefault(checks.label(camera, "camera"), [])
            polygons += (regions.polygon(shape, camera) for shape in shapes)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Site:
        try:
            file = _SiteFile.model_validate(
                tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            )
            if not file.model_fields_set:
                raise ReidError("it gives no overlaps, travel or mask")
            travel = {leg.between: leg.seconds for leg in file.travel or ()}
            if len(travel) < len(file.travel or ()):
                raise ReidError("a pair of cameras has two travel times")
            masks: dict[str, list[ArrayLike]] = {}
            for mask in file.mask:
                if (mask.box is None) == (mask.polygon is None):
                    raise ReidError(f"a mask of {mask.camera} needs either a box or a polygon")
                masks.setdefault(mask.camera, []).append(mask.box or mask.polygon or ())
            return cls(file.overlaps, None if file.travel is None else travel, masks)
        except OSError as error:
            raise ReidError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise ReidError(f"{path}: not UTF-8 text") from error
        except ValidationError as error:
            raise ReidError(f"{path}: {summarise(error)}") from error
        except (tomllib.TOMLDecodeError, ReidError) as error:
            raise ReidError(f"{path}: {error}") from error

    def least_seconds(self, one: str, other: str) -> float | None:
        """From leaving one camera to reaching another, or None if both can see a person at once."""
        return self._least.get(frozenset((one, other)), 0.0) if self.has_layout else None

    def masked(self, camera: str, xyxy: np.ndarray) -> np.ndarray:
        """Whether each box is to be ignored, because it lies mostly within the camera's masks."""
        return regions.share_within(self.masks.get(camera, []), xyxy) >= regions.MASKED

    def report_unused_masks(self, cameras: Iterable[str | None]) -> None:
        """A misspelt camera would otherwise mask nothing, in silence."""
        used = sorted({camera for camera in cameras if camera})
        for camera in sorted(self.masks.keys() - used):
            among = ", ".join(map(repr, used)) or "none is named"
            log.warning("The site masks %r, which is not among these cameras: %s.", camera, among)


def _cameras(names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str):  # or each of its letters would be a camera
        raise ReidError(f"a site takes groups of cameras, as in [('door', 'hall')], not {names!r}")
    return frozenset(checks.label(name, "camera") for name in names)
