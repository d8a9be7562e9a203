"""What each of torchrun's two processes runs for test_distributed.py. It saves what it saw."""

import sys
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from reid_sdk.datasets import read_dataset
from reid_sdk.images import Size
from tests.shortcuts import skip_curves
from tests.training import tiny
from training import cli
from training.compute.distributed import process_group
from training.data import cache
from training.engine import validation

PLAIN = (tiny.STILL, "optimiser.kind=sgd", "optimiser.rate=0.05")
SEVEN = np.arange(7)


def observe(data, out, dist):
    seen = {}
    graph = tiny.begin("qaconv-gs-small", data, out / "graph", dist=dist)
    asked, similarity = [], graph.method.similarity
    graph.method.similarity = lambda a, b: asked.append(len(a)) or similarity(a, b)
    seen["scores"] = validation.compare(graph.method, SEVEN)
    seen["asked"] = sum(asked)
    seen["one"] = validation.compare(graph.method, SEVEN[:1])
    graph.train_epoch()
    seen["graph"] = np.array(graph.method.batches(1, np.random.default_rng(0)))
    seen["matcher"] = graph.step.state_dict()

    mcrn = tiny.begin("mcrn-small", data, out / "mcrn", dist=dist)
    seen["clusters"] = mcrn.train_epoch()["clusters"]
    seen["memory"] = mcrn.method.memory.centroids
    seen["mcrn"] = mcrn.step.state_dict()
    return seen


def share_pictures(data, out, dist):
    """How many pictures this process decoded, and what it sees of one that rank 0 then changes."""
    samples, out = read_dataset(data).train[:5], out / "pictures"
    out.mkdir(exist_ok=True)
    with mock.patch.object(cache, "load_crops", wraps=cache.load_crops) as load:
        images = cache.ImageCache(samples, Size(32, 16), out, dist.on_each_machine)
    added = images.extend(1)
    dist.on_rank_zero(lambda: images.put(added, torch.ones(1, 3, 32, 16)))
    return {
        "decoded": sum(len(call.args[0]) for call in load.call_args_list),
        "digest": images.digest(np.arange(5)),
        "added": images.tensor(added, dist.device).mean().item(),
        "files": dist.on_rank_zero(lambda: list(out.iterdir())),
    }


def refusal(work):
    try:
        work()
    except ReidError as error:
        return str(error)


def outwait_the_timeout(dist):
    torch.distributed.distributed_c10d._set_pg_timeout(timedelta(milliseconds=10))
    return [
        wait(lambda: time.sleep(0.2) or 7) for wait in (dist.on_rank_zero, dist.on_each_machine)
    ]


def train_by_command(data, out, *changes):
    options = tiny.overrides("adaptive-margin-small", *PLAIN, *changes)
    cli.train("adaptive-margin-small", out, [data], overrides=options, device="cpu")


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    skip_curves(pytest.MonkeyPatch())
    with process_group(torch.device("cpu")) as dist:
        seen = observe(data, out, dist)
        train_by_command(data, out / "margin")
        seen["refusal"] = refusal(lambda: train_by_command(data, out / "margin", "method.mu=1"))
        apart = replace(dist, local_rank=0)  # as if each had a machine
        seen["together"], seen["apart"] = (share_pictures(data, out, d) for d in (dist, apart))
        empty = cache.ImageCache([], Size(32, 16), out, apart.on_each_machine)
        seen["full"] = refusal(lambda: empty.extend(10**15 if dist.rank else 1))
        seen["waited"] = outwait_the_timeout(dist)
        torch.save(seen, out / f"{dist.rank}.pt")
