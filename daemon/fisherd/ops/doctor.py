"""The checks of `fisherd doctor`. Each yields findings, and a failure comes with its fix."""

import os
import pwd
import shlex
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fisherd.config import overlaps
from fisherd.config.loading import with_default_source
from fisherd.config.secrets import password_of
from fisherd.config.settings import Settings, SourceSettings, data_home
from fisherd.domain import Box, Face, Frame
from fisherd.errors import FisherdError, MediaError
from fisherd.events.keys import Keys
from fisherd.media.kinds import picture_or_frames
from fisherd.media.pictures import Picture
from fisherd.media.tree import Found, Tree, Unreadable
from fisherd.models import model_file
from fisherd.models.advice import sface_advice
from fisherd.pipeline.frames import prepared
from fisherd.pipeline.observer import Observer
from fisherd.service import control
from fisherd.sources.added import store
from fisherd.sources.camera import capture
from fisherd.system import state
from fisherd.system.hanging import NO_ANSWER
from fisherd.system.ports import listen_on
from fisherd.system.text import plural
from fisherd.vision.align import CHIP_LANDMARKS
from fisherd.visits.placement import Placement, Placements

SLOWEST_MS = 100


class Finding(NamedTuple):
    subject: str
    text: str
    fix: str | None = None
    is_advice: bool = False  # it works, and would work better with the fix


def _user() -> str:
    return next((u.pw_name for u in pwd.getpwall() if u.pw_uid == os.geteuid()), str(os.geteuid()))


def _access(subject: str, folder: Path, *, write: bool) -> Iterator[Finding]:
    if not os.path.isdir(folder) and folder.is_relative_to(data_home()):
        yield Finding(subject, f"{folder} will be made at the first start")
    elif not os.path.isdir(folder):
        fix = "Create or mount it, or correct the path."
        yield Finding(subject, f"{folder} is missing or out of reach", fix)
    elif not os.access(folder, os.R_OK | os.X_OK | os.W_OK * write):
        rights = f"u:{_user()}:r{'w' * write}X"
        fix = f"Run: sudo setfacl -R -m {rights},d:{rights} {shlex.quote(str(folder))}"
        yield Finding(subject, f"{_user()} may not {'write to' if write else 'read'} {folder}", fix)


def _picture(subject: str, what: str, frame: Frame) -> Finding:
    image = prepared(frame).image
    height, width = (side * frame.shrunk for side in image.shape)
    text = f"{what} is {width}x{height}, brightness {image.mean():.0f} of 255"
    if np.percentile(image, 98) < 40:
        return Finding(subject, f"{text}: too dark", "Uncover the lens, or add light.")
    if image.mean() > 235:
        return Finding(subject, f"{text}: overexposed", "Point it away from the light.")
    return Finding(subject, text)


def _folder(name: str, source: SourceSettings, settings: Settings) -> Iterator[Finding]:
    folder = Path(source.input)
    if findings := list(_access(name, folder, write=source.finished != "keep")):
        yield from findings
        return
    tree = Tree(folder, skip=overlaps.unwatched_folders(settings, source))
    entries = list(tree.walk())
    for path, error in (entry for entry in entries if isinstance(entry, Unreadable)):
        yield Finding(name, f"{path} cannot be read: {error.strerror}", f"Let {_user()} read it.")
    files = (entry for entry in entries if isinstance(entry, Found))
    if newest := max(files, key=lambda entry: entry.status.st_mtime, default=None):
        try:
            with tree.open(newest.path) as file:
                media = picture_or_frames(file, max_fps=1)
                frame = media.grey() if isinstance(media, Picture) else next(media)
            yield _picture(name, "the newest file", frame)
        except MediaError as error:
            fix = f"Check what the camera uploads, and that {_user()} may read it."
            yield Finding(name, f"the newest file, {newest.path}: {error}", fix)
    else:
        yield Finding(name, f"{folder} is readable, and empty")


def _camera(name: str, source: SourceSettings, *, daemon_runs: bool) -> Iterator[Finding]:
    sink = capture.try_once(source)
    if sink.frame:
        yield _picture(name, "a frame", sink.frame)
    elif daemon_runs and "busy" in (sink.cause or ""):
        yield Finding(name, "in use, most likely by the running daemon")
    else:
        from fisherd.sources.camera.causes import NO_FRAMES  # FFmpeg is large

        # A cause says what happened, and then what to try.
        problem, _, fix = (sink.cause or NO_FRAMES).partition(". ")
        yield Finding(name, f"no frame: {problem}", fix or "Check the path, or the camera.")


def _place(name: str, placement: Placement) -> Iterator[Finding]:
    for advice in placement.advice:
        yield Finding(name, advice.text, advice.fix, is_advice=True)
    if not placement.advice:
        yield Finding(name, placement.summary)


def _source(
    subject: str, source: SourceSettings, settings: Settings, *, daemon_runs: bool
) -> Iterator[Finding]:
    if source.paused:
        yield Finding(subject, "paused, so it was not tried")
    elif source.hangs:
        yield Finding(subject, NO_ANSWER, "Check its share and the server.")
    elif source.kind == "folder":
        yield from _folder(subject, source, settings)
    else:
        findings = list(_camera(subject, source, daemon_runs=daemon_runs))
        yield from findings
        placement = Placements(settings.state).of(source)
        if placement.visits or not (source.kind == "video" or any(f.fix for f in findings)):
            yield from _place(subject, placement)


def _for_an_added_camera(finding: Finding) -> Finding:
    if not finding.fix or finding.is_advice:
        return finding
    where = "This camera was added on the page, so change and test it there."
    return finding._replace(fix=f"{finding.fix.rstrip('.')}. {where}")


def _ports(settings: Settings, *, daemon_runs: bool) -> Iterator[Finding]:
    if daemon_runs:
        yield Finding("ports", "a daemon is running on this state, so they were not tried")
        return
    for key, address in (("http", settings.http), ("publish", settings.publish)):
        if address.startswith("ipc://"):
            continue
        try:
            listen_on(address, key).close()
            yield Finding(key, f"{address} is free")
        except FisherdError as error:
            problem, _, fix = str(error).partition(". ")
            yield Finding(key, problem, fix)


def _model(settings: Settings) -> Iterator[Finding]:
    if not settings.model:
        yield from _access("people", settings.people, write=False)
        if not settings.model_path.exists():
            yield Finding("model", "none yet; the daemon trains one as it starts")
            return
    stored = model_file.load(settings.model_path, settings.weights_folders)
    stored.recogniser(settings.weights_folders)
    count, skipped = plural(len(stored.model.names), "person", "people"), len(stored.origin.skipped)
    kind = stored.model.options.features
    text = f"{stored.id}: {count}, {kind} features, {plural(skipped, 'photo')} skipped"
    yield Finding(
        "model", text, None if stored.model.names else "Run: fisherd enroll NAME PHOTO..."
    )


def _state(settings: Settings) -> Iterator[Finding]:
    if not settings.state.exists():
        yield Finding("state", f"{settings.state} will be made at the first start")
    elif findings := list(_access("state", settings.state, write=True)):
        yield from findings
    else:
        free = shutil.disk_usage(settings.state).free // 10**6
        yield Finding("state", f"{free} MB free", "Free some space." if free < 100 else None)


def _keys(settings: Settings) -> Iterator[Finding]:
    if settings.events.curve:
        allowed, faults = (keys := Keys(settings.state)).read()
        for fault in faults:
            yield Finding("keys", fault, "Mend it, or remove that key and add it again.")
        keys.stored_server()
        fix = None if allowed else "Run: fisherd keys add NAME"
        yield Finding("keys", f"{plural(len(allowed), 'subscriber')} allowed", fix)


def _broker(settings: Settings) -> Iterator[Finding]:
    if mqtt := settings.mqtt:
        password_of(mqtt)
        socket.create_connection((mqtt.host, mqtt.port), timeout=5).close()
        yield Finding("mqtt", f"{mqtt.host}:{mqtt.port} accepts connections")


def _features(settings: Settings) -> Iterator[Finding]:
    if advice := sface_advice(settings):
        yield Finding("features", advice)


def _speed(settings: Settings) -> Iterator[Finding]:
    observer, times = Observer(settings.recognition, settings.weights_folders), []
    frame = Frame(np.tile(np.linspace(60, 200, 640).astype(np.uint8), (480, 1)))
    face = Face(Box(200, 100, 92, 112), 2 * CHIP_LANDMARKS + (200 + 100j), 1)
    for _ in range(10):
        began = time.perf_counter()
        observer.faces(frame, [face])
        observer.describe(observer.view(frame, face))
        times.append((time.perf_counter() - began) * 1000)
    text = f"{np.median(times):.1f} ms for a 640x480 frame with one face, with {observer.kind}"
    fix = 'Set features = "builtin", and lower `max_fps`.'
    yield Finding("speed", text, fix if np.median(times) > SLOWEST_MS else None)


def run_checks(settings: Settings) -> Iterator[Finding]:
    state.act_as_owner(settings.state)
    daemon_runs = control.is_served(settings.state)
    problems = list(overlaps.overlaps(with_default_source(settings)))
    yield from (Finding("configuration", problem, overlaps.FIX) for problem in problems)
    yield Finding("configuration", f"{'valid; ' * (not problems)}checking as the user {_user()}")
    checks = {"state": _state(settings), "model": _model(settings), "mqtt": _broker(settings)}
    checks["ports"] = _ports(settings, daemon_runs=daemon_runs)
    try:
        added = store.read(settings.state) if os.access(settings.state, os.X_OK) else {}
    except FisherdError as error:
        added = {}
        yield Finding("cameras", str(error), "Put that right, then run the doctor again.")
    for name in sorted(added.keys() & settings.sources.keys()):
        text = "the configuration has this name, so the camera added on the page is not used"
        yield Finding(f"source {name}", text, "Rename or remove it there.", is_advice=True)
    for name, source in store.joined(settings, added).sources.items():
        subject = f"source {name}"
        checks[subject] = _source(subject, source, settings, daemon_runs=daemon_runs)
        if name not in settings.sources:
            checks[subject] = map(_for_an_added_camera, checks[subject])
    checks["keys"] = _keys(settings)
    checks["features"] = _features(settings)
    checks["speed"] = _speed(settings)
    for subject, check in checks.items():
        try:
            yield from check
        except (FisherdError, OSError) as error:
            yield Finding(subject, str(error), "Put that right, then run the doctor again.")
