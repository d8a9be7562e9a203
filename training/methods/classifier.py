"""The default method: a cosine-margin softmax and a soft triplet, on batches of look-alikes."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from training.data.queues import PictureQueues
from training.features import Features
from training.methods.base import Context, Lessons, Method
from training.methods.triplet import hardest
from training.networks.base import Projecting
from training.projection import regress_projection
from training.settings import Settings


class ClassifierSettings(Settings):
    kind: Literal["classifier"] = "classifier"
    people: int = Field(16, ge=2)  # in a batch
    pictures: int = Field(4, ge=2)  # of each
    steps: PositiveInt | None = None  # in an epoch; by default, enough for every picture
    group: PositiveInt = 4  # look-alikes drawn together
    neighbours: PositiveInt = 16  # how many of a person's nearest count as look-alikes
    scale: PositiveFloat = 20.0
    margin: NonNegativeFloat = 0.2
    smoothing: float = Field(0.1, ge=0, lt=1)
    triplet: NonNegativeFloat = 1.0  # weight
    # With a teacher:
    imitation: NonNegativeFloat = 30.0  # the weight of 1 - cos to its embedding
    imitation_epochs: PositiveInt | None = None  # by default, all
    copies: NonNegativeInt = 24  # recoloured pictures added to a batch, if the run has any

    def build(self, context: Context) -> Method:
        return Classifier(self, context)


class Classifier(Method):
    """People compete only within their own set, so that telling sets apart earns nothing."""

    sets: Tensor

    def __init__(self, settings: ClassifierSettings, context: Context) -> None:
        super().__init__(context)
        self.settings = settings
        self.centres = nn.Parameter(0.05 * torch.randn(len(context.people), context.dimension))
        self.register_buffer("sets", torch.from_numpy(context.people.sets), persistent=False)
        self._lessons: Lessons | None = None

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings, people, lessons = self.settings, self.context.people, self.context.lessons
        if epoch == 0 and (self.context.warm or lessons is not None):
            self._start_from_class_means()
        encoder = self.context.encoder
        if epoch == 0 and self.context.warm and lessons and isinstance(encoder.network, Projecting):
            taught = lessons.vectors[: len(people.samples)].cpu().numpy()
            regress_projection(encoder.network, encoder, taught)
        self._lessons = lessons if epoch < (settings.imitation_epochs or math.inf) else None
        chances, neighbours = self._chances(), self._neighbours()
        queues = PictureQueues(people.rows, rng)
        size = min(settings.people, len(people))
        steps = settings.steps or max(1, len(people.samples) // (size * settings.pictures))
        batches = []
        for _ in range(steps):
            chosen: dict[int, None] = {}  # an ordered set
            for anchor in rng.choice(len(people), size, replace=False, p=chances):
                alike = rng.permutation(neighbours[anchor])[: settings.group - 1]
                chosen |= dict.fromkeys([anchor, *alike])
            batches.append(queues.batch(list(chosen)[:size], settings.pictures))
        if self._lessons and len(copies := self._lessons.copies):
            added = np.resize(rng.permutation(copies), (steps, settings.copies))
            return list(np.hstack([batches, added]))
        return batches

    def forward(self, features: Features, rows: np.ndarray) -> dict[str, Tensor]:
        settings, known = self.settings, self.context.people.labels
        labels = self.context.tensor(known[rows[rows < len(known)]])
        embeddings = features.vectors[: len(labels)]  # any copies come last
        cosines = embeddings @ functional.normalize(self.centres).T
        rivals = self.sets[labels, None] == self.sets
        softmax = margin_softmax(
            cosines, labels, rivals, settings.scale, settings.margin, settings.smoothing
        )
        triplet = soft_triplet(embeddings @ embeddings.T, labels, settings.scale)
        values = {
            "loss": softmax + settings.triplet * triplet,
            "softmax": softmax,
            "triplet": triplet,
        }
        if self._lessons:
            taught = self._lessons.vectors[self.context.tensor(rows)]
            values["imitation"] = 1 - (features.vectors * taught).sum(dim=1).mean()
            values["loss"] += settings.imitation * values["imitation"]
        return values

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

    @torch.no_grad()
    def _start_from_class_means(self) -> None:
        labels = self.context.tensor(self.context.people.labels)
        rows, lessons = np.arange(len(labels)), self.context.lessons
        embeddings = (lessons or self.context.encoder.embed(rows)).vectors[: len(rows)]
        sums = torch.zeros_like(self.centres).index_add_(0, labels, embeddings)
        self.centres.copy_(functional.normalize(sums))


def margin_softmax(
    cosines: Tensor, labels: Tensor, rivals: Tensor, scale: float, margin: float, smoothing: float
) -> Tensor:
    """Smoothed cross-entropy of scale * (cos - margin * [true class]), over `rivals` alone."""
    true = functional.one_hot(labels, cosines.shape[1])
    logits = (scale * (cosines - margin * true)).masked_fill(~rivals, -1e4)
    target = (1 - smoothing) * true + smoothing * rivals / rivals.sum(dim=1, keepdim=True)
    return functional.cross_entropy(logits, target)


def soft_triplet(cosines: Tensor, labels: Tensor, scale: float) -> Tensor:
    """Mean over anchors of ln(1 + exp(scale * (nearest negative - farthest positive))) / 4."""
    positive, negative = hardest(cosines, labels)
    return functional.softplus(scale * (negative - positive)).mean() / 4
