"""File names: which to pass over, how to show and sort them, and how to find a free one."""

import os
import re
from collections.abc import Container
from pathlib import Path

_CLUTTER = {"thumbs.db", "desktop.ini", "@eadir", "lost+found", "__macosx", "#recycle"}
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", "~")


def is_clutter(name: str) -> bool:
    """What systems leave beside photos, and what uploaders call a file before they finish."""
    lower = name.lower()
    return lower.startswith(".") or lower in _CLUTTER or lower.endswith(_UNFINISHED)


def printable(text: str) -> str:
    """A file name's bytes that are not UTF-8, as escapes."""
    return os.fsencode(text).decode(errors="backslashreplace")


def natural_order(text: str) -> list[str | int]:
    """A sort key that puts 2 before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", text))]


def unused_path(path: Path, taken: Container[Path] = ()) -> Path:
    """`path`, or the same with a number, so that nothing is overwritten."""
    free, number = path, 1
    while free in taken or os.path.lexists(free):
        number += 1
        free = path.with_name(f"{path.stem}-{number}{path.suffix}")
    return free
