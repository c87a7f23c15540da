"""Which files belong to a watched folder, and how they are safely opened."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fisherd.errors import MediaError
from fisherd.media import pictures
from fisherd.sources.folder.ledger import Signature
from fisherd.system.file_names import is_clutter


class Tree:
    """Paths are relative to `root`. The folders in `skip` are left out, should they lie inside."""

    def __init__(self, root: str, skip: Iterable[Path]) -> None:
        self.root = os.path.realpath(root)
        self.unreadable = 0  # subfolders, in the last walk
        self._skip = tuple(path + "/" for path in map(os.path.realpath, skip) if self._holds(path))

    def _holds(self, full: str) -> bool:
        return full.startswith(self.root + "/")

    def relative(self, path: str | bytes) -> str | None:
        full = os.fsdecode(path)
        if not self._holds(full) or (full + "/").startswith(self._skip):
            return None
        relative = full[len(self.root) + 1 :]
        return None if any(map(is_clutter, relative.split("/"))) else relative

    def signature_of(self, path: str) -> Signature | None:
        """None for all but ordinary files that really lie in the folder."""
        full = f"{self.root}/{path}"
        with suppress(OSError):
            status = os.lstat(full)
            if stat.S_ISLNK(status.st_mode) and self._holds(os.path.realpath(full)):
                status = os.stat(full)
            return Signature.of(status) if stat.S_ISREG(status.st_mode) else None
        return None

    def open(self, path: str) -> BinaryIO:
        real = os.path.realpath(f"{self.root}/{path}")
        if not self._holds(real):
            raise MediaError("a link that leads out of the folder")
        return pictures.open_plain_file(real, follow_links=False)

    def walk(self) -> Iterator[tuple[str, Signature]]:
        folders, self.unreadable = [""], 0
        while folders:
            prefix = folders.pop()
            try:
                with os.scandir(f"{self.root}/{prefix}") as entries:
                    listed = [(each.name, each.is_dir(follow_symlinks=False)) for each in entries]
            except OSError as error:
                if not prefix:
                    raise
                self.unreadable += not isinstance(error, FileNotFoundError)
                continue
            for name, is_folder in listed:
                path = prefix + name
                if is_clutter(name):
                    continue
                if is_folder and f"{self.root}/{path}/" not in self._skip:
                    folders.append(path + "/")
                elif signature := self.signature_of(path):
                    yield path, signature
