"""What each of torchrun's two processes runs for test_distributed.py. It saves what it saw."""

import sys
from pathlib import Path

import numpy as np
import torch

from reid_sdk import ReidError
from tests.training import tiny
from training import cli
from training.compute.distributed import process_group
from training.engine import run_folder, validation

PLAIN = (tiny.STILL, "optimiser.kind=sgd", "optimiser.rate=0.05")
SEVEN = np.arange(7)


def observe(data, out, dist):
    seen = {}
    graph = tiny.begin("qaconv-gs-small", data, out / "graph", dist=dist)
    asked, similarity = [], graph.method.similarity
    graph.method.similarity = lambda a, b: asked.append(len(a)) or similarity(a, b)
    seen["scores"] = validation.compare(graph.method, SEVEN)(slice(None))
    seen["asked"] = sum(asked)
    seen["one"] = validation.compare(graph.method, SEVEN[:1])(slice(None))
    graph.train_epoch()
    seen["graph"] = np.array(graph.method.batches(1, np.random.default_rng(0)))
    seen["matcher"] = graph.step.state_dict()

    mcrn = tiny.begin("mcrn-small", data, out / "mcrn", dist=dist)
    seen["clusters"] = mcrn.train_epoch()["clusters"]
    seen["memory"] = mcrn.method.memory.centroids
    seen["mcrn"] = mcrn.step.state_dict()
    return seen


def train_by_command(data, out, *changes):
    options = tiny.overrides("adaptive-margin-small", *PLAIN, *changes)
    cli.train("adaptive-margin-small", out, [data], None, None, options, "cpu")


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    run_folder.plot_curves = lambda history, path: None
    with process_group(torch.device("cpu")) as dist:
        seen = observe(data, out, dist)
        train_by_command(data, out / "margin")
        try:
            train_by_command(data, out / "margin", "method.mu=1")
        except ReidError as error:
            seen["refusal"] = str(error)
        torch.save(seen, out / f"{dist.rank}.pt")
