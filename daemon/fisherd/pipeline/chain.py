"""The chain from a picture to verdicts, as every mode takes it."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from fisherd.config.settings import ModelOptions, SourceSettings
from fisherd.domain import (
    Box,
    Description,
    Face,
    Faceprint,
    Frame,
    Match,
    Reason,
    Sample,
    Sighting,
    View,
)
from fisherd.pipeline.cuttings import Cutter
from fisherd.recognition.model import Model
from fisherd.tracking import vote
from fisherd.vision import features
from fisherd.vision.align import resize_to_chip
from fisherd.vision.detect import Detector
from fisherd.vision.quality import GATES, view_of
from fisherd.vision.turning import turned

Stopwatch = Callable[[str], AbstractContextManager[object]]
ANY_SOURCE = SourceSettings("any")
_STRETCH = 255 / 219  # from video's greys, 16 to 235, to the full range
_detector = cache(Detector)


def rotated(frame: Frame, degrees: int) -> Frame:
    """Turned clockwise by a multiple of 90 degrees, before it is `prepared`."""
    if not degrees:
        return frame
    size = frame.stretch_to
    if size and degrees != 180:
        size = size[1], size[0]
    image, upright = turned(frame.image, -degrees // 90), frame.in_colour
    in_colour = (lambda: upright().rotate(-degrees, expand=True)) if upright else None
    return replace(frame, image=image, stretch_to=size, in_colour=in_colour)


def prepared(frame: Frame) -> Frame:
    """With the full range of greys and square pixels, as the networks need it."""
    if frame.limited_range:
        image = cv2.addWeighted(frame.image, _STRETCH, frame.image, 0, -16 * _STRETCH)
        frame = replace(frame, image=image, limited_range=False)
    if not frame.stretch_to:
        return frame
    image = cv2.resize(frame.image, frame.stretch_to, interpolation=cv2.INTER_CUBIC)
    return replace(frame, image=image, stretch_to=None, stretched_from=frame.framing.size)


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


def allow_for_view(match: Match, unusable: Reason | None, weak: Reason | None) -> Match:
    """A poor view gets no name, and only a good one makes a stranger."""
    fault = unusable or (weak if match.verdict != "known" else None)
    if fault and (unusable or match.reason != "ambiguous"):
        return replace(match, verdict="uncertain", reason=fault)
    return match


def dismisses(first: Match, samples: Sequence[Sample]) -> bool:
    """Whether the first pass's answer stands, since full descriptions would give no name either."""
    is_clear = first.verdict == "stranger" and not any(sample.view.weak for sample in samples)
    return is_clear or all(sample.view.unusable for sample in samples)


@dataclass(frozen=True, eq=False)
class Recogniser:
    """A model with the networks that serve it. A reload swaps one of these."""

    observer: Observer
    model: Model
    model_id: str
    keeps_scenes: bool = False  # whether each sighting is to have its whole frame, to draw on
    keeps_pictures: bool = False  # whether each visit is to have its best view in colour

    def sample(self, view: View) -> Sample | None:
        """None if the model takes it for no face."""
        sample = self.observer.sample(view)
        if self.model.first_pass:
            return sample
        return sample if self.model.is_face(self.observer.complete(sample).features) else None

    def _match(self, model: Model, views: Sequence[Description], caution: float = 0.0) -> Match:
        with self.observer.stopwatch("match"):
            clarity = sum(view.clarity for view in views) / len(views)
            return model.match(np.array([view.features for view in views]), clarity, caution)

    def match(self, samples: Sequence[Sample], caution: float = 0.0) -> Match:
        """One answer from the full descriptions of several views of one face."""
        return self._match(self.model, list(map(self.observer.complete, samples)), caution)

    def first_answer(self, samples: Sequence[Sample]) -> Match:
        """By their glances alone, if the model has a first pass."""
        if not self.model.first_pass:
            return self.match(samples)
        return self._match(self.model.first_pass, [sample.glance for sample in samples])

    def answer(self, samples: Sequence[Sample]) -> Match:
        """For views that are judged only once, as a photo's is."""
        first = self.first_answer(samples)
        is_final = not self.model.first_pass or dismisses(first, samples)
        return first if is_final else self.match(samples)

    def photo(self, frame: Frame, source: SourceSettings = ANY_SOURCE) -> list[Sighting]:
        frame = rotated(frame, source.rotate)
        cutter, sightings = Cutter(frame, with_scene=self.keeps_scenes), []
        for sample in filter(None, map(self.sample, self.observer.views(frame, source))):
            view, clarity = sample.view, sample.glance.clarity
            match = allow_for_view(self.answer([sample]), view.unusable, view.weak)
            faceprint = self.faceprint([] if view.unusable else [sample])
            best = cutter.best_view(view, clarity) if self.keeps_pictures else None
            cutting = cutter.cut(view)
            sightings.append(cutting.sighting(match, self.model_id, faceprint, best, sample=sample))
        # By the box as it is reported, which the picture's edge may have cut.
        return sorted(sightings, key=lambda s: -math.prod(s.frame.source_box(s.view.face.box)[2:]))

    def faceprint(self, samples: Sequence[Sample]) -> Faceprint | None:
        """From the best described views. Only for a kept picture is a stranger described."""
        if self.keeps_pictures:
            for sample in vote.ballot(samples)[: vote.LEAST_BALLOT]:
                self.observer.complete(sample)
        ballot = vote.ballot([sample for sample in samples if sample.description])
        if not (ballot and self.observer.space):
            return None
        features, clarities = zip(*map(self.observer.complete, ballot), strict=True)
        mean = Description(np.mean(features, axis=0), sum(clarities) / len(ballot))
        return Faceprint(self.observer.space, mean, all(sample.view.weak for sample in samples))
