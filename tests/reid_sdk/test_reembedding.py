import os
import sys
from fractions import Fraction

import numpy as np
import onnx
import pytest

from reid_sdk import Gallery, ReIdentifier, ReidError
from reid_sdk.gallery import NewEntry
from reid_sdk.images import cut_boxes
from reid_sdk.images.figures import draw_figure
from reid_sdk.indexing import describe, index_images
from reid_sdk.matching.pooling import pool_views
from reid_sdk.model import ModelFile
from reid_sdk.reembedding import reembed
from reid_sdk.video.files import read_video
from tests.reid_sdk.video.test_decoding import write
from tests.scenes import band_model, film
from tests.serving.support import fingerprint_model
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
    with pytest.raises(ReidError, match=r"1 entries.*1\.png.*reid index.*--drop-missing"):
        reembed(location, negated)
    assert old.search(draw_figure(0)) == before
    assert reembed(location, negated, drop_missing=True) == (3, 1)


def test_entries_that_never_had_a_file_are_not_said_to_have_lost_one(filled, negated):
    old, location = filled
    old.gallery.add(None, old.embed(draw_figure(5)))
    with pytest.raises(ReidError, match=r"^1 entries .* no source file.*\. Nothing was changed"):
        reembed(location, negated)


def test_a_name_that_goes_with_its_dropped_entry_is_reported(filled, negated, tmp_path, caplog):
    old, location = filled
    old.gallery.assign([3], "bo", new=True)
    (tmp_path / "1.png").unlink()
    assert reembed(location, negated, drop_missing=True) == (3, 1)
    assert "1 named people had only dropped entries" in caplog.text


def test_copies_from_format_1_are_still_forgotten_at_another_size(filled, tmp_path):
    old, location = filled
    old.enroll("bo", (tmp_path / "1.png").read_bytes())
    with old.gallery.connection.writing() as session:
        session.run("UPDATE entries SET digest = NULL")
    fingerprint_model().save(tmp_path / "small.onnx")
    reembed(location, tmp_path / "small.onnx")
    with Gallery(location) as gallery:
        assert gallery.forget("bo").sources == [str(tmp_path / "1.png")]


def index_appearances(reid, path):
    """Two people in view at once, each pooled from crops of several sizes and weights."""
    frames, rng, groups = list(read_video(path, 5)), np.random.default_rng(0), []
    for top in (20, 120):
        boxes = [(20 + 20 * f.offset, top, 52 + 20 * f.offset, top + 64) for f in frames]
        boxes, weights = boxes + rng.uniform(-9, 9, (len(frames), 4)), rng.random(len(frames))
        crops = [cut_boxes(f.picture, box)[0] for f, box in zip(frames, boxes, strict=True)]
        [batch], best = reid.embedder.batches(crops[weights.argmax()]), weights.argmax()
        mean = np.average(reid.embed(crops), axis=0, weights=weights)
        entry = NewEntry(mean, None, "indexed", source=str(path), offset=frames[best].offset)
        entry.box, entry.feature_map = tuple(boxes[best]), batch.feature_map(0)
        entry.first, entry.last, entry.crops, entry.agreement = 0, 2, 10, np.linalg.norm(mean)
        entry.pooled = np.column_stack([[f.offset for f in frames], boxes, weights])
        entry.views = pool_views(entry.pooled[:, 0], weights, reid.embed(crops))
        groups.append([entry])
    reid.gallery.write_people(groups, [describe(path)])


@pytest.mark.parametrize("matcher", [False, True])
def test_indexed_video_equals_a_fresh_index_even_once_touched(tmp_path, matcher):
    path = film(tmp_path / "a.mp4", 2, (1, 0, 2, 20), (2, 0, 2, 120))
    model = ModelFile.load("default-fp16") if not matcher else fingerprint_model(matcher=True)
    model.save(tmp_path / "new.onnx")
    with ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid:
        index_appearances(reid, path)
    os.utime(path, (5, 5))
    assert reembed(tmp_path / "g.db", tmp_path / "new.onnx") == (2, 0)
    with Gallery(tmp_path / "g.db") as converted, ReIdentifier(model) as fresh:
        index_appearances(fresh, path)
        np.testing.assert_allclose(
            converted.vectors([1, 2]), fresh.gallery.vectors([1, 2]), atol=1e-4
        )
        for ours, theirs in zip(converted.entries(), fresh.gallery.entries(), strict=True):
            assert (ours.crops, ours.agreement) == (10, pytest.approx(theirs.agreement, abs=1e-4))
        np.testing.assert_allclose(converted.views(2), fresh.gallery.views(2), atol=1e-3)
        if matcher:
            assert np.array_equal(converted.feature_map(2), fresh.gallery.feature_map(2))
    film(path, 2, (3, 0, 2, 20))
    with pytest.raises(ReidError, match="2 entries"):
        reembed(tmp_path / "g.db", "default")


def test_an_appearance_of_format_1_is_its_best_crop_in_the_files_own_pixels(tmp_path, caplog):
    path = write(tmp_path / "a.mp4", range(3), aspect=Fraction(2))
    frame = list(read_video(path, None))[1]
    height, width = frame.picture.shape[:2]
    with ReIdentifier(band_model(), gallery=tmp_path / "g.db") as reid:
        place = {"source": str(path), "offset": frame.offset, "box": (0, 0, width / 2, height)}
        entry = NewEntry(np.ones(48), kind="indexed", **place)
        reid.gallery.write([entry], [describe(path, read=False)])
    assert reembed(tmp_path / "g.db", "default") == (1, 0)
    with ReIdentifier(gallery=tmp_path / "g.db") as reid:
        np.testing.assert_allclose(reid.gallery.vectors([1]), reid.embed(frame.picture), atol=1e-5)
    assert "best crop alone" in caplog.text


def test_a_recording_that_cannot_be_decoded_is_not_taken_for_a_missing_one(
    tmp_path, monkeypatch, caplog
):
    (path := tmp_path / "a.mp4").write_bytes(b"no video")
    band_model().save(model := tmp_path / "bands.onnx")
    with Gallery(location := tmp_path / "g.db", model) as gallery:
        entry = NewEntry(np.ones(48), kind="indexed", source=str(path), offset=0, box=(0, 0, 9, 9))
        gallery.write([entry], [describe(path)])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "av", None)
        with pytest.raises(ReidError, match="'video' extra"):
            reembed(location, model, drop_missing=True)
    assert reembed(location, model, drop_missing=True) == (0, 1)
    assert "a.mp4: cut off, or not a video" in caplog.text
