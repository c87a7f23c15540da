"""The running sources, which start and stop one by one while the daemon runs."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Literal, TypeVar
from weakref import WeakKeyDictionary

from fisherd.config.settings import Settings, SourceSettings
from fisherd.errors import ConfigError, FisherdError
from fisherd.service.absent_runner import AbsentRunner
from fisherd.service.folder_runner import FolderRunner
from fisherd.service.reception import Reception
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.camera.regions import drawn_regions
from fisherd.system.file_names import printable
from fisherd.visits.placement import Placements

if TYPE_CHECKING:
    from fisherd.service.camera_runner import CameraRunner

log = logging.getLogger(__name__)

MOST_WORKERS = 4
STUCK_SECONDS = 15.0
STUCK_ON_A_FILE_SECONDS = 300.0  # a long clip on a small machine is slow, not stuck
LEAVING_SECONDS = 10.0  # a runner that takes longer hangs on a dead share

T = TypeVar("T")


class Sources:
    """Its dictionaries are replaced and never changed, so any thread may go through them."""

    def __init__(self, settings: Settings, shared: Shared) -> None:
        self.wanted = settings.sources  # the paused ones too, which have no runner
        self.runners: dict[str, Runner] = {}
        self.cameras: dict[str, CameraRunner] = {}
        self.kinds: dict[str, str] = {}  # noted once, since a look at a dead share hangs
        self.failures: dict[str, str] = {}  # why a source has no runner
        self.listeners: list[Callable[[Collection[str]], None]] = []
        self.placements = Placements(settings.state)
        self._shared, self._state, self._max_age = shared, settings.state, settings.events.max_age
        self._receptions: WeakKeyDictionary[CameraRunner, Reception] = WeakKeyDictionary()
        workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
        # Files have workers of their own at lower priority, so cameras always come first.
        self._camera_pool = Pool(workers, 0, STUCK_SECONDS, shared.metrics.errors.inc)
        self._file_pool = Pool(workers, 5, STUCK_ON_A_FILE_SECONDS, shared.metrics.errors.inc)
        # The history joins events by source and track, so a name never uses a number twice.
        self._track_numbers: dict[str, Iterator[int]] = defaultdict(partial(count, 1))
        self._changing, self._starting = threading.Lock(), threading.Lock()
        self._is_running, self._has_model = threading.Event(), False
        self.check(settings)
        for name in self.wanted:
            self._add(name)

    def check(self, settings: Settings) -> set[str]:
        """Raise if a source could not start. Returns the cameras whose password has changed."""
        renewed = set()
        for name, source in settings.sources.items():
            if source.paused or source.kind == "folder":
                continue
            from fisherd.sources.camera.stream import address_of  # FFmpeg is large

            drawn_regions(self._state)
            try:
                address = address_of(source)
            except ConfigError as error:
                raise ConfigError(f"`sources.{name}`: {error}") from None
            if (camera := self.cameras.get(name)) and camera.reader.address != address:
                renewed.add(name)
        return renewed

    def start(self) -> None:
        self._camera_pool.start()
        self._file_pool.start()
        self._is_running.set()
        self._start_threads()

    def model_changed(self) -> None:
        self._has_model = True
        for runner in self.runners.values():
            runner.model_changed()
        self._start_threads()

    def apply(self, settings: Settings, renewed: Collection[str] = ()) -> None:
        """Run the sources of these settings. One that did not change is not touched."""
        self._is_running.wait()
        with self._changing:
            old, self.wanted = self.wanted, settings.sources
            self._shared.reloader.settings = settings  # where runners look for overlaps
            changed = [n for n in old | self.wanted if old.get(n) != self.wanted.get(n)]
            changed += [name for name in {*renewed, *self.failures} if name not in changed]
            leaving = [self.runners[name] for name in changed if name in self.runners]
            for runner in leaving:
                self._set_runner(runner.name, None)
                runner.retire(_why_it_stops(self.wanted.get(runner.name)))
            for listener in self.listeners:
                listener(self.wanted.keys())
            folders = {n for n in changed if n in self.wanted and self.wanted[n].kind == "folder"}
            give_up_at = time.monotonic() + LEAVING_SECONDS
            while changed and not self._shared.stop.wait(0.02):
                leaving = [
                    r for r in leaving if not r.has_ended() and time.monotonic() < give_up_at
                ]
                # A folder waits for all that leave, in case it was read under another name.
                waiting = {runner.name for runner in leaving} | (folders if leaving else set())
                for name in [n for n in changed if n not in waiting]:
                    self._shared.publisher.call(partial(self._renew, name))
                    changed.remove(name)
                self._start_threads()

    def _renew(self, name: str) -> None:
        """For the publisher's thread: the old runner's events are out, and marks can be read."""
        source = self.wanted.get(name)
        if name in self.kinds:
            self._shared.metrics.info.remove(name, self.kinds[name])
        self.kinds = _without(self.kinds, name)
        self._shared.metrics.remove_source(name, keep_counts=bool(source and not source.paused))
        self.failures = _without(self.failures, name)
        try:
            if source:
                self._add(name)
        except FisherdError as error:  # a file that it needs has changed since the check
            log.error("Source %s could not start: %s", name, str(error))
            self._set_runner(name, None)
            self.failures = self.failures | {name: printable(str(error))}
            self._shared.metrics.up.labels(name).set_function(lambda: 0)

    def _appeared(self, runner: Runner) -> None:
        with self._changing:
            if self.runners.get(runner.name) is runner:
                self._shared.publisher.call(partial(self._renew, runner.name))
                self._start_threads()

    def _add(self, name: str) -> None:
        source = self.wanted[name]
        shared = replace(
            self._shared, stop=threading.Event(), track_numbers=self._track_numbers[name]
        )
        kind = source.kind
        self.kinds = self.kinds | {name: kind}
        shared.metrics.info.labels(name, kind).set(1)  # all that a paused one has
        if source.paused:
            log.info("Source %s is paused.", name)
        elif source.is_absent:
            runner = AbsentRunner(name, source, shared, self._file_pool, self._appeared)
            self._set_runner(name, runner)
        elif kind == "folder":
            log.info("Source %s watches %s", name, source.input)
            self._set_runner(name, FolderRunner(name, source, shared, self._file_pool))
        else:
            from fisherd.service.camera_runner import CameraRunner  # FFmpeg is large

            camera = CameraRunner(name, source, shared, self._camera_pool, self.placements)
            camera.ignore_too(drawn_regions(self._state).get(name, ()))
            self._set_runner(name, camera)
            self.cameras = self.cameras | {name: camera}

    def _set_runner(self, name: str, runner: Runner | None) -> None:
        self.cameras = _without(self.cameras, name)
        others = _without(self.runners, name)
        self.runners = others | {name: runner} if runner else others

    def _start_threads(self) -> None:
        with self._starting:
            for runner in self.runners.values() if self._is_running.is_set() else ():
                # A video file would play to nobody until there is a model.
                must_wait = self.kinds.get(runner.name) == "video" and not self._has_model
                if not (runner.thread.ident or must_wait):
                    runner.thread.start()

    def states(self) -> dict[str, Literal["up", "down"]]:
        up = {name for name, runner in self.runners.items() if runner.state == "up"}
        return {name: "up" if name in up else "down" for name in self.wanted}

    def camera_for(self, name_or_input: str) -> "CameraRunner | None":
        cameras = self.cameras
        known = (c for c in cameras.values() if name_or_input in (c.source.input, c.reader.address))
        return cameras.get(name_or_input) or next(known, None)

    def maintain(self) -> None:
        """To be called each second."""
        for camera in self.cameras.values():
            camera.check_for_silence()
            self._check_reception(camera)
        for runner in self.runners.values():
            if isinstance(runner, FolderRunner):
                runner.check_clearing()
        self.placements.save()

    def _check_reception(self, camera: "CameraRunner") -> None:
        if camera not in self._receptions:
            self._receptions[camera] = Reception(
                camera.source.max_fps, self._max_age, camera.read_at
            )
        reception = self._receptions[camera]
        if camera.state != "down" and not camera.reader.is_file:
            if new := camera.newest:
                reception.see_frame(new.at, new.frame.seconds, is_damaged=new.frame.damaged)
            reception.see_packet(camera.read_at)
        camera.note_fault(reception.fault)

    def faults(self) -> list[str]:
        return [f"source {name}: {r.fault}" for name, r in self.runners.items() if r.fault]

    def stuck(self) -> str | None:
        if self._camera_pool.is_stuck() or self._file_pool.is_stuck():
            return "a worker is stuck"
        folders = (r for r in self.runners.values() if isinstance(r, FolderRunner))
        ended = (r for r in folders if r.thread.ident and not r.thread.is_alive())
        has_died = any(not runner.shared.stop.is_set() for runner in ended)
        return "the folder thread has died" if has_died else None

    def finish(self) -> None:
        for runner in self.runners.values():
            runner.shared.stop.set()
        for camera in self.cameras.values():
            camera.finish()

    def is_idle(self) -> bool:
        return self._camera_pool.is_idle() and self._file_pool.is_idle()


def _without(table: dict[str, T], name: str) -> dict[str, T]:
    return {key: value for key, value in table.items() if key != name}


def _why_it_stops(successor: SourceSettings | None) -> str:
    if successor is None:
        return "it was removed"
    return "it was paused" if successor.paused else "its settings changed"
