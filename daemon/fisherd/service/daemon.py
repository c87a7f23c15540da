"""The daemon: sets the parts up, watches over them, and stops them."""

import logging
import os
import signal
import threading
import time
from functools import partial
from typing import TYPE_CHECKING, BinaryIO

from fisherd import protocol
from fisherd.config.loading import Configuration, with_default_folders
from fisherd.errors import FisherdError
from fisherd.events import repair
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.events.publisher import Batch, Publisher
from fisherd.events.recorder import Recorder
from fisherd.events.salvage import Salvaged
from fisherd.events.sockets import Sockets
from fisherd.household.intake import capture_views
from fisherd.household.lineage import lineages
from fisherd.household.operations import Household
from fisherd.household.requests import Offered
from fisherd.household.visit_desk import VisitDesk
from fisherd.models.model_file import StoredModel
from fisherd.models.reloader import Reloader
from fisherd.service import control, restoring
from fisherd.service.gauges import add_gauges
from fisherd.service.journal_watch import watch_journal
from fisherd.service.lineup import Lineup
from fisherd.service.metrics import Metrics
from fisherd.service.notify import notify_systemd
from fisherd.service.page_cameras import PageCameras
from fisherd.service.retries import resume_changes, retry_changes
from fisherd.service.runner import Shared
from fisherd.service.sources import STUCK_SECONDS, Sources
from fisherd.system import state
from fisherd.system.text import for_terminal, plural
from fisherd.visits.history import last_seen_at
from fisherd.visits.recent import RecentFaces

if TYPE_CHECKING:
    from fisherd.events.mqtt.bridge import Mqtt

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, configuration: Configuration, lock: BinaryIO | None = None) -> None:
        settings = with_default_folders(configuration.settings)
        self.settings = settings  # as at the start; `sources` has the present sources
        self.stop = threading.Event()
        if (lock := lock or state.try_lock(settings.state)) is None:
            raise FisherdError(
                f"another fisherd is running on {settings.state}. Stop it, or give this one "
                "its own `state`."
            )
        self.lock, self.must_restart = lock, False
        restoring.finish(settings)
        self.lineup = Lineup(configuration, settings)
        self.metrics, gate = Metrics(), Gate()
        self.reloader = Reloader(settings, self, self.stop, self.metrics.stopwatch)
        self.recent = RecentFaces(settings, gate, self.reloader)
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
        self.visits = VisitDesk(self.household, self._journal, self.recent, self.reloader)
        self.shared = Shared(self.reloader, self.publisher, self.metrics, self.recent, self.stop)
        self.sources = Sources(self.lineup.settings, self.shared)
        self.page_cameras = PageCameras(self.lineup, self.sources)
        self.mqtt = self._add_mqtt()
        add_gauges(
            self.metrics,
            self.reloader,
            self.recorder,
            self.recent.snapshots,
            self.mqtt,
            lambda: not self.problem(),
        )
        unusable = self.metrics.gauge("unusable_keys", "CURVE key files that allow nobody.")
        unusable.set_function(lambda: len(self._sockets.key_faults))
        self._enrolled: frozenset[str] = frozenset()
        self._ready = threading.Event()

    def _count_repair(self, salvaged: Salvaged) -> None:
        self.metrics.journal_failures.inc()
        self.metrics.lost_events.inc(salvaged.lost or 0)

    def capture(self, source: str, seconds: float) -> list[Offered] | None:
        """Take views from a camera, given by name or input. None if it is not one of ours."""
        runner = self.sources.camera_for(source)
        return capture_views(runner.as_camera(), seconds) if runner else None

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
        from fisherd.events.mqtt.bridge import Mqtt

        mqtt = Mqtt(
            self.settings, self.settings.mqtt, partial(last_seen_at, self.settings.journal_path)
        )
        self.publisher.listeners.append(mqtt.send)
        self.sources.listeners.append(mqtt.set_sources)
        mqtt.set_sources(self.sources.wanted)
        return mqtt

    def _publish(self, *events: protocol.Event) -> None:
        self.publisher.submit(Batch(list(events)))

    def model_loaded(self, stored: StoredModel) -> None:
        people, skipped = stored.model.names, len(stored.origin.skipped)
        self._enrolled = frozenset(people)
        log.info(
            "Model %s is loaded: %s, %s features.%s",
            stored.id,
            plural(len(people), "person", "people"),
            stored.model.options.features,
            f" {plural(skipped, 'photo')} skipped; `fisherd people` says why." if skipped else "",
        )
        for note in stored.origin.notes:
            log.warning("%s", note)
        self.metrics.reloads.inc()
        self._publish(
            protocol.Model(state="loaded", model=stored.id, people=len(people), cause=None)
        )
        if self.mqtt:
            self.mqtt.set_people(lineages(stored, self.settings.people, self.household.changes.log))
        self._ready.set()
        self.sources.model_changed()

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
            for name, runner in self.sources.cameras.items()
        }
        return protocol.Heartbeat(
            model=stored.id if stored else None,
            people=len(self._enrolled),
            sources=self.sources.states(),
            present=present,
            max_age=self.settings.events.max_age,
        )

    def stuck(self) -> str | None:
        """Say what is stuck, if anything that a restart might cure. A dead camera is not."""
        if time.monotonic() - self.publisher.beat_at > STUCK_SECONDS:
            return "the publisher is stuck"
        if self.reloader.ident and not self.reloader.is_alive():
            return "the reloader thread has died"
        return self.sources.stuck()

    def problem(self) -> str | None:
        return self.stuck() if self._ready.is_set() else "there is no model yet"

    def faults(self) -> list[str]:
        reloader, journal = self.reloader, self.recorder.fault
        found = [reloader.folder_fault, reloader.file_fault, reloader.training_fault]
        found += [self.household.changes.fault, *self._sockets.key_faults]
        found += [self.recent.snapshots.fault]
        found += [journal and f"the journal is failing: {journal}", self.problem()]
        return [*filter(None, found), *self.lineup.faults(), *self.sources.faults()]

    def _status(self) -> str:
        runners = self.sources.runners.values()
        up = sum(runner.state == "up" for runner in runners)
        parts = [f"{len(self._enrolled)} people", f"{up} of {len(runners)} sources up"]
        if paused := sum(source.paused for source in self.sources.wanted.values()):
            parts.append(f"{paused} paused")
        # systemd drops a message of over 4 kB, and the watchdog's ping with it.
        return for_terminal("; ".join(parts + self.faults()))[:900]

    def _reload(self) -> None:
        self.reloader.reload()
        self.lineup.reload(self.sources)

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
            action = self._reload if number == signal.SIGHUP else self.stop.set
            self.must_restart &= number == signal.SIGHUP
            threading.Thread(target=action, daemon=True).start()

        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        self.publisher.start()
        threading.Thread(target=self._follow_people, name="changes", daemon=True).start()
        watching = self._journal, self.settings.events.keep_days * 86400, self.stop
        threading.Thread(target=watch_journal, args=watching, name="journal", daemon=True).start()
        if self.mqtt:
            self.mqtt.start()
        control.serve(self.settings, self._answer)
        self.recent.snapshots.start(self.stop)
        self.sources.start()
        while not (self._ready.wait(0.2) or self.stop.is_set()):
            self._look_for_a_restore()
            training = not (
                self.reloader.folder_fault or self.reloader.training_fault or self.settings.model
            )
            notify_systemd(f"STATUS={self._status()}" + "\nEXTEND_TIMEOUT_USEC=30000000" * training)
        if not self.stop.is_set():
            notify_systemd("READY=1")
        while not self.stop.is_set():
            if stuck := self.stuck():
                log.critical("Not making progress: %s", stuck)
            notify_systemd(f"STATUS={self._status()}" + "\nWATCHDOG=1" * (not stuck))
            self._look_for_a_restore()
            self.recent.expire()
            self.sources.maintain()
            self.stop.wait(1)
        self._shut_down()

    def _shut_down(self) -> None:
        notify_systemd("WATCHDOG=1" if self.must_restart else "STOPPING=1")
        self.sources.finish()
        deadline = time.monotonic() + 0.6
        while time.monotonic() < deadline and not self.sources.is_idle():
            time.sleep(0.01)
        if self.reloader.is_alive():
            self.reloader.join(0.3)  # it ends a training in flight
        self.publisher.close(timeout=0.8)
        if self.mqtt:
            self.mqtt.close()
        self.sources.placements.save()
        log.info("Stopped.")


def _log_sighting(event: protocol.Event) -> None:
    if isinstance(event, protocol.Identity):
        who = for_terminal(event.name or event.verdict)
        log.info("%s: %s", event.source, who, extra={"always": True})
