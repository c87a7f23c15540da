"""Where paths really lead, through links and bind mounts."""

import os
from collections.abc import Iterator
from pathlib import Path

Inode = tuple[int, int]


def inode_of(path: str | Path) -> Inode | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def way_down(outer: Path, inner: Path) -> tuple[str, ...] | None:
    """The names that lead from `outer` to `inner`, or None if it is not within it.

    There are no names if the two are one. Neither needs to exist.
    """
    outer, inner = real(outer), real(inner)
    inode = inode_of(outer)
    for place in (inner, *inner.parents):
        if place == outer or (inode and inode == inode_of(place)):
            return inner.relative_to(place).parts
    return None


def folders_and_links(root: Path) -> Iterator[Path]:
    """`root`, and every folder and link that it leads to. What cannot be read is left out."""
    waiting, entered = [root], set()
    while waiting:
        yield (place := waiting.pop())
        if (inode := inode_of(place)) in entered:
            continue
        entered.add(inode)
        try:
            with os.scandir(place) as entries:
                waiting += [Path(e.path) for e in entries if e.is_symlink() or e.is_dir()]
        except OSError:
            continue
