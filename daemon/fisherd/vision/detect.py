"""The face detector: the finder proposes, and the checker confirms, measures and follows."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fisherd.domain import SURELY_A_FACE, Box, Face, Grey
from fisherd.vision.align import cut_patch
from fisherd.vision.finder import Finder
from fisherd.vision.geometry import CHECKER_CENTRE, CHECKER_SIDE, CHECKER_UNIT, Pose, tilt_of
from fisherd.vision.network import WEIGHTS, Network

LEAST_CONFIDENCE = 0.9
WORTH_A_SECOND_LOOK = 0.3
MOST_CANDIDATES = 600


def _probability(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def _pose(face: Face) -> Pose:
    return Pose(face.box.centre, face.box.size, tilt_of(face.landmarks))


def _distinct(faces: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.confidence):
        if all(face.box.overlap(other.box) < 0.6 for other in kept):
            kept.append(face)
    return kept


class Detector:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._find = Finder(weights)
        self._checker = Network(weights / "checker.onnx")

    def detect(self, image: Grey, known: Sequence[Face] = ()) -> list[Face]:
        """Every face, largest first. Those `known` from the last frame are followed."""
        poses = [_pose(face) for face in known]
        for pose in self._find(image)[:MOST_CANDIDATES]:
            if not any(pose.is_near(other) for other in poses):
                poses.append(pose)
        return self._confirm(image, poses, len(known))

    def follow(self, image: Grey, known: Sequence[Face]) -> list[Face]:
        """Where the last frame's faces are now, without a search for new ones."""
        return self._confirm(image, [_pose(face) for face in known], len(known))

    def _confirm(self, image: Grey, poses: list[Pose], followed: int) -> list[Face]:
        """The first poses are of `followed` faces, which the checker has centred before."""
        faces: list[Face] = []
        taken: list[Pose] = []
        for number, pose in enumerate(poses):
            # Two levels of the pyramid often find the same face.
            if any(pose.is_near(other, tolerance=1.5) for other in taken):
                continue
            face = self._check(image, pose)
            if face.confidence < WORTH_A_SECOND_LOOK:
                continue
            # The checker is most exact on a face that is already centred and upright.
            enough = LEAST_CONFIDENCE if number < followed else SURELY_A_FACE
            if face.confidence < enough or not _pose(face).is_near(pose, tolerance=0.3):
                face = self._check(image, _pose(face))
            centre = face.box.centre
            inside = 0 <= centre.real < image.shape[1] and 0 <= centre.imag < image.shape[0]
            if inside and face.confidence >= LEAST_CONFIDENCE:
                faces.append(face)
                taken.append(_pose(face))
        return sorted(_distinct(faces), key=lambda face: -face.box.size)

    def _check(self, image: Grey, pose: Pose) -> Face:
        to_patch = pose.to_checker()
        patch = cut_patch(image, to_patch, CHECKER_SIDE, CHECKER_SIDE)
        output = self._checker(patch.astype(np.float32)[None, None])[0].astype(float)
        logit, covered, blur, noise, log_width, log_height = output[:6].tolist()
        points = to_patch.inverse().apply(output[6:].view(complex) * CHECKER_UNIT + CHECKER_CENTRE)
        centre = complex(points[0])
        width, height = pose.size * math.exp(log_width), pose.size * math.exp(log_height)
        box = Box(centre.real - width / 2, centre.imag - height / 2, width, height)
        return Face(box, points[1:], _probability(logit), _probability(covered), blur, noise / 3)
