"""The layers that ONNX has no operator for, each alone, at the sizes that real models give it."""

import json
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    title: str
    op: str
    attrs: dict
    draw: Callable  # Takes a random generator, and returns the inputs.

    def inputs(self):
        arrays = self.draw(np.random.default_rng(0))
        return {f"data{i}": array.astype(np.float32) for i, array in enumerate(arrays)}

    def save(self, folder):
        nodes = [{"op": "null", "name": name, "inputs": []} for name in self.inputs()]
        count = len(nodes)
        attrs = {name: str(value) for name, value in self.attrs.items()}
        inputs = [[i, 0, 0] for i in range(count)]
        nodes.append({"op": self.op, "name": "layer", "attrs": attrs, "inputs": inputs})
        graph = {"nodes": nodes, "arg_nodes": [*range(count)], "heads": [[count, 0, 0]]}
        symbol, params = folder / "layer-symbol.json", folder / "layer-0000.params"
        symbol.write_text(json.dumps({**graph, "attrs": {"mxnet_version": ["int", 10901]}}))
        params.write_bytes(struct.pack("<4Q", 0x112, 0, 0, 0))
        return str(symbol), str(params)


def boxes(rng, *counts):
    """Corners within an image of 1000 by 600, from 32 to 500 pixels apart."""
    extents = 32 * 2 ** rng.uniform(0, 4, (*counts, 2))
    low = rng.random((*counts, 2)) * ([1000, 600] - extents)
    return np.concatenate([low, low + extents], -1)


def regions(channels, count=300, batch=1):
    def draw(rng):
        rois = np.hstack([rng.integers(batch, size=(count, 1)), boxes(rng, count)])
        return rng.standard_normal((batch, channels, 38, 63)), rois

    return draw


def two_maps(*shape):
    return lambda rng: rng.standard_normal((2, *shape))


def detections(batch, count, classes):
    def draw(rng):
        ids, scores = rng.integers(classes, size=(batch, count, 1)), rng.random((batch, count, 1))
        return [np.concatenate([ids, scores**8, boxes(rng, batch, count)], -1)]

    return draw


ALIGN = {"pooled_size": (7, 7), "spatial_scale": 1 / 16, "position_sensitive": True}
POOL = {"pooled_size": 7, "group_size": 7, "spatial_scale": 1 / 16}
NMS = {"overlap_thresh": 0.45, "valid_thresh": 0.01, "id_index": 0}
LAYERS = [
    Layer(
        "Position-sensitive ROIAlign, Light-Head R-CNN: 300 regions, 10 × 7 × 7",
        "_contrib_ROIAlign",
        {**ALIGN, "sample_ratio": 2},
        regions(490),
    ),
    Layer(
        "Position-sensitive ROIAlign, R-FCN: 300 regions, 21 × 7 × 7",
        "_contrib_ROIAlign",
        ALIGN,
        regions(21 * 49),
    ),
    Layer(
        "PSROIPooling, R-FCN: 300 regions, 21 × 7 × 7",
        "_contrib_PSROIPooling",
        {**POOL, "output_dim": 21},
        regions(21 * 49),
    ),
    Layer(
        "PSROIPooling, R-FCN: 300 regions, 81 × 7 × 7",
        "_contrib_PSROIPooling",
        {**POOL, "output_dim": 81},
        regions(81 * 49),
    ),
    Layer(
        "Correlation, FlowNetC: 256 × 48 × 64, 441 shifts",
        "Correlation",
        {"max_displacement": 20, "pad_size": 20, "stride2": 2},
        two_maps(1, 256, 48, 64),
    ),
    Layer(
        "Correlation, PWC-Net: 32 × 96 × 128, 81 shifts",
        "Correlation",
        {"max_displacement": 4, "pad_size": 4},
        two_maps(1, 32, 96, 128),
    ),
    Layer(
        "`box_nms`, SSD: 8 × 122,640 boxes, the best 400",
        "_contrib_box_nms",
        {**NMS, "topk": 400},
        detections(8, 122_640, 20),
    ),
    Layer(
        "`box_nms`, Faster R-CNN: 80 classes × 1,000 boxes",
        "_contrib_box_nms",
        {**NMS, "force_suppress": True},
        detections(80, 1000, 1),
    ),
    Layer(
        "`box_nms`, by class: 8 × 6,000 boxes",
        "_contrib_box_nms",
        NMS,
        detections(8, 6000, 80),
    ),
    Layer(
        "`box_nms`, by class: 32 × 1,000 boxes, the best 400",
        "_contrib_box_nms",
        {**NMS, "topk": 400},
        detections(32, 1000, 20),
    ),
]
