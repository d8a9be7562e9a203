"""Feature distillation: the classifier's loss, plus the cosine distance to a teacher's embeddings.

The teacher embeds each picture and its augmented copies once. Those targets serve every epoch, so
a teacher many times the student's size costs little.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from tqdm import tqdm

from reid_sdk.io.files import replacing
from reid_sdk.matching.nearest import unit
from reid_sdk.model.manifest import Provenance
from training.compute.encoder import BATCH, Embeddings, Encoder
from training.data.augment import Augmentation
from training.data.outfits import blend, dye
from training.methods.base import RunContext
from training.methods.classifier import Classifier, ClassifierSettings
from training.networks.base import ProjectionNet
from training.postprocess.projection import regress_projection

# Strong enough to make other people, whom only a teacher can describe.
OTHER_CLOTHES = Augmentation(
    recolour=1, hue=0.5, saturation=2, brightness=1.6, shift=0.03, zoom=1.05, blur=0, occlude=0
)
OWN_CLOTHES = OTHER_CLOTHES.model_copy(update={"recolour": 0})
DEGRADATIONS = {
    "loose_box": 0.3,
    "half_hidden": 0.3,
    "truncate": 0.2,
    "grey": 0.2,
    "low_resolution": 0.3,
    "jpeg": 0.3,
}
DEGRADED = OWN_CLOTHES.model_copy(update=DEGRADATIONS)
# Each picture's copies take these in turn: how the outfit is changed, and then the augmentation.
KINDS = (
    ("dyed", OWN_CLOTHES),
    ("blended", OTHER_CLOTHES),
    ("kept", DEGRADED),
    ("dyed", OTHER_CLOTHES),
    ("blended", OWN_CLOTHES),
    ("dyed", DEGRADED),
)
SAVED_AT_ONCE = 32 * BATCH  # targets


@dataclass(frozen=True)
class Teacher:
    embed: Callable[[Tensor], Tensor]  # takes pictures of any size
    digest: str  # of its weights
    provenance: Provenance


class Distillation(Classifier):
    """With no labelled pictures, the distance to the teacher is the whole loss."""

    def __init__(
        self,
        settings: ClassifierSettings,
        teacher: Teacher,
        copies: int,
        seed: int,
        context: RunContext,
    ) -> None:
        super().__init__(settings, context)
        self.sources, self._active = [teacher.provenance], True
        encoder, self._labelled = context.encoder, len(context.people.samples)
        self.centres.requires_grad_(bool(self._labelled))
        torch.manual_seed(seed)
        count = self._labelled + len(context.target)
        rows = np.concatenate([np.arange(count), make_copies(encoder, count, copies)])
        self.unlabelled = rows[self._labelled :]
        parts = np.split(rows, range(SAVED_AT_ONCE, len(rows), SAVED_AT_ONCE))
        parts = tqdm(parts, "teacher", leave=False, disable=None if encoder.dist.is_main else True)  # type: ignore[assignment]
        vectors = torch.cat([saved_targets(teacher, encoder, part) for part in parts])
        if not self._labelled or vectors.shape[1] != context.dimension:
            vectors = fit_to_dimension(vectors, context.dimension)
        self.targets = vectors.new_zeros(len(encoder.images), context.dimension)  # by row
        self.targets[context.tensor(rows)] = vectors
        self._rows = rows

    def initialise(self) -> None:
        """A trained student's last layer moves into the teacher's space."""
        encoder, rows = self.context.encoder, self._rows[: self._labelled or None]
        targets = self.targets[self.context.tensor(rows)]
        if self._labelled:
            self.set_centres(targets)
        if self.context.warm_start and isinstance(encoder.network, ProjectionNet):
            regress_projection(encoder.network, encoder, targets.cpu().numpy())

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings = self.settings
        if not self._labelled:
            if epoch == 0:
                self.initialise()
            size = settings.people * settings.pictures + settings.copies
            steps = settings.steps or max(1, len(self.unlabelled) // size)
            return list(np.resize(rng.permutation(self.unlabelled), (steps, size)))
        self._active = epoch < (settings.imitation_epochs or math.inf)
        batches = super().batches(epoch, rng)
        if not (self._active and len(self.unlabelled)):
            return batches
        added = np.resize(rng.permutation(self.unlabelled), (len(batches), settings.copies))
        return list(np.hstack([batches, added]))

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        labelled = rows[rows < self._labelled]  # they come first
        values = super().forward(features[: len(labelled)], labelled) if len(labelled) else {}
        if self._active:
            targets = self.targets[self.context.tensor(rows)]
            values["imitation"] = 1 - (features.vectors * targets).sum(dim=1).mean()
            values["loss"] = values.get("loss", 0) + self.settings.imitation * values["imitation"]
        return values


def saved_targets(teacher: Teacher, encoder: Encoder, rows: np.ndarray) -> Tensor:
    """Kept in the run's folder, since a large teacher's pass can take longer than the training."""
    name = f"{teacher.digest[:16]}-{encoder.images.digest(rows)[:16]}.npy"
    path, dist = encoder.images.folder / "teacher-targets" / name, encoder.dist
    if (saved := dist.on_rank_zero(lambda: np.load(path) if path.exists() else None)) is not None:
        return torch.from_numpy(saved).to(dist.device)
    vectors = encoder.embed(rows, teacher.embed).vectors
    if dist.is_main:
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, vectors.cpu().numpy())
    return vectors


def fit_to_dimension(vectors: Tensor, dimension: int) -> Tensor:
    """Centre, keep the principal components, and rotate to the even variances of a `Neck`."""
    centred = (vectors - vectors.mean(dim=0)).cpu().numpy()
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -dimension:]
    rotation = stats.ortho_group.rvs(dimension, random_state=0)[: axes.shape[1]]
    return torch.from_numpy(unit(centred @ (axes @ rotation).astype(np.float32))).to(vectors)


def make_copies(encoder: Encoder, count: int, each: int) -> np.ndarray:
    """Add `each` augmented copies of the first `count` pictures, and return their rows."""
    copies = encoder.images.extend(each * count)

    def fill() -> None:
        for places, (outfit, augment) in zip(copies.reshape(each, count), cycle(KINDS)):
            for rows in encoder.split(np.arange(count)):
                images = encoder.load(rows)
                if outfit == "blended":
                    images = blend(images, encoder.load(torch.randint(count, rows.shape).numpy()))
                elif outfit == "dyed":
                    images = dye(images)
                encoder.images.put(places[rows], augment(images))

    encoder.dist.on_each_machine(fill)
    return copies
