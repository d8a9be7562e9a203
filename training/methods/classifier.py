"""The default method: a cosine-margin softmax and a soft triplet, on batches of hard identities."""

from __future__ import annotations

from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from training.compute.encoder import Embeddings
from training.methods.base import Method, RunContext
from training.methods.samplers import ImageQueues
from training.methods.triplet import hardest
from training.settings import Settings


class ClassifierSettings(Settings):
    kind: Literal["classifier"] = "classifier"
    people: int = Field(16, ge=2)  # in a batch
    pictures: int = Field(4, ge=2)  # of each
    steps: PositiveInt | None = None  # in an epoch; by default, enough for every picture
    group: PositiveInt = 4  # neighbouring identities drawn together
    neighbours: PositiveInt = 16  # how many of a person's nearest are drawn from
    scale: PositiveFloat = 20.0
    margin: NonNegativeFloat = 0.2
    smoothing: float = Field(0.1, ge=0, lt=1)
    triplet: NonNegativeFloat = 1.0  # weight
    # For distillation:
    imitation: NonNegativeFloat = 30.0  # the weight of 1 - cos to its embedding
    imitation_epochs: PositiveInt | None = None  # by default, all
    copies: NonNegativeInt = 24  # augmented copies added to a batch, if the run has any

    def build(self, context: RunContext) -> Method:
        return Classifier(self, context)


class Classifier(Method):
    """People compete only within their own set, so that telling sets apart earns nothing."""

    sets: Tensor

    def __init__(self, settings: ClassifierSettings, context: RunContext) -> None:
        super().__init__(context)
        self.settings = settings
        self.centres = nn.Parameter(0.05 * torch.randn(len(context.people), context.dimension))
        self.register_buffer("sets", torch.from_numpy(context.people.sets), persistent=False)

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings, people = self.settings, self.context.people
        if epoch == 0:
            self.initialise()
        chances, neighbours = self._chances(), self._neighbours()
        queues = ImageQueues(people.rows, rng)
        size = min(settings.people, len(people))
        steps = settings.steps or max(1, len(people.samples) // (size * settings.pictures))
        batches = []
        for _ in range(steps):
            chosen: dict[int, None] = {}  # an ordered set
            for anchor in rng.choice(len(people), size, replace=False, p=chances):
                alike = rng.permutation(neighbours[anchor])[: settings.group - 1]
                chosen |= dict.fromkeys([anchor, *alike])
            batches.append(queues.batch(list(chosen)[:size], settings.pictures))
        return batches

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        settings, embeddings = self.settings, features.vectors
        labels = self.context.tensor(self.context.people.labels[rows])
        cosines = embeddings @ functional.normalize(self.centres).T
        competing = self.sets[labels, None] == self.sets
        softmax = margin_softmax(cosines, labels, competing, settings)
        triplet = soft_triplet(embeddings @ embeddings.T, labels, settings.scale)
        return {
            "loss": softmax + settings.triplet * triplet,
            "softmax": softmax,
            "triplet": triplet,
        }

    def initialise(self) -> None:
        if self.context.warm_start:
            rows = np.arange(len(self.context.people.labels))
            self.set_centres(self.context.encoder.embed(rows).vectors)

    @torch.no_grad()
    def set_centres(self, embeddings: Tensor) -> None:
        """To the class means of the labelled pictures' embeddings."""
        labels = self.context.tensor(self.context.people.labels)
        sums = torch.zeros_like(self.centres).index_add_(0, labels, embeddings)
        self.centres.copy_(functional.normalize(sums))

    def _chances(self) -> np.ndarray:
        """A set's share follows its size and weight. Within it, pictures count a little."""
        people = self.context.people
        counts = np.array([len(rows) for rows in people.rows])
        within = np.sqrt(counts - 0.9)  # one picture alone shows nothing of how a person varies
        shares = np.bincount(people.sets, counts, len(people.set_names)) * self.context.set_weights
        chances = within / np.bincount(people.sets, within)[people.sets] * shares[people.sets]
        return chances / chances.sum()

    @torch.no_grad()
    def _neighbours(self) -> list[np.ndarray]:
        """Each person's nearest in their own set. The class centres give them at no cost."""
        centres, sets = functional.normalize(self.centres).cpu(), self.sets.cpu()
        found = []
        for person, centre in enumerate(centres):
            others = (sets == sets[person]).nonzero()[:, 0]
            others = others[others != person]
            nearest = (centres @ centre)[others].topk(min(self.settings.neighbours, len(others)))
            found.append(others[nearest.indices].numpy())
        return found


def margin_softmax(
    cosines: Tensor, labels: Tensor, competing: Tensor, settings: ClassifierSettings
) -> Tensor:
    """Smoothed cross-entropy of scale * (cos - margin * [true class]), over `competing` alone."""
    scale, margin, smoothing = settings.scale, settings.margin, settings.smoothing
    true = functional.one_hot(labels, cosines.shape[1])
    logits = (scale * (cosines - margin * true)).masked_fill(~competing, -1e4)
    target = (1 - smoothing) * true + smoothing * competing / competing.sum(dim=1, keepdim=True)
    return functional.cross_entropy(logits, target)


def soft_triplet(cosines: Tensor, labels: Tensor, scale: float) -> Tensor:
    """Mean over anchors of ln(1 + exp(scale * (nearest negative - farthest positive))) / 4."""
    positive, negative = hardest(cosines, labels)
    return functional.softplus(scale * (negative - positive)).mean() / 4
