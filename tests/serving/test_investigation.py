"""The routes that show footage, widen a search and put people right."""

import io

import av
import numpy as np
import pytest

from reid_sdk.errors import UnknownEntryError
from reid_sdk.gallery import NewEntry
from reid_sdk.investigation import FootageError, Report
from tests.reid_sdk.investigation.test_footage import PICTURES, add_appearance
from tests.scenes import write_video
from tests.serving.support import images, png, refusal


def test_clips_and_reports_last_while_the_entry_and_its_file_do(server, tmp_path):
    gallery, client = server.reid.gallery, server.client
    add_appearance(gallery, video := write_video(tmp_path / "door.mkv", PICTURES))
    with av.open(io.BytesIO(client.clip(1))) as clip:
        assert sum(1 for _ in clip.decode(0)) == 41
    assert client.report([1], "csv", zone="Asia/Tokyo") == Report(
        gallery, [1], zone="Asia/Tokyo"
    ).encode("csv")
    video.unlink()
    with pytest.raises(FootageError, match=r"^door\.mkv has moved"):
        client.clip(1)
    client.forget(1)
    with pytest.raises(UnknownEntryError):
        client.report([1])


def test_each_cameras_best_follow_the_nearest_and_entries_join_a_picture(server):
    ana, bo = server.reid.embed([png(1), png(2)])
    server.reid.gallery.add(None, [ana] * 5 + [ana + bo, bo, bo], cameras=[*"aaaaabbc"])

    def search(**data):
        return server.http.post("/v1/search", files=images(png(1)), data=data)

    [found] = search(k=3, each_camera=1).json()["matches"]
    assert [match["camera"] for match in found] == [*"aaabc"]
    [[best]] = search(k=1, entries=7, pool=True).json()["matches"]
    assert (best["entry"], best["score"]) == (6, pytest.approx(1))
    assert refusal(search(entries=7))[0] == 422
    [[best]] = search(k=1, rejected=[1, 2, 3, 4, 5, 99]).json()["matches"]
    assert best["entry"] == 6


def test_merging_moving_and_what_forget_would_erase(server):
    client = server.client
    ana, bo = client.enroll("Ana", png(1)), client.enroll("Bo", png(2))
    copy = NewEntry(server.reid.embed(png(1))[0], kind="indexed", source="/a.png")
    server.reid.gallery.write([copy, NewEntry(np.ones(96), kind="indexed")])
    server.reid.gallery.assign([3], None, new=True)
    assert client.merge("Bo", "Ana") == ana
    assert client.assign([2], "Cy", new=True) > bo
    assert client.assign([4], "Ana") == ana
    preview = server.http.get(f"/v1/people/{ana}/erasure").json()
    assert (
        preview == vars(client.forget("Ana")) == {"entries": 3, "people": 2, "sources": ["/a.png"]}
    )
