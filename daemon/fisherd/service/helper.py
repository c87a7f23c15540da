"""A process that recognises a backlog's small photos. `helpers.py` is the daemon's side."""

import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from fisherd.config.settings import SourceSettings
from fisherd.media import pictures
from fisherd.pipeline.chain import Observer, Recogniser
from fisherd.sources.folder.ledger import Job
from fisherd.sources.folder.tree import Tree
from fisherd.vision.network import build_id
from fisherd.visits.reports import Report, Reporter

MOST_PIXELS = 5_000_000  # larger pictures stay in the daemon, which bounds their memory

Laps = list[tuple[str, float]]  # each stage of the chain, and its seconds
Answers = list[list[Report] | None]  # None for a file that is left to the daemon


class Errand(NamedTuple):
    tree: Tree
    source: SourceSettings
    reporter: Reporter
    jobs: list[Job]


def _answer(errand: Errand, job: Job, recogniser: Recogniser) -> list[Report] | None:
    # A clip, a large picture or a fault: the daemon tries the file itself, and reports on it.
    with suppress(Exception), errand.tree.open(job.path) as file:
        with recogniser.observer.stopwatch("decode"):
            frame = pictures.decode(file, MOST_PIXELS)
        return errand.reporter.of_file(job, recogniser.photo(frame, errand.source))
    return None


def _serve() -> None:
    laps: Laps = []

    @contextmanager
    def stopwatch(stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        laps.append((stage, time.perf_counter() - began))

    def send(message: object) -> None:
        pickle.dump(message, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    send(build_id())
    while True:
        new_model, errand = pickle.load(sys.stdin.buffer)
        if new_model:
            model, model_id, weights = new_model
            recogniser = Recogniser(Observer(model.options, weights, stopwatch), model, model_id)
        send(([_answer(errand, job, recogniser) for job in errand.jobs], laps))
        laps.clear()


if __name__ == "__main__":
    os.nice(5)  # on top of its worker's own
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the daemon has gone
        _serve()
    os._exit(0)
