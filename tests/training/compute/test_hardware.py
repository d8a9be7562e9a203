"""Half precision, on a GPU where there is one."""

import pytest
import torch

from export.onnx import export_checkpoint
from tests.training import tiny
from training.compute.distributed import Distributed
from training.engine.checkpoint import Checkpoint
from training.engine.optimiser import Optimiser, OptimiserSettings
from training.pipeline import train


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", tiny.SHRUNK)
def test_a_gpu_run_resumes_and_exports(name, precision, market, tmp_path):
    for epochs in (1, 2):
        recipe = tiny.recipe(name, f"precision={precision}", f"epochs={epochs}")
        best = train(recipe, [market], tmp_path, "cuda", tiny.target_for(name, market))
    assert Checkpoint.load(tmp_path / "last.pt").epoch == 2
    assert export_checkpoint(best, name)[1] >= 0.9999


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_run_gives_a_checkpoint_that_needs_no_saving_first(market, tmp_path):
    """As `reid adapt` exports it."""
    run = tiny.begin("default", market, tmp_path, dist=Distributed(torch.device("cuda")))
    checkpoint = run.checkpoint()
    checkpoint.save(tmp_path / "a.pt")
    assert checkpoint.space() == Checkpoint.load(tmp_path / "a.pt").space()


def test_an_overflow_in_one_optimiser_does_not_reach_the_other():
    network = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    settings = OptimiserSettings(kind="muon", clip=1)
    optimiser = Optimiser(settings, network, torch.nn.Identity(), scaled=True)
    network[0].weight.register_hook(lambda gradient: gradient * torch.nan)
    optimiser.step(network(torch.ones(2, 3)).sum(), 0.01)
    assert all(parameter.isfinite().all() for parameter in network.parameters())
