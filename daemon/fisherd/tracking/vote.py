"""One verdict from all of a track's views."""

from collections import Counter
from dataclasses import dataclass, field, replace

from fisherd.domain import Description, Match, Reason, View
from fisherd.system.offbeat import offbeat

MOST_VIEWS = 32
QUICK_VIEWS = 6
LARGE_ENOUGH = 80  # pixels; a larger face gives the chip nothing more
GOOD_VIEWS_FOR_A_STRANGER = 4
GOOD_VIEWS_OF_A_PASSER_BY = 2  # enough once they have gone, since no better view will come
LONGEST_DOUBT = 2.5  # seconds that a verdict outlasts views that do not confirm it
# Seconds between looks: in doubt, while there is no verdict, and after one.
DOUBT_WAIT, OPEN_WAIT, SETTLED_WAIT = 0.15, 0.3, 1.0


@dataclass(eq=False)
class Sample:
    view: View
    description: Description

    @property
    def quality(self) -> float:
        return self.description.clarity * min(self.view.face.box.size, LARGE_ENOUGH)


@dataclass(eq=False)
class Evidence:
    """An even sample of the views of the whole visit, in bounded memory."""

    samples: list[Sample] = field(default_factory=list)
    faults: Counter[Reason] = field(default_factory=Counter)
    latest: View | None = None
    odd_ones: int = 0  # good views in a row that look like someone else
    looked_at: float = float("-inf")
    doubted_since: float | None = None  # the first of the looks in a row that confirmed nothing
    match: Match | None = None  # what the samples say now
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

    def add(self, sample: Sample) -> None:
        if self._offered % self._stride == 0:
            self.samples.append(sample)
        self._offered += 1
        if len(self.samples) > MOST_VIEWS:
            self.samples, self._stride = self.samples[::2], 2 * self._stride

    def descriptions(self) -> list[Description]:
        return [sample.description for sample in self.samples]

    def ballot(self, least_good: int = 3) -> list[Description]:
        """The better half of the views, by their quality alone and never by how well they match."""
        good = [sample for sample in self.samples if not sample.view.weak]
        ranked = sorted(good if len(good) >= least_good else self.samples, key=lambda s: -s.quality)
        return [sample.description for sample in ranked[: max(3, (len(ranked) + 1) // 2)]]

    def wait(self) -> float:
        """Seconds from one look to the next, on average."""
        if self.odd_ones or (not self.announced and len(self.samples) < QUICK_VIEWS):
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


def caution(views: int) -> float:
    """How far to raise the threshold, since a track is judged again at every new view."""
    return {1: 2.0, 2: 1.0}.get(views, 0.4)


def verdict_to_announce(evidence: Evidence, *, seen_enough: bool, reloaded: bool) -> Match | None:
    """A first verdict, or one that overturns the last. None while there is nothing new to say.

    Nobody is called a stranger until they have been `seen_enough`.
    """
    match, said = evidence.match, evidence.announced
    if match is None or (said and (match.verdict, match.name) == (said.verdict, said.name)):
        return None
    if match.verdict == "known":
        return match if len(evidence.samples) >= 2 else None
    seen_well = seen_enough and evidence.good_views >= GOOD_VIEWS_FOR_A_STRANGER
    if match.verdict == "stranger" and seen_well:
        return match
    # A name outlasts a dip to just under the threshold, but not a new model's doubt or a rival.
    if evidence.name and (reloaded or not match.nearly or match.closest != evidence.name):
        return undecided(evidence, match)
    return None


def last_word(evidence: Evidence, match: Match) -> Match:
    """For someone who has gone with no verdict."""
    if match.verdict == "stranger" and evidence.good_views >= GOOD_VIEWS_OF_A_PASSER_BY:
        return match
    return undecided(evidence, match)


def undecided(evidence: Evidence, match: Match) -> Match:
    """`uncertain`, for the likeliest reason."""
    commonest = next((reason for reason, _ in evidence.faults.most_common(1)), None)
    reason = match.reason if evidence.good_views else commonest
    return replace(match, verdict="uncertain", reason=reason or commonest or "borderline")
