"""MCRN's epoch: cluster the target, refill the memory, and train on both domains."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from reid_sdk.errors import DatasetError
from training.compute.encoder import Embeddings
from training.methods.base import Method, RunContext
from training.methods.mcrn.clusters import OUTLIER, Clustering, nearest_on
from training.methods.mcrn.contrast import Contrast
from training.methods.mcrn.domains import SourceNorms
from training.methods.mcrn.memory import Memory
from training.methods.samplers import pk_batches

log = logging.getLogger(__name__)

STATISTICS_BATCHES, STATISTICS_BATCH = 16, 64
FEWEST_STEPS, MOST_STEPS, PICTURES_A_STEP = 20, 400, 32  # an epoch shows each picture twice


class McrnSettings(Contrast):
    kind: Literal["mcrn"] = "mcrn"
    steps: PositiveInt | Literal["auto"] = MOST_STEPS  # in an epoch; auto follows the target's size
    people: int = Field(16, ge=2)  # in a batch, from each domain
    pictures: int = Field(4, ge=2)  # of each
    centroids: PositiveInt = 4
    momentum: float = Field(0.2, ge=0, le=1)
    domain_norms: bool = True
    clustering: Clustering = Clustering()

    @model_validator(mode="after")
    def _check_matching(self) -> McrnSettings:
        if self.pictures % self.centroids:
            raise ValueError("pictures must be a multiple of centroids, to be matched one to one")
        return self

    def steps_for(self, pictures: int) -> int:
        if self.steps != "auto":
            return self.steps
        return min(MOST_STEPS, max(FEWEST_STEPS, pictures // PICTURES_A_STEP))

    def build(self, context: RunContext) -> Method:
        return Mcrn(self, context)


class Mcrn(Method):
    """The source's people are the first classes, and the target's clusters follow."""

    memory: Memory
    labels: np.ndarray  # (pictures,) this epoch's class of each, or OUTLIER

    def __init__(self, settings: McrnSettings, context: RunContext) -> None:
        super().__init__(context)
        least = 2 * settings.clustering.samples
        if len(context.target) < least:
            raise DatasetError(
                f"the target has {len(context.target)} different pictures, "
                f"and two clusters take {least}"
            )
        self.settings = settings
        self.source = np.arange(len(context.people.samples))
        self.target = len(self.source) + np.arange(len(context.target))
        self._clusters: np.ndarray | None = None  # the latest that were enough to learn from
        self.deadline = math.inf  # when training will be cut off, by time.monotonic()
        self._regrouping = 0.0  # the seconds that it last took
        separate = settings.domain_norms and len(self.source)
        self.source_norms = SourceNorms(context.encoder.network) if separate else None

    def batches(self, epoch: int, rng: np.random.Generator) -> list[np.ndarray]:
        settings, encoder, people = self.settings, self.context.encoder, self.context.people
        self._rng = rng
        if epoch == 0 and not self.context.keep_statistics:  # those of other cameras, so far
            encoder.update_batch_norms(self._unclustered(STATISTICS_BATCHES, STATISTICS_BATCH))
        # A large target takes minutes to regroup, which must leave as long again to train.
        began = time.monotonic()
        if not self._regrouping or began + 2 * self._regrouping < self.deadline:
            self._regroup()
            self._regrouping = time.monotonic() - began

        steps, labels = settings.steps_for(len(self.target)), self.labels[self.target]
        sizes = (settings.people, settings.pictures, steps, rng)
        halves = [pk_batches(people.rows, *sizes)] if len(people) else []
        if classes := range(len(people), len(self.memory.centroids)):
            halves.append(pk_batches([self.target[labels == c] for c in classes], *sizes))
        else:  # they add no loss, but keep the target's statistics in step with the weights
            halves.append(self._unclustered(steps, settings.people * settings.pictures))
        return [np.concatenate(batch) for batch in zip(*halves, strict=True)]

    def groups(self) -> np.ndarray:
        """Each target picture's cluster in the latest epoch, or as the network now sees them."""
        if self._clusters is not None:
            return self._clusters
        return self._cluster(self.context.encoder.embed(self.target).vectors.cpu().numpy())

    def encode(self, images: Tensor, rows: np.ndarray) -> Embeddings:
        network, first = self.context.encoder.network, int((rows < len(self.source)).sum())
        if self.source_norms is None:
            return Embeddings(network(images))
        halves = [self._source_network(images[:first]), network(images[first:])]
        return Embeddings(torch.cat(halves))

    def forward(self, features: Embeddings, rows: np.ndarray) -> dict[str, Tensor]:
        settings, memory, people = self.settings, self.memory, len(self.context.people)
        labels, losses, tensor = self.labels[rows], {}, self.context.tensor
        domains = {
            "source": (range(people), None),
            "target": (range(people, len(memory.centroids)), self._rng),
        }
        for name, (domain, rng) in domains.items():
            own = np.flatnonzero((domain.start <= labels) & (labels < domain.stop))
            if len(own):
                queries, classes = features.vectors[tensor(own)], tensor(labels[own])
                losses[name] = settings.losses(queries, classes, memory.centroids, domain, rng)
        kept = np.flatnonzero(labels != OUTLIER)
        memory.update(
            features.vectors[tensor(kept)].unflatten(0, (-1, settings.pictures)),
            tensor(labels[kept][:: settings.pictures]),
        )
        means = {f"{name}_loss": each.mean() for name, each in losses.items()}
        return {"loss": torch.cat(list(losses.values())).mean(), **means}

    @property
    def _source_network(self) -> Callable[[Tensor], Tensor]:
        network = self.context.encoder.network
        return network if self.source_norms is None else partial(self.source_norms, network)

    def _regroup(self) -> None:
        """Cluster the target afresh, and refill the memory."""
        settings, encoder, people = self.settings, self.context.encoder, self.context.people
        vectors = encoder.embed(self.target).vectors
        clusters = encoder.dist.on_rank_zero(lambda: self._cluster(vectors.cpu().numpy()))
        count, found = int(clusters.max()) + 1, clusters != OUTLIER
        self.notes = {"clusters": count, "outliers": 1 - float(found.mean())}

        self.labels = np.hstack([people.labels, np.where(found, len(people) + clusters, OUTLIER)])
        if len(people):
            vectors = torch.cat([encoder.embed(self.source, self._source_network).vectors, vectors])
        kept = self.labels != OUTLIER
        labels = self.context.tensor(self.labels[kept])
        self.memory = Memory(vectors[kept], labels, settings.centroids, settings.momentum)

    def _cluster(self, vectors: np.ndarray) -> np.ndarray:
        """With too few clusters there is nothing to contrast, so all pictures are outliers."""
        search = partial(nearest_on, self.context.encoder.dist.device)
        clusters = self.settings.clustering(vectors, self.context.target, search)
        if (count := clusters.max() + 1) >= self.settings.clustering.fewest:
            self._clusters = clusters
            return clusters
        if self._clusters is not None and not len(self.source):
            log.warning("DBSCAN found only %d clusters, so this epoch keeps the last ones.", count)
            return self._clusters
        advice = self.settings.clustering.advice(clusters)
        if not len(self.source):
            raise DatasetError(advice)
        log.warning("%s. This epoch learns from the source alone.", advice)
        return np.full_like(clusters, OUTLIER)

    def _unclustered(self, steps: int, size: int) -> list[np.ndarray]:
        size = min(size, len(self.target))
        return [self._rng.choice(self.target, size, replace=False) for _ in range(steps)]
