"""Each camera's bias, computed from the entries that it has now. None of it is stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reid_sdk.gallery import reads
from reid_sdk.gallery.store import Session, State
from reid_sdk.matching.cameras import SAMPLE, CameraBias, fit_bias


class Fitted(NamedTuple):
    state: State
    sample: list[tuple[int, int | None]]
    bias: CameraBias | None


class CameraBiases:
    def __init__(self) -> None:
        self.strangers: float | None = None  # their cosine, if the model's calibration gives it
        self._fitted: dict[str, Fitted] = {}

    def clear(self) -> None:
        self._fitted.clear()

    def of(self, session: Session, state: State, camera: str | None) -> CameraBias | None:
        if camera is None:
            return None
        known = self._fitted.get(camera)
        if known and known.state == state:
            return known.bias
        sample = reads.camera_sample(session, camera, SAMPLE)
        if not sample:
            self._fitted.pop(camera, None)
            return None
        if known and (known.state.layout, known.sample) == (state.layout, sample):
            bias = known.bias
        else:
            ids, people = zip(*sample, strict=True)
            bias = fit_bias(reads.vectors(session, ids), people, self.strangers)
        self._fitted[camera] = Fitted(state, sample, bias)
        return bias

    def remove(
        self, session: Session, state: State, cameras: Sequence[str | None], vectors: np.ndarray
    ) -> np.ndarray:
        """Rows from a camera with no known bias stay as they are."""
        result, names = vectors.copy(), np.array(cameras, object)
        for camera in set(cameras):
            if bias := self.of(session, state, camera):
                result[names == camera] = bias.remove(vectors[names == camera])
        return result
