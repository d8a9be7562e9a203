"""The checkpoint file: tensors and plain values only, so it loads with `weights_only=True`."""

from __future__ import annotations

import hashlib
import textwrap
import zipfile
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from torch import Tensor, nn

from reid_sdk.errors import ModelError, summarise
from reid_sdk.io.files import replacing
from reid_sdk.model import ModelFile
from reid_sdk.model.manifest import BUNDLED, Calibration, Provenance
from training.engine.recipe import Recipe
from training.engine.unzipped import load_unzipped
from training.methods.classifier import ClassifierSettings
from training.networks.remapping import narrow_stem, remap_weights
from training.networks.stripes import StripeNet
from training.networks.torchreid import SKIPPED_GLOBALS, read_osnet

FORMAT = 1
UNKNOWN = "not a reid-sdk checkpoint, nor an OSNet one of torchreid or BoxMOT"


class UnknownCheckpointError(ModelError):
    """Another toolkit may be able to export it."""


class Checkpoint(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, frozen=True)

    format: Literal[1] = 1
    recipe: Recipe
    provenance: Provenance
    calibration: Calibration | None = None
    epoch: int  # how many are done
    weights: dict[str, Tensor]
    resume: dict[str, Any] | None = None  # in last.pt alone

    def save(self, path: Path) -> None:
        plain = self.model_dump(mode="json", exclude={"weights", "resume"})
        with replacing(path) as draft, draft.open("wb") as file:
            torch.save({**plain, "weights": self.weights, "resume": self.resume}, file)

    @classmethod
    def load(cls, name: str | Path) -> Checkpoint:
        """Read our file or an OSNet one, or the bundled weights by the name "default"."""
        path = BUNDLED / "default.pt" if name == "default" else Path(name)
        if not path.is_file():
            raise ModelError(f"{path}: no such checkpoint")
        try:
            saved = _read(path)
        except Exception as error:  # a damaged pickle can raise anything
            raise UnknownCheckpointError(f"{path}: cut off, or {UNKNOWN}") from error
        if osnet := read_osnet(saved):
            network, weights = osnet
            recipe = Recipe(network=network, method=ClassifierSettings(), epochs=0, start="random")
            provenance = Provenance(data=(f"the training data of {path.name}",))
            return cls(recipe=recipe, provenance=provenance, epoch=0, weights=weights)
        if not isinstance(saved, dict) or "format" not in saved:
            raise UnknownCheckpointError(f"{path}: {UNKNOWN}")
        if saved["format"] != FORMAT:
            raise ModelError(f"{path}: checkpoint format {saved['format']} needs a newer reid-sdk")
        try:
            return cls.model_validate(saved)
        except ValidationError as error:
            raise ModelError(f"{path}: {summarise(error)}") from error

    def shareable(self) -> Checkpoint:
        """Without what a resume needs, or the paths of the machine that trained it."""
        paths = {"start": self.recipe.start, "teacher": self.recipe.teacher}
        names = {key: path and Path(path).name for key, path in paths.items()}
        recipe = self.recipe.model_copy(update=names)
        return self.model_copy(update={"recipe": recipe, "resume": None})

    def space(self) -> str:
        """A hash of the input size and the weights, rounded so that an FP16 copy has the same."""
        digest = hashlib.sha256(str(tuple(self.recipe.network.size)).encode())
        for key, value in sorted(self.weights.items()):
            if value.is_floating_point():
                digest.update(key.encode() + value.half().contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]

    def network(self) -> nn.Module:
        """The trained network, ready for inference."""
        network = self.recipe.network.build(pretrained=False)
        self.fill(network)
        return network.eval()

    def fill(self, network: nn.Module) -> None:
        weights = self.weights
        if isinstance(network, StripeNet):
            if network.backbone.deep and not self.recipe.deep:
                weights = remap_weights(weights, network.state_dict(), "backbone.")
            weights = narrow_stem(weights, network.state_dict(), "backbone.")
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            reason = textwrap.shorten(str(error), 200)
            raise ModelError(f"the checkpoint does not fit its network: {reason}") from error


def _read(path: Path) -> Any:
    if not zipfile.is_zipfile(path):
        return load_unzipped(path, {name: stand_in for stand_in, name in SKIPPED_GLOBALS})
    with torch.serialization.safe_globals(SKIPPED_GLOBALS):
        return torch.load(path, "cpu", weights_only=True)


def load_weights(name: str) -> Checkpoint | ModelFile:
    """A checkpoint, or whatever else `--model` takes."""
    path = Path(name)
    other_file = path.is_file() and path.suffix.lower() not in (".onnx", ".xml")
    if name == "default" or other_file or path.suffix in (".pt", ".pth"):
        return Checkpoint.load(name)
    return ModelFile.load(name)
