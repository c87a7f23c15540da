"""Writing files so that a power cut leaves them whole or absent."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PARTIAL_FILES = ".fisherd-*.part"


def sync_folder(path: Path) -> None:
    """Put the folder's latest additions, renames and deletions on the disk."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def partial_beside(path: Path) -> Path:
    """A fresh hidden name, under which a file can be written before it becomes `path`."""
    return path.with_name(PARTIAL_FILES.replace("*", secrets.token_hex(6)))


@contextmanager
def replacing(path: Path, mode: int = 0o660) -> Iterator[BinaryIO]:
    partial = partial_beside(path)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # so that `clear_partial_files` leaves it
            yield file
            file.flush()
            os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def clear_partial_files(folder: Path) -> None:
    """Delete what writers left when they were killed, and nothing that is still being written."""
    for partial in folder.glob(PARTIAL_FILES):
        with suppress(FileNotFoundError, BlockingIOError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()


def write_whole(path: Path, data: bytes, mode: int = 0o660) -> None:
    with replacing(path, mode) as file:
        file.write(data)
