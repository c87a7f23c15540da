"""File names: which to pass over, how to show and sort them, and how to find a free one."""

import os
import re
from collections.abc import Container
from pathlib import Path

_CLUTTER = {"thumbs.db", "desktop.ini", "@eadir", "lost+found", "__macosx", "#recycle"}
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", "~")
_VIDEO_ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts"),
    *(".m2ts", ".flv", ".asf", ".wmv", ".ogv", ".264", ".265", ".h264", ".h265", ".hevc"),
    *(".dav", ".y4m"),
)


def is_clutter(name: str) -> bool:
    """What systems leave beside photos, and what uploaders call a file before they finish."""
    lower = name.lower()
    return lower.startswith(".") or lower in _CLUTTER or lower.endswith(_UNFINISHED)


def is_named_like_a_video(name: str) -> bool:
    """Only for guesses. What a file is goes by its content."""
    return name.lower().endswith(_VIDEO_ENDINGS)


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
