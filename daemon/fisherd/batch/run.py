"""One run of `fisherd identify`: list the files, leave out what is done, and number the events."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fisherd import protocol
from fisherd.batch.identifier import Events, Job
from fisherd.batch.listing import Listing, temporary_listing, work_of
from fisherd.batch.origin import origin_of
from fisherd.batch.pools import LocalPool, Pool, results_of
from fisherd.batch.results import Earlier, Results, open_results
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError
from fisherd.events.journal import new_epoch
from fisherd.media.tree import Found, Unfollowed, Unreadable
from fisherd.models import model_file
from fisherd.system.text import plural

Warn = Callable[[str], None]


@dataclass
class Tally:
    """Files by their outcome. Those that earlier runs did count too."""

    total: int
    earlier: int
    read: int
    failed: int
    work: int
    work_done: int

    @property
    def done(self) -> int:
        return self.read + self.failed

    @property
    def share_done(self) -> float:
        return self.work_done / max(1, self.work)


@dataclass(frozen=True)
class Run:
    tally: Tally
    batches: Iterator[Events]  # of whole files, in order; empty ones come during a wait


def _list(
    listing: Listing, paths: Sequence[str], job: Job, results: Results | None, warn: Warn
) -> Tally:
    """Fill the listing with what is left to do."""

    def is_wanted(entry: Found | Unreadable | Unfollowed) -> bool:
        if isinstance(entry, Unfollowed):
            warn(f"{entry.path} is a link, and was passed over; name it to read it")
        return not (results and results.is_own(entry.path))

    paths = [results.spelling_of(path) for path in paths] if results else paths
    key_of = results.key_of if results else lambda path: None
    for path in paths:
        listing.add(path, key_of, is_wanted, skip=[job.draw] if job.draw else [])
    _, work = listing.totals()
    earlier = results.take_done_from(listing, paths) if results else Earlier()
    if count := earlier["damaged"]:
        warn(f"Damaged lines were removed in {plural(count, 'place')}; those files count as new")
    if count := earlier["changed"]:
        warn(f"{plural(count, 'file')} changed after being read, and will not be read again")
    (files, work_left), before = listing.totals(), earlier["read"] + earlier["failed"]
    return Tally(before + files, before, earlier["read"], earlier["failed"], work, work - work_left)


def _pool(
    job: Job, files: int, ray_address: str | None, warn: Warn
) -> AbstractContextManager[Pool[Any]]:
    if ray_address is None or not files:
        return closing(LocalPool(job, files))
    from fisherd.batch.cluster import ray_pool

    return ray_pool(ray_address, job, warn)


@contextmanager
def identify_files(
    paths: Sequence[str],
    settings: Settings,
    *,
    draw: Path | None = None,
    output: Path | None = None,
    ray_address: str | None = None,
    warn: Warn,
) -> Iterator[Run]:
    """Files are read, and saved in `output`, as the run's batches are taken."""
    if ray_address is not None and not find_spec("ray"):
        raise ConfigError('--ray needs the `ray` extra: pip install ".[ray]"')
    weights = settings.weights_folders
    stored = model_file.load(settings.model_path, weights, with_chips=draw is not None)
    stored.recogniser(weights)  # so that missing weights show before a long listing
    job = Job(stored, weights, time.time(), draw)
    if draw:
        draw.mkdir(parents=True, exist_ok=True)

    def batches() -> Iterator[Events]:
        epoch, seq = (results.epoch, results.last_seq) if results else (new_epoch(), 0)
        for chunk, events in results_of(pool, listing):
            now = protocol.timestamp(time.time())
            for event in events:
                seq += 1
                event.node, event.epoch, event.seq, event.time = settings.node, epoch, seq, now
                if isinstance(event, protocol.File):
                    tally.read += not event.error
                    tally.failed += bool(event.error)
            tally.work_done += work_of(chunk)
            if results:
                results.add(events)
            yield events

    with ExitStack() as stack:
        results = None
        if output:
            results = stack.enter_context(open_results(output, origin_of(stored, weights)))
        listing = stack.enter_context(temporary_listing())
        tally = _list(listing, paths, job, results, warn)
        pool = stack.enter_context(_pool(job, tally.total - tally.done, ray_address, warn))
        yield Run(tally, batches())
