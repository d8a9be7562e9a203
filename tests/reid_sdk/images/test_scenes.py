import numpy as np
import pytest

from reid_sdk import ReIdentifier
from reid_sdk.errors import ImageError
from reid_sdk.images import encode_jpeg
from reid_sdk.images.figures import draw_figure
from reid_sdk.images.scenes import is_scene
from reid_sdk.indexing import index_images
from tests.support import run_reid

SCENE = np.hstack([draw_figure(person) for person in range(4)])


def test_frames_and_photographs_are_scenes_and_crops_of_any_size_are_not():
    frames = [
        (144, 176),
        (1080, 1920),
        (640, 640),
        (1920, 1080),
        (416, 416),
        (640, 360),
        (2532, 1170),
    ]
    crops = [(16, 8), (64, 64), (40, 100), (600, 350), (2000, 800), (256, 256), (4000, 2000)]
    assert [is_scene(np.empty(shape, bool)) for shape in frames + crops] == [True] * 7 + [False] * 7


def test_a_scene_is_refused_wherever_a_person_is_meant(tmp_path):
    (path := tmp_path / "street.jpg").write_bytes(encode_jpeg(SCENE))
    with ReIdentifier() as reid:
        for call in (
            lambda: reid.enroll("ana", [draw_figure(0), SCENE]),
            lambda: reid.search(iter([SCENE])),
            lambda: reid.identify(path),
            lambda: reid.identify([SCENE], pool=True),
        ):
            with pytest.raises(ImageError, match="whole scene"):
                call()
        [failure] = index_images(reid, [(path, None)]).failures
        assert "street.jpg" in str(failure)
        assert len(reid.gallery) == 0
        assert len(reid.embed_boxes(SCENE, [0, 0, 512, 256])) == 1


def test_commands_take_the_person_in_a_box_and_say_who_was_nearest(tmp_path):
    (path := tmp_path / "street.jpg").write_bytes(encode_jpeg(SCENE))
    gallery = "--gallery", tmp_path / "g.db"
    run_reid("enroll", "ana", path, "--box", "0,0,128,256", *gallery)
    answer = run_reid("identify", path, "--box", "128,0,256,256", *gallery).stdout
    assert all(words in answer for words in ("(unknown)", "ana", "short of the bar"))
