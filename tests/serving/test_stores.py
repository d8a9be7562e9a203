"""The server, when its gallery's file or its audit log is not as it left it."""

import json
import sys

import pytest

from reid_sdk import Gallery
from reid_sdk.errors import StoreError
from reid_sdk.indexing import index_images
from serving.service import audit
from tests.serving.support import png, running


def test_an_indexed_file_goes_with_the_person_whom_its_upload_enrolled(server, tmp_path):
    for person in (1, 2):
        (tmp_path / f"{person}.png").write_bytes(png(person))
    index_images(server.reid, [(path, None) for path in sorted(tmp_path.glob("*.png"))])
    server.client.enroll("Ana", tmp_path / "1.png")
    assert server.client.forget("Ana").sources == [str(tmp_path / "1.png")]
    assert [match.entry for match in server.client.search(png(1))[0]] == [2]


def test_it_follows_a_replaced_gallery_and_is_not_ready_without_one(tmp_path):
    with running(gallery=(path := tmp_path / "g.db")) as server:
        server.client.enroll("Ana", png(1))
        assert server.client.identify(png(1))[0].name == "Ana"
        server.reid.gallery.backup(tmp_path / "copy.db")
        path.unlink()
        assert server.http.get("/readyz").status_code == 503
        (tmp_path / "copy.db").rename(path)
        with Gallery(path) as gallery:
            gallery.forget("Ana")
        assert server.client.identify(png(1)) == [None]
        assert server.http.get("/readyz").status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_nothing_succeeds_unrecorded_while_the_audit_logs_disk_is_full(
    server, tmp_path, monkeypatch
):
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(audit.log, name, getattr(audit.log, name))
    audit.log.setLevel("INFO")
    (path := tmp_path / "audit.log").symlink_to("/dev/full")
    audit.write_audit_to(path)
    for name in ("Ana", "Bo"):
        with pytest.raises(StoreError):
            server.client.enroll(name, png(1))
    assert server.http.get("/readyz").status_code == 503
    path.unlink()
    assert server.http.get("/readyz").status_code == 200
    assert [person.name for person in server.client.people()] == ["Ana"]
    assert [json.loads(line)["person"] for line in path.read_text().splitlines()] == [1]
