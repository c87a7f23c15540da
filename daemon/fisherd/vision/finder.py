"""The detector's first stage: a quick look at the whole picture for places worth checking."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from fisherd.domain import Floats, Grey
from fisherd.vision.align import cut_patch, halve
from fisherd.vision.geometry import FINDER_FACE_SIZE, FINDER_STRIDE, Pose, finder_input
from fisherd.vision.network import WEIGHTS, Network
from fisherd.vision.turning import turned

LEAST_LOGIT = -1.4
LARGEST_FACE = 64  # on one level of the pyramid; the next is four times smaller
SMALL_PICTURE = 72  # at half size, a face in such a picture could be too small to find
# A larger level is searched in pieces, which bounds the network's memory. The margin is more than
# the network sees around a cell, and both are multiples of its coarsest stride.
PIECE, MARGIN = 768, 96
WINDOW, FACE_IN_WINDOW = 32, 20
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def _hit(maps: Floats, row: int, column: int, scale: int) -> tuple[float, Pose]:
    logit, x, y, log_size, tilt = maps[:, row, column].tolist()
    centre = complex(column + x + 0.5, row + y + 0.5) * FINDER_STRIDE * scale - (0.5 + 0.5j)
    return logit, Pose(centre, FINDER_FACE_SIZE * math.exp(log_size) * scale, tilt)


def _best_first(hits: list[tuple[float, Pose]]) -> list[Pose]:
    return [pose for _, pose in sorted(hits, key=lambda hit: -hit[0])]


class Finder:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._network = Network(weights / "finder.onnx")

    def __call__(self, image: Grey, least_logit: float = LEAST_LOGIT, turns: int = 0) -> list[Pose]:
        """Likely faces of about 26 pixels and more, the likeliest first, after these `turns`."""
        level, scale = (image, 1) if min(image.shape) < SMALL_PICTURE else (halve(image), 2)
        level = turned(level, turns)
        found: list[tuple[float, Pose]] = []
        while True:
            found += self._search(level, scale, least_logit)
            if min(level.shape) <= LARGEST_FACE * 0.8:
                return _best_first(found)
            level, scale = halve(halve(level)), 4 * scale

    def look_again(self, image: Grey, poses: Sequence[Pose]) -> list[Pose]:
        """Likely faces close to these poses, and tilted as they are, the likeliest first."""
        if not poses:
            return []
        views = [pose.to_patch(WINDOW, FACE_IN_WINDOW) for pose in poses]
        windows = np.concatenate([cut_patch(image, view, WINDOW, WINDOW) for view in views])
        batch = self._network(finder_input(windows).reshape(-1, 1, WINDOW, WINDOW))
        found = []
        for pose, view, maps in zip(poses, views, batch, strict=True):
            row, column = divmod(int(maps[0].argmax()), maps.shape[2])
            logit, best = _hit(maps, row, column, 1)
            centre, size = (best.centre - view.b) / view.a, best.size / abs(view.a)
            found.append((logit, Pose(centre, size, pose.tilt + best.tilt)))
        return _best_first([hit for hit in found if hit[0] > 0])

    def _search(self, level: Grey, scale: int, least_logit: float) -> list[tuple[float, Pose]]:
        below, beside = (-side % (2 * FINDER_STRIDE) for side in level.shape)
        if below or beside:
            level = cv2.copyMakeBorder(level, 0, below, 0, beside, cv2.BORDER_REPLICATE)
        maps = self._maps(level)
        if maps[0].max() < least_logit:
            return []
        peaks = maps[0] >= np.maximum(cv2.dilate(maps[0], _NEIGHBOURS), least_logit)
        cells = (divmod(at, peaks.shape[1]) for at in peaks.ravel().nonzero()[0].tolist())
        return [_hit(maps, row, column, scale) for row, column in cells]

    def _maps(self, level: Grey) -> Floats:
        """(5, rows, columns): each cell's logit, step to the centre, log size and tilt."""
        height, width = level.shape
        if level.size <= (PIECE + 2 * MARGIN) ** 2:
            return self._network(finder_input(level)[None, None])[0]  # type: ignore[no-any-return]
        pieces = [
            [self._piece(level, top, left) for left in range(0, width, PIECE)]
            for top in range(0, height, PIECE)
        ]
        return np.block(pieces)

    def _piece(self, level: Grey, top: int, left: int) -> Floats:
        above, before = min(top, MARGIN), min(left, MARGIN)
        maps = self._maps(
            level[top - above : top + PIECE + MARGIN, left - before : left + PIECE + MARGIN]
        )
        inner = maps[:, above // FINDER_STRIDE :, before // FINDER_STRIDE :]
        return inner[:, : PIECE // FINDER_STRIDE, : PIECE // FINDER_STRIDE]
