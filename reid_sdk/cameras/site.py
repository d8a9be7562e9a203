"""Which cameras can see one person at once, and how long it takes to get between the others."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from reid_sdk.errors import ReidError, summarise
from reid_sdk.gallery import checks


class _Travel(BaseModel):
    model_config = ConfigDict(extra="forbid")

    between: tuple[str, str]
    seconds: float = Field(ge=0, allow_inf_nan=False, strict=True)


class _SiteFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    overlaps: list[list[str]] = []
    travel: list[_Travel] = []


class Site:
    """Two cameras that are not listed as overlapping never see one person at the same time."""

    def __init__(
        self,
        overlaps: Iterable[Iterable[str]] = (),
        travel: Mapping[tuple[str, str], float] | None = None,
    ) -> None:
        """Each of `overlaps` is a group of cameras. `travel` is the least seconds, either way."""
        self._least: dict[frozenset[str], float | None] = {}
        for group in map(_cameras, overlaps):
            self._least |= {frozenset((a, b)): None for a in group for b in group if a != b}
        for between, seconds in (travel or {}).items():
            pair = _cameras(between)
            if len(pair) != 2:
                raise ReidError(f"travel is between two different cameras, not {between}")
            if self._least.setdefault(pair, seconds) != seconds:
                raise ReidError(f"{' and '.join(between)} are listed twice, in different ways")
        self.cameras = frozenset().union(*self._least)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Site:
        try:
            file = _SiteFile.model_validate(tomli.loads(Path(path).read_text(encoding="utf-8-sig")))
            if not file.model_fields_set:
                raise ReidError("it gives neither overlaps nor travel")
            travel = {leg.between: leg.seconds for leg in file.travel}
            if len(travel) < len(file.travel):
                raise ReidError("a pair of cameras has two travel times")
            return cls(file.overlaps, travel)
        except OSError as error:
            raise ReidError(f"{path}: {error.strerror}") from error
        except UnicodeDecodeError as error:
            raise ReidError(f"{path}: not UTF-8 text") from error
        except ValidationError as error:
            raise ReidError(f"{path}: {summarise(error)}") from error
        except (tomli.TOMLDecodeError, ReidError) as error:
            raise ReidError(f"{path}: {error}") from error

    def least_seconds(self, one: str, other: str) -> float | None:
        """From leaving one camera to reaching another, or None if both can see a person at once."""
        return self._least.get(frozenset((one, other)), 0.0)


def _cameras(names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str):  # or each of its letters would be a camera
        raise ReidError(f"a site takes groups of cameras, as in [('door', 'hall')], not {names!r}")
    return frozenset(checks.label(name, "camera") for name in names)
