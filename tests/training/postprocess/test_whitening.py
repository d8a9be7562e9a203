import numpy as np
import pytest
from scipy import linalg

from reid_sdk import ReidError
from reid_sdk.matching.nearest import unit
from tests.training import tiny
from training.engine.checkpoint import Checkpoint
from training.pipeline import complete
from training.postprocess import whitening


def test_whitening_equals_its_formula_and_is_not_repeated_by_a_resume(market, tmp_path, no_plots):
    for _ in range(2):
        run = tiny.begin("default", market, tmp_path, "discriminants=false", "whitening=2")
        complete(run)
    last, best = (Checkpoint.load(tmp_path / name).network() for name in ("last.pt", "best.pt"))
    rows = np.arange(len(run.data.people.samples))
    raw = run.encoder.embed(rows, lambda x: last.head[-2:](last.pooled(x))).vectors.numpy()
    ridge = 2 * raw.var(axis=0, ddof=1).mean() * np.eye(raw.shape[1])
    expected = unit((raw - raw.mean(axis=0)) @ linalg.inv(linalg.sqrtm(np.cov(raw.T) + ridge)))
    np.testing.assert_allclose(run.encoder.embed(rows, best).vectors, expected, atol=1e-3)


def test_whitening_with_discriminants_is_refused():
    with pytest.raises(ReidError, match="set discriminants=false"):
        tiny.recipe("default", "whitening=2")


def test_wccn_equals_its_formula():
    vectors = np.random.default_rng(0).standard_normal((60, 5))
    groups, cameras = np.r_[np.arange(48) // 4, np.full(12, -1)], np.arange(60) % 3
    between = np.cov(
        [vectors[cameras == c].mean(axis=0) for c in range(3)], rowvar=False, bias=True
    )
    personal = np.mean([np.cov(vectors[groups == g], rowvar=False) for g in range(12)], axis=0)
    ridge = whitening.SHRINKAGE * vectors.var(axis=0).mean() * np.eye(5)
    expected = linalg.inv(linalg.sqrtm(whitening.CAMERAS * between + personal + ridge))
    np.testing.assert_allclose(whitening.wccn(vectors, groups, cameras), expected, atol=1e-9)
