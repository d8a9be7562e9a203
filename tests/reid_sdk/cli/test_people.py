import json

from reid_sdk import Gallery
from reid_sdk.gallery import NewEntry
from tests.support import error_of, run_reid, unit_vectors, write_figure


def test_enroll_identify_forget(tmp_path):
    gallery, photo = ("--gallery", tmp_path / "g.db"), write_figure(tmp_path / "ana/1.jpg", 0)
    queries = [write_figure(tmp_path / f"q{person}.jpg", person, 1) for person in (0, 3)]
    run_reid("enroll", "007", photo.parent, *gallery)
    answers = json.loads(run_reid("identify", *queries, *gallery, "--json").stdout)
    assert [answer["match"] and answer["match"]["name"] for answer in answers] == ["007", None]
    assert str(photo) in run_reid("forget", "007", *gallery).stdout
    assert "no person '007'" in error_of("forget", "007", *gallery)


def test_the_gallery_commands(tmp_path):
    def run(*arguments, gallery="g.db"):
        return run_reid("gallery", *arguments, "--gallery", gallery, cwd=tmp_path).stdout

    with Gallery(tmp_path / "g.db") as gallery:
        gallery.new_people([NewEntry(unit_vectors(1, seed=1)[0])])
        gallery.add(["ana", "bo"], unit_vectors(2), cameras="door")
    run("rename", "id:1", "cy")
    run("merge", "bo", "ana")
    run("backup", "copy.db")
    people = json.loads(run("list", "--json", gallery="copy.db"))
    assert [(p["name"], p["entries"]) for p in people] == [("cy", 1), ("ana", 2)]
    run("export", "ana.jsonl", "--who", "ana")
    assert "Imported 2" in run("import", "ana.jsonl", gallery="new.db")
    assert run("entries", gallery="new.db").count("ana") == 2
    assert "unit" in error_of("gallery", "expire", "30", "--gallery", tmp_path / "g.db")
    assert "Erased 3 entries" in run("expire", "0s")
    assert run("info").startswith("0 entries")
    assert "dropped 2" in run(
        "reembed", "--model", "default-fp16", "--drop-missing", gallery="new.db"
    )
