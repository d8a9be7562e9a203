"""Each method must rank unseen people better than the same run does with its rate near zero.

That control still measures its BatchNorms' statistics, which alone would lift an untrained score.
"""

import cv2
import numpy as np
import pytest
import torch

from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.images import Size, load_crops, to_model_input
from reid_sdk.images.figures import draw_figure
from tests.training import tiny
from training import pipeline
from training.compute.encoder import Embeddings

PEOPLE = 24  # to train on, and as many to test on
CASES = {
    "qaconv-gs-small": ["method.steps=12", "method.people=6", "optimiser.frozen=[]"],
    "adaptive-margin-small": ["method.steps=12", "method.people=6", "method.pictures=2"],
    "mcrn-small": [
        *("epochs=4", "method.steps=8", "method.people=6", "optimiser.rate=3e-3"),
        "method.clustering={k1=6,k2=2,samples=3}",
    ],
}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Drawn people between two posts of random colours, which a network must learn to ignore."""
    root, rng = tmp_path_factory.mktemp("sites"), np.random.default_rng(0)
    for person in range(2 * PEOPLE):
        figure = draw_figure(person, size=Size(36, 16))
        folder = root / ("train" if person < PEOPLE else "test")
        folder.mkdir(exist_ok=True)
        for camera, shot in np.ndindex(2, 3):
            figure[:, :3], figure[:, -3:] = 128 + 90 * rng.uniform(-1, 1, (2, 3))
            cv2.imwrite(str(folder / f"{person + 1:04}_c{camera + 1}s1_{shot}.png"), figure)
    return root


def mean_ap_after(name, sites, out, *changes):
    recipe = tiny.recipe(name, tiny.STILL, "optimiser.kind=adam", *CASES[name], *changes)
    sets = ([], [sites / "train"]) if name.startswith("mcrn") else ([sites / "train"], [])
    run = pipeline.begin(recipe, *sets, out, tiny.ALONE)
    run.history.append({})
    for _ in range(recipe.epochs):
        run.history.append(run.train_epoch())
    unseen = read_dataset(sites / "test").train
    images = to_model_input(load_crops([sample.path for sample in unseen], recipe.network.size))
    with torch.no_grad():
        features = Embeddings.of(run.network.eval()(torch.from_numpy(images)))
        scores = run.method.similarity(features, features).numpy()
    return score_ranking(scores.__getitem__, unseen, unseen).mean_ap


@pytest.mark.parametrize("name", CASES)
def test_training_improves_retrieval(name, sites, tmp_path):
    """MCRN gets no labels at all."""
    control = mean_ap_after(name, sites, tmp_path, "optimiser.rate=1e-12", "method.steps=6")
    trained = mean_ap_after(name, sites, tmp_path)
    assert 100 - trained < 0.7 * (100 - control)
