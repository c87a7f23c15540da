"""Telling enrolment photos from a source's own files, just before one is moved or deleted.

Overlaps are refused at the start, but a link or a mount can be made at any time.
"""

import os
import time
from pathlib import Path

from fisherd.system.places import Inode, folders_and_links, inode_of, real

LOOKING_SHARE = 0.05  # of the time, at most, which matters only with thousands of photos


class EnrolledFiles:
    def __init__(self, people: Path) -> None:
        self._people = people
        self._folders: set[Inode | None] = set()
        self._linked: set[Path] = set()
        self._good_until = 0.0

    def __contains__(self, file: Path) -> bool:
        if (now := time.monotonic()) >= self._good_until:
            began, places = time.thread_time(), list(folders_and_links(self._people))
            self._folders = {inode_of(place) for place in places} - {None}
            self._linked = {real(place) for place in places if os.path.isfile(place)}
            self._good_until = now + (time.thread_time() - began) / LOOKING_SHARE
        return inode_of(file.parent) in self._folders or file in self._linked
