"""Writing the people and the state into one archive, with no pause for a running daemon."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple

from fisherd.config.settings import Settings
from fisherd.domain import NOBODY
from fisherd.errors import ConfigError, FisherdError, ModelError
from fisherd.events import journal, repair
from fisherd.events.salvage import salvage
from fisherd.household.changes import ChangeLog
from fisherd.media.tree import Found, Tree, Unreadable
from fisherd.models import model_file
from fisherd.ops import archive
from fisherd.people.folder import owners_in, scan_people
from fisherd.service import control, dispatch, restoring
from fisherd.sources.folder.ledger import source_of_marks
from fisherd.system import state
from fisherd.system.atomic import replacing
from fisherd.system.file_names import is_clutter

WAIT_SECONDS = 60


class Saved(NamedTuple):
    photos: int
    journal_is_damaged: bool


class _ChangedError(Exception):
    """Something changed while it was being copied."""


def with_people_of_state(settings: Settings) -> Settings:
    """The settings with the people folder that goes with their state, which may not be named."""
    with suppress(control.NoDaemonError):
        folder = control.ask(settings, control.PeopleFolder())
        if folder is None:
            return replace(settings, model=settings.model_path)
        return replace(settings, people=Path(os.fsdecode(folder)), model=None)
    if not (settings.named_people or settings.model):
        with suppress(ModelError):
            stored = model_file.load(settings.model_path, settings.weights_folders)
            stored.origin.check_made_from(settings.people)
    return settings


def watched_folders(settings: Settings) -> dict[str, str]:
    """Each watched folder's name, and the source that its marks have in the journal."""
    folders = {n: s.input for n, s in settings.sources.items() if s.kind == "folder"}
    return {name: source_of_marks(path) for name, path in folders.items()}


def check_outside(path: Path, people: Path) -> None:
    if path.resolve().is_relative_to(people.resolve()):
        raise ConfigError(f"{path} lies in the people folder {people}; keep it outside")


def _files_under(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    for entry in Tree(folder, trust_links=True).walk() if folder.is_dir() else ():
        if isinstance(entry, Unreadable):
            raise entry.error
        if isinstance(entry, Found):
            yield f"{name}/{entry.path}", folder / entry.path


def _listing(settings: Settings) -> dict[str, Path]:
    """What to save, by its name in the archive, apart from the journal."""
    found: dict[str, Path] = {}
    if not settings.model:
        owners = (path for path in owners_in(settings.people) if not is_clutter(path.name))
        found |= {f"people/{path.name}": path for path in owners if path.is_dir()}
        found |= _files_under(settings.people, "people")
        found |= _files_under(settings.people / NOBODY, f"people/{NOBODY}")
    for name in sorted(restoring.STATE_FILES - {settings.journal_path.name}):
        path = settings.model_path if name == "model.npz" else settings.state / name
        if path.is_file():
            found[f"state/{name}"] = path
    for name in sorted(restoring.STATE_FOLDERS):
        found |= _files_under(settings.state / name, f"state/{name}")
    return found


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _entries(
    files: dict[str, Path], statuses: dict[str, os.stat_result]
) -> Iterator[archive.Entry]:
    for name, path in files.items():
        status = statuses[name]
        if path.is_dir():
            yield archive.Entry(name, 0, status.st_mtime_ns)
            continue
        with path.open("rb") as content:
            if _signature(os.fstat(content.fileno())) != _signature(status):
                raise _ChangedError
            yield archive.Entry(name, status.st_size, status.st_mtime_ns, content)


def _copy_journal(settings: Settings, copy: Path) -> bool:
    """Copy it as it is at one moment. True if it is damaged, and the copy is what can be read."""
    path = settings.journal_path
    if not repair.is_known_to_be_damaged(path, has_writer=control.is_served(settings.state)):
        with suppress(journal.DamagedJournalError):
            if not repair.is_damaged(path, thorough=True):
                with journal.reading(path) as database:
                    database.execute("VACUUM INTO ?", [str(copy)])
                return False
    salvage(path, copy)
    return True


def _write_once(settings: Settings, file: BinaryIO, scratch: Path) -> Saved:
    """Write the archive. Raises `_ChangedError` unless the people held still meanwhile.

    Every change to them is noted in `changes.json` as it begins, and that is among the files.
    """
    files = _listing(settings)
    statuses = {name: path.stat() for name, path in files.items()}
    before, is_damaged = {name: _signature(status) for name, status in statuses.items()}, False
    photos = 0 if settings.model else len(scan_people(settings.people))
    if ChangeLog(settings.state).unfinished or journal.side_path(settings.journal_path).exists():
        raise _ChangedError
    if settings.journal_path.exists():
        journal.delete(copy := scratch / "journal.db")
        is_damaged = _copy_journal(settings, copy)
        files[archive.JOURNAL], statuses[archive.JOURNAL] = copy, copy.stat()
    if len(files) > archive.MOST_ENTRIES:
        raise FisherdError(f"a backup holds {archive.MOST_ENTRIES:,} files at most")
    size = sum(statuses[name].st_size for name, path in files.items() if not path.is_dir())
    manifest = archive.Manifest(
        archive.FORMAT, time.time(), len(files), size, not settings.model, watched_folders(settings)
    )
    file.seek(0)
    file.truncate()
    archive.write(file, manifest, _entries(files, statuses))
    if before != {name: _signature(path.stat()) for name, path in _listing(settings).items()}:
        raise _ChangedError
    return Saved(photos, is_damaged)


def _write(settings: Settings, file: BinaryIO) -> Saved:
    deadline = time.monotonic() + WAIT_SECONDS
    with TemporaryDirectory(prefix="fisherd-") as scratch:
        for tries in range(1, 1000):
            try:
                return _write_once(settings, file, Path(scratch))
            except sqlite3.Error as error:
                raise FisherdError(f"the journal could not be copied: {error}") from None
            except (_ChangedError, FileNotFoundError):
                if tries > 2 and time.monotonic() > deadline:
                    break
                time.sleep(0.2)
    raise FisherdError(
        "no backup was made, since the people keep changing, or a change to them is not finished; "
        "see `fisherd people`, and try again"
    )


def _is_empty_or_a_backup(path: Path) -> bool:
    with suppress(FisherdError), path.open("rb") as file, archive.reading(file, str(path)):
        return True
    return not path.stat().st_size


def _check_replaceable(path: Path) -> None:
    if not path.parent.is_dir():
        raise ConfigError(f"there is no folder {path.parent}")
    if path.exists() and not (path.is_file() and _is_empty_or_a_backup(path)):
        raise ConfigError(f"{path} exists and is not a backup, so it stays; give another name")


def back_up(settings: Settings, path: Path) -> Saved:
    """Write the archive whole or not at all. It may replace an earlier backup, and nothing else."""
    _check_replaceable(path := path.resolve())
    if not (settings.state.is_dir() or settings.people.is_dir()):
        raise FisherdError(f"there is no state at {settings.state}; give --config or --state")
    with replacing(path, 0o600) as file, state.as_owner(settings.state):
        dispatch.finish_interrupted_changes(settings)
        settings = with_people_of_state(settings)
        check_outside(path, settings.people)
        return _write(settings, file)
