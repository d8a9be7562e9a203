import numpy as np
import pytest
import torch

from reid_sdk import ReidError
from tests.small_models import SIZE, small_model, small_network
from tests.training import tiny
from training.compute.encoder import Embeddings
from training.engine.checkpoint import Checkpoint
from training.methods.distillation import fit_to_dimension, make_copies
from training.pipeline import begin, train
from training.teacher import load_teacher

pytestmark = pytest.mark.usefixtures("no_plots")
TRANSFORMER = 'network={kind="transformer",height=28,width=28,layers=2,heads=1,dimension=24}'


@pytest.fixture(scope="module")
def teacher(market, tmp_path_factory):
    changes = (TRANSFORMER, "epochs=1", "terms=Ask first.")
    return train(tiny.recipe("default", *changes), [market], tmp_path_factory.mktemp("teacher"))


def test_targets_are_the_teachers_embeddings_of_pictures_and_copies(teacher, market, tmp_path):
    run = tiny.begin("default", market, tmp_path, f"teacher={teacher}", "copies=2")
    method, labelled = run.method, len(run.data.people.samples)
    assert len(method.unlabelled) == 2 * labelled
    assert not set(method.unlabelled) & set(run.data.held_out_rows)
    rows = np.r_[0, labelled - 1, method.unlabelled[[0, labelled, -1]]]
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
    assert np.isin(rows, method.unlabelled).tolist() == [False] * 8 + [True] * 3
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


def test_targets_are_saved_for_a_resume(teacher, market, tmp_path):
    changes = (f"teacher={teacher}", "copies=1")
    first = tiny.begin("default", market, tmp_path, *changes).method.targets
    [path] = (tmp_path / "teacher-targets").iterdir()
    np.save(path, -np.load(path))
    assert tiny.begin("default", market, tmp_path, *changes).method.targets.equal(-first)
    tiny.begin("default", market, tmp_path, *changes, "seed=1")
    assert len(list(path.parent.iterdir())) == 2


@pytest.mark.parametrize("dimension", [6, 12, 24])
def test_any_dimension_keeps_the_cosines_of_the_centred_targets(dimension):
    torch.manual_seed(0)
    vectors = torch.randn(50, 6) @ torch.randn(6, 12) + 3
    centred = torch.nn.functional.normalize(vectors - vectors.mean(dim=0))
    fitted = fit_to_dimension(vectors, dimension)
    assert fitted.shape == (50, dimension)
    torch.testing.assert_close(fitted @ fitted.T, centred @ centred.T, atol=1e-4, rtol=0)


def test_a_model_file_teaches_with_no_labels(market, tmp_path):
    small_model().save(path := tmp_path / "teacher.onnx")
    images = torch.randint(256, (2, 3, *SIZE)) / 255
    found = load_teacher(str(path), torch.device("cpu")).embed(images)
    np.testing.assert_allclose(found, small_network(images.movedim(1, 3).numpy())[0], atol=1e-4)
    recipe = tiny.recipe("default", f"teacher={path}", "copies=3", "epochs=4")
    best = Checkpoint.load(train(recipe, [], tmp_path / "run", "cpu", [market]))
    first, *_, last = (row["imitation"] for row in tiny.history(tmp_path / "run")[1:])
    assert last < 0.8 * first
    assert (best.epoch, best.provenance.data) == (4, ("drawn (unlabelled)",))


def test_unlabelled_pictures_join_the_batches_of_labelled_ones(teacher, market, tmp_path):
    recipe = tiny.recipe("default", f"teacher={teacher}", "method.copies=3")
    run = begin(recipe, [market], [market / "query"], tmp_path, tiny.ALONE)
    rows = run.method.batches(0, np.random.default_rng(0))[0]
    assert [run.data.samples[row] in run.data.target for row in rows] == [False] * 8 + [True] * 3


def test_every_third_copy_is_degraded(market, tmp_path):
    run = tiny.begin("default", market, tmp_path)
    count = len(run.data.people.samples)
    images = run.encoder.load(make_copies(run.encoder, count, 3)).unflatten(0, (3, count))
    grey = (images.std(dim=2).amax(dim=(2, 3)) < 0.01).float().mean(dim=1)
    assert grey.tolist() == pytest.approx([0, 0, 0.2], abs=0.1)


def test_copies_with_no_teacher_are_refused(market, tmp_path):
    with pytest.raises(ReidError, match="teacher=MODEL"):
        tiny.begin("default", market, tmp_path, "copies=1")
