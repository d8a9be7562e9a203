import os
from pickle import UnpicklingError

import pytest
import torch

from tests.training import tiny
from tests.training.networks.torchreid_osnet import Reference
from training.engine.checkpoint import Checkpoint, UnknownCheckpointError
from training.engine.unzipped import load_unzipped
from training.pipeline import train

IMAGES = torch.rand(3, 3, 64, 32, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("variant", ["plain", "ibn", "ain"])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_embeds_as_its_own_network_does(variant, zipped, tmp_path):
    reference = Reference(variant)
    path = reference.save(tmp_path / "model.pth.tar-60", _use_new_zipfile_serialization=zipped)
    expected = reference(IMAGES)
    assert torch.pdist(expected).min() > 1e-4
    torch.testing.assert_close(Checkpoint.load(path).network()(IMAGES), expected, atol=1e-5, rtol=0)


def test_bare_weights_in_half_precision_at_another_width(tmp_path):
    reference = Reference(channels=(16, 64, 96, 128), dimension=512)
    torch.save({name: value.half() for name, value in reference.weights.items()}, tmp_path / "a.pt")
    found = Checkpoint.load(tmp_path / "a.pt").network()(IMAGES)
    torch.testing.assert_close(found, reference(IMAGES), atol=1e-3, rtol=0)


def test_no_other_network_passes_for_osnet(tmp_path):
    weights = Reference().weights
    for other in (
        weights | {"neck.weight": torch.ones(3)},
        {name: value for name, value in weights.items() if name != "conv5.conv.weight"},
        {"model": weights},
        [1, 2],
    ):
        torch.save(other, tmp_path / "other.pth")
        with pytest.raises(UnknownCheckpointError, match="nor an OSNet one"):
            Checkpoint.load(tmp_path / "other.pth")


@pytest.mark.parametrize("zipped", [True, False])
def test_loading_runs_no_code(zipped, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    saved = {"state_dict": Reference().weights, "note": MakesFolder()}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UnknownCheckpointError):
        Checkpoint.load(tmp_path / "a.pth")
    assert not (tmp_path / "made").exists()


def test_an_unzipped_file_keeps_views_and_types_and_is_refused_if_cut_off(tmp_path):
    grid, path = torch.arange(12.0).reshape(3, 4), tmp_path / "a.pth"
    saved = torch.nn.BatchNorm1d(2).half().state_dict()
    saved.update(grid=torch.nn.Parameter(grid), view=grid[1:].T, empty=torch.ones(0))
    torch.save(saved, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(load_unzipped(path, {}), saved, atol=0, rtol=0)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UnpicklingError, match="cut off"):
        load_unzipped(path, {})


def test_training_starts_from_it_and_resumes(market, tmp_path, no_plots):
    start = Reference().save(tmp_path / "osnet.pth")
    changes = (f"start={start}", 'network={kind="osnet",height=32,width=16}', "method.steps=1")
    for epochs in (1, 2):
        train(tiny.recipe("default", *changes, f"epochs={epochs}"), [market], tmp_path / "run")
    before, after = Checkpoint.load(start), Checkpoint.load(tmp_path / "run/last.pt")
    assert (after.epoch, after.recipe.network.channels) == (2, (8, 64, 72, 80))
    moved = after.weights["backbone.fc.0.weight"] - before.weights["backbone.fc.0.weight"]
    assert 0 < moved.abs().max() < 0.02
    assert tiny.recipe("default").following(before.recipe).network == before.recipe.network
