"""The face detector: the finder proposes, and the checker confirms, measures and follows."""

import math
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from fisherd.domain import SURELY_A_FACE, Box, Face, Grey
from fisherd.vision import turning
from fisherd.vision.align import cut_patch
from fisherd.vision.finder import Finder
from fisherd.vision.geometry import CHECKER_SIDE, CHECKER_UNIT, Pose, Poses, tilt_of
from fisherd.vision.network import WEIGHTS, Network

LEAST_CONFIDENCE = 0.9
WORTH_A_SECOND_LOOK = 0.3
CONVINCING = 0.999  # a face that has a photo turned; things are hardly ever this sure
SURELY_UPRIGHT = 0.9999  # one that is upside down is hardly ever this sure
# How many of the finder's best places are looked at each other way up.
LEAST_HINTS, PIXELS_A_HINT = 6, 80_000
QUICKLY_SEARCHED = 256 * 256  # pixels; such a picture is simply searched every way
QUARTER = math.pi / 2


def _probability(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)


def _pose(face: Face) -> Pose:
    return Pose(face.box.centre, face.box.size, tilt_of(face.landmarks))


def _distinct(faces: list[Face]) -> list[Face]:
    if len(faces) < 2:
        return faces
    faces = sorted(faces, key=lambda face: -face.confidence)
    centres = np.array([face.box.centre for face in faces])
    sides = np.array([max(face.box.width, face.box.height) for face in faces])
    kept = np.zeros(len(faces), bool)
    for n, face in enumerate(faces):
        close = np.flatnonzero(kept & (abs(centres - centres[n]) < sides + sides[n]))
        kept[n] = all(face.box.overlap(faces[other].box) < 0.6 for other in close)
    return list(compress(faces, kept))


def _surest_upright(faces: list[Face], turns: int = 0) -> float:
    """The highest confidence among the faces that would stand upright after these turns."""
    tilts = ((face, math.cos(tilt_of(face.landmarks) - turns * QUARTER)) for face in faces)
    return max((face.confidence for face, cosine in tilts if cosine > 0.7), default=0.0)


def _weight(faces: list[Face]) -> float:
    """How much these faces say for the way up in which they were found."""
    return sum(math.log((1 - LEAST_CONFIDENCE) / max(1 - face.confidence, 1e-6)) for face in faces)


class Detector:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._find = Finder(weights)
        self._checker = Network(weights / "checker.onnx")

    def detect(self, image: Grey, known: Sequence[Face] = ()) -> list[Face]:
        """Every face, largest first. Those `known` from the last frame are followed."""
        return self._confirm(image, self._candidates(image, known), len(known))

    def detect_any_way_up(self, image: Grey) -> list[Face]:
        """As `detect`, in a photo that may lie on its side. Places are in the photo as given."""
        candidates = self._candidates(image)
        faces = self._confirm(image, candidates, 0)
        if _surest_upright(faces) >= SURELY_UPRIGHT:
            return faces
        if not (turns := self._likely_turns(image, candidates)):
            return faces
        turned = self.detect(turning.turned(image, turns))
        if _weight(turned) <= _weight(faces):
            return faces
        turned = [turning.face_back(face, turns, image) for face in turned]
        others = [
            face
            for face in faces
            if face.confidence >= SURELY_A_FACE and not any(face.box.overlap(t.box) for t in turned)
        ]
        return sorted(turned + others, key=lambda face: -face.box.size)

    def _likely_turns(self, image: Grey, candidates: list[Pose]) -> int:
        """The quarter turns that show a convincing face, or 0.

        The finder still stirs at a face that is upside down. So the upright search's `candidates`,
        and those of one search from the side, cover all four ways at half the cost.
        """
        most = max(LEAST_HINTS, image.size // PIXELS_A_HINT)
        if image.size <= QUICKLY_SEARCHED:
            poses = [pose for turns in (1, 2, 3) for pose in self._find_turned(image, turns)[:1]]
        else:
            from_the_side = self._find_turned(image, 1)[:most]
            ways = (1, from_the_side), (2, candidates[:most]), (3, from_the_side)
            hints = [pose._replace(tilt=turns * QUARTER) for turns, own in ways for pose in own]
            poses = self._find.look_again(image, hints)[: most // 2]
        best = CONVINCING, 0
        for pose in poses:
            turns = round(pose.tilt / QUARTER) % 4
            best = max(best, (_surest_upright(self._confirm(image, [pose], 0), turns), turns))
        return best[1]

    def _find_turned(self, image: Grey, turns: int) -> list[Pose]:
        back = turning.back(turns, image)
        return [
            Pose(back.a * pose.centre + back.b, pose.size, pose.tilt + turns * QUARTER)
            for pose in self._find(image, turns=turns)
        ]

    def follow(self, image: Grey, known: Sequence[Face]) -> list[Face]:
        """Where the last frame's faces are now, without a search for new ones."""
        return self._confirm(image, [_pose(face) for face in known], len(known))

    def _candidates(self, image: Grey, known: Sequence[Face] = ()) -> list[Pose]:
        poses = [_pose(face) for face in known]
        listed = Poses(poses)
        for pose in self._find(image):
            if not listed.has_near(pose):
                listed.add(pose)
                poses.append(pose)
        return poses

    def _confirm(self, image: Grey, poses: list[Pose], followed: int) -> list[Face]:
        """The first poses are of `followed` faces, which the checker has centred before."""
        faces: list[Face] = []
        taken = Poses()
        for number, pose in enumerate(poses):
            # Two levels of the pyramid often find the same face.
            if taken.has_near(pose, tolerance=1.5):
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
                taken.add(_pose(face))
        return sorted(_distinct(faces), key=lambda face: -face.box.size)

    def _check(self, image: Grey, pose: Pose) -> Face:
        to_patch = pose.to_checker()
        patch = cut_patch(image, to_patch, CHECKER_SIDE, CHECKER_SIDE)
        output = self._checker(patch.astype(np.float32)[None, None])[0].astype(float)
        logit, covered, blur, noise, log_width, log_height = output[:6].tolist()
        points = output[6:].view(complex) * (CHECKER_UNIT / to_patch.a) + pose.centre
        centre = complex(points[0])
        width, height = pose.size * math.exp(log_width), pose.size * math.exp(log_height)
        box = Box(centre.real - width / 2, centre.imag - height / 2, width, height)
        return Face(box, points[1:], _probability(logit), _probability(covered), blur, noise / 3)
