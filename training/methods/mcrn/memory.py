"""The multi-centroid memory."""

from __future__ import annotations

from functools import cache
from itertools import permutations

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from training.data.transfer import send

MOST_ENUMERATED = 6  # centroids, which have 720 matchings


class Memory:
    """K centroids for each class. They all start at the class's mean."""

    def __init__(self, vectors: Tensor, labels: Tensor, k: int, momentum: float) -> None:
        # Summed on the CPU: a GPU adds in any order, and every process must get the same bits.
        sums = torch.zeros(int(labels.max()) + 1, vectors.shape[1], dtype=vectors.dtype)
        means = functional.normalize(sums.index_add_(0, labels.cpu(), vectors.cpu())).to(vectors)
        self.centroids = means[:, None].repeat(1, k, 1)  # (classes, K, D)
        self.momentum = momentum

    @torch.no_grad()
    def update(self, queries: Tensor, classes: Tensor) -> None:
        """`queries` is (P, pictures, D), for P different classes. They go in K at a time."""
        centroids, m = self.centroids[classes], self.momentum
        for group in queries.split(centroids.shape[1], dim=1):
            matched = group.take_along_dim(hungarian(centroids @ group.mT)[..., None], dim=1)
            centroids = functional.normalize(m * centroids + (1 - m) * matched, dim=2)
        self.centroids[classes] = centroids


def hungarian(similarities: Tensor) -> Tensor:
    """For (P, K, K), each row's column in the one-to-one matching with the largest sum."""
    if (k := similarities.shape[1]) <= MOST_ENUMERATED:  # no step then waits for a GPU
        matchings = _matchings(k, similarities.device)
        sums = similarities.take_along_dim(matchings.T[None], dim=2).sum(dim=1)
        return matchings[sums.argmax(dim=1)]
    squares = similarities.nan_to_num().cpu().numpy()  # the loop reports a run that has diverged
    columns = [linear_sum_assignment(square, maximize=True)[1] for square in squares]
    return send(np.array(columns), similarities.device)


@cache
def _matchings(k: int, device: torch.device) -> Tensor:
    return torch.tensor(list(permutations(range(k))), device=device)
