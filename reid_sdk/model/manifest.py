"""What a model file says about itself. It is stored as JSON in the file's ONNX metadata."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from reid_sdk.images import Size

BUNDLED = Path(__file__).parent / "bundled"
METADATA_KEY = "reid_sdk.manifest"
FORMAT = 1

Precision: TypeAlias = Literal["fp32", "fp16", "int8"]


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


class Calibration(Frozen):
    """How well strangers score. `matching.calibration` fits it for `matching.open_set`."""

    sizes: tuple[PositiveInt, ...]  # people enrolled, rising
    rates: tuple[float, ...]  # shares of strangers named, rising
    leads: tuple[tuple[float, ...], ...]  # for each size, the lead that gives each rate
    single_leads: tuple[tuple[float, ...], ...] = ()  # the same, where people have one picture each
    centre: float  # the normal curve that fits the upper tail of strangers' single scores
    spread: float
    drift: float  # 1 allows for cameras other than those that it was fitted on, and 0 does not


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

    @property
    def size(self) -> Size:
        return Size(self.height, self.width)
