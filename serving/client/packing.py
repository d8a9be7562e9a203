"""What a caller hands the client, as the fields and pictures of requests."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.errors import ImageError
from reid_sdk.gallery import Filter, checks
from reid_sdk.gallery.records import Time
from reid_sdk.images import Color, Image, Size, decode, encode_bmp, encode_png, resize
from reid_sdk.images.decode import MAX_BYTES
from reid_sdk.images.scenes import refuse_scene
from serving.protocol.limits import FIELD_BYTES

SENT_AS_IS = 2**15  # bytes: a larger file is smaller once it is at the model's size
PART_BYTES = 256  # more than a picture's headers take in a form


class Part(NamedTuple):
    data: bytes
    label: str  # for messages; it is not sent


def picture(
    image: Image, at: int, color: Color, size: Size, *, compact: bool, people: bool = False
) -> Part:
    """Resizing here, and losing nothing after, gives the model the very pixels that the SDK would.

    A `compact` picture is about a quarter smaller, and takes almost as long as embedding it.
    """
    label = f"image {at}"
    if isinstance(image, (str, os.PathLike)):
        label = os.fspath(image)
        with suppress(OSError, ValueError):  # `decode` reports it
            if (path := Path(image)).is_file() and path.stat().st_size <= SENT_AS_IS:
                return Part(path.read_bytes(), label)
    elif isinstance(image, bytes) and len(image) <= SENT_AS_IS:
        return Part(image, label)
    encode = encode_png if compact else encode_bmp
    pixels = decode(image, color, label=label)
    if people:  # the server cannot tell a scene once it is resized
        refuse_scene(pixels, label)
    return Part(encode(resize(pixels, size)), label)


def frame(image: Image, color: Color) -> bytes:
    """A whole picture, with the very pixels that the SDK would read."""
    if isinstance(image, (str, os.PathLike)):
        with suppress(OSError, ValueError):  # `decode` reports it
            if (path := Path(image)).is_file() and path.stat().st_size <= MAX_BYTES:
                return path.read_bytes()
    return image if isinstance(image, bytes) else encode_png(decode(image, color, label="frame"))


def numbers(values: ArrayLike | None, what: str) -> str | None:
    try:
        return None if values is None else json.dumps(np.asarray(values).tolist())
    except (TypeError, ValueError) as error:
        raise ImageError(f"{what} must be numbers") from error


def in_requests(parts: Iterable[Part], most: int | None, body_bytes: int) -> Iterator[list[Part]]:
    """Group pictures to fit a server's limits. With no `most`, they must stay together."""
    if most is None:
        if not (together := list(parts)):
            raise ImageError("enrolling or pooling needs at least one picture")
        yield together
        return
    group: list[Part] = []
    size = FIELD_BYTES
    for part in parts:
        cost = len(part.data) + PART_BYTES
        if group and (len(group) == most or size + cost > body_bytes):
            yield group
            group, size = [], FIELD_BYTES
        group.append(part)
        size += cost
    if group:
        yield group


def time(when: Time | None) -> str | None:
    return None if (seconds := checks.seconds(when)) is None else checks.moment(seconds).isoformat()


def plain(value: Any) -> Any:
    """IDs often come as NumPy's integers, which neither JSON nor a form takes."""
    if isinstance(value, list):
        return [plain(one) for one in value]
    return value.item() if isinstance(value, np.generic) else value


def where(kept: Filter | None) -> dict[str, Any]:
    values = given({field.name: getattr(kept or Filter(), field.name) for field in fields(Filter)})
    for name, value in values.items():
        if name.endswith(("since", "until")):
            values[name] = time(value)
        elif isinstance(value, Iterable) and not isinstance(value, str):
            values[name] = list(value)
            if not values[name]:  # a form has no empty list, so ask for nothing in another way
                return {"until": time(0)}
    return values


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in values.items() if value is not None}
