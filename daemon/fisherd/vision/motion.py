"""Whether a camera's picture has changed enough to be worth a look."""

from collections.abc import Sequence

import cv2
import numpy as np

from fisherd.domain import Grey, Region
from fisherd.vision.align import halve

CELL = 16  # pixels; a small face covers a few cells
LEAST_CHANGE = 5  # grey levels in a cell's mean: above sensor noise, below a face


class Motion:
    def __init__(self) -> None:
        self._reference: Grey = np.zeros(0, np.uint8)

    def changed(self, image: Grey, ignore: Sequence[Region]) -> bool:
        """Against the last changed picture, so that slow movement adds up."""
        width, height = (4 * max(1, side // CELL) for side in image.shape[::-1])
        cells = halve(halve(cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST)))
        rows, columns = cells.shape
        for x, y, wide, high in ignore:
            top, bottom = round(y * rows), round((y + high) * rows)
            cells[top:bottom, round(x * columns) : round((x + wide) * columns)] = 0
        before = self._reference
        if before.shape == cells.shape and cv2.norm(cells, before, cv2.NORM_INF) <= LEAST_CHANGE:
            return False
        self._reference = cells
        return True
