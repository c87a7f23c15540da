"""The events, their topics, and the replay messages. `docs/events.md` describes the wire."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from fisherd.domain import Departure, Reason, Sighting, Verdict

VERSION = 1


class Header(Struct, tag_field="type", kw_only=True):
    """The publisher fills these in."""

    v: int = VERSION
    node: str = ""
    epoch: str = ""
    seq: int = 0
    time: str = ""


class Identity(Header, tag="identity", kw_only=True):
    """A face in a photo, or the verdict on a track."""

    source: str
    captured_at: str
    stale: bool
    track: int | None
    file: str | None
    verdict: Verdict
    name: str | None
    reason: Reason | None
    score: float
    threshold: float
    box: tuple[int, int, int, int]
    model: str
    snapshot: str | None = None
    offset: float | None = None
    visitor: str | None = None


class Left(Header, tag="left", kw_only=True):
    """A track has ended."""

    source: str
    track: int
    verdict: Verdict
    name: str | None
    first_seen: str
    last_seen: str
    stale: bool = False
    offset: float | None = None


class File(Header, tag="file", kw_only=True):
    """A file is finished."""

    source: str
    file: str
    faces: int
    error: str | None


class Source(Header, tag="source", kw_only=True):
    """A source went up or down."""

    source: str
    state: Literal["up", "down"]
    cause: str | None


class Model(Header, tag="model", kw_only=True):
    """A model was loaded or refused."""

    state: Literal["loaded", "refused"]
    model: str | None
    people: int
    cause: str | None


class Corrected(Header, tag="corrected", kw_only=True):
    """Someone said who was really in the identity event whose `seq` is `corrects`."""

    source: str
    corrects: int
    track: int | None
    name: str | None
    undone: bool = False
    follows: int | None = None  # the visit whose answer was given for all of its visitor's


class Heartbeat(Header, tag="heartbeat", kw_only=True):
    """Sent every second, and when a subscriber joins. It repeats the last `seq`."""

    model: str | None
    people: int
    sources: dict[str, Literal["up", "down"]]
    present: dict[str, list[str]]
    replay: int | None = None
    max_age: float = 10.0


Event = Identity | Left | File | Source | Model | Corrected | Heartbeat


class ReplayRequest(Struct):
    since: Annotated[int, Meta(ge=0, le=2**62)]
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000


class ReplayReply(Struct):
    """This epoch's events after `since`. Every one up to `through` that still exists is here."""

    epoch: str
    through: int
    events: list[msgspec.Raw]
    error: str | None = None


encode = msgspec.json.Encoder().encode
_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
decode = _decoder.decode


def type_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def topic(event: Event) -> str:
    parts = [type_of(event)]
    if isinstance(event, Identity):
        parts += [event.verdict, event.name] if event.name else [event.verdict]
    if not isinstance(event, Model | Heartbeat):
        parts.append(event.source)
    return "/".join(parts) + "/"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def taken_at(event: Event) -> str:
    """When the thing that the event reports happened, which may be long before it was sent."""
    if isinstance(event, Identity):
        return event.captured_at
    return event.last_seen if isinstance(event, Left) else event.time


def event_for(
    happening: Sighting | Departure,
    source: str,
    zero: float,
    file: str | None = None,
    *,
    stale: bool = False,
    in_video_file: bool = False,
) -> Identity | Left:
    """`zero` is the wall time at which the video's clock read zero."""
    match = happening.match
    if isinstance(happening, Departure):
        return Left(
            source=source,
            track=happening.track,
            verdict=match.verdict,
            name=match.name,
            first_seen=timestamp(zero + happening.first_seconds),
            last_seen=timestamp(zero + happening.last_seconds),
            stale=stale,
            offset=round(happening.last_seconds, 3) if in_video_file else None,
        )
    return Identity(
        source=source,
        captured_at=timestamp(zero + happening.frame.seconds),
        stale=stale,
        track=happening.track,
        file=file,
        verdict=match.verdict,
        name=match.name,
        reason=match.reason,
        score=round(match.score, 4),
        threshold=round(match.threshold, 4),
        box=happening.frame.source_box(happening.view.face.box),
        model=happening.model,
        offset=round(happening.frame.seconds, 3) if in_video_file else None,
    )


def json_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Event)
    for kind in get_args(Event):
        definition = schema["$defs"][kind.__name__]
        definition["required"] = list(definition["properties"])
        for field in definition["properties"].values():
            field.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
