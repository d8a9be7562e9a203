import importlib.util
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.gpu import needs_gpu
from tests.support import missing, python
from training.kernels import plain

COMPARISONS = ("-m", "pytest", "-q", "--noconftest", Path(__file__).with_name("comparisons.py"))
SHARED_MEMORY = 99 * 1024  # the least that a block gets on Ampere and later


@pytest.fixture
def triton_installed():
    if not importlib.util.find_spec("triton"):
        missing("triton is not installed")


@pytest.mark.parametrize("tracked", [False, True])
def test_the_plain_version_equals_the_formula(tracked):
    rng = np.random.default_rng(0)
    queries, gallery = rng.standard_normal((2, 4, 5)), rng.standard_normal((3, 4, 5))
    u, v = plain.correlation_maxima(
        *(torch.tensor(x, requires_grad=tracked) for x in (queries, gallery))
    )
    for q, g, i in np.ndindex(2, 3, 5):
        assert u[q, g, i].item() == pytest.approx(max(queries[q, :, i] @ gallery[g]))
        assert v[q, g, i].item() == pytest.approx(max(gallery[g, :, i] @ queries[q]))


def test_the_fused_kernel_under_the_interpreter(triton_installed):
    assert " passed" in python(*COMPARISONS, env=os.environ | {"TRITON_INTERPRET": "1"}).stdout


@needs_gpu
def test_the_fused_kernel_on_a_gpu(triton_installed):
    assert " passed" in python(*COMPARISONS).stdout


@pytest.mark.parametrize("name", ["maxima_kernel", "gather_kernel", "scatter_kernel"])
def test_the_kernels_compile_for_a_gpu(name, triton_installed, tmp_path, monkeypatch):
    """The interpreter accepts some code that the compiler does not."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    compiled = compile_kernel(name, 86, torch.float16, 128)
    assert compiled.asm["cubin"]
    assert compiled.metadata.shared <= SHARED_MEMORY


def compile_kernel(name, capability, dtype, channels):
    from triton import compile
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from training.kernels import qaconv

    kernel = getattr(qaconv, name)
    given = qaconv.tile_sizes(192, channels, dtype) | {
        "MAPS": qaconv.MAPS_PER_PROGRAM,
        "TRACK": True,
    }
    constants = {key: value for key, value in given.items() if key in kernel.arg_names}
    floats = {torch.float16: "*fp16", torch.bfloat16: "*bf16", torch.float32: "*fp32"}[dtype]
    types = {"winners": "*i16", "count_a": "i32", "count_b": "i32"}
    types |= dict.fromkeys(constants, "constexpr")
    signature = {key: types.get(key, floats) for key in kernel.arg_names}
    pointers = [at for at, kind in enumerate(signature.values()) if kind.startswith("*")]
    aligned = {(at,): [["tt.divisibility", 16]] for at in pointers}
    source = ASTSource(kernel, signature, constants, aligned)
    return compile(source, GPUTarget("cuda", capability, 32), qaconv.OPTIONS)
