"""Which pictures are kept: their ages, their sizes and their visitors."""

import sys
import threading
import time
from contextlib import AbstractContextManager

from msgspec import Struct

from fisherd.domain import Faceprint
from fisherd.visits.packing import unpacked
from fisherd.visits.picture_files import Note, PictureFiles
from fisherd.visits.visitors import Visitors


class _Member(Struct, gc=False):
    """A picture's part in its visitor's mean."""

    space: str
    visitor: str
    features: bytes


class _Kept(Struct, gc=False):
    saved_at: float  # monotonic, so that setting the clock ages none
    size: int
    member: _Member | None
    examined_in: str | None  # the space in which everyone in it is described


class Shelf:
    """An index of the pictures on disk, for any thread. It never uses the disk under its lock."""

    def __init__(self) -> None:
        self.used_bytes = 0
        self._kept: dict[str, _Kept] = {}  # oldest first
        self._visitors: dict[str, Visitors] = {}  # by space
        self._lock = threading.RLock()

    def __contains__(self, picture: str) -> bool:
        return picture in self._kept

    def __len__(self) -> int:
        return len(self._kept)

    def ids(self) -> list[str]:
        with self._lock:
            return list(self._kept)

    def put(self, picture: str, note: Note | None, size: int, age: float = 0.0) -> None:
        """Add a picture, or update one, which keeps its age."""
        member = examined_in = None
        if note and note.space:
            space = sys.intern(note.space)
            examined_in = space if note.is_examined else None
            if note.visitor and note.features:
                member = _Member(space, note.visitor, note.features)
        with self._lock:
            if old := self._kept.get(picture):
                self._release(old)
            saved_at = old.saved_at if old else time.monotonic() - age
            self._kept[picture] = _Kept(saved_at, size, member, examined_in)
            self.used_bytes += size
            if member:
                features = unpacked(member.features)
                if member.space not in self._visitors:
                    self._visitors[member.space] = Visitors(member.space, len(features))
                self._visitors[member.space].add(member.visitor, features)

    def update(self, picture: str, note: Note, size: int) -> bool:
        """False if it is not kept any more."""
        with self._lock:
            if is_kept := picture in self._kept:
                self.put(picture, note, size)
            return is_kept

    def _release(self, kept: _Kept) -> None:
        self.used_bytes -= kept.size
        if member := kept.member:
            self._visitors[member.space].remove(member.visitor, unpacked(member.features))

    def remove(self, picture: str) -> None:
        with self._lock:
            if kept := self._kept.pop(picture, None):
                self._release(kept)

    def find_visitor(self, face: Faceprint) -> str | None:
        with self._lock:
            visitors = self._visitors.get(face.space)
            return visitors.find(face.description.features) if visitors else None

    def first_to_go(self, seconds: float, most_bytes: int) -> str | None:
        """The oldest picture, if it is that old, or if all together are larger than that."""
        with self._lock:
            for picture, kept in self._kept.items():
                is_due = time.monotonic() - kept.saved_at >= seconds
                return picture if is_due or self.used_bytes > most_bytes else None
            return None

    def not_examined_in(self, space: str) -> list[str]:
        with self._lock:
            return [picture for picture, kept in self._kept.items() if kept.examined_in != space]

    def follow(self, files: PictureFiles, writing: AbstractContextManager[object]) -> None:
        """Take in what is on the disk, and drop what is not. `writing` keeps new pictures out."""
        known, (scenes, notes) = set(self.ids()), files.ids()
        if not (differing := (known ^ scenes) | (notes - scenes)):
            return
        with writing:
            for picture in differing:
                if not (stored := files.stored(picture)):
                    self.remove(picture)
                    files.delete(picture)
                elif picture not in self:
                    age = max(0.0, time.time() - stored.modified)
                    self.put(picture, stored.note, stored.scene_bytes + stored.note_bytes, age)
            with self._lock:
                self._kept = dict(sorted(self._kept.items(), key=lambda item: item[1].saved_at))
