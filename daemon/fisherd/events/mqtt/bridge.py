"""The thread that does all MQTT work, so that the publisher waits for no disk and no broker."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import msgspec

from fisherd import protocol
from fisherd.config.settings import MqttSettings, Settings
from fisherd.events.mqtt import record
from fisherd.events.mqtt.connection import Connection, Message
from fisherd.events.mqtt.discovery import Discovery
from fisherd.events.mqtt.record import Everyone
from fisherd.events.mqtt.sightings import Sightings
from fisherd.events.mqtt.states import LastSeen, States
from fisherd.events.mqtt.topics import Topics, plain, short_hash
from fisherd.protocol import Corrected, Event, Heartbeat, Identity

log = logging.getLogger(__name__)

MOST_QUEUED = 10_000  # then events are dropped
SUBSCRIBING_SECONDS = 2.0  # what Home Assistant is given to set up a new entity
CLOSING_SECONDS = 0.3
VISITING_SECONDS = 3.0  # how long a command waits for the broker

Recall = Callable[[Collection[str]], Mapping[str, tuple[float, str]]]


class Mqtt:
    """Its public methods are for any thread. It retains only its status and discovery.

    `recall` looks up in the history when and where people were last seen.
    """

    def __init__(
        self, settings: Settings, broker: MqttSettings, recall: Recall = lambda _: {}
    ) -> None:
        node = plain(settings.node)
        self._state, self._topics = settings.state, Topics(f"{broker.prefix}/{node}")
        self._birth_topic = f"{broker.discovery_prefix}/status"
        self._record = record.read(settings.state, node)
        self._saved = msgspec.json.encode(self._record)
        self._record.note_place(self._topics.root, broker.discovery_prefix)
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._connection = Connection(
            broker,
            "fisherd" + short_hash(f"{self._topics.root} {settings.state}"),
            self._topics.status,
            on_connect=partial(self._later, self._subscribe),
            on_message=partial(self._later, self._take_message),
        )
        self._discovery = Discovery(
            self._connection, self._record, node, self._topics, broker.discovery_prefix
        )
        self._states = States(self._connection, self._topics)
        self._sightings: dict[str, Sightings] = {}
        self._follow_sources()
        for source, sightings in self._sightings.items():
            sightings.shown = self._record.pictures.get(source)
        self._ever_configured: set[str] = set()
        self._recall, self._history = recall, ThreadPoolExecutor(1, "mqtt-history")
        self._rereading: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._has_subscribed = self._is_closing = False
        self._may_have_missed = True  # Home Assistant may not have heard of a removal
        self._has_announced = threading.Event()

    @property
    def connected(self) -> bool:
        return self._connection.is_up

    def start(self) -> None:
        self._thread.start()
        self._connection.start()

    def close(self, timeout: float = CLOSING_SECONDS) -> None:
        self._later(self._finish)
        self._thread.join(timeout)
        self._connection.close(timeout)

    def set_people(self, everyone: Everyone) -> None:
        self._later(self._set_people, everyone)

    def set_sources(self, names: Iterable[str]) -> None:
        self._later(self._set_sources, list(names))

    def send(self, event: Event) -> None:
        if self._work.qsize() < MOST_QUEUED:
            self._later(self._take_event, event)

    def visit(self) -> bool:
        """For a command that removed a name with no daemon: tell the broker, if it answers."""
        self._later(self._erase)
        self.start()
        is_reached = self._has_announced.wait(VISITING_SECONDS)
        self.close(VISITING_SECONDS)
        return is_reached

    def _later(self, function: Callable[..., None], *arguments: object) -> None:
        self._work.put(partial(function, *arguments))

    # The rest runs on this object's own thread.

    def _run(self) -> None:
        while not self._is_closing:
            due = [at for each in self._sightings.values() if (at := each.due_at) is not None]
            try:
                with suppress(queue.Empty):
                    self._work.get(timeout=max(0, min(due) - time.monotonic()) if due else None)()
                for sightings in self._sightings.values():
                    sightings.send_due(everything=self._is_closing)
            except Exception:
                log.exception("Publishing to MQTT failed")
        self._note_pictures()

    def _finish(self) -> None:
        self._is_closing = True
        self._history.shutdown(wait=False, cancel_futures=True)

    @property
    def _is_ready(self) -> bool:
        return self._has_subscribed and self._connection.is_up

    def _save(self) -> None:
        if (text := msgspec.json.encode(self._record)) != self._saved:
            record.write(self._state, self._record)
            self._saved = text

    def _subscribe(self) -> None:
        self._has_subscribed = False
        filters = [self._birth_topic, *self._discovery.begin()]
        self._connection.subscribe(filters, then=partial(self._later, self._subscribed))

    def _subscribed(self) -> None:
        self._has_subscribed = True
        self._announce(everything=True)

    def _take_message(self, message: Message) -> None:
        if message.topic == self._birth_topic:
            if message.payload == b"online" and self._is_ready:  # Home Assistant has (re)connected
                self._may_have_missed = True
                self._announce(everything=True)
                if self._discovery.knows_sources:
                    self._record.all_was_heard()
                    self._save()
        elif message.topic == self._topics.status:
            if message.payload != b"online" and not message.is_replayed:  # a late last will
                self._say_online()
        elif self._discovery.take(message):
            self._save()
            self._subscribe()

    def _say_online(self) -> None:
        if self._is_ready and self._discovery.knows_sources:
            self._connection.publish(self._topics.status, b"online", retain=True)

    def _announce(self, *, everything: bool = False) -> None:
        self._save()
        if not self._is_ready:
            return
        self._discovery.announce(everything=everything)
        if self._may_have_missed:
            self._discovery.withdraw_again()
            for sightings in self._sightings.values() if self._record.must_erase else ():
                sightings.erase()
        self._may_have_missed = False
        self._states.repeat_soon()
        self._states.send()  # before "online", or the entities would show their old states
        if everything:
            self._say_online()
        self._has_announced.set()

    def _erase(self) -> None:
        """Erase every source's last sighting. Anyone may be in its picture, named or not."""
        self._record.must_erase = True
        self._save()
        self._may_have_missed |= not self._is_ready
        for sightings in self._sightings.values() if self._is_ready else ():
            sightings.erase()

    def _set_people(self, everyone: Everyone) -> None:
        if self._record.set_people(everyone):
            for sightings in self._sightings.values():
                sightings.keep_only(everyone)
            self._erase()
        before = self._discovery.people or {}
        people = self._discovery.people = self._record.with_entities(everyone)
        self._states.set_people(people, everyone)
        self._announce()
        if newcomers := people.keys() - before.keys():
            self._history.submit(self._look_up, newcomers, replace_before=0.0)

    def _look_up(self, names: Collection[str], *, replace_before: float) -> None:
        """On the history's thread, since a long journal would hold up the sightings."""
        try:
            found = {name: LastSeen(*seen) for name, seen in self._recall(names).items()}
        except Exception as error:
            log.warning("MQTT could not read when people were last seen: %s", type(error).__name__)
        else:
            self._later(partial(self._states.recall, found, replace_before=replace_before))

    def _follow_sources(self) -> None:
        self._sightings = {
            name: self._sightings.get(name) or Sightings(self._connection, self._topics, name)
            for name in self._record.all_sources
        }

    def _set_sources(self, names: list[str]) -> None:
        self._ever_configured.update(names)
        self._record.set_sources(names)
        self._discovery.knows_sources = True
        self._follow_sources()
        self._announce()

    def _note_pushed(self, source: str) -> None:
        """Give a source that is not configured its entities."""
        self._record.set_sources(self._record.sources, pushed=[source])
        if source not in self._sightings:
            self._follow_sources()
            self._announce()
            self._sightings[source].hold(SUBSCRIBING_SECONDS)

    def _take_event(self, event: Event) -> None:
        people = self._discovery.people or {}
        self._states.take(event)
        if isinstance(event, Corrected):
            self._rereading.cancel()  # one answer may correct many visits
            self._rereading = self._history.submit(
                self._look_up, list(people), replace_before=time.time()
            )
        if not self._connection.is_up or getattr(event, "stale", False):
            return
        self._connection.publish(self._topics.event(event), protocol.encode(event))
        if isinstance(event, Identity):
            if event.source not in self._ever_configured:
                self._note_pushed(event.source)
            if sightings := self._sightings.get(event.source):
                sightings.add(event, people.get(event.name or ""))
        if isinstance(event, Identity | Heartbeat):
            self._states.send()
        if isinstance(event, Heartbeat):
            for sightings in self._sightings.values():
                sightings.erase_picture_if_gone()
            self._note_pictures()

    def _note_pictures(self) -> None:
        shown = {name: each.shown for name, each in self._sightings.items() if each.shown}
        if shown != self._record.pictures:
            self._record.pictures = shown
            self._save()
