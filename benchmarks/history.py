"""A daemon with a long history: the Visits screen, the changes to people, and `history`.

Each figure is processor time: the daemon's, its training's and the command's together.
"""

import os
import statistics
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import run, table
from benchmarks.measure import cost, percent_of_a_core, vitals
from fisherd import protocol
from fisherd.config.settings import ModelOptions, Settings
from fisherd.events.recorder import Recorder
from fisherd.pipeline.observer import Observer
from fisherd.recognition.projection import unit_rows
from fisherd.visits.packing import packed
from fisherd.visits.picture_files import Note, PictureFiles, new_id
from tests.harness import events, eventually, faces
from tests.harness.daemon import Daemon

SIZES = {"10,000 visits in a month": (10_000, 30), "100,000 in a month": (100_000, 30)}
SIZES["100,000 in a year"] = 100_000, 365
TOML = """
[recognition]
features = "builtin"
[events]
keep_days = 400
snapshot_hours = 9600
"""
COURIER, COURIERS_FACE, STRANGERS_FACE = "c0c0c0c0", 35, 16
EMPTY_JPEG = b"\xff\xd9"


def fill(state, visits, days):
    """Write a history in which each visit has two events and a picture, with made-up features.

    Half are by 100 members. The rest are by a visitor for every four visits, and a courier who
    makes one in a hundred and has a real face. One in a hundred is corrected.
    """
    state.mkdir()
    rng, files, now = np.random.default_rng(0), PictureFiles(state), time.time()
    space, members = Observer(ModelOptions("builtin"), ()).space, [*faces.HOUSEHOLD]
    members += [f"Person {number}" for number in range(len(members), 100)]
    looks = unit_rows(rng.normal(size=(visits // 4, 256)).astype(np.float32))
    courier = [cv2.imencode(".jpg", faces.face(COURIERS_FACE, n))[1].tobytes() for n in (1, 2, 3)]
    batch = []
    for track in range(1, visits + 1):
        at, who = now - days * 86400 * (1 - track / visits) - 10, int(rng.integers(len(looks)))
        name, visitor = (members[who % 100], None) if track % 2 else (None, f"{who:08x}")
        face = EMPTY_JPEG
        if track % 100 == 0:
            who, visitor, face = 0, COURIER, courier[track % 3]
        note = Note(1, 2, (0, 0, 1, 1), 1, True, space, packed(looks[who]), 0.8, visitor, True, b"")
        files.write_quickly(picture := new_id(), note, face, EMPTY_JPEG)
        seen, gone = events.seen(name, at, track), events.left(name, at, at + 5, track)
        seen.visitor, seen.snapshot, gone.verdict = visitor, files.scene_path(picture), seen.verdict
        batch += [seen, gone]
        if track % 100 == 1:
            seq = len(batch) - 1
            batch.append(protocol.Corrected(source="door", corrects=seq, track=track, name="Ann"))
    with closing(Recorder(Settings(state=state))) as recorder:
        recorder.record(batch, {})


def seconds_used(daemon):
    """By the daemon, its ended threads and its ended children."""
    pid = daemon.process.pid
    own = time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid(3) makes it
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return own + sum(map(int, children)) / os.sysconf("SC_CLK_TCK")


def settle(daemon):
    eventually(lambda: percent_of_a_core(daemon, 1.2) < 3, 120)


def spent(daemon, work, times=1):
    """The daemon's seconds for some work, at the median."""

    def once():
        before = seconds_used(daemon)
        work()
        return seconds_used(daemon) - before

    return statistics.median(once() for _ in range(times))


def command(daemon, *arguments):
    before = seconds_used(daemon)
    return cost(*arguments, "--config", daemon.config).processor + seconds_used(daemon) - before


def screen(daemon):
    """The requests that the page makes."""
    member = daemon.login()

    def get(*paths):
        for path in paths:
            assert daemon.get(f"/api/v1/{path}", **member)[0] == 200, path

    def listing(query=""):
        return partial(get, f"visits?limit=50&{query}", f"visits/days?{query}")

    yield "the first list after a start", spent(daemon, listing())
    yield "a list of 50, and its count", spent(daemon, listing(), 5)
    listed = daemon.api("visits?limit=50")["visits"]
    yield "its 50 faces", spent(daemon, partial(get, *(f"visits/{v['seq']}/face" for v in listed)))
    yield "a list of one person", spent(daemon, listing("name=Bea"), 3)
    yield "a list of one visitor", spent(daemon, listing(f"visitor={COURIER}"), 3)
    yield "the questions", spent(daemon, partial(get, "questions?limit=10"), 3)
    yield "the people", spent(daemon, partial(get, "people"), 3)
    photos = (faces.photo(STRANGERS_FACE, number) for number in range(1, 10))
    yield "a stranger's photo, grouped", spent(daemon, lambda: daemon.show(next(photos)), 9)
    settle(daemon)
    yield "the list after a new visit", spent(daemon, listing())


def commands(daemon):
    export = partial(daemon.get, "/api/v1/visits/export", **daemon.login())
    yield "an export of all", spent(daemon, export)
    seq = daemon.api(f"visits?limit=1&visitor={COURIER}")["visits"][0]["seq"]
    for label, *arguments in (
        ("`history --from today`", "history", "--from", "today"),
        ("`history --daily`", "history", "--daily"),
        ("`history --csv`", "history", "--csv"),
        ("`correct --all-visits`, of 1%", "correct", seq, "Pat", "--all-visits"),
        ("`rename`", "rename", "Pat", "Quentin"),
        ("a merge", "rename", "Quentin", "Bea", "--yes"),
        ("`forget`", "forget", "Bea", "--yes"),
    ):
        yield label, command(daemon, *arguments)
    yield "the list after a change", spent(daemon, partial(daemon.api, "visits?limit=50"))


def measured(b, visits, days):
    with Daemon(b.folder(), TOML) as daemon:
        faces.enrol(daemon.people)
        fill(daemon.state, visits, days)
        daemon.cli("people")  # which trains
        daemon.start().wait("source", 120, state="up")
        yield "start, until the sources are up", f"{seconds_used(daemon):.2f} s"
        settle(daemon)
        for label, seconds in screen(daemon):
            yield label, f"{1000 * seconds:,.0f} ms"
        yield "memory by then", f"{vitals(daemon)['MB']:.0f} MB"
        for label, seconds in commands(daemon):
            yield label, f"{seconds:.2f} s"


def scale(b):
    rows = defaultdict(list)
    for size in SIZES.values():
        for label, figure in measured(b, *size):
            rows[label].append(figure)
    table(["with a picture for each", *SIZES], ([label, *row] for label, row in rows.items()))


if __name__ == "__main__":
    run(__doc__, scale)
