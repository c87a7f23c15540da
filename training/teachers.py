"""The two public networks that ours learn from."""

from pathlib import Path

import cv2
import numpy as np

from fisherd.vision.align import cut_patch, fit_similarity
from fisherd.vision.network import Network

MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
INTEL_LANDMARKS = 128 * np.array(
    [0.3156 + 0.4616j, 0.6826 + 0.4616j, 0.5003 + 0.6405j, 0.3495 + 0.8247j, 0.6534 + 0.8247j]
)


def overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Intersection over union of one x, y, width, height box with each of (n, 4)."""
    sides = np.minimum(box[:2] + box[2:], boxes[:, :2] + boxes[:, 2:])
    shared = (sides - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)
    return shared / (box[2:].prod() + boxes[:, 2:].prod(axis=1) - shared + 1e-9)


class YuNet:
    def __init__(self, teachers: Path) -> None:
        self._network = Network(teachers / "yunet_n_dynamic.onnx")

    def __call__(self, bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes (n, 4), landmarks (n, 5) and scores (n,), each averaged over its raw hits."""
        height, width = bgr.shape[:2]
        padded = cv2.copyMakeBorder(bgr, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
        out = self._network.all_outputs(cv2.dnn.blobFromImage(padded))
        levels = []
        for level, stride in enumerate((8, 16, 32)):
            kind, present, box, points = (out[level + 3 * i][0] for i in range(4))
            score = np.sqrt((kind * present).clip(0))[:, 0]
            hit = np.flatnonzero(score > 0.4)
            cell = np.stack(np.divmod(hit, padded.shape[1] // stride)[::-1], axis=1)
            sides = np.exp(box[hit, 2:]) * stride
            corner = (cell + box[hit, :2]) * stride - sides / 2
            marks = (points[hit] + np.tile(cell, 5)) * stride
            levels.append(np.column_stack([corner, sides, marks, score[hit]]))
        hits, faces = np.vstack(levels), []
        while len(hits):
            best = hits[hits[:, 14].argmax()]
            overlap = overlaps(best[:4], hits[:, :4])
            same = hits[overlap > 0.6]
            faces.append([*np.average(same[:, :14], axis=0, weights=same[:, 14] ** 4), best[14]])
            hits = hits[overlap < 0.3]
        rows = np.array(faces).reshape(-1, 15)
        return rows[:, :4], rows[:, 4:14:2] + 1j * rows[:, 5:14:2], rows[:, 14]


class IntelFeatures:
    def __init__(self, teachers: Path) -> None:
        self._network = Network(teachers / "face-reidentification-retail-0095.onnx")

    def __call__(self, picture: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """256 values of unit length, from a grey or BGR picture."""
        crop = cut_patch(picture, fit_similarity(landmarks, INTEL_LANDMARKS), 128, 128)
        if crop.ndim == 2:
            crop = cv2.cvtColor(crop, cv2.COLOR_GRAY2BGR)
        values = self._network(cv2.dnn.blobFromImage(crop)).ravel()
        return values / np.linalg.norm(values)
