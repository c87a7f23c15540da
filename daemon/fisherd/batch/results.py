"""The folder of `identify --output`.

Its files of events are the only record of what is done. Each is replaced whole, and has all of a
file's events or none, so there is no moment at which a kill could lose or double one.
"""

import fcntl
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec

from fisherd import protocol
from fisherd.batch.identifier import Events
from fisherd.batch.listing import Listing
from fisherd.batch.origin import Origin, difference
from fisherd.errors import ConfigError, FisherdError
from fisherd.events.journal import new_epoch
from fisherd.media.tree import DEEPEST
from fisherd.system import atomic, formats
from fisherd.system.file_names import printable

FORMAT = 1
MANIFEST = "fisherd.json"
PART_BYTES = 1_000_000  # the last part is written anew at each save, so parts are kept small
LEAST_SECONDS, MOST_SECONDS = 0.5, 30.0  # between saves
_PART = re.compile(r"events-([0-9]+)\.jsonl")
# Errors that lie in the machine, not in the file.
_MAY_PASS = re.compile(r"cannot be read|its worker died|internal error|.* needs the `\w+` extra")

Earlier = Counter[Literal["read", "failed", "changed", "damaged"]]


class _Manifest(formats.Versioned):
    epoch: str
    base: str  # where the relative paths in its events start
    origin: Origin


class _Line(msgspec.Struct):
    type: str
    seq: int
    time: str
    file: str | None = None
    error: str | None = None


_decode_line = msgspec.json.Decoder(_Line).decode
_encode_lines = msgspec.json.Encoder().encode_lines


@lru_cache(256)
def _real_folder(folder: str) -> str:
    """`realpath`, for one look at the disk if the parent is known, and not one for each level."""
    parent, _, name = folder.rpartition("/")
    is_plain = parent and name not in ("", ".", "..") and not os.path.islink(folder)
    if is_plain and folder.count("/") < DEEPEST:
        return os.path.join(_real_folder(parent), name)
    return os.path.realpath(folder)


def _files_in(part: bytes) -> Iterator[tuple[list[bytes], _Line | None]]:
    """Each file's lines, and its `file` event unless any of them is damaged or missing."""
    lines, is_whole = [], True
    for text in part.splitlines(keepends=True):
        lines.append(text)
        try:
            line = _decode_line(text)
        except ValueError:
            is_whole = False
            continue
        if line.type == "file":
            yield lines, line if is_whole else None
            lines, is_whole = [], True
    if lines:
        yield lines, None


class Results:
    def __init__(self, folder: Path, origin: Origin) -> None:
        self._folder, self._real = folder, printable(os.path.realpath(folder))
        names = filter(None, map(_PART.fullmatch, os.listdir(folder)))
        self._parts = sorted((int(name[1]), folder / name[0]) for name in names)
        self._manifest = self._checked_manifest(origin)
        self.epoch, self.last_seq = self._manifest.epoch, 0
        self._number = self._parts[-1][0] + 1 if self._parts else 1
        self._part, self._saved_bytes = bytearray(), 0
        self._began = self._saved_at = time.monotonic()

    def _checked_manifest(self, origin: Origin) -> _Manifest:
        path, advice = self._folder / MANIFEST, "Give --output another folder"
        if not path.exists() and (foreign := next(self._folder.glob("*.jsonl"), None)):
            raise ConfigError(f"{foreign} has no {MANIFEST} to say what made it. {advice}")
        if path.exists():
            try:
                text = path.read_bytes()
                manifest = formats.decode(path, text, FORMAT, _Manifest)
            except ValueError as error:
                raise ConfigError(f"{path} is damaged ({error}). {advice}") from None
            if self._parts and (words := difference(manifest.origin, origin)):
                raise ConfigError(
                    f"{self._folder} holds another model's results: they were made with {words}. "
                    f"{advice}, or go on with the model and the fisherd that made them"
                )
            if self._parts:
                return manifest
        manifest = _Manifest(FORMAT, new_epoch(), printable(os.getcwd()), origin)
        self._write(path, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        return manifest

    def spelling_of(self, path: str) -> str:
        """A path as events are to give it: whole, unless it starts where the first run's did."""
        here = os.getcwd()
        return path if printable(here) == self._manifest.base else os.path.join(here, path)

    def key_of(self, path: str) -> str:
        """The same for every way to spell a file's folder."""
        folder, name = os.path.split(os.path.join(self._manifest.base, printable(path)))
        return printable(os.path.join(_real_folder(folder), name))

    def is_own(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        is_like = name == MANIFEST or _PART.fullmatch(name)
        return bool(is_like) and os.path.dirname(self.key_of(path)) == self._real

    def take_done_from(self, listing: Listing, paths: Sequence[str]) -> Earlier:
        """Take what is done off the listing of `paths`, and count it.

        The events of a file that is worth another try are deleted first.
        """
        roots = tuple(os.path.join(self.key_of(os.path.join(path, "")), "") for path in paths)
        earlier = Earlier()

        def stands(line: _Line | None) -> bool:
            if line is None or line.file is None:
                earlier["damaged"] += 1
                return False
            self.last_seq = max(self.last_seq, line.seq)
            changed_at = listing.changed_at(key := self.key_of(line.file))
            may_pass = bool(line.error and _MAY_PASS.match(line.error))
            if changed_at is None:  # such as a folder that could not be listed then
                return not (may_pass and os.path.join(key, "").startswith(roots))
            has_changed = changed_at > protocol.seconds_of(line.time)
            if may_pass or (line.error and has_changed):
                return False
            listing.remove(key)
            earlier["failed" if line.error else "read"] += 1
            earlier["changed"] += has_changed
            return True

        for _, path in self._parts:
            part = path.read_bytes()
            kept = b"".join(b"".join(lines) for lines, line in _files_in(part) if stands(line))
            if kept != part:
                self._write(path, kept)
        return earlier

    def add(self, events: Events) -> None:
        """Take whole files' events, or none, and save if it is time. A long run saves seldom."""
        self._part += _encode_lines(events)
        now = time.monotonic()
        interval = min(max(LEAST_SECONDS, (now - self._began) / 50), MOST_SECONDS)
        if len(self._part) >= PART_BYTES or now >= self._saved_at + interval:
            self.save()

    def save(self) -> None:
        if len(self._part) > self._saved_bytes:
            self._write(self._folder / f"events-{self._number:06}.jsonl", bytes(self._part))
            self._saved_bytes, self._saved_at = len(self._part), time.monotonic()
        if len(self._part) >= PART_BYTES:
            self._number, self._part, self._saved_bytes = self._number + 1, bytearray(), 0

    def _write(self, path: Path, data: bytes) -> None:
        try:
            atomic.write_whole(path, data)
        except OSError as error:
            raise FisherdError(
                f"{self._folder} cannot be written: {error.strerror}. "
                "What is in it is whole; mend that, and run the same command again"
            ) from None


@contextmanager
def open_results(folder: Path, origin: Origin) -> Iterator[Results]:
    """Hold the folder for one run. What has been added is saved, even if the run fails."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("ab") as lock:
        try:  # not `flock`, which forked workers would hold for a moment after a kill
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise FisherdError(f"another `fisherd identify` is writing to {folder}") from None
        atomic.clear_partial_files(folder)
        results = Results(folder, origin)
        try:
            yield results
        finally:
            results.save()
