"""Boxes and landmarks for every picture: WIDER FACE's own boxes, and YuNet for the rest."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import scipy.io
from rich.progress import track

from training.cache import cached
from training.sets import SCENE_SETS, Entry, entries
from training.teachers import MIRRORED_LANDMARKS, YuNet, overlaps

PORTRAIT_SIDE = 144
PORTRAIT_BORDER = 24  # YuNet misses faces that fill the picture


@dataclass
class Labelled:
    """A grey picture, `scale` times the file's size, and its n faces. A portrait's is first."""

    entry: Entry
    grey: np.ndarray
    scale: float
    boxes: np.ndarray  # (n, 4)
    landmarks: np.ndarray  # (n, 5); NaN where unknown
    certain: np.ndarray  # (n,); the others count neither as faces nor as background
    covered: np.ndarray  # (n,); 0, 1 or NaN


def _shrunk(path: Path, side: int) -> tuple[np.ndarray, float]:
    bgr = cv2.imread(str(path))
    scale = min(1.0, side / max(bgr.shape))
    return cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale


def _portrait(entry: Entry, yunet: YuNet) -> Labelled | None:
    bgr, scale = _shrunk(entry.path, PORTRAIT_SIDE + 48 * (entry.set_name in ("lfw", "ytf")))
    border = 0 if entry.set_name == "lfw" else PORTRAIT_BORDER
    padded = cv2.copyMakeBorder(bgr, *[border] * 4, cv2.BORDER_CONSTANT, value=(110, 110, 110))
    boxes, landmarks, scores = yunet(padded)
    mirror_boxes, mirror_landmarks, _ = yunet(cv2.flip(padded, 1))
    if not len(boxes) or not len(mirror_boxes):
        return None
    off_centre = np.hypot(*(boxes[:, :2] + boxes[:, 2:] / 2 - np.array(padded.shape[1::-1]) / 2).T)
    order = np.argsort(off_centre / boxes[:, 3])
    boxes, landmarks, scores = boxes[order], landmarks[order], scores[order]
    mirror_boxes[:, 0] = padded.shape[1] - mirror_boxes[:, 0] - mirror_boxes[:, 2]
    twin = overlaps(boxes[0], mirror_boxes).argmax()
    twin_landmarks = padded.shape[1] - 1 - mirror_landmarks[twin, MIRRORED_LANDMARKS].conj()
    if scores[0] < 0.7 or np.abs(twin_landmarks - landmarks[0]).mean() > 0.1 * boxes[0, 3]:
        return None
    boxes[0], landmarks[0] = (
        (boxes[0] + mirror_boxes[twin]) / 2,
        (landmarks[0] + twin_landmarks) / 2,
    )
    boxes[:, :2] -= border
    landmarks -= border * (1 + 1j)
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    return Labelled(entry, grey, scale, boxes, landmarks, scores >= 0.7, np.zeros(len(boxes)))


def _wider_truth(folder: Path) -> dict[str, np.ndarray]:
    """File stem -> rows of x, y, width, height, invalid, occlusion (0 to 2)."""
    mat = scipy.io.loadmat(folder / "wider_face_train.mat")
    keys = ("file_list", "face_bbx_list", "invalid_label_list", "occlusion_label_list")
    return {
        name[0]: np.column_stack(columns).astype(float)
        for event in zip(*(mat[key][:, 0] for key in keys), strict=True)
        for name, *columns in zip(*(part[:, 0] for part in event), strict=True)
    }


def _scene(entry: Entry, yunet: YuNet, truth: np.ndarray) -> Labelled:
    bgr, scale = _shrunk(entry.path, 2048 if entry.set_name == "wider" else 640)
    truth = truth[truth[:, 2:4].min(axis=1) > 0]
    boxes = truth[:, :4] * scale
    landmarks = np.full((len(boxes), 5), complex(np.nan, np.nan))
    unlisted = []
    for box, points, score in zip(*yunet(bgr), strict=True):
        overlap = overlaps(box, boxes)
        if overlap.max(initial=0) < 0.3 and score > 0.75:
            unlisted.append(box)
        elif overlap.max(initial=0) > 0.55 and score > 0.7:
            landmarks[overlap.argmax()] = points
    more = (0, len(unlisted))
    return Labelled(
        entry,
        cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY),
        scale,
        np.vstack([boxes, *unlisted]),
        np.pad(landmarks, (more, (0, 0)), constant_values=np.nan),
        np.pad(truth[:, 4] == 0, more),
        np.pad(np.array([0, np.nan, 1])[truth[:, 5].astype(int)], more),
    )


def labelled(pictures: Path, teachers: Path, work: Path, set_name: str) -> list[Labelled]:
    """One set's labels, without its test split. They are made once and kept in `work`."""

    def make() -> list[Labelled]:
        yunet = YuNet(teachers)
        todo = [entry for entry in entries(pictures, set_name) if entry.split != "test"]
        steps = track(todo, f"Labelling {set_name}")
        if set_name in SCENE_SETS:
            truth = _wider_truth(pictures / set_name) if set_name == "wider" else {}
            return [_scene(e, yunet, truth.get(e.path.stem, np.zeros((0, 6)))) for e in steps]
        return [found for entry in steps if (found := _portrait(entry, yunet))]

    return cached(work / f"labels-{set_name}.pickle", make)
