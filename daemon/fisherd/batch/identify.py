"""Identifying files on every core, with the results in order."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from fisherd import protocol
from fisherd.config.settings import Settings
from fisherd.domain import Sighting
from fisherd.errors import FisherdError, MediaError
from fisherd.media import pictures
from fisherd.models import model_file
from fisherd.pipeline.chain import ANY_SOURCE
from fisherd.pipeline.file import happenings_in
from fisherd.protocol import File, Identity, Left
from fisherd.system import processes
from fisherd.system.file_names import printable

SOURCE = "identify"
LARGEST_HANDFUL = 32

Events = list[Identity | Left | File]


class Identifier:
    def __init__(self, settings: Settings, draw: Path | None) -> None:
        stored = model_file.load(settings.model_path, with_chips=draw is not None)
        self._recogniser = stored.recogniser(settings.weights_folders)
        self._artist = None
        if draw:
            from fisherd.study.draw import Artist

            self._artist = Artist(stored, draw)

    def __call__(self, path: str, zero: float) -> Events:
        events: Events = []
        name, error, in_photo = printable(path), None, []
        try:
            with pictures.open_plain_file(path) as file:
                for happening in happenings_in(file, self._recogniser, ANY_SOURCE, count(1)):
                    events.append(protocol.event_for(happening, SOURCE, zero, name))
                    if self._artist and isinstance(happening, Sighting) and happening.track:
                        self._artist.video_frame(path, happening)
                    elif isinstance(happening, Sighting) and not happening.track:
                        in_photo.append(happening)
                if self._artist and len(in_photo) == len(events):
                    self._artist.photo(path, file, in_photo)
        except MediaError as fault:
            error = str(fault)
        faces = sum(isinstance(event, Identity) for event in events)
        return [*events, File(source=SOURCE, file=name, faces=faces, error=error)]


_identifier: Identifier  # a worker's own, inherited as it forks


def _become_worker(identifier: Identifier) -> None:
    global _identifier
    _identifier = identifier
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if parent := multiprocessing.parent_process():
        processes.exit_when_closed(parent.sentinel)


def _identify(paths: list[str], zero: float) -> Events:
    return [event for path in paths for event in _identifier(path, zero)]


def _in_order(pool: Executor, workers: int, files: list[str], zero: float) -> Iterator[Events]:
    """Only a little is done ahead, so a slow reader costs no memory."""
    ahead: deque[Future[Events]] = deque()
    taken = 0
    while taken < len(files):
        # Handfuls shrink towards the end, so that the workers finish together.
        size = min(LARGEST_HANDFUL, 1 + (len(files) - taken) // (8 * workers))
        ahead.append(pool.submit(_identify, files[taken : taken + size], zero))
        taken += size
        if len(ahead) > 8 * workers:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


@contextmanager
def identify_files(
    identifier: Identifier, files: list[str], zero: float
) -> Iterator[Iterator[Events]]:
    """In processes, since a third of a photo's time is Python's own and threads would queue."""
    workers = min(len(os.sched_getaffinity(0)), len(files))
    if workers < 2:
        yield (identifier(path, zero) for path in files)
        return
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(workers, fork, _become_worker, (identifier,))
    try:
        results = _in_order(pool, workers, files, zero)
        yield chain([next(results)], results)  # it forks now, before the progress bar has a thread
    except BrokenProcessPool:
        raise FisherdError("a worker died, most likely for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)
