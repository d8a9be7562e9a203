import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from tests.training import tiny
from training.compute.encoder import Embeddings
from training.engine.checkpoint import Checkpoint
from training.pipeline import train

pytestmark = pytest.mark.usefixtures("no_plots")
TRANSFORMER = 'network={kind="transformer",height=28,width=28,layers=2,heads=1,dimension=24}'


@pytest.fixture(scope="module")
def teacher(market, tmp_path_factory):
    changes = (TRANSFORMER, "epochs=1", "terms=Ask first.")
    return train(tiny.recipe("default", *changes), [market], tmp_path_factory.mktemp("teacher"))


def test_targets_are_the_teachers_embeddings_of_pictures_and_copies(teacher, market, tmp_path):
    run = tiny.begin("default", market, tmp_path, f"teacher={teacher}", "copies=2")
    method, labelled = run.method, len(run.data.people.samples)
    assert len(method.copies) == 2 * labelled
    assert not set(method.copies) & set(run.data.held_out_rows)
    rows = np.r_[0, labelled - 1, method.copies[[0, labelled, -1]]]
    pictures = torch.nn.functional.interpolate(run.encoder.load(rows), (28, 28), mode="bilinear")
    with torch.no_grad():
        expected = Checkpoint.load(teacher).network()(pictures)
    torch.testing.assert_close(method.targets[rows], expected, atol=1e-4, rtol=0)
    assert torch.pdist(expected).min() > 0.01
    assert "Ask first." in run.provenance.terms


def test_imitation_adds_its_weight_of_one_minus_cosine_until_it_ends(teacher, market, tmp_path):
    changes = ("copies=1", "method.copies=3", "method.imitation=5", "method.imitation_epochs=1")
    method = tiny.begin("default", market, tmp_path, f"teacher={teacher}", *changes).method
    rows = method.batches(0, np.random.default_rng(0))[0]
    assert np.isin(rows, method.copies).tolist() == [False] * 8 + [True] * 3
    for sign, distance in ((1, 0), (-1, 2)):
        values = method(Embeddings(sign * method.targets[rows]), rows)
        rest = values["loss"] - values["softmax"] - values["triplet"]
        assert rest.item() == pytest.approx(5 * distance, abs=1e-4)
    rows = method.batches(1, np.random.default_rng(0))[0]
    assert len(rows) == 8
    assert "imitation" not in method(Embeddings(method.targets[rows]), rows)


def test_a_student_draws_near_its_teacher_and_resumes_exactly(teacher, market, tmp_path):
    changes = (f"teacher={teacher}", "copies=1", "epochs=4", "discriminants=false")
    tiny.begin("default", market, tmp_path / "whole", *changes).fit()
    first, *_, last = (row["imitation"] for row in tiny.history(tmp_path / "whole")[1:])
    assert last < 0.8 * first
    run = tiny.begin("default", market, tmp_path / "cut", *changes)
    run.finish_epoch({})
    run.finish_epoch(run.train_epoch())
    tiny.begin("default", market, tmp_path / "cut", *changes).fit()
    tiny.assert_same_weights(tmp_path / "whole/last.pt", tmp_path / "cut/last.pt")


def test_a_teacher_of_another_dimension_is_refused(market, tmp_path):
    with pytest.raises(ReidError, match="default gives 256 values"):
        tiny.begin("default", market, tmp_path, "teacher=default")


def test_copies_with_no_teacher_are_refused(market, tmp_path):
    with pytest.raises(ReidError, match="teacher=CHECKPOINT"):
        tiny.begin("default", market, tmp_path, "copies=1")
