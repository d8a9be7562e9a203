"""A multipart body as a pydantic model.

Starlette's reader writes pictures over a megabyte to temporary files, and takes a body that is cut
off for a whole one. This one keeps them in memory, and counts them as they come.
"""

from __future__ import annotations

import logging
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from reid_sdk.errors import summarise
from serving.protocol.errors import LimitError, RequestError
from serving.protocol.limits import FIELD_BYTES, FIELDS
from serving.protocol.schemas import Upload

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote the body

PICTURE_FIELDS = "A picture goes in the route's 'images' or 'frame' field"


def parse_form[Form: BaseModel](
    model: type[Form], content_type: str, body: bytes, most_images: int
) -> Form:
    kind, options = parse_options_header(content_type)
    if kind.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise RequestError("send the pictures as multipart/form-data, as curl -F does")
    reader = _Reader(_repeatable(model), most_images)
    try:
        MultipartParser(options[b"boundary"], reader.callbacks()).write(body)
        if not reader.ended:
            raise RequestError("the multipart body is cut off")
        return model.model_validate(reader.values)
    except FormParserError as error:
        raise RequestError("the body is not valid multipart/form-data") from error
    except UnicodeDecodeError as error:
        raise RequestError("a field's name is not UTF-8") from error
    except ValidationError as error:
        raise RequestError(summarise(error).replace("Value error, ", "")) from error


def documented(model: type[BaseModel]) -> dict[str, Any]:
    """What a route that reads this form adds to the OpenAPI document."""
    schema = model.model_json_schema()
    for field in schema["properties"].values():  # a form has no null: the field is left out
        if options := field.pop("anyOf", None):
            field.pop("default", None)
            field |= options[0]
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


@cache
def _repeatable(model: type[BaseModel]) -> frozenset[str]:
    schema = documented(model)["requestBody"]["content"]["multipart/form-data"]["schema"]
    return frozenset(name for name, f in schema["properties"].items() if f["type"] == "array")


class _Reader:
    def __init__(self, repeatable: frozenset[str], most_images: int) -> None:
        self.values: dict[str, Any] = {}
        self.ended = False
        self._repeatable, self._most_images = repeatable, most_images
        self._images = self._fields = 0
        self._header = self._value = self._disposition = b""
        self._chunks: list[bytes] = []

    def callbacks(self) -> Any:
        return {
            "on_header_field": self._on_header_field,
            "on_header_value": self._on_header_value,
            "on_header_end": self._on_header_end,
            "on_part_data": self._on_part_data,
            "on_part_end": self._on_part_end,
            "on_end": self._on_end,
        }

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header = data[start:end]  # whole, since the body is written in one piece

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value = data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        self._chunks.append(data[start:end])

    def _on_part_end(self) -> None:
        _, options = parse_options_header(self._disposition)
        name, data = options.get(b"name", b"").decode(), b"".join(self._chunks)
        self._disposition, self._chunks = b"", []
        value: object
        if name in ("images", "frame"):
            value = self._upload(name, options.get(b"filename", b""), data)
        else:
            value = self._text(name, data)
        if name in self._repeatable:
            self.values.setdefault(name, []).append(value)
        elif name in self.values:
            raise RequestError(f"{name!r} is given twice")
        else:
            self.values[name] = value

    def _on_end(self) -> None:
        self.ended = True

    def _upload(self, name: str, filename: bytes, data: bytes) -> Upload:
        label = "frame" if name == "frame" else f"image {self._images}"
        self._images += 1
        if self._images > self._most_images:
            raise LimitError(f"over the limit of {self._most_images} images in one request")
        return Upload(data, f"{label} ({filename.decode(errors='replace')})" if filename else label)

    def _text(self, name: str, data: bytes) -> str:
        self._fields += 1
        if self._fields > FIELDS:
            raise LimitError(f"over the limit of {FIELDS:,} text fields in one request")
        if len(data) > FIELD_BYTES:
            limit = f"the limit of {FIELD_BYTES:,} bytes for text"
            raise LimitError(f"{name!r} is over {limit}. {PICTURE_FIELDS}")
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise RequestError(f"{name!r} is not UTF-8 text. {PICTURE_FIELDS}") from error
