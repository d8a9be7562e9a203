"""Every accepted form of a picture, turned into an upright uint8 BGR array."""

from __future__ import annotations

import io
import os
import struct
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import cv2
import numpy as np
import PIL.Image
import simplejpeg
from PIL.ExifTags import Base as Tag
from PIL.Image import Transpose

from reid_sdk.errors import ImageError

type Image = str | os.PathLike[str] | bytes | PIL.Image.Image | np.ndarray
type Images = Image | Iterable[Image]
Color = Literal["bgr", "rgb"]

MAX_PIXELS = 80_000_000
MAX_BYTES = 256 * 2**20
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "TIFF", "GIF", "PPM")

# Those that users meet and we cannot read, by the bytes at an offset. The well-kept HEIC decoders
# ship under the GPL.
UNREAD_FORMATS = {
    "HEIC": (4, (b"ftyphei", b"ftyphev")),
    "JPEG XL": (0, (b"\xff\x0a", b"\0\0\0\x0cJXL ")),
    "JPEG 2000": (0, (b"\0\0\0\x0cjP  ",)),
}

_ENCODED = (bytes, bytearray, memoryview)
_TO_BGR = {
    ("bgr", 1): cv2.COLOR_GRAY2BGR,
    ("bgr", 4): cv2.COLOR_BGRA2BGR,
    ("rgb", 1): cv2.COLOR_GRAY2BGR,
    ("rgb", 3): cv2.COLOR_RGB2BGR,
    ("rgb", 4): cv2.COLOR_RGBA2BGR,
}
_TO_UPRIGHT = {  # by EXIF orientation
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_270,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_90,
}


def each_image(images: Images) -> Iterator[Image]:
    """Iterate over one picture, or over any collection or stream of them."""
    is_batch = images.ndim == 4 if isinstance(images, np.ndarray) else isinstance(images, Iterable)
    items: Any = images if is_batch and not isinstance(images, (str, *_ENCODED)) else [images]
    return iter(items)


def decode(image: Image, color: Color = "bgr", *, label: str = "image") -> np.ndarray:
    """Return (H, W, 3) BGR. It may share memory with the array passed, so never write to it.

    `color` describes arrays only. An error names the file, or else `label`.
    """
    if color not in ("bgr", "rgb"):
        raise ImageError(f"color must be 'bgr' or 'rgb', not {color!r}")
    try:
        if isinstance(image, np.ndarray):
            return _from_array(image, color)
        if isinstance(image, (str, os.PathLike)):
            label = os.fspath(image)
            return _from_bytes(_read(label))
        if isinstance(image, _ENCODED):
            return _from_bytes(bytes(image))
        if isinstance(image, PIL.Image.Image):
            return _from_pillow(image)
        raise ValueError(
            f"expected a path, bytes, a PIL image or a uint8 array, not {type(image).__name__}"
        )
    except PIL.Image.DecompressionBombError as error:
        raise ImageError(f"{label}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except (OSError, ValueError, PIL.Image.DecompressionBombWarning) as error:
        raise ImageError(f"{label}: {getattr(error, 'strerror', None) or error}") from error
    except (SyntaxError, TypeError, IndexError, RuntimeError, struct.error) as error:  # Pillow's
        raise ImageError(f"{label}: the file is damaged: {error}") from error


def _read(path: str) -> bytes:
    """`open` makes twice the system calls, and each one hands the GIL to another thread."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        data = b""
        while part := os.read(descriptor, max(2**16, len(data))):
            data += part
            if len(data) > MAX_BYTES:
                raise ValueError(f"the file is over the limit of {MAX_BYTES >> 20} MiB")
        return data
    finally:
        os.close(descriptor)


def _check_size(height: int, width: int) -> None:
    if height * width == 0:
        raise ValueError("the picture has no pixels")
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def _from_bytes(data: bytes) -> np.ndarray:
    if not data:
        raise ValueError("the file is empty")
    # libjpeg-turbo called directly gives Pillow's pixels in a third of the time. Pillow takes
    # the JPEGs that may need turning, are CMYK, or bend the standard in a harmless way.
    if data.startswith(b"\xff\xd8") and b"Exif\0" not in data and b"tiff:Orient" not in data:
        try:
            height, width, space, _ = simplejpeg.decode_jpeg_header(data)
            if space in ("YCbCr", "Gray") and height * width <= MAX_PIXELS:
                return simplejpeg.decode_jpeg(data, "BGR")
        except (ValueError, KeyError) as error:
            if "premature end" in str(error).lower():
                raise ValueError("the JPEG data is cut off") from error
    try:
        return _from_pillow(PIL.Image.open(io.BytesIO(data), formats=FORMATS))
    except PIL.UnidentifiedImageError as error:
        raise ValueError(why_unread(data)) from error


def why_unread(data: bytes) -> str:
    for name, (offset, marks) in UNREAD_FORMATS.items():
        if data.startswith(marks, offset):
            return f"{name} pictures are not read; convert it to JPEG"
    return f"cut off, or not one of {', '.join(FORMATS)}"


def _from_pillow(image: PIL.Image.Image) -> np.ndarray:
    _check_size(image.height, image.width)
    image = _upright(image)
    if image.mode == "F":
        raise ValueError("floating-point pictures have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion clips to white
        return _from_array((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8), "rgb")
    if image.mode not in ("L", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return _from_array(np.asarray(image), "rgb")


def _upright(image: PIL.Image.Image) -> PIL.Image.Image:
    """Pillow's `exif_transpose` also writes the other tags back, and fails on a mistyped one."""
    image.load()  # which turns a TIFF, and removes its tag
    turn = _TO_UPRIGHT.get(image.getexif().get(Tag.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _from_array(array: np.ndarray, color: Color) -> np.ndarray:
    code = _TO_BGR.get((color, check_array(array)))
    return array if code is None else cv2.cvtColor(array, code)


def check_array(array: np.ndarray) -> int:
    """Return a picture's number of channels, or raise ValueError."""
    if array.dtype != np.uint8:
        raise ValueError(f"expected uint8 pixels from 0 to 255, not {array.dtype}")
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim == 3 and channels not in (1, 3, 4) and array.shape[0] in (1, 3, 4):
        raise ValueError(f"shape {array.shape} is channels-first; use array.transpose(1, 2, 0)")
    if array.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise ValueError(f"expected shape (H, W), (H, W, 3) or (H, W, 4), not {array.shape}")
    _check_size(*array.shape[:2])
    return channels
