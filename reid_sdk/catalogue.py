"""Every model and detector that has a name: how good, how fast, how large and on what terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from reid_sdk.errors import ModelError
from reid_sdk.model import NAMED, ModelFile
from reid_sdk.model.manifest import BUNDLED, Manifest, Score
from reid_sdk.model.named import manifests
from reid_sdk.model.open_model_zoo import MODELS
from reid_sdk.video import detectors

FIGURES = BUNDLED / "figures.json"
SPLITS = {"market": "Market-1501", "cuhk03": "CUHK03", "ward": "WARD", "viper": "VIPeR"}


class Figures(BaseModel):
    """What `benchmarks.catalogue` measured, by name. What has not been run has no entry."""

    processor: str
    milliseconds: dict[str, float]  # of processor time, for a crop or a 1080p frame
    average_precision: dict[str, float]  # at an IoU of 0.5, on three MOTChallenge videos

    @classmethod
    def load(cls) -> Figures:
        return cls.model_validate_json(FIGURES.read_bytes())


@dataclass(frozen=True)
class ModelEntry:
    name: str
    scores: dict[str, Score]  # by split, with any remark on its source in brackets
    milliseconds: float | None
    megabytes: float
    terms: str
    downloaded: bool

    def by_split(self) -> dict[str, str]:
        """Rank-1/mAP under each split's title, with a star on a figure that its maker gives."""
        cells = {
            split.split()[0]: f"{score.rank1:.1f}/{score.mean_ap:.1f}" + "*" * ("maker" in split)
            for split, score in self.scores.items()
        }
        return {title: cells.get(split, "not run") for split, title in SPLITS.items()}


@dataclass(frozen=True)
class DetectorEntry:
    name: str
    about: str
    default: bool
    average_precision: float | None
    milliseconds: float | None
    makers_figures: str
    megabytes: float
    terms: str
    downloaded: bool


def list_models() -> list[ModelEntry]:
    """Nothing is downloaded. A company may have removed the bundled, research-only files."""
    times = Figures.load().milliseconds

    def entry(name: str, manifest: Manifest, size: int, here: bool) -> ModelEntry:
        made = manifest.provenance
        return ModelEntry(name, made.scores, times.get(name), size / 1e6, made.terms, here)

    bundled = {name: ModelFile.load(name) for name in NAMED if (BUNDLED / NAMED[name]).exists()}
    return [
        *(entry(name, one.manifest, len(one.data), True) for name, one in bundled.items()),
        *(entry(name, manifests()[name], one.size, one.is_kept()) for name, one in MODELS.items()),
    ]


def list_detectors() -> list[DetectorEntry]:
    figures = Figures.load()
    return [
        DetectorEntry(
            name=name,
            about=one.about,
            default=name == detectors.PREFERRED,
            average_precision=figures.average_precision.get(name),
            milliseconds=figures.milliseconds.get(name),
            makers_figures=one.makers_figures,
            megabytes=one.source.size / 1e6,
            terms=one.terms,
            downloaded=one.source.is_kept(),
        )
        for name, one in detectors.NAMED.items()
    ]


def download(names: Sequence[str]) -> Iterator[Path]:
    """Put each in the models' folder, and yield its file. "default" is the default detector."""
    sources = {name: one.source for name, one in detectors.NAMED.items()} | MODELS
    sources[detectors.DEFAULT] = sources[detectors.PREFERRED]
    if unknown := [name for name in names if name not in sources and name not in NAMED]:
        raise ModelError(f"nothing is named {unknown[0]!r}: choose from {', '.join(sources)}")
    return (sources[name].keep() if name in sources else BUNDLED / NAMED[name] for name in names)
