import errno
import os
import sys

import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from reid_sdk.datasets import read_dataset
from reid_sdk.images import Size, load_crops, to_model_input
from training.data.cache import ImageCache

SIZE = Size(32, 16)
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reserves the space")


def test_pictures_that_would_fill_the_disk_are_refused(tmp_path):
    with pytest.raises(ReidError, match="MB free"):
        ImageCache([], SIZE, tmp_path).extend(10**15)
    assert not list(tmp_path.iterdir())


@linux
def test_space_that_another_run_takes_after_the_check_is_refused_too(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full)
    with pytest.raises(ReidError, match=r"MB free \(No space left"):
        ImageCache([], SIZE, tmp_path)


@pytest.mark.parametrize("count", [1, 3])
def test_prefetched_batches_come_whole_and_in_order(count, market, tmp_path):
    samples = read_dataset(market).train[:6]
    batches = np.random.default_rng(0).permutation(6).reshape(count, -1)
    expected = to_model_input(load_crops([sample.path for sample in samples], SIZE))[batches]
    found = ImageCache(samples, SIZE, tmp_path).tensors(list(batches), torch.device("cpu"))
    np.testing.assert_allclose(torch.stack(list(found)), expected, atol=1e-6)
