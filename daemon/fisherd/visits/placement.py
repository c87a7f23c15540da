"""Whether a camera is well placed, from a few numbers about each of its recent visits.

They hold no picture, name or time.
"""

import logging
import threading
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Literal

import msgspec
from msgspec import Struct

from fisherd.config.settings import SourceSettings
from fisherd.domain import Departure, Face, Frame
from fisherd.errors import FisherdError
from fisherd.pipeline.video import Presence
from fisherd.system import formats
from fisherd.system.atomic import write_whole
from fisherd.system.text import plural
from fisherd.vision.placement import LEAST_SIZE, Fault, Look, faults_of, look_at, typical

log = logging.getLogger(__name__)

FILE = "placement.json"
FORMAT = 1
LEAST_VISITS, MOST_VISITS, MOST_CAMERAS = 3, 30, 200
LOOK_EVERY, MOST_LOOKS = 0.25, 16

Cause = Fault | Literal["night"]
_WORDS: dict[Cause, tuple[str, str]] = {
    "small": (
        f"faces are too small ({{size:.0f}} pixels, where {LEAST_SIZE} are needed)",
        "Use the camera's main stream, or move it closer.",
    ),
    "above": ("faces are seen from above", "Lower the camera to about eye level."),
    "aside": ("faces are seen from the side", "Put the camera where people walk towards it."),
    "backlit": (
        "faces are against the light",
        "Point the camera away from the window or sky, light the faces, or switch on its WDR.",
    ),
    "night": (
        "faces are blurred at night",
        "Add a light, and set the camera's shutter to 1/50 s or faster.",
    ),
    "blurred": ("faces are blurred", "Clean the lens, check the focus, and raise the bit rate."),
}


class Visit(Struct, frozen=True):
    size: int
    faults: list[Fault]
    at_night: bool


class Advice(Struct):
    cause: Cause
    text: str
    fix: str


class Placement(Struct):
    summary: str
    advice: list[Advice]
    visits: int


def _advice(cause: Cause, fault: Fault, visits: Sequence[Visit]) -> list[Advice]:
    """One person may look down or away. When most do, it is the camera."""
    bad = [visit for visit in visits if fault in visit.faults]
    if len(bad) < LEAST_VISITS or 2 * len(bad) <= len(visits):
        return []
    text, fix = _WORDS[cause]
    text = text.format(size=median(visit.size for visit in bad))
    share = f"{len(bad)} of the last {len(visits)} visits{' at night' * (cause == 'night')}"
    return [Advice(cause, f"{text} in {share}", fix)]


def judge(visits: Sequence[Visit]) -> Placement:
    always: tuple[Fault, ...] = ("small", "above", "aside", "backlit")
    advice = [each for fault in always for each in _advice(fault, fault, visits)]
    by_day = _advice("blurred", "blurred", [visit for visit in visits if not visit.at_night])
    advice += by_day or _advice("night", "blurred", [visit for visit in visits if visit.at_night])
    if advice:
        summary = "its place holds recognition back"
    elif sum(not visit.faults for visit in visits) >= LEAST_VISITS:
        summary = f"well placed, going by its last {len(visits)} visits"
    else:
        summary = (
            f"walk up to it a few times to check its place; {plural(len(visits), 'visit')} so far"
        )
    return Placement(summary, advice, len(visits))


@dataclass(slots=True)
class _Track:
    looks: list[Look] = field(default_factory=list)
    face: Face | None = None
    due_at: float = float("-inf")
    pause: float = LOOK_EVERY
    at_night: bool = False


class Looks:
    """An even sample of the views of each face that one camera is following."""

    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}

    def take(
        self,
        present: Iterable[Presence],
        now: float,
        upright: Callable[[], Frame],
        is_night: Callable[[], bool],
    ) -> None:
        """Call this for every frame. The two functions are called only when they are needed."""
        followed, self._tracks = self._tracks, {}
        for presence in present:
            track = self._tracks[presence.track] = followed.get(presence.track) or _Track()
            is_in_this_frame, track.face = presence.face is not track.face, presence.face
            if is_in_this_frame and now >= track.due_at and not (frame := upright()).damaged:
                track.at_night = track.at_night if track.looks else is_night()
                track.looks.append(look_at(frame, presence.face))
                if len(track.looks) > MOST_LOOKS:
                    track.looks, track.pause = track.looks[::2], 2 * track.pause
                track.due_at = now + track.pause

    def end(self, left: Departure) -> Visit | None:
        if not ((track := self._tracks.pop(left.track, None)) and track.looks):
            return None
        look = typical(track.looks)
        return Visit(
            int(look.size), faults_of(look, is_named=bool(left.match.name)), track.at_night
        )


class _Stored(Struct):
    format: int
    cameras: dict[int, list[Visit]]


def _key(source: SourceSettings) -> int:
    """It outlasts a new name or password, but not another stream or a turn."""
    return zlib.crc32(f"{source.input.rpartition('@')[2]!a} {source.rotate}".encode())


class Placements:
    """The recent visits of every camera, kept in the state folder."""

    def __init__(self, state: Path) -> None:
        self._path, self._lock = state / FILE, threading.Lock()
        self._cameras: dict[int, list[Visit]] = {}
        self._may_save = True
        try:
            with suppress(OSError, ValueError, msgspec.DecodeError):  # new visits soon replace it
                text = self._path.read_bytes()
                self._cameras = formats.decode(self._path, text, FORMAT, _Stored).cameras
        except FisherdError as error:  # advice is not worth refusing to start
            log.warning("%s Until then, it is left as it is.", error)
            self._may_save = False
        self._saved = self._cameras

    def of(self, source: SourceSettings) -> Placement:
        return judge(self._cameras.get(_key(source), []))

    def add(self, source: SourceSettings, visit: Visit) -> None:
        with self._lock:
            self._set(source, [*self._cameras.get(_key(source), []), visit][-MOST_VISITS:])

    def clear(self, source: SourceSettings) -> None:
        with self._lock:
            self._set(source, [])

    def _set(self, source: SourceSettings, visits: list[Visit]) -> None:
        others = [each for each in self._cameras.items() if each[0] != _key(source)]
        self._cameras = dict([*others, (_key(source), visits)][-MOST_CAMERAS:])

    def save(self) -> None:
        if self._may_save and (cameras := self._cameras) is not self._saved:
            try:
                write_whole(self._path, msgspec.json.encode(_Stored(FORMAT, cameras)))
                self._saved = cameras
            except OSError as error:
                log.warning("%s cannot be written: %s", FILE, error.strerror)
