"""A note, for the next start, that events went out which the journal does not hold.

It is the name of an empty file, since a full disk still allows a rename.
"""

import logging
from contextlib import suppress
from pathlib import Path

from fisherd.system.atomic import sync_folder

log = logging.getLogger(__name__)


class BreakFlag:
    def __init__(self, state: Path) -> None:
        self._lowered, self._raised = state / "epoch-v1.whole", state / "epoch-v1.broken"
        with suppress(OSError):  # then `set` tries to make the file
            if not self.is_set():
                self._lowered.touch(0o660)

    def is_set(self) -> bool:
        return self._raised.exists()

    def set(self) -> None:
        try:
            if self._lowered.exists():
                self._lowered.replace(self._raised)
            else:
                self._raised.touch(0o660)
            sync_folder(self._raised.parent)
        except OSError as error:
            log.error("A restart now would not show as a gap: %s", error.strerror)

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            self._raised.replace(self._lowered)
            sync_folder(self._lowered.parent)
