"""What runs in a Ray worker: a check that its machine is fit, and then the files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2

import fisherd
from fisherd.batch.identifier import Events, Identifier, Job
from fisherd.batch.listing import Entry
from fisherd.batch.origin import Origin, difference, digest_of, software_of
from fisherd.config.settings import Settings
from fisherd.errors import FisherdError, MediaError
from fisherd.media.plain_files import open_plain_file

View = int | str  # a file's size, or why it cannot be opened

_ready: dict[str, tuple[Job, Identifier]] = {}  # by the run's name; a worker serves only one


def installation(features: str, weights: Sequence[Path]) -> Origin:
    """What must be the same on every machine. A version number alone would miss a checkout."""
    source = sorted(Path(fisherd.__file__).parent.rglob("*.py"))
    return software_of(features, weights) | {
        "fisherd's code": digest_of([file.read_bytes() for file in source]),
        "the `heic` extra": "installed" if find_spec("pi_heif") else "missing",
    }


def view_of(path: str) -> View:
    try:
        with open_plain_file(path) as file:
            return os.fstat(file.fileno()).st_size
    except MediaError as error:
        return str(error)


def _prepare(wanted: Origin, features: str, weights: list[str], fetch: Callable[[], Job]) -> Job:
    folders = [*map(Path, weights), *Settings().weights_folders]
    if words := difference(installation(features, folders), wanted):
        raise FisherdError(f"has {words}. Install the same fisherd and weights on every node")
    job = fetch()  # only now, since only the same code can be trusted to read it
    if job.draw and not os.path.isdir(folder := job.locate(job.draw)):
        raise FisherdError(f"has no folder {folder} to draw in. Every node must see that path")
    cv2.setNumThreads(1)  # Ray gives each task one core
    return replace(job, weights=folders)


def serve(
    files: list[tuple[str, int, str | None]],
    fetch: Callable[[], Job],
    *,
    only_look: bool,
    run: str,
    wanted: Origin,
    features: str,
    weights: list[str],
) -> tuple[list[View], Events]:
    """The files' events, and how this machine sees them. Raises if it is not fit for the run."""
    if run not in _ready:
        job = _prepare(wanted, features, weights, fetch)
        _ready[run] = job, Identifier(job)
    (job, identifier), chunk = _ready[run], [Entry(*file) for file in files]
    events = [] if only_look else identifier(chunk)
    # Afterwards, so that a share that goes away in the middle of a chunk is noticed too.
    return [view_of(job.locate(entry.path)) for entry in chunk], events
