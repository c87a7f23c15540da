"""How well repeat visitors are grouped, and what ten answers teach about a new camera."""

import random
import shutil
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.bench import KINDS, run, table
from benchmarks.face_sets import through
from benchmarks.households import Photos, photos_by_person
from benchmarks.measure import held_to
from fisherd.config.settings import EventSettings, ModelOptions, Settings
from fisherd.domain import Sighting
from fisherd.household import requests
from fisherd.visits.snapshots import Snapshots
from tests.harness import faces
from tests.harness.household import Site

ORDERS = 5
MEMBERS, ANSWERS = 20, 10
LEAST_TOGETHER = {"builtin": 0.8, "sface": 0.9}


def site_with(b, kind, **settings):
    return closing(Site(b.folder(), recognition=ModelOptions(kind), **settings))


def subject_of(reports):
    """The report of the most central face, which is a photo's subject."""

    def off_centre(report):
        seen = report.subject
        return (
            abs(seen.view.face.box.centre - complex(*seen.frame.size) / 2) / seen.view.face.box.size
        )

    return min(
        (r for r in reports if isinstance(r.subject, Sighting)), key=off_centre, default=None
    )


def grouped(b, sightings, order):
    """The shares of groups with two people, and of visits that are in their person's main group."""
    snapshots = Snapshots(Settings(state=b.folder(), events=EventSettings(snapshot_hours=1)), None)
    people_in, groups_of = defaultdict(set), defaultdict(list)
    for person, seen in random.Random(order).sample(sightings, len(sightings)):
        groups_of[person].append(visitor := snapshots.keep("door", seen).visitor)
        people_in[visitor].add(person)
    people_in.pop(None, None)
    repeaters = [groups for groups in groups_of.values() if len(groups) > 1]
    together = sum(max(Counter(filter(None, g)).values(), default=0) for g in repeaters)
    mixed = sum(len(people) > 1 for people in people_in.values())
    return mixed / len(people_in), together / sum(map(len, repeaters)), len(people_in)


def visitors(b):
    """Each photo is one visit to a household of five others."""

    def row(kind, name):
        with site_with(b, kind) as site:
            faces.enrol(site.people)
            site.start()
            everyone = photos_by_person(b.args.data / "people" / name)
            found = [(p, subject_of(site.read(Path(f))[1])) for p in everyone for f in everyone[p]]
        sightings = [(person, report.subject) for person, report in found if report]
        mixed, together, groups = np.mean([grouped(b, sightings, n) for n in range(ORDERS)], axis=0)
        return (
            f"`{kind}`",
            f"{name}: {len(sightings)} visits by {len(everyone)}",
            f"{groups:.0f}",
            held_to("{:.2%}", mixed, most=0.01),
            held_to("{:.1%}", together, least=LEAST_TOGETHER[kind]),
        )

    rows = (row(kind, name) for kind in KINDS for name in ("gt", "lfw"))
    table(["features", "set", "groups", "hold two people", "visits together"], rows)


def named(site, visits):
    """Of the members' visits, the share that is named rightly; and the wrong names in all."""
    members = set(site.reloader.stored.model.names)
    reports = [(person, subject_of(site.read(Path(file))[1])) for person, file in visits]
    names = [(person, report and report.event.name) for person, report in reports]
    right = np.mean([name == person for person, name in names if person in members])
    return right, sum(name not in (None, person) for person, name in names)


def answer_questions(site, visits):
    """Show the visits, and give true answers. Returns the numbers of answers and of yeses."""
    truth, said = {}, []
    for person, file in visits:
        if subject := subject_of((work := site.read(Path(file)))[1]):
            site.commit(work)
            truth[subject.event.seq] = person
    while len(said) < ANSWERS and (questions := site.desk.questions(1)):
        seq, name = questions[0].visit.seq, questions[0].name
        said.append(truth.get(seq) == name)
        site.do(
            requests.Correct(seq, name) if said[-1] else requests.Correct(seq, None, denies=name)
        )
    return len(said), sum(said)


def answers(b):
    """Twenty people have one photo each. A simulated camera takes later ones, and ten others'.

    Half of the visits raise the questions, and the other half are measured.
    """
    everyone = photos_by_person(b.args.data / "people/gt")
    members = list(everyone)[:MEMBERS]
    later = {
        p: Photos([], files[5:] if p in members else files[:10]) for p, files in everyone.items()
    }

    def row(kind, camera, taken):
        first, second = (
            [(person, file) for person, photos in taken.items() for file in photos.probes[half::2]]
            for half in (0, 1)
        )
        with site_with(b, kind) as site:
            for person in members:
                (site.people / person).mkdir()
                shutil.copy(everyone[person][0], site.people / person)
            before, wrong_before = named(site.start(), second)
            asked, yes = answer_questions(site, first)
            after, wrong = named(site, second)
        return (
            f"`{kind}`",
            camera,
            f"{asked} ({yes} yes)",
            f"{before:.0%} to {held_to('{:.0%}', after, least=before)}",
            f"{wrong_before} to {held_to('{}', wrong, most=wrong_before)} in {len(second)}",
        )

    cameras = {name: through(name, later, b.folder()) for name in ("webcam", "booth", "low-res")}
    rows = (row(kind, *camera) for kind in KINDS for camera in cameras.items())
    table(["features", "camera", "answers", "members' visits named", "wrong names"], rows)


if __name__ == "__main__":
    run(__doc__, visitors, answers)
