"""Putting an unpacked backup in place, so that a crash leaves the old data or the new.

A restore is committed when its plan is written. Whoever next holds the state's lock finishes it.
"""

import fcntl
import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fisherd.config import tokens
from fisherd.config.settings import Settings
from fisherd.domain import NOBODY
from fisherd.errors import FisherdError
from fisherd.events import journal
from fisherd.events.mqtt import record as mqtt_record
from fisherd.household.edits import FolderEdit
from fisherd.people.folder import owners_in
from fisherd.sources.added import store
from fisherd.system import formats
from fisherd.system.atomic import sync_folder, write_whole
from fisherd.visits import keeping

FORMAT = 1
STAGING = ".fisherd-restoring"  # in the state and in the people folder, which may be on two disks
# What a backup holds of the state.
STATE_FOLDERS = frozenset({"keys", "weights"})
STATE_FILES = frozenset(
    {"journal.db", "model.npz", "changes.json", "regions.json", "web.secret"}
    | {store.FILE, tokens.FILE, keeping.FILE, mqtt_record.FILE}
)
STATE_ENTRIES = STATE_FOLDERS | STATE_FILES
# These hold faces too. Visits' pictures must expire, which they could not do in an archive.
_NOT_SAVED = ("faces.db", "faces.db-journal", "snapshots", "visits", "staged")


def _plan_path(state: Path) -> Path:
    return state / "restore.json"


def is_pending(state: Path) -> bool:
    return _plan_path(state).exists()


def commit(state: Path, people: Path | None, *, is_cleared: bool = False) -> None:
    """Write the plan. With `is_cleared`, the old data is gone and the new has yet to move in."""
    plan = {"format": FORMAT, "people": people and str(people), "is_cleared": is_cleared}
    write_whole(_plan_path(state), json.dumps(plan).encode())


def _read_plan(state: Path) -> tuple[Path | None, bool]:
    """What `commit` wrote. Unlike msgspec, `json` keeps a path that is not UTF-8."""
    with suppress(ValueError):
        match json.loads(_plan_path(state).read_bytes()):
            case {"format": 1, "people": str() | None as folder, "is_cleared": bool(is_cleared)}:
                return Path(folder) if folder else None, is_cleared
            case {"format": int(version)}:
                formats.refuse_later(_plan_path(state), version, FORMAT)
    raise FisherdError(f"{_plan_path(state)} is damaged; delete it, and restore the backup again")


def entries_of_people(people: Path) -> list[str]:
    """What a restore replaces there. Other programs' hidden files stay."""
    return [entry.name for entry in owners_in(people)] + [NOBODY] * os.path.lexists(people / NOBODY)


@contextmanager
def staging_lock(state: Path) -> Iterator[bool]:
    """Try to become the only one who unpacks or clears, and say whether that worked."""
    folder = os.open(state, os.O_RDONLY)
    try:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours
    finally:
        os.close(folder)


def clear_staging(settings: Settings) -> None:
    for root in (settings.people, settings.state):
        if (root / STAGING).exists():
            shutil.rmtree(root / STAGING)


def clear_abandoned(settings: Settings) -> None:
    """Erase what a restore unpacked before it was killed, since `forget` would not look there."""
    with suppress(OSError):
        if (settings.state / STAGING).exists():
            with staging_lock(settings.state) as is_ours:
                if is_ours and not is_pending(settings.state):
                    clear_staging(settings)


def _keep_marks(old: Path, new: Path) -> None:
    """Files that were finished since the backup are finished still."""
    with suppress(FisherdError, sqlite3.Error), journal.reading(old) as source:
        marks = source.execute("SELECT * FROM marks WHERE source != ?", [journal.SPANS])
        with closing(journal.connect(new)) as target, target:
            sound = (row for row in marks if journal.is_mark(*row))
            target.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", sound)


def finish(settings: Settings) -> None:
    """Finish a committed restore, if there is one. Call it with the state's lock."""
    state = settings.state
    if not is_pending(state):
        clear_abandoned(settings)
        return
    people, is_cleared = _read_plan(state)
    if not is_cleared:
        if people and not (people / STAGING).is_dir():
            raise FisherdError(f"a restore into {people} is not finished; is that folder mounted?")
        _keep_marks(settings.journal_path, state / STAGING / "journal.db")
        if people:
            FolderEdit(remove=entries_of_people(people)).apply(people, people)
        journals = [path.name for path in state.glob("journal.db*")]
        FolderEdit(remove=[*STATE_ENTRIES, *_NOT_SAVED, *journals]).apply(state, state)
        commit(state, people, is_cleared=True)
    for root in filter(None, (people, state)):
        if (root / STAGING).exists():
            for entry in list((root / STAGING).iterdir()):
                entry.replace(root / entry.name)
            (root / STAGING).rmdir()
            sync_folder(root)
    _plan_path(state).unlink()
    sync_folder(state)
