"""One verdict from all of a track's views."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fisherd.domain import Floats, Match, Reason, View

MOST_VIEWS = 32
QUICK_VIEWS = 6
GOOD_VIEWS_FOR_A_STRANGER = 4
SECONDS_FOR_A_STRANGER = 1.0


@dataclass(eq=False)
class Sample:
    view: View
    features: Floats


@dataclass(eq=False)
class Evidence:
    """An even sample of the views of the whole visit, in bounded memory."""

    samples: list[Sample] = field(default_factory=list)
    faults: Counter[Reason] = field(default_factory=Counter)
    latest: View | None = None
    odd_ones: int = 0  # views in a row that look like someone else
    looked_at: float = float("-inf")
    confirmed_at: float = 0.0
    match: Match | None = None  # what the samples say now
    announced: Match | None = None
    _offered: int = 0
    _stride: int = 1

    def add(self, sample: Sample) -> None:
        if self._offered % self._stride == 0:
            self.samples.append(sample)
        self._offered += 1
        if len(self.samples) > MOST_VIEWS:
            self.samples, self._stride = self.samples[::2], 2 * self._stride

    def ballot(self) -> list[Sample]:
        """The views that vote: picked by their quality alone, never by how well they match."""
        good = [sample for sample in self.samples if not sample.view.weak]
        return good if len(good) >= 3 else self.samples

    def wait(self) -> float:
        """Seconds from one look to the next."""
        if self.odd_ones or (not self.announced and len(self.samples) < QUICK_VIEWS):
            return 0.0
        return 1.0 if self.announced else 0.3

    def is_due(self, now: float, haste: float = 1.0) -> bool:
        return now - self.looked_at >= haste * self.wait() - 1e-3


def caution(views: int) -> float:
    """How far to raise the threshold, since a track is judged again at every new view."""
    return {1: 2.0, 2: 1.0}.get(views, 0.4)


def verdict_to_announce(evidence: Evidence, seconds: float, *, reloaded: bool) -> Match | None:
    """A first verdict, or one that overturns the last. None while there is nothing new to say."""
    match, said = evidence.match, evidence.announced
    if match is None or (said and (match.verdict, match.name) == (said.verdict, said.name)):
        return None
    if match.verdict == "known":
        return match if len(evidence.samples) >= 2 else None
    good = sum(not sample.view.weak for sample in evidence.samples)
    seen_well = good >= GOOD_VIEWS_FOR_A_STRANGER and seconds >= SECONDS_FOR_A_STRANGER
    if match.verdict == "stranger" and seen_well:
        return match
    # A name outlasts a dip to `borderline`, but not a new model's doubt or a better claim.
    if (
        said
        and said.name
        and (reloaded or match.verdict == "stranger" or match.closest != said.name)
    ):
        return undecided(evidence, match)
    return None


def undecided(evidence: Evidence, match: Match) -> Match:
    """`uncertain`, for the likeliest reason."""
    commonest = next((reason for reason, _ in evidence.faults.most_common(1)), None)
    seen_well = any(not sample.view.weak for sample in evidence.samples)
    reason = match.reason if seen_well else commonest
    return replace(match, verdict="uncertain", reason=reason or commonest or "borderline")
