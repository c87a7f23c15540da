"""Households drawn from the pools, and the score of every face that comes to their door."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from fisherd.models.fitting import shading_of
from fisherd.recognition.adapted import Generic, fit_projection
from fisherd.recognition.calibration import Looks, household_terms, nearest_mean
from fisherd.recognition.lda import class_means
from fisherd.recognition.projection import unit_rows
from fisherd.vision.features import Describe
from training.cameras import POOR_VIEWS
from training.pools import Described

RATE = 0.001
KINSHIP = (0.0, 0.21)  # the share of a simulated relative's features that is the family's
# People, how they are enrolled, and how many such households are drawn from each pool.
HOUSEHOLDS = (
    (1, "varied", 20),
    (1, "sitting", 20),
    (1, "one", 8),
    (2, "varied", 5),
    (2, "sitting", 5),
    (5, "varied", 12),
    (5, "sitting", 12),
    (5, "one", 4),
    (24, "varied", 2),
    (60, "one", 2),
)


class Case(NamedTuple):
    group: str
    condition: str
    people: int
    enrolment: str


@dataclass
class Trials:
    """One row for each probe of each household. `terms` are those of the closest member."""

    cases: list[Case]
    case: np.ndarray  # a place in `cases`
    weight: np.ndarray  # most strangers score far too low to matter, so a few stand for them all
    is_member: np.ndarray
    is_right: np.ndarray
    score: np.ndarray
    lead: np.ndarray
    terms: np.ndarray
    clarity: np.ndarray
    measures: np.ndarray

    @classmethod
    def joined(cls, parts: list["Trials"]) -> "Trials":
        """Each part must be of one case."""
        cases = list(dict.fromkeys(part.cases[0] for part in parts))
        parts = [replace(p, case=p.case + cases.index(p.cases[0])) for p in parts]
        columns = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)[1:])
        return cls(cases, *columns)

    def where(self, rows: np.ndarray) -> "Trials":
        return Trials(self.cases, *(getattr(self, f.name)[rows] for f in fields(self)[1:]))


def enrolment(rng: Generator, pool: Described, people: int, style: str) -> list[np.ndarray]:
    """Each member's rows of the pool, or nothing if it has no such people."""
    takes = pool.is_fit & (pool.is_sitting == (style == "sitting"))
    persons, counts = np.unique(pool.persons[takes], return_counts=True)
    eligible = persons[counts >= {"varied": 6, "sitting": 2, "one": 1}[style]]
    if len(eligible) < max(people, 10):
        return []
    return [
        rng.permutation(np.flatnonzero(takes & (pool.persons == member)))[
            : 1 if style == "one" else 5
        ]
        for member in rng.choice(eligible, people, replace=False)
    ]


def _household_trials(
    rng: Generator,
    pool: Described,
    rows: list[np.ndarray],
    visits: list[Described],
    style: str,
    generic: Generic,
    describe: Describe,
) -> Iterator[Trials]:
    enrolled = np.concatenate(rows)
    labels = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
    features, firsts = pool.features[enrolled], [own[0] for own in rows]
    projection, members = fit_projection(features, labels, generic), pool.persons[firsts]
    clarity = class_means(pool.clarity[enrolled, None], labels)[:, 0]
    shading = describe(shading_of(pool.chips[enrolled])).features if len(rows) == 1 else None
    looks = Looks(pool.likeness[firsts], clarity, shading)
    terms = household_terms(features, labels, projection, generic, RATE, looks)
    photos = [projection(pool.features[own]) for own in rows]
    for visit in visits:
        probes = np.flatnonzero(~visit.is_sitting & ~np.isin(visit.sources, pool.sources[enrolled]))
        points = projection(visit.features[probes])
        scores = np.column_stack([nearest_mean(points @ own.T) for own in photos])
        best, is_member = scores.max(axis=1), np.isin(visit.persons[probes], members)
        weight = np.where(is_member | (best > np.quantile(best, 0.9)), 1, 10)
        kept = rng.random(len(probes)) * weight < 1
        probes, scores, closest = probes[kept], scores[kept], scores[kept].argmax(axis=1)
        ranked = np.sort(np.tanh(np.pad(scores, ((0, 0), (1, 0)), constant_values=-9)), axis=1)
        yield Trials(
            [Case(visit.group, visit.condition, len(rows), style)],
            np.zeros(len(probes), int),
            weight[kept],
            is_member[kept],
            members[closest] == visit.persons[probes],
            best[kept],
            ranked[:, -1] - ranked[:, -2],
            terms[closest],
            visit.clarity[probes],
            visit.measures[probes],
        )


def _as_relatives(rng: Generator, pool: Described, members: np.ndarray) -> Described:
    """Everyone is given a part of one of two ancestors' features. The members take turns."""
    persons, index = np.unique(pool.persons, return_inverse=True)
    family = rng.integers(2 if len(members) > 2 else 1, size=len(persons))
    family[np.searchsorted(persons, members)] = np.arange(len(members)) % (family.max() + 1)
    ancestors = unit_rows(rng.choice(pool.features, 2) - pool.features.mean(axis=0))
    share = rng.uniform(*KINSHIP, len(persons))[index, None]
    features = np.sqrt(1 - share) * pool.features + np.sqrt(share) * ancestors[family[index]]
    return replace(pool, condition="relatives", features=unit_rows(features).astype("f"))


def trials(pools: list[Described], generic: Generic, describe: Describe, seed: int) -> Trials:
    rng, parts = np.random.default_rng(seed), []
    for pool in pools:
        visits = [pool]
        if pool.condition == "plain":
            visits += [p for p in pools if p.group == pool.group and p.condition in POOR_VIEWS]
        elif pool.condition in POOR_VIEWS:  # the worst case: what of them passes the gate
            visits = [replace(pool, condition=f"{pool.condition}, enrolled so")]
        for people, style, draws in HOUSEHOLDS:
            for _ in range(draws):
                if not (rows := enrolment(rng, pool, people, style)):
                    break
                parts += _household_trials(rng, pool, rows, visits, style, generic, describe)
                if pool.condition == "plain" and style == "varied" and 1 < people <= 5:
                    kin = _as_relatives(rng, pool, pool.persons[[own[0] for own in rows]])
                    parts += _household_trials(rng, kin, rows, [kin], style, generic, describe)
    return Trials.joined(parts)
