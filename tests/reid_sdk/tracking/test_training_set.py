import csv
from collections import Counter
from pathlib import Path

import numpy as np

from reid_sdk.datasets import read_unlabelled
from reid_sdk.images import decode
from reid_sdk.tracking.training_set import list_footage
from tests.scenes import crop, film
from tests.support import write_figure


def test_videos_give_crops_by_camera_and_track(tmp_path):
    films = [
        film(tmp_path / "site/door/a.mp4", 4, (1, 0, 4, 20), (2, 1, 4, 130)),
        film(tmp_path / "site/hall.mp4", 4, (1, 0, 2, 20)),
    ]
    detections = [path.with_suffix(".det") for path in films]
    samples = read_unlabelled(list_footage(tmp_path / "site", tmp_path, 99, 600, "", detections))

    def who(path):
        return min((1, 2), key=lambda p: np.abs(decode(path).astype(int) - crop(p)).mean())

    tracks = Counter((track, camera, who(path)) for path, track, camera in samples)
    assert sorted(key[1:] for key in tracks) == [("door", 1), ("door", 2), ("hall", 1)]
    assert len({key[0] for key in tracks}) == 3
    assert sorted(tracks.values()) == [4, 5, 7]  # one each 0.6 s


def test_too_many_pictures_are_cut_to_the_start_of_each_camera(tmp_path):
    site = tmp_path / "site"
    for camera, count in ("door", 17), ("hall", 16):
        for person in range(count):
            write_figure(site / camera / f"{person:02}.jpg", person)
    with list_footage(site, tmp_path, 8, 0, "yolox", None).open() as file:
        kept = [Path(row["path"]) for row in csv.DictReader(file)]
    door, hall = (sorted((site / camera).glob("*.jpg")) for camera in ("door", "hall"))
    assert kept == door[:5] + hall[:4]  # the door has one file more
