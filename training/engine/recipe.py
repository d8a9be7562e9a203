"""A recipe: everything about a training run except its data."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from reid_sdk.errors import ReidError, summarise
from training.data.augment import Augmentation
from training.engine.optimiser import OptimiserSettings
from training.methods import MethodSettings
from training.networks import NetworkSettings
from training.settings import Settings

RECIPES = Path(__file__).parent.with_name("recipes")
UNKNOWN_KEY = "extra_forbidden"  # pydantic's name


class Recipe(Settings):
    network: NetworkSettings
    method: MethodSettings
    optimiser: OptimiserSettings = OptimiserSettings()
    augmentation: Augmentation = Augmentation()
    epochs: int = Field(ge=0)
    start: str = "imagenet"  # or "random", "default" (the bundled weights) or a checkpoint's path
    teacher: str | None = None  # a checkpoint or a model, whose embeddings to distil
    copies: int = Field(0, ge=0, le=100)  # of each picture, augmented, for the teacher to embed
    keep_statistics: bool = False  # BatchNorm keeps those of the start
    seed: int = Field(0, ge=0)
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    discriminants: bool = False  # refit the last layer at the end, if validation gains
    whitening: PositiveFloat | None = None  # or else whiten it in part, with this ridge
    validation_share: float = Field(0.1, gt=0, lt=1)
    validation_limit: PositiveInt = 200  # people
    validate_every: PositiveInt = 1  # epochs; a run can resume after any of them
    weights: dict[str, PositiveFloat] = Field(default_factory=dict)  # by the name of a set
    terms: str = ""  # of the training data; written into the model file

    @model_validator(mode="after")
    def _check_parts(self) -> Recipe:
        network, method = self.network, self.method.kind
        if network.kind == "qaconv" and network.matcher and method != "triplet":
            raise ValueError("only the triplet method trains a matcher: set network.matcher=false")
        if network.kind == "qaconv" and network.frozen_statistics and method == "mcrn":
            raise ValueError("mcrn measures each domain: set network.frozen_statistics=false")
        if network.kind == "qaconv" and not getattr(self.method, "unit_length", True):
            raise ValueError("qaconv's features have unit length: set method.unit_length=true")
        if network.kind in ("four-branch", "osnet") and self.start == "imagenet":
            raise ValueError(f'{network.kind} has no ImageNet weights: set start="random"')
        if self.weights and method != "classifier":
            raise ValueError("only the classifier method draws sets by weights")
        if (self.discriminants or self.whitening) and (
            network.kind not in ("stripes", "transformer", "osnet") or method == "mcrn"
        ):
            what = "whitening needs" if self.whitening else "discriminants need"
            raise ValueError(f"{what} the stripes, transformer or osnet network, and labels")
        if self.discriminants and self.whitening:
            raise ValueError("whitening takes the place of discriminants: set discriminants=false")
        if self.teacher and method != "classifier":
            raise ValueError("only the classifier method learns from a teacher")
        return self

    @property
    def deep(self) -> bool:
        return self.network.kind == "stripes" and self.network.deep

    def following(self, earlier: Recipe) -> Recipe:
        """Weights that are deep or narrow stay so, and OSNet's bring their own network."""
        network, theirs = self.network, earlier.network
        if theirs.kind == "osnet" and network.kind in ("osnet", "stripes"):
            size = network.size if network.kind == "osnet" else theirs.size
            network = theirs.model_copy(update=size._asdict())
        elif theirs.kind == "stripes" and network.kind == "stripes":
            kept = {"deep": network.deep or theirs.deep, "stem": min(network.stem, theirs.stem)}
            network = network.model_copy(update=kept)
        return self.model_copy(update={"network": network})

    @classmethod
    def checked(cls, values: dict[str, Any], name: str) -> Recipe:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            unknown = (found["loc"] for found in error.errors() if found["type"] == UNKNOWN_KEY)
            hints = (f". Did you mean {key}?" for place in unknown for key in _homes(place))
            raise ReidError(f"recipe {name}: {summarise(error)}{next(hints, '')}") from error


def _homes(place: tuple[int | str, ...]) -> Iterator[str]:
    """The full names of a key that was given without its table."""
    for table, field in Recipe.model_fields.items() if len(place) == 1 else ():
        for kind in get_args(field.annotation) or [field.annotation]:
            if place[0] in getattr(kind, "model_fields", ()):
                yield f"{table}.{place[0]}"


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a bundled recipe by name, a TOML file or a run's recipe.json, and apply overrides."""
    bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = bundled.get(name, Path(name))
    if not path.is_file():
        raise ReidError(f"no recipe {name!r}: give a TOML file or one of {', '.join(bundled)}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = json.loads(text) if path.suffix == ".json" else tomllib.loads(text)
        for override in overrides:
            _apply(values, override)
        return Recipe.checked(values, name)
    except UnicodeDecodeError as error:
        raise ReidError(f"recipe {name}: not UTF-8 text") from error
    except (tomllib.TOMLDecodeError, json.JSONDecodeError) as error:
        raise ReidError(f"recipe {name}: {error}") from error


def _apply(values: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    *tables, last = key.split(".")
    for table in tables:
        values = values.setdefault(table, {}) if isinstance(values, dict) else values
    if not equals or not isinstance(values, dict):
        raise ReidError(f"cannot set {override!r}: expected KEY=VALUE, as in optimiser.rate=0.001")
    try:
        values[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        values[last] = text  # a shell has taken the quotes off
