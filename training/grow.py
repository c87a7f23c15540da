"""Start the features network from exported weights, of the same shape or a smaller one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from training.networks import Features, Residual

KERNEL_LENGTH = 1.5  # about where training settles; it sets how much one step turns a kernel

Layer = tuple[Tensor, Tensor]  # weights with the outputs first, and biases


def _stored_layers(path: Path) -> tuple[list[list[Layer]], Layer]:
    """The convolutions, in one list for each stride that starts a stage, and then the head."""
    graph = onnx.load(path).graph
    values = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    stages: list[list[Layer]] = []
    made_by = {node.output[0]: node for node in graph.node}

    def tensor(name: str) -> Tensor:
        if name in values:
            return torch.tensor(values[name])
        whole, scale, zero = (tensor(part).float() for part in made_by[name].input)
        axis = next((a.i for a in made_by[name].attribute if a.name == "axis"), 0)
        return ((whole.movedim(axis, -1) - zero) * scale).movedim(-1, axis)

    for node in (node for node in graph.node if node.op_type == "Conv"):
        if next(a.ints[0] for a in node.attribute if a.name == "strides") > 1:
            stages.append([])
        stages[-1].append((tensor(node.input[1]), tensor(node.input[2])))
    named = {node.name: node for node in graph.node}
    product, norm = named["/head/head.0/MatMul"], named["/head/head.1/BatchNormalization"]
    gain, bias, mean, variance = map(tensor, norm.input[1:])
    gain = gain / (variance + 1e-5).sqrt()
    return stages, (tensor(product.input[1]).T * gain[:, None], bias - mean * gain)


def _stages(network: Features) -> Iterator[list[nn.Sequential]]:
    """Each convolution with its normalisation, grouped as `_stored_layers` groups them."""
    layers = [m for m in network.body.modules() if isinstance(m, nn.Sequential)]
    layers = [layer for layer in layers if isinstance(layer[0], nn.Conv2d)]
    starts = [i for i, layer in enumerate(layers) if layer[0].stride[0] > 1]
    for start, end in zip(starts, [*starts[1:], len(layers)], strict=True):
        yield layers[start:end]


def _adopt(layer: nn.Sequential, stored: Layer) -> None:
    """Give a layer's first channels the stored weights. They ignore any channel that is new."""
    weights, biases = stored
    outputs, inputs = weights.shape[:2]
    linear, norm = layer[:2]
    shrink = KERNEL_LENGTH / weights.flatten(1).norm(dim=1).clamp(min=1e-6)
    linear.weight[:outputs] = 0
    linear.weight[:outputs, :inputs] = (weights.movedim(0, -1) * shrink).movedim(-1, 0)

    def undo_normalisation(_: nn.Module, arguments: tuple[Tensor]) -> None:
        values = arguments[0].transpose(0, 1)[:outputs].flatten(1)
        norm.weight[:outputs] = (values.var(dim=1, correction=0) + norm.eps).sqrt() / shrink
        norm.bias[:outputs] = values.mean(dim=1) / shrink + biases
        hook.remove()

    hook = norm.register_forward_pre_hook(undo_normalisation)


@torch.no_grad()
def start_from(path: Path, network: Features, chips: np.ndarray) -> None:
    """Make `network` give the features of the ONNX file. `chips` are a usual batch."""
    for block in network.modules():
        if isinstance(block, Residual):  # one that the file lacks must add nothing, at first
            block.branch[1][1].weight.fill_(0.01)
    stages, head = _stored_layers(path)
    for layers, stored in zip(_stages(network), stages, strict=True):
        for layer, weights in zip(layers, stored, strict=False):
            _adopt(layer, weights)
    _adopt(network.head, head)
    network.train()(torch.tensor(chips).float()[:, None])
