"""Checking an archive and unpacking it beside the data that it is to replace."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import msgspec

from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError, ModelError
from fisherd.events import journal, repair
from fisherd.household.changes import ChangeLog
from fisherd.household.edits import FolderEdit
from fisherd.models import model_file
from fisherd.ops import archive
from fisherd.ops.backup import check_outside, watched_folders, with_people_of_state
from fisherd.people.folder import identity_of
from fisherd.service import control, restoring
from fisherd.system import state
from fisherd.system.atomic import sync_folder
from fisherd.system.file_names import printable

WAIT_SECONDS = 120


def _verify(file: BinaryIO, name: str, settings: Settings) -> archive.Manifest:
    """Read the whole archive, and write nothing."""
    with archive.reading(file, name) as (manifest, entries):
        places = (settings.state, settings.people)
        free = (
            shutil.disk_usage(next(p for p in (d, *d.parents) if p.exists())).free for d in places
        )
        if manifest.size > max(free):
            raise FisherdError(f"{name} needs {manifest.size // 10**6 + 1} MB of free space")
        for _ in entries:
            pass
    return manifest


def _unpack(file: BinaryIO, name: str, staging: dict[str, Path]) -> None:
    with archive.reading(file, name) as (_, entries):
        for entry in entries:
            top, _, rest = entry.name.partition("/")
            path = staging[top] / rest
            (path.parent if entry.content else path).mkdir(parents=True, exist_ok=True)
            if entry.content:
                with path.open("xb") as copy:
                    is_secret = top == "state" and "secret" in rest
                    os.fchmod(copy.fileno(), 0o600 if is_secret else 0o660)
                    shutil.copyfileobj(entry.content, copy)
                    copy.flush()
                    os.utime(copy.fileno(), ns=(entry.modified_ns, entry.modified_ns))
                    os.fsync(copy.fileno())


def _check_tables(path: Path) -> None:
    """Refuse other columns than a new journal has, and triggers, which could outwit `forget`."""
    query = (
        "SELECT part.type, part.name, field.name FROM sqlite_master part "
        "LEFT JOIN pragma_table_info(part.name) field WHERE part.type != 'index'"
    )
    journal.Journal(new := path.with_name("new.db")).close()
    with journal.reading(path) as restored, journal.reading(new) as fresh:
        is_ours = set(restored.execute(query)) == set(fresh.execute(query))
    journal.delete(new)
    if not is_ours:
        raise FisherdError("the journal in the backup has other tables than fisherd makes")


def _check_changes(staged: Path) -> None:
    """No backup has an unfinished change, and the daemon would carry one out, on any path."""
    with suppress(FisherdError, RecursionError):
        if not ChangeLog(staged).unfinished:
            return
    raise FisherdError("changes.json in the backup is damaged, or is from a newer fisherd")


def _adapt_journal(path: Path, old_folders: dict[str, str], folders: dict[str, str]) -> None:
    """Begin a new epoch, since `seq` goes back, and let marks follow folders to their new paths."""
    if path.exists() and repair.is_damaged(path, thorough=True):
        raise FisherdError("the journal in the backup is damaged")
    journal.Journal(path).close()
    _check_tables(path)
    moved = {old: folders[name] for name, old in old_folders.items() if name in folders}
    with closing(journal.connect(path)) as database, database:
        database.execute("UPDATE head SET epoch = ?", [journal.new_epoch()])
        query = "SELECT source, key, mark FROM marks WHERE source != ?"
        marks = database.execute(query, [journal.SPANS]).fetchall()
        rows = ((moved.get(source, journal.UNCLAIMED), key, mark) for source, key, mark in marks)
        database.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", rows)


def _adapt_model(staged: Path, settings: Settings) -> None:
    """Let the model belong to this people folder. One that cannot be used is trained again."""
    path = staged / "model.npz"
    try:
        stored = model_file.load(
            path, [staged / "weights", *settings.weights_folders], with_chips=True
        )
    except ModelError:
        path.unlink(missing_ok=True)
        return
    here = printable(str(settings.people.resolve())), identity_of(settings.people)
    origin = msgspec.structs.replace(stored.origin, folder=here[0], folder_identity=here[1])
    model_file.save(replace(stored, origin=origin), path)


def _stage(file: BinaryIO, name: str, manifest: archive.Manifest, settings: Settings) -> None:
    staging = {"state": settings.state / restoring.STAGING}
    if manifest.has_people:
        staging["people"] = settings.people / restoring.STAGING
    restoring.clear_staging(settings)
    for folder in staging.values():
        folder.mkdir(parents=True)
    try:
        _unpack(file, name, staging)
    except OSError as error:
        raise FisherdError(f"{name} cannot be unpacked: {error.strerror}") from None
    _check_changes(staging["state"])
    try:
        _adapt_journal(staging["state"] / "journal.db", manifest.folders, watched_folders(settings))
    except sqlite3.Error as error:
        raise FisherdError(f"the journal in the backup cannot be used: {error}") from None
    if manifest.has_people:
        _adapt_model(staging["state"], settings)
    for root in staging.values():
        for inner, _, _ in os.walk(root):
            sync_folder(Path(inner))
        sync_folder(root.parent)


def _finish_or_wait(settings: Settings) -> None:
    """Put the staged data in place, or wait for the daemon to do so and to serve again."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        if not restoring.is_pending(settings.state) and control.is_served(settings.state):
            return
        if lock := state.try_lock(settings.state):
            with lock:
                restoring.finish(settings)
            return
        time.sleep(0.1)
    raise FisherdError(
        "the backup is unpacked, but the daemon has not taken it; restart the daemon"
    )


def _folders_to_erase(settings: Settings, path: Path, manifest: archive.Manifest) -> list[Path]:
    """Those that hold data. It raises if the people folder cannot safely be emptied."""
    folders = []
    if manifest.has_people:
        watched = (Path(settings.sources[source].input) for source in watched_folders(settings))
        for kept in (path, settings.state, *watched):
            check_outside(kept, settings.people)
        if old := restoring.entries_of_people(settings.people):
            FolderEdit(remove=old).check(settings.people)
            folders.append(settings.people)
    if any((settings.state / name).exists() for name in restoring.STATE_ENTRIES):
        folders.append(settings.state)
    return folders


def restore(
    settings: Settings, path: Path, confirm: Callable[[list[Path]], None]
) -> archive.Manifest:
    """Replace the people and the state. `confirm` gets the folders with data, and may raise."""
    name, path = str(path), path.resolve()
    if not path.is_file():
        raise ConfigError(f"there is no file {name}")
    with path.open("rb") as file:  # first, while sudo's rights still hold
        state.act_as_owner(settings.state)
        manifest, settings = _verify(file, name, settings), with_people_of_state(settings)
        if folders := _folders_to_erase(settings, path, manifest):
            confirm(folders)
        state.prepare(settings.state)
        with restoring.staging_lock(settings.state) as is_ours:
            if not is_ours:
                raise FisherdError(f"another restore is busy with {settings.state}; try later")
            if restoring.is_pending(settings.state):
                _finish_or_wait(settings)
            try:
                _stage(file, name, manifest, settings)
            except BaseException:
                with suppress(OSError):
                    restoring.clear_staging(settings)
                raise
            restoring.commit(settings.state, settings.people if manifest.has_people else None)
            _finish_or_wait(settings)
    return manifest
