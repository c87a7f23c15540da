"""From a frame to its faces, their chips and their features."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from fisherd.config.settings import ModelOptions, SourceSettings
from fisherd.domain import (
    Box,
    Description,
    Face,
    Frame,
    Sample,
    View,
)
from fisherd.vision import features
from fisherd.vision.align import resize_to_chip
from fisherd.vision.detect import Detector
from fisherd.vision.quality import GATES, view_of

Stopwatch = Callable[[str], AbstractContextManager[object]]
ANY_SOURCE = SourceSettings("any")
_detector = cache(Detector)


def is_wanted(face: Face, frame: Frame, source: SourceSettings) -> bool:
    height, width = frame.image.shape
    x, y = face.box.centre.real / width, face.box.centre.imag / height
    return face.box.size * frame.shrunk >= source.min_face and not any(
        left <= x <= left + wide and top <= y <= top + high
        for left, top, wide, high in source.ignore
    )


class Observer:
    """The part of the chain that needs no enrolled people: faces, chips and features."""

    def __init__(
        self, options: ModelOptions, weights: Sequence[Path], stopwatch: Stopwatch = nullcontext
    ) -> None:
        self.kind = features.resolve(options.features, weights)
        self.stopwatch = stopwatch
        self._describer = features.describer(self.kind, weights)
        self.detects = options.detector != "none"
        self._detector = _detector() if self.detects else None

    @cached_property
    def space(self) -> str | None:
        """Names the features, if they are learnt ones, which tell people apart with no model."""
        if self.kind == "pixels":
            return None
        return f"{self.kind} {features.weights_id(self.kind)}" + " uncut" * (not self.detects)

    def faces(self, frame: Frame, known: Sequence[Face] = (), *, search: bool = True) -> list[Face]:
        if self._detector is None:
            height, width = frame.image.shape
            return [Face(Box(0, 0, width, height), np.zeros(5, complex), 1.0)]
        with self.stopwatch("detect"):
            return (self._detector.detect if search else self._detector.follow)(frame.image, known)

    def view(self, frame: Frame, face: Face) -> View:
        with self.stopwatch("align"):
            if self._detector is None:
                return View(face, resize_to_chip(frame.image))
            return view_of(frame, face, GATES[self.kind])

    def views(self, frame: Frame, source: SourceSettings = ANY_SOURCE) -> list[View]:
        """Of the faces in a photo, whichever way up it is stored."""
        if self._detector is None:
            faces = self.faces(frame)
        else:
            with self.stopwatch("detect"):
                faces = self._detector.detect_any_way_up(frame.image)
        return [self.view(frame, face) for face in faces if is_wanted(face, frame, source)]

    def describe(self, view: View) -> Description:
        with self.stopwatch("features"):
            return self._describer(view.chip)

    def sample(self, view: View) -> Sample:
        with self.stopwatch("features"):
            glance = self._describer.glance(view.chip)
        return Sample(view, glance, None if self._describer.complete else glance)

    def complete(self, sample: Sample) -> Description:
        """Its full description, which is made now if it has none yet."""
        if not sample.description and self._describer.complete:
            with self.stopwatch("features"):
                sample.description = self._describer.complete(sample.view.chip, sample.glance)
        return sample.description or sample.glance
