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
from fisherd.media.pictures import open_plain_file
from fisherd.sources.folder.enrolled import EnrolledFiles
from fisherd.system.atomic import partial_beside, sync_folder
from fisherd.system.file_names import unused_path

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0


def _copy(file: Path, target: Path) -> None:
    if file.is_symlink():
        target.symlink_to(file.readlink())
        return
    with open_plain_file(file, follow_links=False) as original, target.open("xb") as copy:
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.fsync(copy.fileno())
    with suppress(OSError):  # FAT and some shares keep no modes
        shutil.copystat(file, target)


def _move(file: Path, target: Path) -> None:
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
        _copy(file, partial)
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
        self._reported: set[str] = set()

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

    def dispose_of(self, path: str) -> bool:
        """Move or delete the file. If that fails, it is reported once and queued again."""
        file = Path(self._root, path)
        try:
            if file in self._enrolled:
                raise OSError(0, "it is an enrolment photo, since `people` leads to it")
            if self._move_to:
                _move(file, unused_path(self._move_to / path))
            else:
                file.unlink()
        except (OSError, MediaError) as error:
            if path not in self._reported:
                cause = error.strerror if isinstance(error, OSError) else error
                log.error("Source %s could not clear a finished file: %s", self._source, cause)
                self._reported.add(path)
                self._failed()
            self.add(path, RETRY_SECONDS)
            return False
        self._reported.discard(path)
        return True
