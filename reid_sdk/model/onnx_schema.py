"""ONNX's protobuf classes alone. `import onnx` would double the time to the first embedding."""

from __future__ import annotations

from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["GraphProto", "ModelProto", "TensorProto", "ValueInfoProto"]

GENERATED = "onnx.onnx_ml_pb2"


def _generated_module() -> ModuleType:
    """Run it without its package. Protobuf gives a later `import onnx` the same classes."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec(GENERATED, package.submodule_search_locations)
    if not spec or not spec.loader:
        raise ModuleNotFoundError(f"No module named {GENERATED!r}", name="onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto
else:
    _schema = _generated_module()
    GraphProto, ModelProto = _schema.GraphProto, _schema.ModelProto
    TensorProto, ValueInfoProto = _schema.TensorProto, _schema.ValueInfoProto
