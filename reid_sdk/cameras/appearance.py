"""What a site's own footage says of its embeddings, with no labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from reid_sdk.cameras.clustering import members
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.tracklets import Residual
from reid_sdk.matching.nearest import unit

RESIDUALS = 4096  # the latest, from which the covariance within tracklets is estimated
COHORT = 4096  # tracklets, against which crowding is measured
SAMPLE = 128  # of those, which show how crowded the whole site is
OWN = 0.9  # the quantile of how many tracklets a tracklet's own person has
PRIOR_PAIRS, PRIOR_COHORT = 3.0, 20.0  # what `prior_spread` and `prior_crowding` count for


class SiteStatistics:
    """Takes each camera's mean out of embeddings, and damps the ways in which one person varies."""

    def __init__(self, dimension: int, baseline: float, settings: TrackerSettings) -> None:
        """`baseline` is the cosine that the model gives strangers, as far as is known."""
        self.baseline = self._model_baseline = baseline
        self._settings = settings
        self._residuals = np.zeros((RESIDUALS, dimension), np.float32)
        self._owners = np.zeros(RESIDUALS, int)
        self._count = self._whitened_at = 0
        self._whitening: np.ndarray | None = None
        self._offsets = np.zeros((1, dimension + 1), np.float32)  # the site's, and each camera's
        self._cohort, self._own, self._excess = self._offsets[:0], 1, 0.0
        self.fit_strangers(np.empty(0), np.empty(0))

    def add_residuals(self, residuals: Iterable[Residual]) -> None:
        for residual in residuals:
            at = self._count % RESIDUALS
            self._owners[at], self._residuals[at] = residual
            self._count += 1

    def residuals(self) -> list[Residual]:
        """A copy of those that are held."""
        return [*map(Residual, self._owners[: self._count].tolist(), self._residuals.copy())]

    def pool_residuals(self, earlier: Sequence[Residual]) -> None:
        """Take in those of other footage, to be whitened by an even sample of both."""
        both, self._count, self._whitened_at = [*self.residuals(), *earlier], 0, 0
        kept = np.linspace(0, len(both) - 1, min(len(both), RESIDUALS)).round().astype(int)
        self.add_residuals(both[at] for at in kept)

    def normalise(self, vectors: np.ndarray, cameras: np.ndarray) -> np.ndarray:
        """(N, D + 1) of unit length."""
        offsets = self._offsets[np.where(cameras + 1 < len(self._offsets), cameras + 1, 0)]
        centred = vectors - offsets[:, :-1]
        if self._whitening is not None:
            lengths = np.linalg.norm(centred, axis=1, keepdims=True)
            centred = lengths * unit(centred @ self._whitening)
        return unit(np.hstack([centred, offsets[:, -1:]]))

    def fit(
        self, vectors: np.ndarray, weights: np.ndarray, cameras: np.ndarray, labels: np.ndarray
    ) -> None:
        """Each person counts once. Tracklets with a negative label are of nobody known yet."""
        self._fit_whitening()
        if not len(vectors):
            return
        site, self.baseline = self._offset(vectors, weights, labels, self._model_baseline)
        self._offsets = np.tile(site, (cameras.max() + 2, 1))
        for camera in np.unique(cameras):
            own = cameras == camera
            self._offsets[camera + 1], _ = self._offset(
                vectors[own], weights[own], labels[own], self.baseline
            )

    def fit_cohort(self, normalised: np.ndarray, labels: np.ndarray) -> None:
        rows = np.flatnonzero(labels >= 0)[-COHORT:]
        _, people, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
        self._cohort = normalised[rows]
        self._own = int(np.quantile(sizes[people], OWN, method="higher")) + 1 if len(rows) else 1
        self._excess, settings = 0.0, self._settings
        if len(rows):
            usual = self.crowding(self._cohort[:: 1 + len(rows) // SAMPLE]).mean()
            self._excess = max(0.0, usual - settings.usual_crowding) * (1 - settings.site_crowding)

    def crowding(self, normalised: np.ndarray) -> np.ndarray:
        """The similarity to the nearest who are too many to be one's own tracklets.

        Where many look alike, as all in dark coats do, a high similarity says less.
        """
        own = max(self._own, round(self._settings.least_own))
        scores = np.pad(-normalised @ self._cohort.T, ((0, 0), (0, 2 * own + 1)))
        measured = -np.partition(scores, (own, 2 * own), axis=1)[:, own : 2 * own].mean(axis=1)
        trust = len(self._cohort) / (len(self._cohort) + PRIOR_COHORT)
        return trust * measured + (1 - trust) * self._settings.prior_crowding - self._excess

    def fit_strangers(self, similarities: np.ndarray, weights: np.ndarray) -> None:
        """From pairs that one camera saw at once, who are strangers for certain."""
        total, settings = weights.sum() + PRIOR_PAIRS, self._settings
        mean = weights @ similarities / total
        squares = weights @ (similarities - mean) ** 2 + PRIOR_PAIRS * settings.prior_spread**2
        spread = np.sqrt(squares / total)
        self.threshold = float(mean + settings.threshold + settings.threshold_spreads * spread)

    def _offset(
        self, vectors: np.ndarray, weights: np.ndarray, labels: np.ndarray, prior: float
    ) -> tuple[np.ndarray, float]:
        """What to subtract, with one value to append, and the strangers' cosine c.

        The true mean has a squared length of c. Whatever the mean m of a few people has beyond that
        is their own looks, so only a = c / |m|² of it is taken out. That leaves strangers at
        -c (1 - a), which the appended value makes up.
        """
        if (known := labels >= 0).sum() == 0:
            mean, baseline = np.average(vectors, axis=0, weights=weights), prior
        else:
            means, totals = _means(vectors[known], weights[known], labels[known])
            trust = totals / (totals + 1)
            means *= trust[:, None]
            total, others = means.sum(axis=0), trust.sum() - trust @ trust / trust.sum()
            cosines = (total @ total - np.vdot(means, means)) / trust.sum()  # summed over `others`
            weight = self._settings.prior_people
            mean, baseline = total / trust.sum(), (cosines + weight * prior) / (others + weight)
        baseline = float(np.clip(baseline, 0, 0.99))
        share = min(1.0, baseline / max(1e-6, float(mean @ mean)))
        return np.append(share * mean, np.sqrt(baseline * (1 - share))).astype(np.float32), baseline

    def _fit_whitening(self) -> None:
        """Within-class covariance normalisation, again each time that the sample has grown."""
        count, dimension = min(self._count, RESIDUALS), self._residuals.shape[1]
        if self._count - self._whitened_at < max(64, count // 2):
            return
        self._whitened_at, residuals = self._count, self._residuals[:count]
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        if variances.mean() > 1e-6:
            ridge = self._settings.ridge * (1 + dimension / count)
            self._whitening = axes / np.sqrt(variances / variances.mean() + ridge) @ axes.T


def _means(
    vectors: np.ndarray, weights: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each person's mean vector, and their total weight."""
    _, people = np.unique(labels, return_inverse=True)
    totals = np.bincount(people, weights)
    return members(people, len(totals), weights / totals[people]) @ vectors, totals
