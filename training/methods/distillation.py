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
from torch import Tensor

from reid_sdk.model.manifest import Provenance
from training.compute.encoder import BATCH, Embeddings, Encoder
from training.data.augment import Augmentation
from training.methods.base import RunContext
from training.methods.classifier import Classifier, ClassifierSettings
from training.networks.base import ProjectionNet
from training.postprocess.projection import regress_projection

# Strong enough to make other people, whom only a teacher can describe.
OTHER_CLOTHES = Augmentation(
    recolour=1, hue=0.5, saturation=2, brightness=1.6, shift=0.03, zoom=1.05, blur=0, occlude=0
)
OWN_CLOTHES = OTHER_CLOTHES.model_copy(update={"recolour": 0})
# Each picture's copies take these in turn: whether it is a blend of two people, and its colours.
KINDS = (
    (False, OTHER_CLOTHES),
    (True, OTHER_CLOTHES),
    (True, OTHER_CLOTHES),
    (True, OWN_CLOTHES),
    (False, OTHER_CLOTHES),
    (True, OWN_CLOTHES),
)


@dataclass(frozen=True)
class Teacher:
    embed: Callable[[Tensor], Tensor]  # takes pictures of any size
    provenance: Provenance


class Distillation(Classifier):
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
        encoder, labelled = context.encoder, len(context.people.samples)
        torch.manual_seed(seed)
        self.copies = make_copies(encoder, labelled, copies)
        rows = np.concatenate([np.arange(labelled), self.copies])
        vectors = encoder.embed(rows, teacher.embed).vectors
        self.targets = vectors.new_zeros(len(encoder.images), vectors.shape[1])  # by row
        self.targets[context.tensor(rows)] = vectors

    def initialise(self) -> None:
        encoder, targets = self.context.encoder, self.targets[: len(self.context.people.samples)]
        self.set_centres(targets)
        if self.context.warm_start and isinstance(encoder.network, ProjectionNet):
            regress_projection(encoder.network, encoder, targets.cpu().numpy())

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        self._active = epoch < (self.settings.imitation_epochs or math.inf)
        batches = super().batches(epoch, rng)
        if not (self._active and len(self.copies)):
            return batches
        added = np.resize(rng.permutation(self.copies), (len(batches), self.settings.copies))
        return list(np.hstack([batches, added]))

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        labelled = rows[rows < len(self.context.people.samples)]  # they come first
        values = super().forward(features[: len(labelled)], labelled)
        if self._active:
            targets = self.targets[self.context.tensor(rows)]
            values["imitation"] = 1 - (features.vectors * targets).sum(dim=1).mean()
            values["loss"] += self.settings.imitation * values["imitation"]
        return values


def make_copies(encoder: Encoder, count: int, each: int) -> np.ndarray:
    """Add `each` augmented copies of the first `count` pictures, and return their rows."""
    copies = encoder.images.extend(each * count)
    for places, (blended, augment) in zip(copies.reshape(each, count), cycle(KINDS)):
        for rows in np.split(np.arange(count), range(BATCH, count, BATCH)):
            images = encoder.load(rows)
            if blended:
                images = _mix(images, encoder.load(torch.randint(count, rows.shape).numpy()))
            encoder.images.put(places[rows], augment(images))
    return copies


def _mix(images: Tensor, others: Tensor) -> Tensor:
    """Blend two people, by one share above the waist and another below it."""
    above, below = (1.6 * torch.rand(2, len(images), 1, 1, 1) - 0.3).clamp(0, 1)
    waist = (20 * torch.linspace(-1, 1, images.shape[2])).sigmoid()[:, None]
    return torch.lerp(images, others, torch.lerp(above, below, waist).to(images.device))
