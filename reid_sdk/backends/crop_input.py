"""A model's graph made to take uint8 crops, which are a quarter of the bytes to send to a GPU."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from reid_sdk.backends.base import Network

CROPS = "reid_sdk.crops"


def taking_crops(model: Network) -> bytes:
    """The network alone, with no manifest, behind an (N, H, W, 3) uint8 BGR input."""
    proto = model.graph()
    graph, images = proto.graph, proto.graph.input[0]
    constants = {
        "reid_sdk.order": np.array([2, 1, 0] if model.rgb else [0, 1, 2]),
        "reid_sdk.white": np.array(255 / model.white, np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    steps: list[onnx.NodeProto] = [
        # TensorRT takes uint8 only as the input of a cast.
        helper.make_node("Cast", [CROPS], ["reid_sdk.float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["reid_sdk.float"], ["reid_sdk.bgr"], perm=[0, 3, 1, 2]),
        helper.make_node("Gather", ["reid_sdk.bgr", "reid_sdk.order"], ["reid_sdk.rgb"], axis=1),
        helper.make_node("Div", ["reid_sdk.rgb", "reid_sdk.white"], [images.name]),
    ]
    for step in reversed(steps):
        graph.node.insert(0, step)
    batch = images.type.tensor_type.shape.dim[0].dim_param or None
    shape = [batch if model.batched else 1, *model.size, 3]
    images.CopyFrom(helper.make_tensor_value_info(CROPS, TensorProto.UINT8, shape))
    proto.ClearField("metadata_props")
    return proto.SerializeToString()
