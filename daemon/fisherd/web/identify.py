"""The route that takes a picture, and gives the names in it."""

import io
import time
from dataclasses import replace

from msgspec import Struct

from fisherd import protocol
from fisherd.events.publisher import Batch
from fisherd.library import Face, faces_of
from fisherd.media import pictures
from fisherd.pipeline.file import Report
from fisherd.service.daemon import Daemon
from fisherd.service.page_cameras import check_source_name
from fisherd.service.runner import Shared
from fisherd.web.wire import Refusal, Routes, Upload


class Push(Struct):
    source: str | None = None


class Identified(Struct):
    faces: list[Face]


def _check_source(name: str, daemon: Daemon) -> None:
    check_source_name(name)
    # Or any token could make up a sighting at the camera that opens a door.
    if name in daemon.sources.wanted:
        message = f"{name} is one of the daemon's own sources; give `source` another name"
        raise Refusal(409, message, "source_taken")


def _identify(data: bytes, source: str | None, shared: Shared) -> list[Face]:
    """With a `source`, it returns once the events are journalled and sent."""
    now, (generation, recogniser) = time.time(), shared.current_model()
    if recogniser is None:
        raise Refusal(503, "There is no model yet. Try again.", "no_model", retry_after=5)
    with recogniser.observer.stopwatch("decode"):
        frame = pictures.Picture(io.BytesIO(data)).grey()
    sightings = (recogniser if source else replace(recogniser, keeps_pictures=False)).photo(frame)
    reports = [Report(protocol.event_for(seen, source or "", now), seen) for seen in sightings]
    events = [report.event for report in reports]
    if source and reports:
        stored = shared.recent.store(reports, generation)
        shared.publisher.submit(Batch(stored, generation=generation))
        shared.publisher.call(lambda: None)
    else:
        shared.publisher.gate.update(events, generation)
    return faces_of(event for event in events if isinstance(event, protocol.Identity))


def add_routes(routes: Routes, daemon: Daemon) -> None:
    @routes.add("POST", "/identify", "identify")
    def identify(picture: Upload, query: Push) -> Identified:
        """Name the faces in a picture, largest first.

        Nothing is kept, unless `source` is given. Then each face is published and journalled as a
        sighting from a source of that name.
        """
        if query.source is not None:
            _check_source(query.source, daemon)
        return Identified(_identify(picture.data, query.source, daemon.shared))
