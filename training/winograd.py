"""A 3x3 convolution in a fifth of the multiplications, for training on a processor.

Each 7x6 tile of the output is a product of polynomials, so it can be had from their values at 9x8
points (Toom, Cook and Winograd). Every step is a matrix product, which PyTorch can differentiate.
"""

import numpy as np
import torch
from torch import Tensor, nn

TILE = (7, 6)


def _transforms(length: int, tile: int) -> tuple[Tensor, ...]:
    """For all the tiles of one axis: input to points, kernel to points, and points to output."""
    angles = np.pi * np.arange(tile + 2)[:, None] / (tile + 2)

    def values_at_points(terms: int) -> np.ndarray:
        return np.sin(angles) ** np.arange(terms) * np.cos(angles) ** np.arange(terms)[::-1]

    tiles, padded = length // tile, np.eye(length + 2, length, -1)
    forward = np.linalg.inv(values_at_points(tile + 2)).T
    matrices = (
        np.vstack([forward @ padded[i * tile : (i + 1) * tile + 2] for i in range(tiles)]),
        np.tile(values_at_points(3), (tiles, 1)),
        np.kron(np.eye(tiles), values_at_points(tile).T),
    )
    return tuple(torch.tensor(matrix, dtype=torch.float32).contiguous() for matrix in matrices)


def _along_both(down: Tensor, across: Tensor, x: Tensor) -> Tensor:
    """(n, height, width, channels), with one matrix applied down it and one across it."""
    count, height, width, channels = x.shape
    if height * width <= 72:  # one product is quicker, though it is more arithmetic
        both = torch.kron(down, across).expand(count, -1, -1)
        x = torch.bmm(both, x.reshape(count, height * width, channels))
    else:
        x = torch.bmm(down.expand(count, -1, -1), x.reshape(count, height, width * channels))
        x = x.view(-1, width, channels)
        x = torch.bmm(across.expand(len(x), -1, -1), x)
    return x.view(count, len(down), len(across), channels)


class QuickConv(nn.Conv2d):
    """As `nn.Conv2d` with a 3x3 kernel and no bias. `sides` are its input's, in whole tiles."""

    def __init__(self, channels: int, sides: tuple[int, int]) -> None:
        super().__init__(channels, channels, 3, padding=1, bias=False)
        self._matrices = tuple(zip(*map(_transforms, sides, TILE), strict=True))

    def forward(self, x: Tensor) -> Tensor:
        # Half precision would not survive the transforms, and is quick without them.
        if not self.training or torch.is_autocast_enabled(x.device.type):
            return super().forward(x)
        channels, (inputs, kernels, outputs) = self.in_channels, self._matrices
        points = _along_both(*inputs, x.permute(0, 2, 3, 1))
        weights = torch.kron(*kernels) @ self.weight.permute(2, 3, 1, 0).reshape(9, -1)
        products = torch.bmm(
            points.flatten(1, 2).transpose(0, 1), weights.view(-1, channels, channels)
        )
        products = products.transpose(0, 1).unflatten(1, points.shape[1:3])
        return _along_both(*outputs, products).permute(0, 3, 1, 2)
