"""From PyTorch to the 8-bit ONNX files that ship."""

import copy
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from training.fit import Draw

CALIBRATION_BATCHES = 4


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, pictures: np.ndarray) -> None:
        self._batches = iter(np.array_split(pictures, len(pictures) // 16))

    def get_next(self) -> dict[str, np.ndarray] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"grey": batch}


def export(
    network: nn.Module, draw: Draw, path: Path, *, exact_head: bool, any_size: bool = False
) -> None:
    rng = np.random.default_rng(0)
    pictures = np.vstack([draw(rng)[0] for _ in range(CALIBRATION_BATCHES)]).astype("f")[:, None]
    axes = {0: "n", 2: "height", 3: "width"} if any_size else {0: "n"}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as floats:
        torch.onnx.export(
            copy.deepcopy(network).to("cpu", memory_format=torch.contiguous_format).eval(),
            (torch.from_numpy(pictures[:1]),),
            floats.name,
            input_names=["grey"],
            output_names=["output"],
            dynamic_axes={"grey": axes, "output": {k: f"{v}_out" for k, v in axes.items()}},
            opset_version=17,
            dynamo=False,
        )
        nodes = list(onnx.load(floats.name).graph.node)
        layers = [i for i, node in enumerate(nodes) if node.op_type in ("Conv", "Gemm")]
        # A convolution of one channel is quicker in floats, and the small heads need the precision.
        first = layers[0] + 2 * any_size
        exact = nodes[:first] + nodes[layers[-1] :] * exact_head
        exact += [node for node in nodes if "clarity" in node.name or node.op_type == "Concat"]
        quantization.quantize_static(
            floats.name,
            path,
            _Examples(pictures),
            per_channel=True,
            reduce_range=True,  # 7-bit weights, or processors without VNNI would overflow
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=[node.name for node in exact],
        )
