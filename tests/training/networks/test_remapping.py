import pytest
import torch

from tests.training import tiny
from training.engine.checkpoint import Checkpoint
from training.networks import resnet
from training.networks.remapping import narrow_stem, remap_weights
from training.networks.resnet import ResNet
from training.pipeline import train


@pytest.mark.parametrize("seed", range(3))
def test_a_network_that_loses_nothing_by_the_cuts_gives_what_it_did(seed, monkeypatch):
    torch.manual_seed(seed)
    plain, deep = (ResNet([2, 1, 1], instance_norms=1, deep=d).eval() for d in (False, True))
    with torch.no_grad():
        plain.conv1.weight[:] = torch.nn.functional.pad(torch.randn(64, 3, 5, 5), [1] * 4)
        for block in plain.layer1:
            block.bn1.running_mean.normal_()
            block.bn1.weight[torch.randperm(64)[:32]] = 0
    monkeypatch.setattr(resnet, "fetch_weights", lambda _: plain.state_dict())
    resnet.load_pretrained(deep, "plain")
    images = torch.randn(2, 3, 64, 32)
    torch.testing.assert_close(deep(images), plain(images), atol=1e-4, rtol=1e-4)
    assert (deep.layer1[1].conv1.out_channels, len(deep.deep3)) == (32, 4)


def test_the_smaller_stem_answers_a_flat_colour_as_the_larger_did():
    plain, deep = (ResNet([1], instance_norms=0, deep=d) for d in (False, True))
    deep.load_state_dict(remap_weights(plain.state_dict(), deep.state_dict(), ""))
    flat = torch.tensor([0.2, -1.0, 0.7]).view(1, 3, 1, 1).expand(1, 3, 16, 16)
    torch.testing.assert_close(deep.conv1(flat)[..., 4, 4], plain.conv1(flat)[..., 4, 4])


def test_a_run_deepens_and_narrows_its_start_and_later_runs_stay_so(market, tmp_path, no_plots):
    def run(name, *changes):
        train(tiny.recipe("default", "epochs=1", *changes), [market], tmp_path / name, "cpu")
        return tmp_path / name / "last.pt"

    first = run("a")
    second = run("b", f"start={first}", "network.deep=true", "network.stem=32")
    assert Checkpoint.load(second).weights["backbone.deep2.0.bn3.weight"].any()
    run("c", f"start={second}")
    resumed = Checkpoint.load(run("c", f"start={second}", "epochs=2"))
    assert (resumed.recipe.deep, resumed.recipe.network.stem, resumed.epoch) == (True, 32, 2)


@pytest.mark.parametrize("deep", [False, True])
def test_a_narrow_stem_keeps_the_channels_that_matter(deep):
    torch.manual_seed(0)
    wide, narrow = (ResNet([1, 1], instance_norms=1, deep=deep, stem=n).eval() for n in (64, 32))
    with torch.no_grad():
        unused = torch.randperm(64)[:32]
        wide.bn1.weight[unused] = wide.layer1[0].bn2.weight[unused] = 0
    narrow.load_state_dict(narrow_stem(wide.state_dict(), narrow.state_dict(), ""))
    images = torch.randn(2, 3, 64, 32)
    torch.testing.assert_close(narrow(images), wide(images), atol=1e-4, rtol=1e-4)
