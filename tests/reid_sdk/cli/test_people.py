import json

from reid_sdk import Gallery, ReIdentifier
from reid_sdk.gallery import NewEntry
from tests.serving.support import fingerprint_model
from tests.support import error_of, run_reid, unit_vectors, write_figure


def test_enroll_identify_forget(tmp_path):
    gallery, photo = ("--gallery", tmp_path / "g.db"), write_figure(tmp_path / "ana/1.jpg", 0)
    queries = [write_figure(tmp_path / f"q{person}.jpg", person, 0, 1) for person in (0, 4)]
    run_reid("enroll", "007", photo.parent, *gallery)
    answers = json.loads(run_reid("identify", *queries, *gallery, "--json").stdout)
    assert [answer["match"] and answer["match"]["name"] for answer in answers] == ["007", None]
    assert str(photo) in run_reid("forget", "007", *gallery).stdout
    assert "no person '007'" in error_of("forget", "007", *gallery)


def test_identify_keeps_the_rest_of_a_folder_with_a_broken_picture(tmp_path):
    gallery, folder = ("--gallery", tmp_path / "g.db"), tmp_path / "crops"
    files = [write_figure(folder / f"{person}.png", person) for person in range(3)]
    with ReIdentifier(fingerprint_model(matcher=True), gallery=gallery[1]) as reid:
        reid.enroll("ana", files[2])
    files[1].write_bytes(b"")
    done = run_reid("identify", folder, *gallery, "--json")
    answers = [
        (row["image"], row["match"] and row["match"]["name"]) for row in json.loads(done.stdout)
    ]
    assert answers == [(str(files[0]), None), (str(files[2]), "ana")]
    assert done.stderr == f"skipped {files[1]}: the file is empty\n"
    assert "1.png: the file is empty" in error_of("identify", *files, *gallery)


def test_an_appearance_is_found_with_its_span_and_its_person_is_listed_when_asked(tmp_path):
    gallery, query = ("--gallery", tmp_path / "g.db"), write_figure(tmp_path / "q.png", 0)
    with ReIdentifier(fingerprint_model(), gallery=gallery[1]) as reid:
        span = {"source": "/a.mp4", "offset": 70, "first": 65, "last": 3610}
        reid.gallery.write_people([[NewEntry(reid.embed(query)[0], kind="indexed", **span)]])
    names, cells = map(str.split, run_reid("search", query, *gallery).stdout.splitlines())
    row = dict(zip(names, cells, strict=True))
    assert (row["person"], row["span"]) == ("1", "0:01:05.0-1:00:10.0")
    listed = run_reid("gallery", "list", *gallery)
    assert (listed.stdout, "--all" in listed.stderr) == ("", True)
    assert len(json.loads(run_reid("gallery", "list", "--all", "--json", *gallery).stdout)) == 1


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
