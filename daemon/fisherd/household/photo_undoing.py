"""Undoing the deletion of a photo, or an enrolment."""

import threading
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fisherd.errors import MediaError, PeopleError
from fisherd.events.gate import Gate
from fisherd.household.changes import Change
from fisherd.household.edits import FolderEdit
from fisherd.household.operations import Household
from fisherd.household.requests import RemovePhoto
from fisherd.media.plain_files import open_plain_file
from fisherd.people.folder import real_paths
from fisherd.system.file_names import printable

KEPT_SECONDS = 60.0
MOST_KEPT_BYTES = 64_000_000


class _Removed(NamedTuple):
    path: str
    content: bytes
    generation: int  # after a rename or a forget, its folder may be nobody's or someone else's


class PhotoUndoing:
    """The last deleted photo is kept in memory for a minute, or until someone is forgotten."""

    def __init__(self, household: Household, root: Path, gate: Gate) -> None:
        self._household, self._root, self._gate = household, root, gate
        self._removed: _Removed | None = None
        self._expiry: threading.Timer | None = None
        household.changes.on_forget.append(lambda: self._keep(None))

    def _read(self, shown: str) -> _Removed | None:
        for path in real_paths(self._root, [shown]):
            with suppress(MediaError, OSError), open_plain_file(self._root / path) as file:
                if len(content := file.read(MOST_KEPT_BYTES + 1)) <= MOST_KEPT_BYTES:
                    return _Removed(path, content, self._gate.generation)
        return None

    def _keep(self, removed: _Removed | None) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._removed = removed
        if removed:
            self._expiry = threading.Timer(KEPT_SECONDS, self._keep, [None])
            self._expiry.daemon = True
            self._expiry.start()

    def remove(self, path: str) -> None:
        with self._household.editing():
            removed = self._read(path)
            self._household.remove_photo(RemovePhoto(path))
            self._keep(removed)

    def restore(self, path: str) -> None:
        with self._household.editing():
            last = self._removed
            if not last or (printable(last.path), last.generation) != (path, self._gate.generation):
                raise PeopleError("that photo is no longer kept, so it cannot be put back")
            change = Change(["folder", "model"], FolderEdit(add=[last.path]))
            self._household.changes.run(change, [last.content])
            self._keep(None)

    def take_back(self, paths: Collection[str]) -> None:
        """Delete these photos, and each folder that they leave empty."""
        with self._household.editing():
            if not (found := real_paths(self._root, set(paths))):
                raise PeopleError("those photos are gone already")
            edit = FolderEdit(remove=found, remove_if_empty=[str(Path(p).parent) for p in found])
            self._household.changes.run(Change(["folder", "model"], edit))
