"""Moving or deleting a watched folder's finished files."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fisherd.errors import MediaError
from fisherd.media.plain_files import open_plain_file
from fisherd.sources.folder.enrolled import EnrolledFiles
from fisherd.system.atomic import partial_beside, sync_folder
from fisherd.system.file_names import unused_path
from fisherd.system.hanging import HUNG_SECONDS, MOVE_TO_HANGS, NO_ANSWER

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0
BLOCK_BYTES = 4_000_000


def _copy(file: Path, target: Path, note_progress: Callable[[], None]) -> None:
    if file.is_symlink():
        target.symlink_to(file.readlink())
        return
    with open_plain_file(file, follow_links=False) as original, target.open("xb") as copy:
        # Each block is synced, or one long wait at the end would look like a hung share.
        while block := original.read(BLOCK_BYTES):
            copy.write(block)
            copy.flush()
            os.fsync(copy.fileno())
            note_progress()
    with suppress(OSError):  # FAT and some shares keep no modes
        shutil.copystat(file, target)


def _move(file: Path, target: Path, note_progress: Callable[[], None]) -> None:
    """Between disks, the file goes only once a whole copy is safely on the other."""
    changed = [target.parent, *(new.parent for new in target.parents if not new.exists())]
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.rename(target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    if file.lstat().st_size > shutil.disk_usage(target.parent).free > 0:  # some shares always say 0
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    partial = partial_beside(target)
    try:
        _copy(file, partial, note_progress)
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)
    for folder in changed:
        with suppress(OSError):  # not every share can
            sync_folder(folder)
    try:
        file.unlink()
    except OSError:
        target.unlink()  # or each try would leave another copy
        raise


class Disposal:
    """The finished files that are still to go. Any thread may `add`, and one does the rest."""

    def __init__(
        self, source: str, root: str, move_to: Path | None, people: Path, failed: Callable[[], None]
    ) -> None:
        self._source, self._root, self._move_to, self._failed = source, root, move_to, failed
        self._enrolled = EnrolledFiles(people)
        self._due: dict[str, float] = {}
        self._causes: dict[str, str] = {}  # of the files that could not be cleared
        self._progress_at: float | None = None  # while it is busy with a file

    @property
    def fault(self) -> str | None:
        """Why finished files are piling up, if they are. Any thread may ask."""
        since, cause = self._progress_at, next(iter(self._causes.copy().values()), None)
        if since is not None and time.monotonic() - since > HUNG_SECONDS:
            cause = MOVE_TO_HANGS if self._move_to else NO_ANSWER
        verb = "moved" if self._move_to else "deleted"
        return cause and f"finished files cannot be {verb}, and stay: {cause}"

    def _note_progress(self) -> None:
        self._progress_at = time.monotonic()

    def add(self, path: str, wait: float = 0) -> None:
        self._due[path] = time.monotonic() + wait

    def __contains__(self, path: str) -> bool:
        return path in self._due

    def take(self, most: int) -> list[str]:
        now = time.monotonic()
        paths = [path for path, due in self._due.copy().items() if due <= now][:most]
        for path in paths:
            del self._due[path]
        return paths

    def forget(self, path: str) -> None:
        """The file has gone, or is no longer to be cleared."""
        self._causes.pop(path, None)

    def dispose_of(self, path: str) -> bool:
        """Move or delete the file. If that fails, it is reported once and queued again."""
        file = Path(self._root, path)
        self._note_progress()
        try:
            if file in self._enrolled:
                raise OSError(0, "it is an enrolment photo, since `people` leads to it")
            if self._move_to:
                _move(file, unused_path(self._move_to / path), self._note_progress)
            else:
                file.unlink()
        except (OSError, MediaError) as error:
            cause = str(error.strerror if isinstance(error, OSError) else error)
            if path not in self._causes:
                log.error("Source %s could not clear a finished file: %s", self._source, cause)
                self._failed()
            self._causes[path] = cause
            self.add(path, RETRY_SECONDS)
            return False
        finally:
            self._progress_at = None
        self.forget(path)
        return True
