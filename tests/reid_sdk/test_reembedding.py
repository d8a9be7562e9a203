import numpy as np
import onnx
import pytest

from reid_sdk import ReIdentifier, ReidError
from reid_sdk.figures import draw_figure
from reid_sdk.indexing import index_images
from reid_sdk.model import ModelFile
from reid_sdk.reembedding import reembed
from tests.support import write_figure


@pytest.fixture(scope="module")
def negated(tmp_path_factory):
    """Another embedding space: the default's, pointing the other way."""
    model = ModelFile.load("default")
    graph = model.graph()
    graph.graph.node.append(onnx.helper.make_node("Neg", [graph.graph.output[0].name], ["negated"]))
    graph.graph.output[0].name = "negated"
    manifest = model.manifest.model_copy(update={"name": "negated", "space": "negated"})
    ModelFile.assemble(graph, manifest, "").save(
        path := tmp_path_factory.mktemp("m") / "negated.onnx"
    )
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def filled(request, tmp_path):
    postgres = request.param == "postgres" and request.getfixturevalue("postgres")
    location = postgres.new_database() if postgres else tmp_path / "g.db"
    with ReIdentifier(gallery=location) as reid:
        reid.enroll("ana", draw_figure(9))
        index_images(reid, [(write_figure(tmp_path / f"{n}.png", n), "door") for n in range(3)])
        yield reid, location


def test_entries_keep_their_ids_and_the_old_model_is_locked_out(filled, negated):
    old, location = filled
    entries, vectors = old.gallery.entries(), old.gallery.vectors([1, 2, 3, 4])
    assert reembed(location, negated) == (4, 0)
    with ReIdentifier(gallery=location) as new:
        assert new.gallery.entries() == entries
        np.testing.assert_allclose(new.gallery.vectors([1, 2, 3, 4]), -vectors, atol=1e-5)
        assert new.identify(draw_figure(9))[0].name == "ana"
    for call in (old.search, lambda image: old.enroll("bo", image)):
        with pytest.raises(ReidError, match="negated"):
            call(draw_figure(9))


@pytest.mark.parametrize("loss", ["deleted", "replaced"])
def test_entries_without_a_picture_are_dropped_only_when_told(filled, negated, tmp_path, loss):
    old, location = filled
    (tmp_path / "1.png").unlink() if loss == "deleted" else write_figure(tmp_path / "1.png", 77)
    before = old.search(draw_figure(0))
    with pytest.raises(ReidError, match=r"1 entries.*--drop-missing"):
        reembed(location, negated)
    assert old.search(draw_figure(0)) == before
    assert reembed(location, negated, drop_missing=True) == (3, 1)
