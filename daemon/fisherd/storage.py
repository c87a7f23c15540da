"""Writing files so that a power cut leaves them whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PARTIAL_FILES = ".fisherd-*.part"
_CLUTTER = {"thumbs.db", "desktop.ini", "@eadir", "lost+found", "__macosx", "#recycle"}
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", "~")


def is_clutter(name: str) -> bool:
    """What systems leave beside photos, and what uploaders call a file before they finish."""
    lower = name.lower()
    return lower.startswith(".") or lower in _CLUTTER or lower.endswith(_UNFINISHED)


def printable(text: str) -> str:
    """A file name's bytes that are not UTF-8, as escapes."""
    return os.fsencode(text).decode(errors="backslashreplace")


@contextmanager
def replacing(path: Path, mode: int = 0o660) -> Iterator[BinaryIO]:
    partial = path.with_name(PARTIAL_FILES.replace("*", secrets.token_hex(6)))
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_whole(path: Path, data: bytes, mode: int = 0o660) -> None:
    with replacing(path, mode) as file:
        file.write(data)


def unused_path(path: Path) -> Path:
    """`path`, or the same with a number, so that nothing is overwritten."""
    free, number = path, 1
    while os.path.lexists(free):
        number += 1
        free = path.with_name(f"{path.stem}-{number}{path.suffix}")
    return free
