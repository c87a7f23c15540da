"""From an evaluation's trials to shares, confusions and advice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import scipy.stats

from fisherd.config.settings import ModelOptions
from fisherd.domain import Match
from fisherd.people.folder import Photo
from fisherd.system.file_names import printable


@dataclass
class Share:
    """With an exact (Clopper-Pearson) 95% interval."""

    count: int
    total: int
    share: float | None = None
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        hits, misses = self.count, self.total - self.count
        self.share = hits / self.total if self.total else None
        self.low = float(scipy.stats.beta.ppf(0.025, hits, misses + 1)) if hits else 0.0
        self.high = float(scipy.stats.beta.ppf(0.975, hits + 1, misses)) if misses else 1.0

    def __str__(self) -> str:
        if self.share is None:
            return "not measured"
        return f"{self.share:.1%} ({self.count} of {self.total}; {self.low:.1%} to {self.high:.1%})"


@dataclass
class Shares:
    named: Share
    misnamed: Share
    strangers_named: Share
    false_alarms: Share
    strangers_flagged: Share


@dataclass
class Confusion:
    person: str | None  # None for someone from the strangers' folder
    named_as: str
    photos: list[str]


@dataclass
class Summary(Shares):
    features: str
    people: dict[str, Shares]
    confusions: list[Confusion]
    near_duplicates: int
    unreadable: dict[str, str]
    advice: list[str] = field(default_factory=list)


class Trial(NamedTuple):
    photo: Photo
    enrolled: bool
    match: Match | None  # None where no face was found

    @property
    def name(self) -> str | None:
        return self.match.name if self.match else None

    @property
    def is_called_stranger(self) -> bool:
        return self.match is not None and self.match.verdict == "stranger"


def _shares(trials: Sequence[Trial]) -> Shares:
    members, strangers = ([t for t in trials if t.enrolled == kind] for kind in (True, False))
    return Shares(
        Share(sum(t.name == t.photo.person for t in members), len(members)),
        Share(sum(t.name not in (None, t.photo.person) for t in members), len(members)),
        Share(sum(t.name is not None for t in strangers), len(strangers)),
        Share(sum(t.is_called_stranger for t in members), len(members)),
        Share(sum(t.is_called_stranger for t in strangers), len(strangers)),
    )


def _advice(summary: Summary, trials: Sequence[Trial], stranger_rate: float) -> Iterator[str]:
    for confusion in summary.confusions:
        who, example = confusion.person or "A stranger", confusion.photos[0]
        fix = "check that it is in the right folder, and add varied photos of both"
        if not confusion.person:
            fix = f"add photos of {confusion.named_as}, or copy it into .nobody/"
        count = len(confusion.photos)
        yield (
            f"{who} was taken for {confusion.named_as} in {count} of the photos, such as "
            f"{example}: {fix}."
        )
    missed: dict[str | None, Counter[str]] = {}
    for trial in (t for t in trials if t.enrolled and not t.name):
        cause: str = (trial.match.reason or "no match") if trial.match else "no face found"
        missed.setdefault(trial.photo.person, Counter())[cause] += 1
    for name, shares in summary.people.items():
        if shares.named.share is None:
            yield f"{name} has only one distinct photo, so none could be held out: add more."
        elif shares.named.share < 0.8 and name in missed:
            cause = missed[name].most_common(1)[0][0]
            yield f"{name} is often missed (mostly: {cause}): add clear photos from the camera."
    if (given := summary.strangers_named.total) < (needed := 3 / stranger_rate):
        yield (
            f"Showing a stranger rate of {stranger_rate:.2%} takes {needed:.0f} strangers' photos, "
            f"and there were {given}: give more with --strangers."
        )
    yield "Photos from one day flatter these figures, and the intervals take photos as independent."


def summarise(
    trials: list[Trial],
    names: list[str],
    options: ModelOptions,
    near_duplicates: int,
    unreadable: dict[str, str],
) -> Summary:
    of_person: dict[str | None, list[Trial]] = {name: [] for name in names}
    confused: dict[tuple[str | None, str], list[str]] = {}
    for trial in trials:
        of_person.get(trial.photo.person, []).append(trial)
        if trial.name and trial.name != trial.photo.person:
            confused.setdefault((trial.photo.person, trial.name), []).append(
                printable(trial.photo.path)
            )
    confusions = [
        Confusion(*pair, list(dict.fromkeys(photos))) for pair, photos in confused.items()
    ]
    confusions.sort(key=lambda confusion: -len(confusion.photos))
    each = {name: _shares(of_person[name]) for name in names}
    summary = Summary(
        **vars(_shares(trials)),
        features=options.features,
        people=each,
        confusions=confusions,
        near_duplicates=near_duplicates,
        unreadable=unreadable,
    )
    summary.advice = list(_advice(summary, trials, options.stranger_rate))
    return summary


def tables(summary: Summary) -> Iterator[tuple[list[str], list[list[object]]]]:
    yield (
        [f"with {summary.features} features", "share (count; 95% interval)"],
        [
            ["named rightly", summary.named],
            ["given another's name", summary.misnamed],
            ["false alarms: called a stranger", summary.false_alarms],
            ["strangers named", summary.strangers_named],
            ["strangers flagged", summary.strangers_flagged],
        ],
    )
    yield (
        [
            "person",
            "named rightly",
            "given another's name",
            "false alarms",
            "named when not enrolled",
        ],
        [
            [name, own.named, own.misnamed, own.false_alarms, own.strangers_named]
            for name, own in summary.people.items()
        ],
    )
    if summary.unreadable:
        yield ["left out", "why"], [list(pair) for pair in summary.unreadable.items()]
