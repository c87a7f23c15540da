"""The routes that say how the daemon and its sources are doing."""

import secrets

from msgspec import Struct

import fisherd
from fisherd import protocol
from fisherd.models.advice import sface_advice
from fisherd.service.daemon import Daemon
from fisherd.service.page_cameras import SourceView
from fisherd.system.file_names import printable
from fisherd.web.people import folder_to_make
from fisherd.web.wire import Routes


class Revisions(Struct):
    """Each changes when what was fetched earlier may no longer be true. Only compare them."""

    names: str  # after a rename or a forget
    people: str  # also after a new model, a correction, or a change to how long pictures are kept
    visits: str  # also after each sighting


class Status(Struct):
    node: str
    version: str
    model: str | None
    features: str | None
    people: int  # how many the model can name
    editable: bool  # whether people can be changed here
    not_editable_because: str | None
    folder_to_make: str | None  # the people folder, if the first enrolment will make it
    problem: str | None  # what keeps it from recognising anyone
    faults: list[str]
    advice: str | None
    sources: list[SourceView]
    revisions: Revisions


class _RevisionCounter:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._run = secrets.token_hex(4)  # anything may have changed while the daemon was down
        self._sightings = self._corrections = 0
        daemon.publisher.listeners.append(self._count)

    def _count(self, event: protocol.Event) -> None:
        self._sightings += isinstance(event, protocol.Identity | protocol.Left)
        self._corrections += isinstance(event, protocol.Corrected)

    def revisions(self) -> Revisions:
        stored = self._daemon.reloader.stored
        names = f"{self._run}.{self._daemon.publisher.gate.generation}"
        hours = self._daemon.recent.snapshots.hours
        people = f"{names}.{stored.id if stored else ''}.{self._corrections}.{hours}"
        return Revisions(names, people, f"{people}.{self._sightings}")


def _not_editable_because(daemon: Daemon) -> str | None:
    if model := daemon.settings.model:
        return printable(f"this fisherd serves {model}, so change the people where that is made")
    folder = daemon.settings.people
    if not (folder.is_dir() or folder_to_make(daemon)):
        return printable(f"the people folder {folder} is not there. Is it mounted?")
    return None


def _faults(daemon: Daemon) -> list[str]:
    """Before the first enrolment, one line that says what to do stands for two that do not."""
    if not (folder := folder_to_make(daemon)):
        return daemon.faults()
    first = f"nobody is recognised until you add a person, which makes the people folder {folder}"
    explained = daemon.reloader.folder_fault, daemon.problem()
    return [printable(first), *(fault for fault in daemon.faults() if fault not in explained)]


def _status(daemon: Daemon, revisions: Revisions) -> Status:
    stored, because = daemon.reloader.stored, _not_editable_because(daemon)
    folder = folder_to_make(daemon)
    return Status(
        node=daemon.settings.node,
        version=fisherd.__version__,
        model=stored.id if stored else None,
        features=stored.model.options.features if stored else None,
        people=len(stored.model.names) if stored else 0,
        editable=because is None,
        not_editable_because=because,
        folder_to_make=printable(str(folder)) if folder else None,
        problem=daemon.problem(),
        faults=_faults(daemon),
        advice=sface_advice(daemon.settings),
        sources=daemon.page_cameras.views(),
        revisions=revisions,
    )


def add_routes(routes: Routes, daemon: Daemon) -> None:
    counter = _RevisionCounter(daemon)

    @routes.add("GET", "/status")
    def get_status() -> Status:
        """The model, the faults and the sources."""
        return _status(daemon, counter.revisions())

    @routes.add("GET", "/sources")
    def list_sources() -> list[SourceView]:
        """Every camera and folder, with its state."""
        return daemon.page_cameras.views()
