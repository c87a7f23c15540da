"""The networks' shapes."""

import torch
from torch import Tensor, nn

from training.winograd import QuickConv


def conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    padding = (size - stride + 1) // 2
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int, sides: tuple[int, int] | None = None) -> None:
        super().__init__()
        self.branch = nn.Sequential(conv(channels, channels), conv(channels, channels)[:2])
        if sides:
            self.branch[0][0], self.branch[1][0] = (QuickConv(channels, sides) for _ in range(2))
        nn.init.constant_(self.branch[1][1].weight, 0.2)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.branch(x))


class Standardise(nn.Module):
    """Removes each patch's brightness and contrast."""

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean((2, 3), keepdim=True)
        return centred / ((centred * centred).mean((2, 3), keepdim=True) + 1).sqrt()


class Finder(nn.Module):
    """A picture -> a stride-8 map of: logit, step to the centre (2), log size, tilt."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv(1, 32, 4, 6), conv(32, 32, 2), conv(32, 32))
        self.coarse = nn.Sequential(
            conv(32, 64, 2), conv(64, 64), conv(64, 32, size=1), nn.Upsample(scale_factor=2)
        )
        self.mix = conv(32, 32)
        self.head = nn.Conv2d(32, 5, 1)
        self.head.bias.data[0] = -4

    def forward(self, x: Tensor) -> Tensor:
        fine = self.fine(x)
        mixed = self.mix(fine + self.coarse(fine))
        with torch.autocast(x.device.type, enabled=False):
            return self.head(mixed.float())


class Checker(nn.Module):
    """A 48x48 patch -> logit, covered logit, blur, noise, log sides (2), centre, 5 landmarks."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Standardise(),
            conv(1, 32, 2, 4),
            conv(32, 48, 2),
            conv(48, 48),
            conv(48, 80, 2),
            Residual(80),
            conv(80, 96, 2),
            nn.Flatten(),
            nn.Linear(96 * 9, 192, bias=False),
            nn.BatchNorm1d(192),
            nn.ReLU(),
        )
        self.head = nn.Linear(192, 18)

    def forward(self, x: Tensor) -> Tensor:
        summary = self.body(x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round the landmarks
            return self.head(summary.float())


class Features(nn.Module):
    """A chip -> 256 values, and its clarity: how near to the teacher's they are likely to be."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            Standardise(),
            conv(1, 32, 2, 5),
            conv(32, 80, 2),
            *(Residual(80, (14, 12)) for _ in range(2)),
            conv(80, 160, 2),
            *(Residual(160, (7, 6)) for _ in range(4)),
            conv(160, 224, 2),
            conv(224, 224),
            nn.Flatten(),
        )
        self.head = nn.Sequential(nn.Linear(224 * 12, 256, bias=False), nn.BatchNorm1d(256))
        self.clarity = nn.Sequential(
            nn.Linear(224 * 12, 32, bias=False), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        summary = self.body(x)
        return torch.cat([self.head(summary), self.clarity(summary).sigmoid()], dim=1)
