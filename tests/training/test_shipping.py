"""From a recipe to a checkpoint, to an ONNX file, to the SDK."""

import json

import numpy as np
import PIL.Image
import pytest
import torch

from export.onnx import export_checkpoint
from reid_sdk import ReIdentifier, ReidError
from reid_sdk.cli.evaluate import evaluate
from reid_sdk.datasets import read_dataset
from reid_sdk.evaluation.ranking import score_ranking
from reid_sdk.gallery import search
from reid_sdk.images import load_crops, to_model_input
from reid_sdk.visualize.match_regions import write_explanation
from tests.support import python
from tests.training import tiny
from training.engine.checkpoint import Checkpoint
from training.kernels.plain import correlation_maxima

POOLED = 'network={kind="pooled",height=32,width=16,blocks=[1,1]}'
CHANGES = {"qaconv-gs-small": [], "adaptive-margin-small": [], "mcrn-small": [POOLED]}


@pytest.fixture(scope="module")
def shipped(market, tmp_path_factory):
    """Each method's network, and its file. Exporting checks one against the other."""
    made = {}
    for name, changes in CHANGES.items():
        out = tmp_path_factory.mktemp(name)
        run = tiny.begin(name, market, out, *changes)
        run.finish_epoch({})
        run.finish_epoch(run.train_epoch())
        export_checkpoint(out / "best.pt", name)[0].save(out / "model.onnx")
        made[name] = Checkpoint.load(out / "best.pt").network(), out / "model.onnx"
    return made


@pytest.fixture(scope="module")
def sides(market):
    return read_dataset(market).test_split()


@pytest.fixture(scope="module")
def true_scores(shipped, sides):
    """By the unfolded matcher, in torch."""
    network, _ = shipped["qaconv-gs-small"]
    crops = (load_crops([s.path for s in side], network.settings.size) for side in sides)
    with torch.no_grad():
        maps = [network(torch.from_numpy(to_model_input(c)))[1].flatten(2) for c in crops]
        return network.matcher(*correlation_maxima(*maps)).numpy()


@pytest.fixture
def filled(shipped, sides, tmp_path):
    with ReIdentifier(shipped["qaconv-gs-small"][1], gallery=tmp_path / "g.db") as reid:
        for at, sample in enumerate(sides[1]):
            reid.enroll(f"${at}$", sample.path, keep_pictures=at % 2 == 0)
        yield reid


def test_every_method_runs_in_the_sdk_without_torch(shipped, sides):
    script = """import sys
from reid_sdk import ReIdentifier
for model in sys.argv[2:]:
    with ReIdentifier(model) as reid:
        reid.enroll("ana", sys.argv[1])
        print(reid.manifest.method, reid.search(sys.argv[1])[0][0].name, "torch" in sys.modules)"""
    done = python("-c", script, sides[0][0].path, *(path for _, path in shipped.values()))
    methods = ("triplet", "adaptive-margin", "mcrn")
    assert done.stdout.splitlines() == [f"{method} ana False" for method in methods]


def test_search_ranks_by_the_matcher(filled, sides, true_scores):
    found = filled.search([s.path for s in sides[0]], k=len(sides[1]))
    for matches, expected in zip(found, true_scores, strict=True):
        scores = [match.score for match in matches]
        assert scores == sorted(scores, reverse=True)
        places = [int(match.name.strip("$")) for match in matches]
        np.testing.assert_allclose(scores, expected[places], atol=2e-3 * np.ptp(true_scores))


def test_the_shortlist_comes_from_pooled_vectors(filled, sides, true_scores, monkeypatch):
    monkeypatch.setattr(search, "RESCORED", 6)
    queries, gallery = ([s.path for s in side] for side in sides)
    cosines = filled.embed(queries) @ filled.embed(gallery).T
    shortlisted = np.where(cosines >= np.sort(cosines)[:, -6, None], true_scores, -np.inf)
    for exact, expected in ((False, shortlisted), (True, true_scores)):
        scores = [[m.score for m in found] for found in filled.search(queries, 3, exact=exact)]
        np.testing.assert_allclose(
            scores, -np.sort(-expected)[:, :3], atol=2e-3 * np.ptp(true_scores)
        )


def test_evaluate_uses_the_matcher_and_says_so(shipped, market, sides, true_scores, capsys):
    evaluate(data=market, model=str(shipped["qaconv-gs-small"][1]), json=True)
    report = json.loads(capsys.readouterr().out)
    assert report["ranking"] == "the QAConv matcher"
    expected = score_ranking(true_scores.__getitem__, *sides).mean_ap
    assert report["mean_ap"] == pytest.approx(expected, abs=0.5)


def test_an_explanation_is_drawn(filled, sides, tmp_path, shared_reid):
    query, path = sides[0][0].path, tmp_path / "why.png"
    [matches] = filled.search(query, k=3)
    with pytest.raises(ReidError, match="needs a QAConv model"):
        write_explanation(shared_reid, query, matches, path)
    with pytest.raises(ReidError, match="no match to explain"):
        write_explanation(filled, query, [], path)
    assert not path.exists()
    write_explanation(filled, query, matches, path)
    colours = {colour[:3] for _, colour in PIL.Image.open(path).getcolors(2**24)}
    assert (31, 119, 180) in colours  # the first link's
