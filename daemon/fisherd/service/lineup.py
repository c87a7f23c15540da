"""Which sources are to run: those of the configuration, and the cameras added on the page."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fisherd.config.loading import Configuration, changed_keys, with_default_folders
from fisherd.config.settings import Settings
from fisherd.errors import FisherdError
from fisherd.service.sources import Sources
from fisherd.sources.added import store
from fisherd.sources.added.store import AddedCamera
from fisherd.system import hanging
from fisherd.system.file_names import printable

log = logging.getLogger(__name__)

WAIT_SECONDS = 20
_ALWAYS = {"always": True}  # each reload was asked for, so none counts as a repeat


class Lineup:
    """Stay within `held` from reading `added` until `save`."""

    def __init__(self, configuration: Configuration, configured: Settings) -> None:
        self.configuration = configuration
        self.configured = configured  # with the default source, and without the added cameras
        self.added: dict[str, AddedCamera] = {}
        self._lock = threading.Lock()
        self._refusal: str | None = None
        self._unapplied: str | None = None
        self._added_fault: str | None = None
        self._read_added()

    @property
    def settings(self) -> Settings:
        return store.joined(self.configured, self.added)

    def faults(self) -> list[str]:
        return list(filter(None, (self._refusal, self._added_fault, self._unapplied)))

    def _read_added(self) -> None:
        """A fault in this file must not stop the other sources."""
        try:
            self.added, self._added_fault = store.read(self.configured.state), None
        except FisherdError as error:
            self._added_fault = printable(f"the cameras added on the page were not read: {error}")
            log.error("The cameras added on the page were not read: %s", str(error))

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self._lock.acquire(timeout=WAIT_SECONDS):
            raise FisherdError("a reload is still waiting for a folder; try again later")
        try:
            if self._added_fault:
                self._read_added()
            yield
        finally:
            self._lock.release()

    def save(self, added: dict[str, AddedCamera]) -> None:
        if self._added_fault:  # or what the file holds would be lost
            raise FisherdError(self._added_fault)
        store.write(self.configured.state, added)
        self.added = added

    def reload(self, sources: Sources) -> None:
        """Read the configuration again, and apply all of its sources or none."""
        with self._lock:
            running = self.configuration.settings
            try:
                fresh = self.configuration.read_again()
                wanted = replace(running, sources=fresh.sources)
                for source in wanted.sources.values():
                    hanging.look_again(source.paths)
                renewed = sources.check(wanted)
                self.configured = with_default_folders(wanted)
            except (FisherdError, OSError) as error:
                self._refusal = printable(f"the configuration was not applied: {error}")
                log.error("The configuration was not applied: %s", str(error), extra=_ALWAYS)
                return
            self.configuration = replace(self.configuration, settings=wanted)
            self._read_added()
            sources.apply(self.settings, renewed)
            keys = ", ".join(f"`{key}`" for key in changed_keys(wanted, fresh))
            self._refusal, self._unapplied = None, keys and f"restart fisherd to apply {keys}"
            if keys:
                log.warning("Restart fisherd to apply %s.", keys, extra=_ALWAYS)
            origin = "--source" if "sources" in self.configuration.flagged else "the configuration"
            log.info("Reloaded. The sources are those of %s.", origin, extra=_ALWAYS)
