"""The daemon: sets the parts up, watches over them, and stops them."""

import logging
import os
import signal
import threading
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from fisherd import protocol
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.events import repair
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.events.publisher import Batch, Publisher
from fisherd.events.recorder import Recorder
from fisherd.events.salvage import Salvaged
from fisherd.events.sockets import Sockets
from fisherd.household.intake import capture_views
from fisherd.household.operations import Household
from fisherd.household.requests import Offered
from fisherd.models.model_file import StoredModel
from fisherd.models.reloader import Reloader
from fisherd.service import control, restoring
from fisherd.service.absent_runner import AbsentRunner
from fisherd.service.folder_runner import FolderRunner
from fisherd.service.gauges import add_gauges
from fisherd.service.journal_watch import watch_journal
from fisherd.service.metrics import Metrics
from fisherd.service.notify import notify_systemd
from fisherd.service.retries import resume_changes, retry_changes
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.sources.camera.capture import Camera
from fisherd.sources.camera.regions import drawn_regions
from fisherd.system import state
from fisherd.system.text import for_terminal
from fisherd.visits.recent import RecentFaces

if TYPE_CHECKING:
    from fisherd.events.mqtt import Mqtt
    from fisherd.service.camera_runner import CameraRunner

log = logging.getLogger(__name__)

MOST_WORKERS = 4
STUCK_SECONDS = 15.0
STUCK_ON_A_FILE_SECONDS = 300.0  # a long clip on a small machine is slow, not stuck


class Daemon:
    def __init__(self, settings: Settings, lock: BinaryIO | None = None) -> None:
        self.settings, self.stop = settings, threading.Event()
        if (lock := lock or state.try_lock(settings.state)) is None:
            raise FisherdError(
                f"another fisherd is running on {settings.state}. Stop it, or give this one "
                "its own `state`."
            )
        self.lock, self.must_restart = lock, False
        restoring.finish(settings)
        self.metrics, gate = Metrics(), Gate()
        self.recent = RecentFaces(settings, gate)
        self.reloader = Reloader(settings, self, self.stop, self.metrics.stopwatch)
        ask_for_time = partial(notify_systemd, "EXTEND_TIMEOUT_USEC=900000000")
        if salvaged := repair.before_opening(settings.journal_path, ask_for_time):
            self._count_repair(salvaged)
        self.recorder = Recorder(settings, self.metrics.journal_failures.inc)
        self._sockets = Sockets(settings)
        self.publisher = Publisher(self.recorder, gate, self._sockets, self._heartbeat)
        self.publisher.listeners += [self.metrics.count, *[_log_sighting] * settings.log_names]
        self._journal = JournalEditor(
            settings.journal_path,
            self.recorder,
            self.publisher.call,
            self._publish,
            self._count_repair,
        )
        self.household = Household(self.reloader, self._journal, gate, self.recent)
        self.runners: dict[str, Runner] = {}
        self.cameras: dict[str, CameraRunner] = {}
        workers, failed = min(len(os.sched_getaffinity(0)), MOST_WORKERS), self.metrics.errors.inc
        # Files have workers of their own at lower priority, so cameras always come first.
        self._camera_pool = Pool(workers, 0, STUCK_SECONDS, failed)
        self._file_pool = Pool(workers, 5, STUCK_ON_A_FILE_SECONDS, failed)
        self._add_sources()
        self.mqtt = self._add_mqtt()
        add_gauges(
            self.metrics, self.reloader, self.recorder, self.mqtt, lambda: not self.problem()
        )
        unusable = self.metrics.gauge("unusable_keys", "CURVE key files that allow nobody.")
        unusable.set_function(lambda: len(self._sockets.key_faults))
        self._enrolled: frozenset[str] = frozenset()
        self._ready = threading.Event()

    def _count_repair(self, salvaged: Salvaged) -> None:
        self.metrics.journal_failures.inc()
        self.metrics.lost_events.inc(salvaged.lost or 0)

    def _add_sources(self) -> None:
        self._shared = Shared(self.reloader, self.publisher, self.metrics, self.recent, self.stop)
        for name, source in self.settings.sources.items():
            if source.is_absent:
                self.runners[name] = AbsentRunner(
                    name, source, self._shared, self._file_pool, self._source_appeared
                )
            else:
                self._add_source(name)

    def _add_source(self, name: str) -> None:
        source = self.settings.sources[name]
        if source.kind == "folder":
            self.runners[name] = FolderRunner(name, source, self._shared, self._file_pool)
            return
        from fisherd.service.camera_runner import CameraRunner  # FFmpeg is large

        try:
            runner = CameraRunner(name, source, self._shared, self._camera_pool)
        except ConfigError as error:
            raise ConfigError(f"`sources.{name}`: {error}") from None
        runner.ignore_too(drawn_regions(self.settings.state).get(name, ()))
        # A new dictionary, since other threads may be going through the old one.
        self.runners[name], self.cameras = runner, self.cameras | {name: runner}

    def _source_appeared(self, name: str) -> None:
        if self.settings.sources[name].kind == "folder":
            self.publisher.call(lambda: self._add_source(name))  # it reads the journal
        else:
            self._ready.wait()
            self._add_source(name)
        self.runners[name].thread.start()

    def capture(self, source: str, seconds: float) -> list[Offered] | None:
        """Take views from a camera, given by name or input. None if it is not one of ours."""
        by_input = (
            c for c in self.cameras.values() if source in (c.source.input, c.reader.address)
        )
        runner = self.cameras.get(source) or next(by_input, None)
        return capture_views(_camera_of(runner), seconds) if runner else None

    def _answer(self, request: control.DaemonRequest) -> object:
        if isinstance(request, control.Capture):
            return self.capture(request.source, request.seconds)
        if isinstance(request, control.PageAddress):
            return self.settings.http
        if isinstance(request, control.PeopleFolder):
            return None if self.settings.model else os.fsencode(self.settings.people)
        return self.household.perform(request)

    def _follow_people(self) -> None:
        """Finish what a crash left before the folder is first read, then retry whatever fails."""
        resume_changes(self.household.changes, self.reloader)
        self.reloader.start()
        retry_changes(self.household.changes, self.reloader, self.stop)

    def _add_mqtt(self) -> "Mqtt | None":
        if self.settings.mqtt is None:
            return None
        from fisherd.events.mqtt import Mqtt

        mqtt = Mqtt(self.settings, self.settings.mqtt)
        self.publisher.listeners.append(mqtt.send)
        return mqtt

    def _publish(self, event: protocol.Event) -> None:
        self.publisher.submit(Batch([event]))

    def model_loaded(self, stored: StoredModel) -> None:
        people, skipped = stored.model.names, len(stored.origin.skipped)
        self._enrolled = frozenset(people)
        log.info(
            "Model %s is loaded: %d people, %s features.%s",
            stored.id,
            len(people),
            stored.model.options.features,
            f" {skipped} photos were skipped; `fisherd people` says why." if skipped else "",
        )
        for note in stored.origin.notes:
            log.warning("%s", note)
        self.metrics.reloads.inc()
        self._publish(
            protocol.Model(state="loaded", model=stored.id, people=len(people), cause=None)
        )
        if self.mqtt:
            self.mqtt.set_people(people)
        for runner in self.runners.values():
            runner.model_changed()
        self._ready.set()

    def model_refused(self, cause: str) -> None:
        serving = self.reloader.stored
        meanwhile = " The last one goes on serving." if serving else ""
        log.error("No new model: %s.%s", cause.rstrip("."), meanwhile)
        self.metrics.refusals.inc()
        model, people = serving.id if serving else None, len(self._enrolled)
        self._publish(protocol.Model(state="refused", model=model, people=people, cause=cause))

    def _heartbeat(self) -> protocol.Heartbeat:
        stored = self.reloader.stored if self._ready.is_set() else None
        present = {
            name: sorted({who for _, who in runner.in_view() if who and who in self._enrolled})
            for name, runner in self.cameras.items()
        }
        return protocol.Heartbeat(
            model=stored.id if stored else None,
            people=len(self._enrolled),
            sources={n: "up" if r.state == "up" else "down" for n, r in self.runners.items()},
            present=present,
            max_age=self.settings.events.max_age,
        )

    def stuck(self) -> str | None:
        """Say what is stuck, if anything that a restart might cure. A dead camera is not."""
        if time.monotonic() - self.publisher.beat_at > STUCK_SECONDS:
            return "the publisher is stuck"
        if self._camera_pool.is_stuck() or self._file_pool.is_stuck():
            return "a worker is stuck"
        watchers = [
            runner.thread for runner in self.runners.values() if isinstance(runner, FolderRunner)
        ]
        dead = [t.name for t in (self.reloader, *watchers) if t.ident and not t.is_alive()]
        return f"the {dead[0]} thread has died" if dead else None

    def problem(self) -> str | None:
        return self.stuck() if self._ready.is_set() else "there is no model yet"

    def faults(self) -> list[str]:
        reloader, journal = self.reloader, self.recorder.fault
        found = [reloader.folder_fault, reloader.file_fault, reloader.training_fault]
        found += [self.household.changes.fault, *self._sockets.key_faults]
        found += [journal and f"the journal is failing: {journal}", self.problem()]
        return list(filter(None, found))

    def _status(self) -> str:
        up = sum(runner.state == "up" for runner in self.runners.values())
        parts = [f"{len(self._enrolled)} people", f"{up} of {len(self.runners)} sources up"]
        return for_terminal("; ".join(parts + self.faults()[:1]))

    def _look_for_a_restore(self) -> None:
        """A restore replaces all that is open here, so it is finished by a fresh start."""
        restoring.clear_abandoned(self.settings)
        if restoring.is_pending(self.settings.state) and not self.stop.is_set():
            log.info("Starting afresh, to restore a backup.")
            self.must_restart = True
            self.stop.set()

    def run_until_signalled(self) -> None:
        # A handler interrupts this thread, which may hold an event's lock, so it uses another.
        def on_signal(number: int, _frame: object) -> None:
            action = self.reloader.reload if number == signal.SIGHUP else self.stop.set
            self.must_restart &= number == signal.SIGHUP
            threading.Thread(target=action).start()

        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        self.publisher.start()
        self._camera_pool.start()
        self._file_pool.start()
        threading.Thread(target=self._follow_people, name="changes", daemon=True).start()
        watching = self._journal, self.settings.events.keep_days * 86400, self.stop
        threading.Thread(target=watch_journal, args=watching, name="journal", daemon=True).start()
        if self.mqtt:
            self.mqtt.start()
        control.serve(self.settings, self._answer)
        # A video file would play to nobody until there is a model.
        waiting = [r for r in self.runners.values() if r.source.kind == "video"]
        for runner in self.runners.values():
            if runner not in waiting:
                runner.thread.start()
        while not (self._ready.wait(0.2) or self.stop.is_set()):
            self._look_for_a_restore()
            training = not (
                self.reloader.folder_fault or self.reloader.training_fault or self.settings.model
            )
            notify_systemd(f"STATUS={self._status()}" + "\nEXTEND_TIMEOUT_USEC=30000000" * training)
        if not self.stop.is_set():
            notify_systemd("READY=1")
            for runner in waiting:
                runner.thread.start()
        while not self.stop.is_set():
            if stuck := self.stuck():
                log.critical("Not making progress: %s", stuck)
            notify_systemd(f"STATUS={self._status()}" + "\nWATCHDOG=1" * (not stuck))
            self._look_for_a_restore()
            self.recent.expire()
            for camera in self.cameras.values():
                camera.check_for_silence()
            self.stop.wait(1)
        self._shut_down()

    def _shut_down(self) -> None:
        notify_systemd("WATCHDOG=1" if self.must_restart else "STOPPING=1")
        for camera in self.cameras.values():
            camera.finish()
        deadline = time.monotonic() + 0.6
        while time.monotonic() < deadline and not (
            self._camera_pool.is_idle() and self._file_pool.is_idle()
        ):
            time.sleep(0.01)
        if self.reloader.is_alive():
            self.reloader.join(0.3)  # it ends a training in flight
        self.publisher.close(timeout=0.8)
        if self.mqtt:
            self.mqtt.close()
        log.info("Stopped.")


def _camera_of(runner: "CameraRunner") -> Camera:
    source = replace(runner.source, ignore=runner.source.ignore + runner.drawn)
    return Camera(source, lambda: runner.newest.frame if runner.newest else None)


def _log_sighting(event: protocol.Event) -> None:
    if isinstance(event, protocol.Identity):
        who = for_terminal(event.name or event.verdict)
        log.info("%s: %s", event.source, who, extra={"always": True})
