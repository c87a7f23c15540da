"""Moving or deleting a watched folder's finished files."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from fisherd.sources.folder.enrolled import EnrolledFiles
from fisherd.system.atomic import replacing, sync_folder
from fisherd.system.file_names import unused_path

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0


def _move(file: Path, target: Path) -> None:
    """Between disks, the file goes only once a whole copy is safely on the other."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.rename(target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW), "rb") as original:
        status = os.fstat(original.fileno())
        if status.st_size > shutil.disk_usage(target.parent).free > 0:  # some shares always say 0
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with replacing(target) as copy:
            shutil.copyfileobj(original, copy)
    try:
        shutil.copystat(file, target)
    except OSError:  # FAT and some shares keep no modes, and the copy is whole without them
        log.debug("A moved file lost its mode or times")
    try:
        sync_folder(target.parent.parent)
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
        except OSError as error:
            if path not in self._reported:
                cause = error.strerror
                log.error("Source %s could not clear a finished file: %s", self._source, cause)
                self._reported.add(path)
                self._failed()
            self.add(path, RETRY_SECONDS)
            return False
        self._reported.discard(path)
        return True
