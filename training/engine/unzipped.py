"""Reading a file that torch saved before 1.6, as torchreid's published weights are.

torch reads that format only by running whatever it names. Here it can name only plain data.
"""

from __future__ import annotations

import pickle
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

MAGIC = 0x1950A86A20F9469CFC6C
STORAGES = {
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.ByteStorage": torch.uint8,
    "torch.IntStorage": torch.int32,
    "torch.LongStorage": torch.int64,
    "torch.BoolStorage": torch.bool,
}


def load_unzipped(path: Path, allowed: Mapping[str, object]) -> Any:
    """`allowed` is what further names stand for. Any other name raises."""
    with path.open("rb") as file:
        storages: dict[str, Tensor] = {}

        def read() -> Any:
            return _Unpickler(file, allowed, storages).load()

        if read() != MAGIC:
            raise pickle.UnpicklingError("torch did not save this")
        _version, _machine, saved, keys = (read() for _ in range(4))
        for key in keys:  # the tensors are views of these
            data, count = storages[key].view(torch.uint8).numpy(), file.read(8)
            whole = len(count) == 8 and file.readinto(data.data) == len(data)
            if not whole or int.from_bytes(count, "little") != len(storages.pop(key)):
                raise pickle.UnpicklingError("a tensor is cut off")
    if storages:
        raise pickle.UnpicklingError("a tensor is missing")
    return saved


class _Unpickler(pickle.Unpickler):
    def __init__(
        self, file: IO[bytes], allowed: Mapping[str, object], storages: dict[str, Tensor]
    ) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        calls: dict[str, Callable[..., object]] = {  # made anew, since a pickle can change them
            "collections.OrderedDict": lambda *items: OrderedDict(*items),
            "_codecs.encode": lambda text, _: text.encode("latin1"),
            "torch._utils._rebuild_parameter": lambda data, *_: data,
            "torch._utils._rebuild_tensor_v2": lambda storage, offset, size, stride, *_: (
                torch.as_strided(storage, size, stride, offset)
            ),
        }
        self._names, self._storages = {**allowed, **STORAGES, **calls}, storages

    def find_class(self, module: str, name: str) -> Any:
        if (found := self._names.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
        return found

    def persistent_load(self, saved: Any) -> Tensor:
        _, dtype, key, _device, count, view = saved
        if view is not None:
            raise pickle.UnpicklingError("it is from before torch 0.4")
        if key not in self._storages:
            self._storages[key] = torch.empty(count, dtype=dtype)
        return self._storages[key]
