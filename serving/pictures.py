"""Uploads to what the batcher takes. Sizes come from headers, before any pixel is decoded."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import PIL.Image
import simplejpeg

from reid_sdk.errors import ImageError
from reid_sdk.gallery.records import Box
from reid_sdk.images import Size, clip_boxes, cut_boxes, decode, resize
from reid_sdk.images.decode import FORMATS
from serving.errors import LimitError
from serving.limits import Limits
from serving.schemas import Pictures, Upload

SMALL = 250_000  # pixels: every thread of the embedder may decode one of these at once


@dataclass(frozen=True)
class Prepared:
    pictures: Sequence[Upload | np.ndarray | None]  # None is a box with no pixels
    boxes: Sequence[Box] | None = None


def are_small_jpegs(uploads: Sequence[Upload], limits: Limits) -> bool:
    """The common case, which is quick enough to check on the event loop."""
    try:
        sizes = [simplejpeg.decode_jpeg_header(upload.data)[:2] for upload in uploads]
    except (ValueError, KeyError):
        return False
    pixels = [height * width for height, width in sizes]
    return max(pixels) <= min(SMALL, limits.pixels) and sum(pixels) <= limits.request_pixels


def prepare(form: Pictures, size: Size, limits: Limits) -> Prepared:
    """Bring each picture to the model's size, with one large one in memory at a time."""
    if form.frame is None:
        uploads = form.images or []
        _check_total(sum(_pixels(upload, limits) for upload in uploads), limits)
        return Prepared([resize(decode(u.data, label=u.label), size) for u in uploads])
    _pixels(form.frame, limits)
    frame = decode(form.frame.data, label=form.frame.label)
    boxes = clip_boxes(form.boxes or [], *frame.shape[:2])
    _check_total(int((boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1).sum()), limits)
    crops = [None if cut is None else resize(cut, size) for cut in cut_boxes(frame, boxes)]
    return Prepared(crops, boxes.tolist())


def _pixels(upload: Upload, limits: Limits) -> int:
    over = f"over the limit of {limits.pixels / 1e6:g} megapixels"
    if not upload.data:
        raise ImageError(f"{upload.label}: the file is empty")
    try:
        with suppress(OSError, ValueError, SyntaxError):
            width, height = PIL.Image.open(io.BytesIO(upload.data), formats=FORMATS).size
            if width * height > limits.pixels:
                raise LimitError(f"{upload.label}: {width}x{height} is {over}")
            return width * height
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning) as error:
        raise LimitError(f"{upload.label}: {over}") from error
    raise ImageError(f"{upload.label}: cut off, or not one of {', '.join(FORMATS)}")


def _check_total(pixels: int, limits: Limits) -> None:
    if pixels > limits.request_pixels:
        most = limits.request_pixels / 1e6
        raise LimitError(f"over the limit of {most:g} megapixels in one request")
