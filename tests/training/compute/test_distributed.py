from pathlib import Path

import numpy as np
import pytest
import torch

from tests.support import python
from tests.training import tiny
from tests.training.compute import two_processes


@pytest.fixture(scope="module")
def out(market, tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1")
    meeting = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0")
    script = ("-m", two_processes.__name__, market, out)
    done = python(*torchrun, *meeting, *script, cwd=Path(__file__).parents[3])
    assert done.stdout.count("Wrote") == 1
    return out


@pytest.fixture(scope="module")
def ranks(out):
    return [torch.load(out / f"{rank}.pt", weights_only=False) for rank in (0, 1)]


def test_seven_queries_are_each_scored_once(ranks, market, tmp_path):
    assert [seen["asked"] for seen in ranks] == [4, 3]
    alone = two_processes.observe(market, tmp_path, tiny.ALONE)
    for seen in ranks:
        np.testing.assert_allclose(seen["scores"], alone["scores"], atol=1e-3)
        np.testing.assert_allclose(seen["one"], alone["one"], atol=1e-3)


@pytest.mark.parametrize("what", ["graph", "matcher", "memory", "mcrn"])
def test_every_process_holds_the_same(what, ranks):
    assert ranks[0]["clusters"] >= 2
    torch.testing.assert_close(ranks[0][what], ranks[1][what], rtol=0, atol=0)


def test_two_processes_train_as_one_does(out, market, tmp_path, no_plots):
    """With no BatchNorm and no augmentation, nothing depends on how a batch is dealt out."""
    two_processes.train_by_command(market, tmp_path / "whole")
    two_processes.train_by_command(market, tmp_path / "start", "epochs=0")
    tiny.assert_same_weights(out / "margin/last.pt", tmp_path / "whole/last.pt", 1e-5)
    with pytest.raises(AssertionError):
        tiny.assert_same_weights(out / "margin/last.pt", tmp_path / "start/last.pt", 1e-3)


def test_a_refusal_reaches_every_process(ranks):
    assert all("holds a run with other method" in seen["refusal"] for seen in ranks)


def test_a_machine_decodes_one_copy_that_its_processes_share(ranks):
    together, apart = ([seen[layout] for seen in ranks] for layout in ("together", "apart"))
    assert [(seen["decoded"], seen["added"]) for seen in together] == [(5, 1), (0, 1)]
    assert [(seen["decoded"], seen["added"]) for seen in apart] == [(5, 1), (5, 0)]
    assert len({seen["digest"] for seen in together + apart}) == 1
    assert not any(seen["files"] for seen in together + apart)


def test_one_machines_full_disk_stops_every_process(ranks):
    assert all("MB free" in seen["full"] for seen in ranks)


def test_waiting_for_another_process_outlasts_the_groups_timeout(ranks):
    assert [seen["waited"] for seen in ranks] == [[7, 7]] * 2
