"""What a model file says about itself. It is stored as JSON in the file's ONNX metadata."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from reid_sdk.images import Size

BUNDLED = Path(__file__).parent / "bundled"
METADATA_KEY = "reid_sdk.manifest"
FORMAT = 1
KNOTS = (0.0, 1.28, 2.5)  # standard scores: the median, and the 90th and 99.4th percentiles
UNCALIBRATED = (
    "It has no calibration, so it can search and track, but names nobody. Before identify, run: "
    "reid calibrate --model {model} --out calibrated.onnx, with your videos or --data LABELLED"
)

Precision = Literal["fp32", "fp16", "int8"]
# People enrolled, and what a site adds to the bar across cameras and within one.
Margins = tuple[tuple[PositiveInt, float, float], ...]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Score(Frozen):
    """In percent."""

    rank1: float
    mean_ap: float


class Provenance(Frozen):
    """Where weights come from. Training that continues from them inherits `data` and `terms`."""

    data: tuple[str, ...] = ()
    terms: str = ""
    scores: dict[str, Score] = Field(default_factory=dict)  # by split


class Quality(Frozen):
    """How far strangers' standard scores rise on a picture like this: weights · embedding + bias.

    It is fitted on thousands of pictures, and holds nobody's vector.
    """

    weights: tuple[float, ...]
    bias: float
    error: float  # its standard deviation about the truth
    blanks: tuple[tuple[float, ...], ...] = ()  # where pictures that show next to nothing gather


class Calibration(Frozen):
    """How well strangers score. `matching.calibration` fits it for `matching.open_set`."""

    scores: tuple[float, float, float]  # of pairs of strangers, at `KNOTS`
    lowest_rate: float  # that its people were enough to show
    drift: float = 1.0  # 1 allows for cameras other than those that it was fitted on; 0 does not
    margins: Margins = ()
    quality: Quality | None = None
    site: SiteFit | None = None  # decides in its place

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, values: Any) -> Any:
        """Earlier files have tables of leads, and the normal curve that fits strangers' tail."""
        if not isinstance(values, dict) or "leads" not in values:
            return values
        old = _Tables.model_validate(values)
        return {
            "scores": [old.centre + old.spread * knot for knot in KNOTS],
            "lowest_rate": old.rates[0],
            "drift": old.drift,
            "margins": [] if old.drift else [(1, 0.5, 0.5)],  # as its tables had, for few people
        }


class SiteFit(Frozen):
    """A `matching.site_space.SiteSpace`, and how well strangers score in it."""

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    calibration: Calibration


class _Tables(Frozen):
    rates: tuple[float, ...] = Field(min_length=1)
    centre: float
    spread: float
    drift: float


class Matcher(Frozen):
    """QAConv's matcher, folded: S(q, g) = weights · (u + v) + bias."""

    shape: tuple[PositiveInt, PositiveInt, PositiveInt]  # of the second output: C, H, W
    weights: tuple[float, ...]  # one for each of the H * W locations
    bias: float


class Manifest(Frozen):
    format: Literal[1] = 1
    name: str
    method: str
    height: PositiveInt
    width: PositiveInt
    dimension: PositiveInt
    precision: Precision
    space: str  # files with the same ID give embeddings that can be compared
    provenance: Provenance = Provenance()
    calibration: Calibration | None = None
    matcher: Matcher | None = None
    tolerates_bf16: bool = False  # it scores the same in bfloat16, so "auto" may compute in that

    @model_validator(mode="after")
    def _check_calibration(self) -> Manifest:
        site = self.calibration and self.calibration.site
        both = (self.calibration, site.calibration if site else None)
        qualities = [one.quality for one in both if one and one.quality]
        vectors = [vector for one in qualities for vector in (one.weights, *one.blanks)]
        vectors += [site.mean, *site.axes] if site else []
        if any(len(vector) != self.dimension for vector in vectors):
            raise ValueError("its calibration is for embeddings of another length")
        return self

    @property
    def size(self) -> Size:
        return Size(self.height, self.width)
