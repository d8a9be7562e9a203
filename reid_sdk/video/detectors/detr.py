"""DETR with a ResNet-50 (Carion et al., ECCV 2020), built in OpenVINO from its published weights.

The hub has it only as PyTorch tensors. Building the graph here spares users torch.
"""

from __future__ import annotations

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from scipy.special import softmax

from reid_sdk.errors import ModelError
from reid_sdk.extras import needs_extra
from reid_sdk.images import Size, resize
from reid_sdk.images.resize import IMAGENET_MEAN, IMAGENET_STD
from reid_sdk.video.detectors.base import Detections, best_boxes, corners, note_cpu_only, on_cpu
from reid_sdk.video.frames import Frame

PIXELS = 800 * 600
MEAN, STD = np.array([IMAGENET_MEAN, IMAGENET_STD], np.float32)
BLOCKS, LAYERS, WIDTH, HEADS = (3, 4, 6, 3), 6, 256, 8
PERSON = 1
SHARPNESS = 4  # DETR is sure of much that is wrong, and this puts its 0.84 at a half
BACKBONE = "model.backbone.conv_encoder.model"


class Detr:
    def __init__(self, weights: Path, device: str = "auto") -> None:
        note_cpu_only("detr", device)
        with needs_extra("video", ModelError):
            from safetensors.numpy import load_file
        graph = _Graph(load_file(weights))
        self._model = lru_cache(maxsize=4)(
            lambda size: on_cpu(graph.build(size), device, rgb=True, white=1)
        )

    def __call__(self, frame: Frame) -> Detections:
        height, width = frame.picture.shape[:2]
        scale = math.sqrt(PIXELS / height / width)
        size = Size(*(32 * max(1, round(side * scale / 32)) for side in (height, width)))
        logits, boxes = self._model(size).run(resize(frame.picture, size)[None])
        scores = softmax(logits, axis=1)[:, PERSON] ** SHARPNESS
        return best_boxes(corners(boxes) * (width, height, width, height), scores, frame.picture)


class _Graph:
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights

    def build(self, size: Size) -> ov.Model:
        pixels = ops.parameter([1, 3, *size], np.float32)
        standard = ops.divide(ops.subtract(pixels, MEAN[:, None, None]), STD[:, None, None])
        features = ops.transpose(ops.reshape(self._resnet(standard), [2048, -1], False), [1, 0])
        memory = self._linear(features, "model.input_projection")
        places = ops.constant(_sine_places(size.height // 32, size.width // 32))
        for name in (f"model.encoder.layers.{layer}" for layer in range(LAYERS)):
            memory = self._attend(memory, places, memory, places, f"{name}.self_attn")
            memory = self._feed_forward(memory, name)
        slots = self._weights["model.query_position_embeddings.weight"]
        x, queries = ops.constant(np.zeros_like(slots)), ops.constant(slots)
        for name in (f"model.decoder.layers.{layer}" for layer in range(LAYERS)):
            x = self._attend(x, queries, x, queries, f"{name}.self_attn")
            x = self._attend(x, queries, memory, places, f"{name}.encoder_attn")
            x = self._feed_forward(x, name)
        boxes = x = self._norm(x, "model.decoder.layernorm")
        for layer, activation in enumerate((ops.relu, ops.relu, ops.sigmoid)):
            boxes = activation(self._linear(boxes, f"bbox_predictor.layers.{layer}"))
        return ov.Model([self._linear(x, "class_labels_classifier"), boxes], [pixels])

    def _resnet(self, x: Any) -> Any:
        x = ops.relu(self._convolve(x, f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", 2))
        x = ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
        for stage, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                name, stride = f"{BACKBONE}.layer{stage}.{block}", 1 + (stage > 1 and not block)
                y = ops.relu(self._convolve(x, f"{name}.conv1", f"{name}.bn1"))
                y = ops.relu(self._convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
                y = self._convolve(y, f"{name}.conv3", f"{name}.bn3")
                if not block:
                    x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
                x = ops.relu(ops.add(x, y))
        return x

    def _convolve(self, x: Any, name: str, norm: str, stride: int = 1) -> Any:
        """With its batch normalisation folded in."""
        w = self._weights
        gain = w[f"{norm}.weight"] / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        kernel = w[f"{name}.weight"] * gain[:, None, None, None]
        bias = w[f"{norm}.bias"] - gain * w[f"{norm}.running_mean"]
        pads = [kernel.shape[-1] // 2] * 2
        y = ops.convolution(x, kernel, [stride] * 2, pads, pads, [1, 1])
        return ops.add(y, bias[None, :, None, None])

    def _attend(self, x: Any, x_places: Any, source: Any, source_places: Any, name: str) -> Any:
        def heads(rows: Any, part: str) -> Any:
            split = ops.reshape(self._linear(rows, f"{name}.{part}"), [0, HEADS, -1], True)
            return ops.transpose(split, [1, 0, 2])

        mixed = ops.scaled_dot_product_attention(
            heads(ops.add(x, x_places), "q_proj"),
            heads(ops.add(source, source_places), "k_proj"),
            heads(source, "v_proj"),
        )
        joined = ops.reshape(ops.transpose(mixed, [1, 0, 2]), [-1, WIDTH], False)
        y = self._linear(joined, f"{name}.out_proj")
        return self._norm(ops.add(x, y), f"{name}_layer_norm")

    def _feed_forward(self, x: Any, name: str) -> Any:
        y = self._linear(ops.relu(self._linear(x, f"{name}.fc1")), f"{name}.fc2")
        return self._norm(ops.add(x, y), f"{name}.final_layer_norm")

    def _linear(self, x: Any, name: str) -> Any:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return ops.add(ops.matmul(x, weight.reshape(len(bias), -1), False, True), bias)

    def _norm(self, x: Any, name: str) -> Any:
        standard = ops.mvn(x, np.array([-1]), True, 1e-5, "inside_sqrt")
        scaled = ops.multiply(standard, self._weights[f"{name}.weight"])
        return ops.add(scaled, self._weights[f"{name}.bias"])


def _sine_places(rows: int, columns: int) -> np.ndarray:
    """(rows * columns, WIDTH): waves of each cell's row, and then of its column."""
    periods = 10_000 ** (np.arange(WIDTH // 4) / (WIDTH // 4))
    cells = (np.indices((rows, columns)).reshape(2, -1).T + 1) / (rows, columns)
    angles = 2 * np.pi * cells[..., None] / periods
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, WIDTH).astype(np.float32)
