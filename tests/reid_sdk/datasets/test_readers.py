import pytest

from reid_sdk import ReidError
from reid_sdk.datasets import read_dataset, read_unlabelled
from reid_sdk.datasets.mot import read_mot


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labels(samples):
    return [(sample.person, sample.camera) for sample in samples]


@pytest.mark.parametrize("home", [".", "Market-1501-v15.09.15"])
def test_market_drops_junk_and_keeps_distractors(home, tmp_path):
    touch(
        tmp_path / home,
        "bounding_box_train/12345_c12_x.jpg",
        "bounding_box_train/Thumbs.db",
        "query/0001_c1s1_001051_00.jpg.jpg",
        "bounding_box_test/-1_c1s1_000401_03.jpg",
        "bounding_box_test/0000_c2s1_000151_01.jpg",
        "bounding_box_test/0001_c3s1_000551_01.JPG",
        "gt_bbox/0001_c1s1_001051_00.jpg",
    )
    dataset = read_dataset(tmp_path)
    assert labels(dataset.train) == [("12345", "12")]
    assert [labels(side) for side in dataset.test_split()] == [
        [("1", "1")],
        [(None, "2"), ("1", "3")],
    ]


def test_cuhk03_np_means_the_detected_boxes_unless_told(tmp_path):
    touch(tmp_path, "detected/bounding_box_train/0001_c1_1.png", "detected/query/0003_c2_26.png")
    touch(tmp_path, "labeled/bounding_box_train/0002_c2_6.png")
    assert labels(read_dataset(tmp_path).train) == [("1", "1")]
    assert labels(read_dataset(tmp_path).query) == [("3", "2")]
    assert labels(read_dataset(tmp_path / "labeled").train) == [("2", "2")]


@pytest.mark.parametrize(
    ("home", "train", "test"),
    [(".", "train", "test"), ("MSMT17_V2", "mask_train_v2", "mask_test_v2")],
)
def test_msmt17_follows_its_lists(home, train, test, tmp_path):
    lists = {
        "train": (train, "0000/0000_000_01_0303morning_0015_0.jpg", 0),
        "val": (train, "0000/0000_008_05_0303morning_0019_2.jpg", 0),
        "query": (test, "0007/0007_000_14_0303noon_0292_1.jpg", 7),
        "gallery": (test, "0007/0007_001_03_0303noon_0036_0_ex.jpg", 7),
    }
    for part, (folder, name, person) in lists.items():
        touch(tmp_path / home / folder, name)
        (tmp_path / home / f"list_{part}.txt").write_text(f"{name} {person}\r\n\n")
    dataset = read_dataset(tmp_path)
    assert labels(dataset.train) == [("0", "1")]
    assert labels(dataset.query + dataset.gallery) == [("7", "14"), ("7", "3")]
    assert labels(read_unlabelled(tmp_path)) == [(None, "1")]

    dataset.query[0].path.unlink()
    with pytest.raises(ReidError, match=r"list_query\.txt, line 1: no file"):
        read_dataset(tmp_path)
    (tmp_path / home / "list_train.txt").write_text("a.jpg")
    with pytest.raises(ReidError, match=r"list_train\.txt, line 1: expected a picture"):
        read_dataset(tmp_path)


@pytest.mark.parametrize("home", [".", "randperson_subset", "randperson_subset/randperson_subset"])
@pytest.mark.parametrize("views", [("s00_c01", "s03_c01"), ("c01_s00", "c01_s03")])
def test_randperson_keeps_person_0_and_tells_scenes_apart(home, views, tmp_path):
    touch(tmp_path / home, *(f"000000_{view}_f000264.jpg" for view in views))
    assert labels(read_dataset(tmp_path).train) == [("0", view) for view in views]


def test_a_folder_for_each_person_may_hold_one_for_each_camera(tmp_path):
    touch(tmp_path, "Zoë/door/a.jpg", "Zoë/._a.jpg", "ana/b.png", ".DS_Store")
    dataset = read_dataset(tmp_path)
    assert labels(dataset.train) == [("Zoë", "door"), ("ana", None)]
    assert dataset.test_split() == (dataset.train, dataset.train)


def test_a_csv_as_a_spreadsheet_saves_it(tmp_path):
    touch(tmp_path, "in/a.jpg", "in/b.jpg", "in/c.jpg")
    lines = ["My set;;;", "Camera;Path;Person;Split", "01;in\\a.jpg;007;", "2,0;in/b.jpg;7.0;Query"]
    text = "\n".join([*lines, ";in/c.jpg; ana ;gallery", ";;;"])
    (tmp_path / "set.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    dataset = read_dataset(tmp_path / "set.csv")
    assert [labels(part) for part in (dataset.train, dataset.query, dataset.gallery)] == [
        [("7", "1")],
        [("7", "2")],
        [("ana", None)],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,person\nb.jpg,1", "line 2: no file"),
        ("path,person\na.jpg,", "line 2: person is empty"),
        ("path,person,split\na.jpg,1,test", "line 2: split is 'test'"),
        ("path,person\na.jpg,1\n./a.jpg,2", "line 3: .* already listed as person 1"),
        ("path,person\na.jpg,1.23E+11", "line 2: .* is a rounded number"),
        ("path,person\na.jpg,ana\x1b[0m", "line 2: .* a control character"),
        ("file,id\na.jpg,1", "no header line"),
        ("path,person\n", "no labelled pictures"),
    ],
)
def test_a_bad_csv_is_named(text, message, tmp_path):
    (touch(tmp_path, "a.jpg") / "set.csv").write_text(text)
    with pytest.raises(ReidError, match=message):
        read_dataset(tmp_path / "set.csv")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.jpg"], "no labelled pictures"),
        (["query/-1_c1.jpg"], "no labelled pictures"),
        (["0001_c1.jpg", "ana.jpg"], r"ana\.jpg: the name should start"),
        (["ana/a.jpg", "b.jpg"], r"b\.jpg: .* in no person's folder"),
        (["train/ana/a.jpg", "test/bob/a.jpg"], "parts of a set, not people"),
        (["train/ana/a.jpg", "val/ana/a.jpg", "extra/a.jpg"], "parts of a set, not people"),
        (["query/ana/a.jpg", "gallery/a.jpg"], r"a\.jpg: the name should start"),
    ],
)
def test_a_bad_folder_is_named(names, message, tmp_path):
    with pytest.raises(ReidError, match=message):
        read_dataset(touch(tmp_path, *names))


def test_unlabelled_pictures_keep_their_cameras_and_leave_test_pictures_out(tmp_path):
    site = touch(tmp_path / "site", "door/day 1/a.jpg", "train/b.jpg", "z.jpg")
    assert labels(read_unlabelled(site)) == [(None, "door"), (None, "train"), (None, None)]
    names = ("bounding_box_train/-1_c2.jpg", "bounding_box_train/x.jpg", "query/0001_c1.jpg")
    assert labels(read_unlabelled(touch(tmp_path / "market", *names))) == [
        (None, "2"),
        (None, None),
    ]
    (site / "list.csv").write_text("path,camera,split\nz.jpg,hall,\ntrain/b.jpg,hall,query")
    assert labels(read_unlabelled(site / "list.csv")) == [(None, "hall")]
    with pytest.raises(ReidError, match="no pictures to train on"):
        read_unlabelled(touch(tmp_path / "empty", "notes.txt"))


@pytest.mark.parametrize("gallery", ["gallery", "Gallery", "test"])
@pytest.mark.parametrize(
    "form", ["{0:04}_c{1}s1.jpg", "{0:04}/{0:04}_c{1}s1.jpg", "{0:03}/{1}/a.jpg", "{0}/9_c{1}.jpg"]
)
def test_train_query_and_gallery_are_read_flat_or_by_person(form, gallery, tmp_path):
    shots = [("train", 1, 1), ("val", 1, 2), ("query", 2, 1), (gallery, 2, 2), (gallery, 3, 1)]
    dataset = read_dataset(touch(tmp_path, *(f"{p}/{form.format(*own)}" for p, *own in shots)))
    assert labels(dataset.train) == [("1", "1")]
    assert [*map(labels, dataset.test_split())] == [[("2", "1")], [("2", "2"), ("3", "1")]]
    assert labels(read_unlabelled(tmp_path)) == [(None, "1")]


def test_parts_may_differ_in_form_and_keep_markets_junk_and_distractors(tmp_path):
    gallery = ["-1/-1_c1.jpg", "0000/0000_c1.jpg", "0007/a.jpg", "Zoe\u0308/a.jpg"]
    touch(tmp_path, "query/0007_c2.jpg", "query/Zoë/a.jpg", *(f"gallery/{n}" for n in gallery))
    queries, found = read_dataset(tmp_path).test_split()
    assert labels(queries) == [("7", "2"), ("Zoë", None)]
    assert labels(found) == [(None, "1"), ("7", None), ("Zoë", None)]


def test_labels_that_look_the_same_are_one_and_paths_stay_as_they_are(tmp_path):
    spellings = ["Zoë Li", "Zoë\xa0Li", "Zoe\u0308\u202fLi\xa0", "\ufeffZoë Li\u200b"]
    rows = [f"9\u202fAM.jpg,{name},front\xa0door" for name in spellings]
    table = touch(tmp_path, "9\u202fAM.jpg") / "set.csv"
    table.write_text("\n".join(["path,person\u200b,camera", *rows]), encoding="utf-8")
    assert labels(read_dataset(table).train) == [("Zoë Li", "front door")] * 4


def test_a_quoted_comma_in_mot_text_shifts_no_column(tmp_path):
    (file := tmp_path / "det.txt").write_text('"1","-1","5",2,3,4\n2,-1,"1,200.5",2,3,4')
    with pytest.raises(ReidError, match="line 2"):
        read_mot(file)


@pytest.mark.parametrize("read", [read_dataset, read_unlabelled])
def test_one_picture_is_not_taken_for_a_table(read, market):
    with pytest.raises(ReidError, match="is one picture: give a folder"):
        read(next((market / "query").iterdir()))
