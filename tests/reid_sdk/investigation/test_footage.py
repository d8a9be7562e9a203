import base64
import csv
import io
import re
import shutil
from fractions import Fraction
from zipfile import ZipFile

import av
import numpy as np
import pytest

from reid_sdk import Gallery
from reid_sdk.gallery import NewEntry
from reid_sdk.images import decode, encode_jpeg
from reid_sdk.indexing.crops import describe
from reid_sdk.investigation import Footage, FootageError, Report
from reid_sdk.video.files import frames_at
from tests.reid_sdk.video.test_decoding import write
from tests.scenes import TALL, WIDE, crop, scene, write_video
from tests.serving.support import fingerprint_model
from tests.support import run_reid

MODEL, NOON = fingerprint_model(), 1_777_636_800
PICTURES = [scene((1, 20 + 3 * at))[0] for at in range(90)]  # ten a second


def box_at(offset):
    return 20 + 30 * offset, 80, 20 + 30 * offset + WIDE, 80 + TALL


def add_appearance(gallery, video, camera="door", start=NOON):
    """From 5 s to 7 s of `PICTURES`."""
    path = np.array([(at, *box_at(at)) for at in np.arange(5, 7.1, 0.5)])
    where = camera, start + 6, str(video), 6, box_at(6), encode_jpeg(crop(1))
    new = NewEntry(np.ones(96), None, "indexed", *where, first=5, last=7, path=path)
    [[(_, entry)]] = gallery.write_people([[new]], [describe(video)._replace(frame_rate=10)])
    return gallery.entry(entry)


def box_edges(picture):
    columns = np.flatnonzero(picture[79, :, 1] > 170)  # just above the person, on grey
    return (columns[0], columns[-1]) if len(columns) > WIDE / 2 else None


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("footage") / "door.mp4", PICTURES)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".h264"])
def test_the_box_is_on_the_person_in_every_format(suffix, tmp_path):
    with Gallery(None, MODEL) as gallery:
        entry = add_appearance(gallery, video := write_video(tmp_path / f"a{suffix}", PICTURES))
        footage = Footage(gallery, entry)
        [(_, unsought)] = frames_at(video, [6.0], frame_rate=10)
        assert (footage.still()[90:130, 210:222] == unsought[90:130, 210:222]).all()
        with av.open(io.BytesIO(footage.clip())) as clip:
            frames = {round(4 + f.time, 1): f.to_ndarray(format="bgr24") for f in clip.decode(0)}
    assert (min(frames), max(frames), len(frames)) == (4, 8, 41)
    for offset, picture in frames.items():
        left = round(box_at(offset)[0])
        assert (
            np.abs(picture[90:130, left + 8 : left + 24] - 1.0 * crop(1)[10:50, 8:24]).mean() < 25
        )
        edges = pytest.approx((left, left + WIDE), abs=4) if 5 <= offset <= 7 else None
        assert box_edges(picture) == edges


def test_a_box_of_format_1_is_in_the_files_own_pixels(tmp_path):
    video = write(tmp_path / "a.mp4", range(3), aspect=Fraction(2))
    place = {"kind": "indexed", "source": str(video), "offset": 0}
    old = NewEntry(np.ones(96), box=(4, 4, 12, 20), **place)
    new = NewEntry(np.ones(96), box=(8, 4, 24, 20), first=0, last=0, **place)
    with Gallery(None, MODEL) as gallery:
        gallery.write([old, new], [describe(video)])
        np.testing.assert_array_equal(*(Footage(gallery, e).still() for e in gallery.entries()))


def test_only_an_entrys_own_unchanged_file_is_read(video, tmp_path):
    with Gallery(None, MODEL) as gallery:
        entry = add_appearance(gallery, copy := shutil.copy(video, tmp_path / "a.mp4"))
        copy.touch()
        footage = Footage(gallery, entry)
        write_video(copy, PICTURES[::-1])
        for read in (footage.still, footage.clip, lambda: Footage(gallery, entry)):
            with pytest.raises(FootageError, match="moved or changed"):
                read()
        assert "a.mp4 has moved or changed" in Report(gallery, [entry.entry]).html()
        [other] = gallery.write([NewEntry(np.ones(96), None, "indexed", source=str(video))])
        with pytest.raises(FootageError, match="not indexed from a file"):
            Footage(gallery, gallery.entry(other))


def test_the_report_stands_alone_in_time_order_and_its_text_stays_text(video, tmp_path):
    with Gallery(path := tmp_path / "g.db", MODEL) as gallery:
        add_appearance(gallery, video, "<b>late</b>", NOON + 3600)
        add_appearance(gallery, shutil.copy(video, tmp_path / "yard.mp4"), "=early")
    options = "--gallery", path, "--zone", "Europe/Paris", "--out", tmp_path / "r.zip"
    run_reid("report", 1, "--person", 2, *options)
    run_reid("gallery", "rename", "id:2", "Zoé M", "--gallery", path)
    run_reid("report", "--person", "Zoé M", "--gallery", path, "--out", tmp_path / "early.html")
    [title] = re.findall("<h2>(.*?)</h2>", (tmp_path / "early.html").read_text())
    assert "=early" in title
    with ZipFile(tmp_path / "r.zip") as archive:
        page, table = archive.read("report.html").decode(), archive.read("sightings.csv")
        assert re.findall(r'href="(.*?)"', page) == archive.namelist()[:2]
    assert re.findall("<h2>(.*?)</h2>", page) == ["1. =early", "2. &lt;b&gt;late&lt;/b&gt;"]
    assert "2026-05-01 14:00:05+02:00" in page
    assert str(tmp_path) not in page
    sources = [
        source.removeprefix("data:image/jpeg;base64,")
        for source in re.findall(r'src="(.*?)"', page)
    ]
    assert [decode(base64.b64decode(one)).shape[:2] for one in sources] == [
        (256, 128),
        (240, 480),
    ] * 2
    row = next(csv.DictReader(table.decode("utf-8-sig").splitlines()))
    assert (row["camera"], row["last"], row["file"]) == (
        "'=early",
        "2026-05-01 14:00:07",
        "yard.mp4",
    )


def test_the_report_names_no_folder_of_a_file_that_cannot_be_decoded(tmp_path):
    (damaged := tmp_path / "a.mp4").write_bytes(b"no video")
    with Gallery(None, MODEL) as gallery:
        page = Report(gallery, [add_appearance(gallery, damaged).entry]).html()
    assert ">a.mp4: cut off, or not a video" in page
