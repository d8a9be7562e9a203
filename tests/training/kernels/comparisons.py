"""The fused kernel against the plain one. `test_kernels.py` runs this in a process of its own,
because Triton chooses between its interpreter and the GPU when it is first imported."""

import os

import pytest
import torch

from reid_sdk import ReidError
from training.kernels import plain, qaconv

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") else "cuda"
SHAPES = [(2, 2, 128, 192), (3, 9, 20, 7), (1, 2, 5, 70), (2, 1, 256, 33), (1, 1, 1, 1)]
DTYPES = {torch.float32: 1e-5, torch.float16: 2e-3}
if DEVICE == "cuda":
    SHAPES.append((64, 64, 128, 192))
    DTYPES[torch.bfloat16] = 2e-2  # the interpreter has no bfloat16


def maps(count, channels, locations, dtype=torch.float32):
    """Multiples of 1/64, whose products sum exactly in any order, so both see the same winners."""
    values = torch.randint(-32, 33, (count, channels, locations), device=DEVICE) / 64
    return values.to(dtype).requires_grad_()


def results(module, queries, gallery, slopes):
    outputs = torch.stack(module.correlation_maxima(queries, gallery))
    return outputs, *torch.autograd.grad(outputs, (queries, gallery), slopes.to(outputs.dtype))


def assert_same(found, expected, tolerance):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_values_and_gradients(shape, dtype):
    q, g, *each = shape
    pair = maps(q, *each, dtype), maps(g, *each, dtype)
    slopes = torch.randn(2, q, g, each[1], device=DEVICE).to(dtype)
    exact = (tensor.detach().double().requires_grad_() for tensor in pair)
    found = results(qaconv, *pair, slopes)
    assert {tensor.dtype for tensor in found} == {dtype}
    assert_same(found, results(plain, *exact, slopes), DTYPES[dtype])


def test_a_batch_against_itself():
    batch, slopes = maps(3, 16, 40), torch.randn(2, 3, 3, 40, device=DEVICE)
    assert_same(results(qaconv, batch, batch, slopes), results(plain, batch, batch, slopes), 1e-5)


@torch.no_grad()
def test_padding_never_wins_and_strides_do_not_matter():
    queries, gallery = maps(4, 8, 10).abs()[::2, :, 1:], -maps(2, 9, 8).abs().mT - 1
    found = qaconv.correlation_maxima(queries, gallery)
    assert found[0].max() < 0
    assert_same(found, plain.correlation_maxima(queries, gallery), 1e-5)


@pytest.mark.parametrize("counts", [(0, 2), (2, 0)])
def test_an_empty_side(counts):
    u, v = qaconv.correlation_maxima(*(maps(count, 8, 4) for count in counts))
    assert u.shape == v.shape == (*counts, 4)


def test_autocast_lowers_the_precision():
    with torch.autocast(DEVICE, torch.float16):
        assert qaconv.correlation_maxima(maps(1, 8, 4), maps(1, 8, 4))[0].dtype == torch.float16


def test_too_many_channels_are_refused():
    with pytest.raises(ReidError, match="up to 256 channels"):
        qaconv.correlation_maxima(maps(1, 257, 4), maps(1, 257, 4))
