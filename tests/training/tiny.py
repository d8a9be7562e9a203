"""The bundled recipes, shrunk until an epoch takes a fraction of a second."""

import json

import torch

from training import pipeline
from training.compute.distributed import Distributed
from training.engine.checkpoint import Checkpoint
from training.engine.recipe import load_recipe

STRIPES = 'network={kind="stripes",height=32,width=16,blocks=[0,1],expansion=16,dimension=24}'
SHRUNK = {
    "default": [STRIPES, "method.people=4", "method.pictures=2"],
    "qaconv-gs-small": [
        *("network.height=32", "network.width=16", "network.blocks=[1,1]", "network.channels=8"),
        *("network.stripes=2", "method.people=4", "method.steps=4", "augmentation.square=4"),
    ],
    "adaptive-margin-small": [
        *("network.height=36", "network.width=16", "method.people=4", "method.steps=4"),
    ],
    "mcrn-small": [
        *(STRIPES, "method.people=3", "method.steps=3"),
        *("method.clustering={k1=4,k2=2,eps=0.5,samples=3}", "optimiser.kind=adam"),
    ],
}
STILL = "augmentation={flip=0,shift=0,zoom=1,rotate=0,recolour=0,blur=0,occlude=0}"
ALONE = Distributed(torch.device("cpu"))


def overrides(name, *changes):
    return ["start=random", "epochs=2", "precision=fp32", *SHRUNK[name], *changes]


def recipe(name, *changes):
    return load_recipe(name, overrides(name, *changes))


def target_for(name, folder):
    return [folder / "bounding_box_test"] if name.startswith("mcrn") else []


def begin(name, data, out, *changes, dist=ALONE):
    """A run that has not trained yet."""
    return pipeline.begin(recipe(name, *changes), [data], target_for(name, data), out, dist)


def history(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def assert_same_weights(one, other, tolerance=0.0):
    weights = (Checkpoint.load(path).weights for path in (one, other))
    torch.testing.assert_close(*weights, rtol=0, atol=tolerance)
