"""Every form that a picture arrives in."""

import io
import os
import struct

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_sdk import ReidError
from reid_sdk.images import Size, clip_boxes, decode, find_images, resize
from reid_sdk.images.figures import draw_figure
from reid_sdk.indexing import index_images

BGR = draw_figure(3)
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
PICTURE = PIL.Image.fromarray(BGR[..., ::-1])


def saved(picture, form, **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return file.getvalue()


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def test_every_form_of_one_picture_gives_one_embedding(shared_reid, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(data := saved(PICTURE, "JPEG"))
    bgr = cv2.imread(str(path))
    rgb, untouched = bgr[..., ::-1].copy(), bgr.copy()
    forms = [path, str(path), data, bytearray(data), PIL.Image.open(io.BytesIO(data))]
    rows = [
        shared_reid.embed(form) for form in [*forms, bgr, cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA)]
    ]
    rows += [shared_reid.embed(form, color="rgb") for form in [*forms, rgb, iter([rgb])]]
    assert all(np.array_equal(row, rows[0]) for row in rows)
    assert (rows[0].shape, rows[0].dtype) == ((1, 256), np.float32)
    assert np.linalg.norm(rows[0]) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(bgr, untouched)
    assert np.array_equal(rgb[..., ::-1], untouched)


@pytest.mark.parametrize(
    ("name", "data", "expected", "tolerance"),
    [
        ("grey.png", saved(PIL.Image.fromarray(GREY), "PNG"), GREY[..., None], 0),
        ("grey.jpg", saved(PIL.Image.fromarray(GREY), "JPEG"), GREY[..., None], 3),
        ("rgba.png", saved(PICTURE.convert("RGBA"), "PNG"), BGR, 0),
        ("palette.png", saved(PICTURE.quantize(), "PNG"), BGR, 3),
        ("cmyk.jpg", saved(PICTURE.convert("CMYK"), "JPEG"), BGR, 4),
        ("cmyk.tif", saved(PICTURE.convert("CMYK"), "TIFF"), BGR, 0),
        ("deep.png", cv2.imencode(".png", BGR * np.uint16(257))[1].tobytes(), BGR, 0),
        (
            "deep-grey.png",
            cv2.imencode(".png", GREY * np.uint16(257))[1].tobytes(),
            GREY[..., None],
            0,
        ),
        ("LOUD.JPG", saved(PICTURE, "JPEG", progressive=True), BGR, 4),
        ("padded.jpg", saved(PICTURE, "JPEG").replace(b"\xff\xdb", b"\0\0\xff\xdb", 1), BGR, 4),
        ("Zoë 李.webp", saved(PICTURE, "WEBP", lossless=True), BGR, 0),
        ("plain.bmp", saved(PICTURE, "BMP"), BGR, 0),
        ("misnamed.jpg", saved(PICTURE, "PNG"), BGR, 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_gives_its_colour_picture(tmp_path, name, data, expected, tolerance):
    (tmp_path / name).write_bytes(data)
    [found] = find_images(tmp_path)
    assert decode(found).shape == BGR.shape
    assert difference(decode(found), expected) <= tolerance


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(("orientation", "turn"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_is_undone(form, orientation, turn):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    data = saved(PICTURE.rotate(turn, expand=True), form, exif=exif)
    assert difference(decode(data), BGR) < 4
    assert np.array_equal(decode(PIL.Image.open(io.BytesIO(data))), decode(data))


@pytest.mark.parametrize("form", ["JPEG", "TIFF", "AVIF"])
def test_every_orientation_is_undone_as_pillow_does(form):
    exif = PIL.Image.Exif()
    for orientation in range(10):
        exif[0x0112] = orientation
        data = saved(PICTURE.resize((8, 16)), form, exif=exif)
        upright = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data)))
        assert np.array_equal(decode(data), np.asarray(upright)[..., ::-1])


@pytest.mark.parametrize(
    "tag", [(0x11A, 2, 3, b"72"), (0x213, 4, 1, b"\0\0\1"), (0x10F, 11, 1, b"")]
)
def test_a_turned_photograph_is_read_though_another_tag_has_the_wrong_type(tag):
    tags = b"".join(struct.pack("<HHI4s", *one) for one in [(0x112, 3, 1, b"\6"), tag])
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    assert difference(decode(saved(PICTURE.rotate(90, expand=True), "JPEG", exif=exif)), BGR) < 4


def test_arrays_in_any_container(shared_reid):
    stack = np.stack([draw_figure(n) for n in range(3)])
    expected = shared_reid.embed(stack)
    frozen = stack.copy()
    frozen.flags.writeable = False
    sliced = np.repeat(stack, 2, axis=2)[:, :, ::2]
    for images in (
        list(stack),
        tuple(stack),
        (p for p in stack),
        frozen,
        sliced,
        np.asfortranarray(stack),
    ):
        assert np.array_equal(shared_reid.embed(images), expected)
    assert np.array_equal(shared_reid.embed(GREY), shared_reid.embed(np.dstack([GREY] * 3)))


def huge(form):
    return saved(PIL.Image.new("L" if form == "JPEG" else "1", (10_000, 10_000)), form)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: BGR / 255, "uint8.*float64"),
        (lambda: BGR.transpose(2, 0, 1), "channels-first"),
        (lambda: BGR[:0], "no pixels"),
        (lambda: None, "not NoneType"),
        (lambda: b"", "empty"),
        (lambda: b"<html>", "not one of JPEG"),
        (lambda: saved(PICTURE, "JPEG")[:2000], "cut off"),
        (lambda: saved(PICTURE, "JPEG")[:2000] + b"\xff\xd9", "cut off"),
        (lambda: saved(PICTURE, "PNG")[:2000], "truncated"),
        (lambda: huge("JPEG"), "80 megapixels"),
        (lambda: huge("PNG"), "80 megapixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_error_names_the_item_and_the_cause(shared_reid, tmp_path, make, cause):
    bad = make()
    with pytest.raises(ReidError, match=f"image 1: .*{cause}"):
        shared_reid.embed([BGR, bad])
    if isinstance(bad, bytes):
        (tmp_path / "bad.jpg").write_bytes(bad)
        with pytest.raises(ReidError, match=f"bad.jpg: .*{cause}"):
            shared_reid.embed(tmp_path / "bad.jpg")


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF"]), st.randoms())
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_a_picture_or_our_error(form, random):
    data = bytearray(saved(PICTURE.resize((16, 32)), form))
    for _ in range(3):
        data[random.randrange(min(len(data), 200))] = random.randrange(256)
    try:
        picture = decode(data)
    except ReidError:
        return
    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)


def test_a_folder_walk_skips_clutter_and_loops(tmp_path):
    clutter = ["Thumbs.db", ".DS_Store", "._a.jpg", ".trash/d.jpg", "a/@eaDir/SYNOPHOTO_THUMB.jpg"]
    deleted = ["$RECYCLE.BIN/$R1.jpg", "$Recycle.Bin/$R2.jpg", "#recycle/e.jpg", "lost+found/f.jpg"]
    for name in ["b.jpg", "a/c.PNG", *clutter, *deleted]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.symlink(tmp_path, tmp_path / "a" / "up")  # noqa: PTH211
    assert list(find_images(tmp_path)) == [tmp_path / "a/c.PNG", tmp_path / "b.jpg"]


def test_boxes_are_clipped_and_empty_ones_match_nobody(reid):
    frame = draw_figure(1, size=Size(100, 40))
    boxes = [[-20, -5, 40, 100], [10, 10, 10, 90], [30, 90, 10, 10], [50, 0, 90, 100]]
    rows = reid.embed_boxes(frame, boxes)
    assert np.array_equal(rows[:1], reid.embed_boxes(frame, [0, 0, 40, 100]))
    assert np.array_equal(rows[:1], reid.embed(frame))
    assert np.array_equal(rows, reid.embed_boxes(frame[..., ::-1], boxes, color="rgb"))
    assert rows.shape == (4, 256)
    assert not rows[1:].any()
    reid.gallery.add("ana", rows[0])
    assert [len(matches) for matches in reid.gallery.search(rows)] == [1, 0, 0, 0]
    with pytest.raises(ReidError, match="no pixels"):
        reid.gallery.add("bo", rows[1])
    assert not reid.embed_boxes(frame, [-60, -120, -10, -5]).any()
    assert reid.embed_boxes(frame, []).shape == (0, 256)


@pytest.mark.parametrize("boxes", [[[0, 0, np.nan, 4]], [[0, 0, 4, 4, 0.9]], "abc", [[0, 0], [1]]])
def test_bad_boxes_are_refused(boxes):
    with pytest.raises(ReidError, match="box"):
        clip_boxes(boxes, 10, 10)


@given(st.integers(260, 2000), st.integers(130, 900))
def test_shrinking_averages_and_does_not_alias(height, width):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    exact = cv2.resize(noise, (64, 128), interpolation=cv2.INTER_AREA)
    assert resize(noise, Size(128, 64)).std() < 1.4 * exact.std()


def test_a_folders_avif_is_read_and_its_heic_is_named_with_the_cause(reid, tmp_path):
    figure = draw_figure(1)
    whole = saved(PIL.Image.fromarray(figure[..., ::-1]), "AVIF")
    (tmp_path / "a.avif").write_bytes(whole)
    (tmp_path / "b.avif").write_bytes(whole[:-200])
    (tmp_path / "c.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    assert np.abs(decode(tmp_path / "a.avif") - figure.astype(int)).mean() < 4
    report = index_images(reid, [(path, None) for path in find_images(tmp_path)])
    cut, heic = map(str, report.failures)
    assert report.added == 1
    assert "b.avif" in cut
    assert heic.endswith("c.HEIC: HEIC pictures are not read; convert it to JPEG")
