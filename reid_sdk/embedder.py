"""Pictures to embeddings, with decoding, resizing and inference overlapped in bounded memory."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, islice

import numpy as np
from numpy.typing import ArrayLike

from reid_sdk.backends import open_backend
from reid_sdk.errors import ImageError, ModelError, ReidError
from reid_sdk.images import Color, Image, Images, cut_boxes, decode, each_image, resize
from reid_sdk.images.scenes import refuse_scene
from reid_sdk.model import ModelFile

type Reader = Callable[[Image, int], np.ndarray]  # decodes a picture, given its number for messages
_ENCODED = (str, bytes, os.PathLike)
TASK = 32  # pictures that a thread takes at a time; handing over fewer costs more than it gains


@dataclass(frozen=True)
class Batch:
    """A run of consecutive pictures. Row i of each array belongs to `images[i]`."""

    images: list[Image]
    crops: np.ndarray  # (N, H, W, 3) BGR at the model's size
    outputs: list[np.ndarray]  # the model's, of which the first is the embeddings
    failures: dict[int, ImageError]  # rows that could not be read, and so mean nothing
    start: int  # how many pictures came before

    @property
    def rows(self) -> slice:
        """Its place among all the pictures of the call."""
        return slice(self.start, self.start + len(self.images))

    @property
    def vectors(self) -> np.ndarray:
        return self.outputs[0]

    def feature_map(self, row: int) -> np.ndarray | None:
        """A copy, so that keeping one does not keep the whole batch."""
        return self.outputs[1][row].copy() if len(self.outputs) > 1 else None


class Embedder:
    """Safe to call from several threads."""

    def __init__(self, model: ModelFile, device: str = "auto") -> None:
        self.model = model
        self._size, self._dimension = model.manifest.size, model.manifest.dimension
        self._backend = open_backend(model, device)
        self.device = self._backend.device
        self.batch, self.streams = self._backend.batch, self._backend.streams
        self._largest = self._backend.largest
        self._task = max(self._largest, TASK)
        self._workers = max(self.streams, min(os.cpu_count() or 1, 16))
        self._pool = ThreadPoolExecutor(self._workers, "reid-embed")
        self._state = threading.Condition()
        self._running, self._closed, self._process_id = 0, False, os.getpid()

    def embed(self, images: Images, color: Color = "bgr") -> np.ndarray:
        rows = [batch.vectors for batch in self.batches(images, color)]
        return np.concatenate(rows) if rows else np.empty((0, self._dimension), np.float32)

    def embed_boxes(self, frame: Image, xyxy: ArrayLike, color: Color = "bgr") -> np.ndarray:
        cuts = cut_boxes(frame, xyxy, color)
        pictures = [cut for cut in cuts if cut is not None]
        if len(pictures) == len(cuts) == 1:  # there is nothing to share out or to gather
            return self.run(resize(pictures[0], self._size)[None])[0]
        vectors = np.zeros((len(cuts), self._dimension), np.float32)
        vectors[[cut is not None for cut in cuts]] = self.embed(pictures)
        return vectors

    def features(
        self, images: Images, color: Color, rows: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield the embeddings of people's crops, and any feature maps, about `rows` at a time."""
        outputs = (batch.outputs for batch in self.batches(images, color, people=True))
        while part := list(islice(outputs, max(1, rows // self._task))):
            vectors, *maps = (np.concatenate(output) for output in zip(*part, strict=True))
            yield vectors, maps[0] if maps else None

    def batches(
        self,
        images: Images,
        color: Color = "bgr",
        *,
        keep_going: bool = False,
        people: bool = False,
    ) -> Iterator[Batch]:
        """Yield results in order. With `keep_going`, a bad picture is reported and not raised.

        With `people`, each is to be the crop of one person, so a whole scene is a bad picture.
        """
        self._check_open()
        read = partial(_picture, color=color, people=people)
        items = self._safe_to_defer(images, color, read)
        head = list(islice(items, self._task * self.streams + 1))
        if len(head) <= self._task * self.streams:
            done = iter(self._share_out(head, read))
        else:
            done = self._stream(chain(head, items), read)
        for batch in done:
            if batch.failures and not keep_going:
                raise next(iter(batch.failures.values()))
            yield batch

    def run(self, crops: np.ndarray) -> list[np.ndarray]:
        """One pass over a batch of contiguous crops of the model's size."""
        with self._in_use():
            outputs = self._backend.run(crops)
        if not np.isfinite(outputs[0]).all():
            raise ModelError(f"{self.model.origin}: the model gave NaN or infinity")
        return outputs

    def close(self) -> None:
        """Wait for the passes under way. Later ones raise."""
        with self._state:
            if self._closed:
                return
            self._closed = True
            self._state.wait_for(lambda: not self._running)
        self._pool.shutdown()
        self._backend.close()

    def _safe_to_defer(self, images: Images, color: Color, read: Reader) -> Iterator[Image]:
        """A generator may reuse its buffer, and a PIL image reads its file late and not safely."""
        in_memory = isinstance(images, (list, tuple, np.ndarray))
        for at, image in enumerate(each_image(images)):
            if isinstance(image, _ENCODED) or (in_memory and isinstance(image, np.ndarray)):
                yield image
            else:
                crop = resize(read(image, at), self._size)
                yield crop[..., ::-1] if color == "rgb" else crop

    def _share_out(self, items: list[Image], read: Reader) -> list[Batch]:
        """A small call is split evenly over the streams, and the caller works too."""
        if not items:
            return []
        share = -(-len(items) // self.streams)
        starts = range(share, len(items), share)
        others = [self._submit(items[at : at + share], at, read) for at in starts]
        return [self._process(items[:share], 0, read), *(other.result() for other in others)]

    def _stream(self, items: Iterator[Image], read: Reader) -> Iterator[Batch]:
        pending: deque[Future[Batch]] = deque()
        start = 0
        for chunk in map(list, batched(items, self._task)):
            pending.append(self._submit(chunk, start, read))
            start += len(chunk)
            if len(pending) > 2 * self._workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _submit(self, images: list[Image], start: int, read: Reader) -> Future[Batch]:
        with self._in_use():
            return self._pool.submit(self._process, images, start, read)

    def _process(self, images: list[Image], start: int, read: Reader) -> Batch:
        crops, failures = np.zeros((len(images), *self._size, 3), np.uint8), {}
        for at, image in enumerate(images):
            try:
                resize(read(image, start + at), self._size, crops[at])
            except ImageError as error:
                failures[at] = error
        if len(crops) <= self._largest:
            return Batch(images, crops, self.run(crops), failures, start)
        passes = map(self.run, np.array_split(crops, -(-len(crops) // self._largest)))
        outputs = [np.concatenate(output) for output in zip(*passes, strict=True)]
        return Batch(images, crops, outputs, failures, start)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._state:
            self._check_open()
            self._running += 1
        try:
            yield
        finally:
            with self._state:
                self._running -= 1
                self._state.notify_all()

    def _check_open(self) -> None:
        if self._closed:
            raise ReidError("this ReIdentifier is closed")
        if os.getpid() != self._process_id:  # its threads stayed behind, so a call would hang
            raise ReidError("a ReIdentifier cannot cross a fork: start processes with 'spawn'")


def _picture(image: Image, number: int, color: Color, people: bool) -> np.ndarray:
    picture = decode(image, color, label=f"image {number}")
    if people:
        is_path = isinstance(image, (str, os.PathLike))
        refuse_scene(picture, str(image) if is_path else f"image {number}")
    return picture
