"""Uploads to crops at the model's size. Sizes come from headers, before any decoding."""

from __future__ import annotations

import io
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import NamedTuple

import numpy as np
import PIL.Image
import simplejpeg

from reid_sdk.errors import ImageError
from reid_sdk.gallery.records import Box
from reid_sdk.images import Size, clip_boxes, cut_boxes, decode, resize
from reid_sdk.images.decode import FORMATS, why_unread
from reid_sdk.images.scenes import refuse_scene
from serving.protocol.errors import LimitError
from serving.protocol.limits import Limits
from serving.protocol.schemas import Pictures, Upload

LARGE_AT_ONCE = 2
LARGE = 10_000_000  # pixels: over a 4K frame

_large = threading.BoundedSemaphore(LARGE_AT_ONCE)


class Crops(NamedTuple):
    pixels: np.ndarray  # (N, H, W, 3) BGR at the model's size
    boxes: Sequence[Box] | None = None
    empty: Sequence[int] = ()  # the boxes with no pixels


def jpeg_pixels(uploads: Sequence[Upload]) -> int | None:
    """Their total, if all are JPEGs. This is quick enough for the event loop, as Pillow is not."""
    try:
        return sum(math.prod(simplejpeg.decode_jpeg_header(u.data)[:2]) for u in uploads)
    except (ValueError, KeyError):
        return None


def crops_of(uploads: Sequence[Upload], size: Size, *, people: bool) -> Crops:
    """For pictures whose sizes have been checked. With `people`, a whole scene is refused."""
    pixels = np.empty((len(uploads), *size, 3), np.uint8)
    for upload, out in zip(uploads, pixels, strict=True):
        picture = decode(upload.data, label=upload.label)
        if people:
            refuse_scene(picture, upload.label)
        resize(picture, size, out)
    return Crops(pixels)


def prepare(form: Pictures, size: Size, limits: Limits) -> Crops:
    """Check the sizes, and then decode one picture at a time."""
    uploads = form.images or ([form.frame] if form.frame else [])
    total = jpeg_pixels(uploads)
    if total is None or total > limits.pixels:
        total = sum(_pixels(upload, limits) for upload in uploads)
        _check_total(total, limits)
    with _large if total > LARGE else nullcontext():
        if form.frame is None:
            return crops_of(uploads, size, people=form.of_people)
        return _cut(decode(form.frame.data, label=form.frame.label), form.boxes or [], size, limits)


@contextmanager
def frame_of(upload: Upload, limits: Limits, xyxy: Sequence[Box] = ()) -> Iterator[np.ndarray]:
    """A whole picture, once its size and that of its boxes are checked."""
    with _large if _pixels(upload, limits) > LARGE else nullcontext():
        frame = decode(upload.data, label=upload.label)
        _checked_boxes(frame, xyxy, limits)
        yield frame


def _checked_boxes(frame: np.ndarray, xyxy: Sequence[Box], limits: Limits) -> np.ndarray:
    boxes = clip_boxes(xyxy, *frame.shape[:2])
    _check_total(int((boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1).sum()), limits)
    return boxes


def _cut(frame: np.ndarray, xyxy: Sequence[Box], size: Size, limits: Limits) -> Crops:
    boxes = _checked_boxes(frame, xyxy, limits)
    pixels, cuts = np.zeros((len(boxes), *size, 3), np.uint8), cut_boxes(frame, boxes)
    for cut, out in zip(cuts, pixels, strict=True):
        if cut is not None:
            resize(cut, size, out)
    return Crops(pixels, boxes.tolist(), [at for at, cut in enumerate(cuts) if cut is None])


def _pixels(upload: Upload, limits: Limits) -> int:
    over = f"over the limit of {limits.pixels / 1e6:g} megapixels"
    if not upload.data:
        raise ImageError(f"{upload.label}: the file is empty")
    try:
        with suppress(OSError, ValueError, SyntaxError, RuntimeError):
            width, height = PIL.Image.open(io.BytesIO(upload.data), formats=FORMATS).size
            if width * height > limits.pixels:
                raise LimitError(f"{upload.label}: {width}x{height} is {over}")
            return width * height
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise LimitError(f"{upload.label}: {over}") from error
    raise ImageError(f"{upload.label}: {why_unread(upload.data)}")


def _check_total(pixels: int, limits: Limits) -> None:
    if pixels > limits.request_pixels:
        most = limits.request_pixels / 1e6
        raise LimitError(f"over the limit of {most:g} megapixels in one request")
