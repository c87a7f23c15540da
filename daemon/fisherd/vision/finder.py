"""The detector's first stage: a quick look at the whole picture for places worth checking."""

import math
from pathlib import Path

import cv2
import numpy as np

from fisherd.domain import Grey
from fisherd.vision.align import halve
from fisherd.vision.geometry import FINDER_FACE_SIZE, FINDER_STRIDE, Pose, finder_input
from fisherd.vision.network import WEIGHTS, Network

LEAST_LOGIT = -1.4
LARGEST_FACE = 64  # on one level of the pyramid; the next is four times smaller
SMALL_PICTURE = 72  # at half size, a face in such a picture could be too small to find
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Finder:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._network = Network(weights / "finder.onnx")

    def __call__(self, image: Grey, least_logit: float = LEAST_LOGIT) -> list[Pose]:
        """Likely faces of about 26 pixels and more, the likeliest first."""
        found: list[tuple[float, Pose]] = []
        level, scale = (image, 1) if min(image.shape) < SMALL_PICTURE else (halve(image), 2)
        while True:
            found += self._search(level, scale, least_logit)
            if min(level.shape) <= LARGEST_FACE * 0.8:
                return [pose for _, pose in sorted(found, key=lambda hit: -hit[0])]
            level, scale = halve(halve(level)), 4 * scale

    def _search(self, level: Grey, scale: int, least_logit: float) -> list[tuple[float, Pose]]:
        below, beside = (-side % (2 * FINDER_STRIDE) for side in level.shape)
        padded = cv2.copyMakeBorder(level, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        maps = self._network(finder_input(padded)[None, None])[0]
        peaks = maps[0] >= np.maximum(cv2.dilate(maps[0], _NEIGHBOURS), least_logit)
        found = []
        for row, column in zip(*peaks.nonzero(), strict=True):
            logit, x, y, log_size, tilt = maps[:, row, column].tolist()
            cell = complex(column + x + 0.5, row + y + 0.5)
            centre = cell * FINDER_STRIDE * scale - (0.5 + 0.5j)
            found.append((logit, Pose(centre, FINDER_FACE_SIZE * math.exp(log_size) * scale, tilt)))
        return found
