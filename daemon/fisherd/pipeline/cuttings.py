"""Cutting from a frame the little that a sighting needs, so that the frame can be freed."""

import time
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from fisherd.domain import (
    Array,
    BestView,
    Box,
    Face,
    Faceprint,
    Frame,
    Framing,
    Grey,
    Match,
    Pictures,
    Sample,
    Sighting,
    View,
)
from fisherd.errors import MediaError
from fisherd.media import pictures
from fisherd.vision.align import halve
from fisherd.vision.turning import turned

FACE_SIDE, SCENE_SIDE = 280, 1280
BETTER = 1.15  # times the quality of the best view so far; colour costs too much for less
LARGE_ENOUGH = 160  # pixels; a larger face is no better to look at


def quality_of(view: View, clarity: float) -> float:
    """How good a view is to look at and to enrol. Each gate that it fails counts against it."""
    faults = sum(map(bool, (view.unusable, view.weak, view.unfit)))
    return clarity * min(view.face.box.size, LARGE_ENOUGH) * 0.5**faults


def _at_most(image: Array, side: int) -> Array:
    """A copy, so that it keeps no larger picture alive."""
    if (times := max(image.shape[:2]) / side) <= 1:
        return image.copy()
    while times >= 2 and min(image.shape[:2]) >= 2:  # much quicker than one uneven step
        image, times = halve(image), times / 2
    height, width = (max(1, round(each / times)) for each in image.shape[:2])
    return cv2.resize(image, (width, height))


def _jpeg(picture: Image.Image, side: int, quality: int) -> bytes:
    small = _at_most(np.asarray(picture), side)  # several times as quick as Pillow
    return pictures.to_jpeg(Image.fromarray(small), side, quality)


def face_crop(image: Grey, face: Face) -> Grey:
    """Upright, with room for the face to be found again."""
    left, top, right, bottom = pictures.around(face.box, image.shape[1], image.shape[0])
    return turned(image[top:bottom, left:right], face.turns)


class Scene:
    """A frame at a size to look at. It is encoded once, and only if someone in it is announced."""

    def __init__(self, image: Grey) -> None:
        self._image = _at_most(image, SCENE_SIDE)

    @cached_property
    def jpeg(self) -> bytes:
        return pictures.to_jpeg(Image.fromarray(self._image), SCENE_SIDE, 85)


class Cutting(NamedTuple):
    """One view of a face, with its pictures."""

    framing: Framing
    view: View
    face: Grey
    scene: Scene | None

    def sighting(
        self,
        match: Match,
        model: str,
        faceprint: Faceprint | None,
        best: BestView | None,
        track: int | None = None,
        sample: Sample | None = None,
    ) -> Sighting:
        kept = Pictures(self.face, self.scene.jpeg if self.scene else None, best)
        return Sighting(self.framing, kept, self.view, match, model, track, faceprint, sample)


class Cutter:
    """Makes the cuttings of one frame, which share its scene."""

    def __init__(self, frame: Frame, *, with_scene: bool) -> None:
        self.frame, self._with_scene = frame, with_scene

    @cached_property
    def _scene(self) -> Scene | None:
        return Scene(self.frame.image) if self._with_scene else None

    @cached_property
    def _colour(self) -> Image.Image:
        with suppress(MediaError):  # as when memory is short; the faces were found all the same
            return pictures.colour_of(self.frame)
        return Image.fromarray(self.frame.image)

    @cached_property
    def _colour_scene(self) -> bytes:
        return _jpeg(self._colour, SCENE_SIDE, 80)

    def best_view(self, view: View, clarity: float, so_far: BestView | None = None) -> BestView:
        """This view in colour, unless it is no clear gain on the best `so_far`."""
        quality = quality_of(view, clarity)
        if so_far and quality <= BETTER * so_far.quality:
            return so_far
        (x, y, wide, high), (width, height) = view.face.box, self.frame.framing.size
        place = x / width, y / height, wide / width, high / height
        size = self._colour.size
        box = Box(*(share * side for share, side in zip(place, size * 2, strict=True)))
        face = self._colour.crop(pictures.around(box, *size))
        face = face.rotate(90 * view.face.turns, expand=True)
        jpegs = _jpeg(face, FACE_SIDE, 92), self._colour_scene
        return BestView(*jpegs, place, quality, not view.unfit, time.monotonic())

    def cut(self, view: View) -> Cutting:
        face = _at_most(face_crop(self.frame.image, view.face), FACE_SIDE)
        return Cutting(self.frame.framing, view, face, self._scene)
