"""One verdict from all of a track's views."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fisherd.domain import Match, Reason, Sample, View
from fisherd.system.offbeat import offbeat

MOST_VIEWS = 32
QUICK_VIEWS = 6
LEAST_BALLOT = 3
VIEWS_FOR_A_NAME = 2
GOOD_VIEWS_FOR_A_STRANGER = 4
GOOD_VIEWS_OF_A_PASSER_BY = 2  # enough once they have gone, since no better view will come
LONGEST_DOUBT = 2.5  # seconds that a verdict outlasts views that do not confirm it
# Seconds between looks: in doubt, while there is no verdict, and after one.
DOUBT_WAIT, OPEN_WAIT, SETTLED_WAIT = 0.15, 0.3, 1.0


@dataclass(eq=False)
class Evidence:
    """An even sample of the views of the whole visit, in bounded memory."""

    samples: list[Sample] = field(default_factory=list)
    faults: Counter[Reason] = field(default_factory=Counter)
    latest: View | None = None
    odd_ones: int = 0  # good views in a row that look like someone else
    looked_at: float = float("-inf")
    doubted_since: float | None = None  # the first of the looks in a row that confirmed nothing
    # The last look that had a view described in full, or else the first.
    described_at: float = float("inf")
    is_out_of_reach: bool = False  # its good views are far from anyone's name
    announced: Match | None = None
    _looks: int = 0
    _offered: int = 0
    _stride: int = 1

    @property
    def name(self) -> str | None:
        return self.announced.name if self.announced else None

    @property
    def good_views(self) -> int:
        return sum(not sample.view.weak for sample in self.samples)

    @property
    def described(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.description]

    def add(self, sample: Sample) -> None:
        self.described_at = min(self.described_at, self.looked_at)
        if self._offered % self._stride == 0:
            self.samples.append(sample)
        self._offered += 1
        if len(self.samples) > MOST_VIEWS:
            self.samples, self._stride = self.samples[::2], 2 * self._stride

    def sample_again(self, sample_of: Callable[[View], Sample]) -> None:
        """For a model with other features."""
        self.samples = [sample_of(sample.view) for sample in self.samples]

    def wait(self) -> float:
        """Seconds from one look to the next, on average."""
        quick_views = LEAST_BALLOT if self.is_out_of_reach else QUICK_VIEWS
        if self.odd_ones or (not self.announced and len(self.samples) < quick_views):
            return 0.0
        if self.doubted_since is not None:
            return DOUBT_WAIT
        return SETTLED_WAIT if self.announced else OPEN_WAIT

    def is_due(self, now: float, haste: float = 1.0) -> bool:
        return now - self.looked_at >= haste * self.wait() * (0.5 + offbeat(self._looks))

    def look(self, now: float, view: View) -> None:
        self.looked_at, self._looks = now, self._looks + 1
        if fault := view.unusable or view.weak:
            self.faults[fault] += 1

    def doubt(self, now: float) -> None:
        if self.doubted_since is None:
            self.doubted_since = now

    def has_lapsed(self, now: float) -> bool:
        return self.doubted_since is not None and now - self.doubted_since > LONGEST_DOUBT


def ballot(samples: Sequence[Sample], least_good: int = LEAST_BALLOT) -> list[Sample]:
    """The better half, best first: by their quality alone, and never by how well they match."""
    good = [sample for sample in samples if not sample.view.weak]
    ranked = sorted(good if len(good) >= least_good else samples, key=lambda s: -s.quality)
    return ranked[: max(LEAST_BALLOT, (len(ranked) + 1) // 2)]


def caution(views: int) -> float:
    """How far to raise the threshold, since a track is judged again at every new view."""
    return {1: 2.0, 2: 1.0}.get(views, 0.4)


def is_seen_well(evidence: Evidence, *, seen_enough: bool) -> bool:
    """Well enough to be called a stranger."""
    return seen_enough and evidence.good_views >= GOOD_VIEWS_FOR_A_STRANGER


def verdict_to_announce(
    evidence: Evidence, match: Match, *, seen_enough: bool, reloaded: bool
) -> Match | None:
    """A first verdict, or one that overturns the last. None while there is nothing new to say.

    Nobody is called a stranger until they have been `seen_enough`.
    """
    said = evidence.announced
    if said and (match.verdict, match.name) == (said.verdict, said.name):
        return None
    if match.verdict == "known":
        return match if len(evidence.described) >= VIEWS_FOR_A_NAME else None
    if match.verdict == "stranger" and is_seen_well(evidence, seen_enough=seen_enough):
        return match
    # A name outlasts a dip to just under the threshold, but not a new model's doubt or a rival.
    if evidence.name and (reloaded or not match.nearly or match.closest != evidence.name):
        return undecided(evidence, match)
    return None


def undecided(evidence: Evidence, match: Match) -> Match:
    """`uncertain`, for the likeliest reason."""
    commonest = next((reason for reason, _ in evidence.faults.most_common(1)), None)
    reason = match.reason if evidence.good_views else commonest
    return replace(match, verdict="uncertain", reason=reason or commonest or "borderline")
