"""A picture's two files: the scene in `snapshots`, and in `visits` a note with the face.

The note says who is in the scene by their features alone. It never holds a name.
"""

import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from fisherd.domain import Region
from fisherd.errors import FisherdError
from fisherd.system import formats
from fisherd.system.atomic import clear_partial_files, sync_folder, write_whole

log = logging.getLogger(__name__)

FORMAT = 1
_LENGTH_BYTES = 4  # a note's file begins with the length of the note, and ends with the face
_USUAL_NOTE, _LONGEST_NOTE = 2048, 1_000_000
_PATH_OF_A_SCENE = re.compile(r"/([0-9a-f]{16})\.jpg$")
_END_OF_JPEG = b"\xff\xd9"


class Note(msgspec.Struct, frozen=True, gc=False):
    format: int
    scene_bytes: int  # if the scene has another size, this note is of another view
    place: Region
    quality: float
    is_fit: bool
    space: str | None
    features: bytes  # `packed`; empty if the face was never seen well enough
    clarity: float
    visitor: str | None
    is_examined: bool = False
    others: bytes | None = None  # the features of everyone else in it; None if some are unknown
    is_skipped: bool = False  # the user skipped the question about it


_decode_note = msgspec.msgpack.Decoder(Note).decode
_decode_format = msgspec.msgpack.Decoder(formats.Versioned).decode


class Stored(NamedTuple):
    """What the disk holds of a picture."""

    note: Note | None
    scene_bytes: int
    note_bytes: int
    modified: float

    @property
    def current_note(self) -> Note | None:
        """None if a crash came between the writing of a better scene and of its note."""
        return self.note if self.note and self.note.scene_bytes == self.scene_bytes else None


def new_id() -> str:
    return secrets.token_hex(8)


def id_of(snapshot: str | None) -> str | None:
    """From an event's path, which may be of a state folder that has since moved."""
    found = snapshot and _PATH_OF_A_SCENE.search(snapshot)
    return found[1] if found else None


def _with_face(note: Note, face: bytes) -> bytes:
    head = msgspec.msgpack.encode(note)
    return len(head).to_bytes(_LENGTH_BYTES) + head + face


@cache
def _warn_once(cause: str) -> None:
    log.warning("%s Such pictures still expire, and `forget` erases them all.", cause)


def _read_note(path: str) -> tuple[Note | None, int]:
    """The note, if it can be read, and its file's size. `open` would take twice as long."""
    note, size = None, 0
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            size, data = os.lseek(file, 0, os.SEEK_END), os.pread(file, _USUAL_NOTE, 0)
            end = _LENGTH_BYTES + min(int.from_bytes(data[:_LENGTH_BYTES]), _LONGEST_NOTE)
            head = (data if end <= len(data) else os.pread(file, end, 0))[_LENGTH_BYTES:end]
        finally:
            os.close(file)
        formats.refuse_later("The note of a picture", _decode_format(head).format, FORMAT)
        note = _decode_note(head)
    except FisherdError as error:
        _warn_once(str(error))
    except (OSError, msgspec.DecodeError, UnicodeError):
        pass
    return note, size


def _ids_in(folder: Path, suffix: str) -> Iterator[str]:
    # Not `glob`, which takes a folder that it may not read for an empty one.
    names = os.listdir(folder) if folder.exists() else ()
    return (name.removesuffix(suffix) for name in names if name.endswith(suffix))


class PictureFiles:
    def __init__(self, state: Path) -> None:
        self._scenes, self._notes = state / "snapshots", state / "visits"
        # A picture's paths are text, since `Path` would take longer than reading the file.
        self._scene_prefix, self._note_prefix = f"{self._scenes}/", f"{self._notes}/"

    def scene_path(self, picture: str) -> str:
        return f"{self._scene_prefix}{picture}.jpg"

    def _note_path(self, picture: str) -> str:
        return f"{self._note_prefix}{picture}.face"

    def path_now(self, snapshot: str | None) -> str | None:
        """Where an event's `snapshot` is, if it is still kept."""
        path = (picture := id_of(snapshot)) and self.scene_path(picture)
        return path if path and os.access(path, os.F_OK) else None

    def have_a_folder(self) -> bool:
        """False if no picture was ever kept."""
        return self._scenes.exists()

    def ids(self) -> tuple[set[str], set[str]]:
        """Of the scenes, and of the notes."""
        return set(_ids_in(self._scenes, ".jpg")), set(_ids_in(self._notes, ".face"))

    def stored(self, picture: str) -> Stored | None:
        """None if it has no scene."""
        try:
            scene = os.stat(self.scene_path(picture))
        except FileNotFoundError:
            return None
        note, note_bytes = _read_note(self._note_path(picture))
        return Stored(note, scene.st_size, note_bytes, scene.st_mtime)

    def has_note(self, picture: str) -> bool:
        """The snapshots of 0.1.0 have none."""
        return os.path.exists(self._note_path(picture))

    def note(self, picture: str) -> Note | None:
        """None if it is missing or cannot be read."""
        return _read_note(self._note_path(picture))[0]

    def face(self, picture: str) -> bytes | None:
        with suppress(FileNotFoundError):
            data = Path(self._note_path(picture)).read_bytes()
            face = data[_LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES]) :]
            return face if face.endswith(_END_OF_JPEG) else None
        return None

    def scene(self, picture: str) -> bytes | None:
        with suppress(FileNotFoundError):
            scene = Path(self.scene_path(picture)).read_bytes()
            return scene if scene.endswith(_END_OF_JPEG) else None
        return None

    def write_quickly(self, picture: str, note: Note, face: bytes, scene: bytes) -> int:
        """Write a new one with no wait for the disk, and return its size."""
        for folder in (self._scenes, self._notes):
            folder.mkdir(exist_ok=True)
        size = Path(self._note_path(picture)).write_bytes(_with_face(note, face))
        return size + Path(self.scene_path(picture)).write_bytes(scene)

    def write_safely(self, picture: str, note: Note, face: bytes, scene: bytes | None) -> int:
        """Replace the note, and the scene if there is a new one. Return the size of both."""
        if scene:
            write_whole(Path(self.scene_path(picture)), scene)
        else:
            with open(self.scene_path(picture), "rb") as file:
                os.fsync(file.fileno())
        write_whole(Path(self._note_path(picture)), data := _with_face(note, face))
        return len(data) + note.scene_bytes

    def delete(self, picture: str) -> None:
        for path in (self.scene_path(picture), self._note_path(picture)):
            with suppress(FileNotFoundError):
                os.unlink(path)

    def tidy(self) -> None:
        """Delete half-written files, and put all deletions on the disk."""
        for folder in filter(Path.exists, (self._scenes, self._notes)):
            clear_partial_files(folder)
            sync_folder(folder)
