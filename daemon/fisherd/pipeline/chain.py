"""The chain from a picture to verdicts, as every mode takes it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fisherd.config.settings import SourceSettings
from fisherd.domain import (
    Description,
    Faceprint,
    Frame,
    Match,
    Reason,
    Sample,
    Sighting,
    View,
)
from fisherd.pipeline.cuttings import Cutter
from fisherd.pipeline.frames import rotated
from fisherd.pipeline.observer import ANY_SOURCE, Observer
from fisherd.recognition.model import Model
from fisherd.tracking import vote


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
        total = sum(features[1:], features[0])
        mean = Description(total / len(ballot), sum(clarities) / len(ballot))
        return Faceprint(self.observer.space, mean, all(sample.view.weak for sample in samples))
