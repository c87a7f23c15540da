"""The operations on cameras that the page offers. Their results never hold a password."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta, Struct
from PIL.Image import Image

from fisherd.config.settings import check_regions
from fisherd.domain import Region, Size
from fisherd.errors import ConfigError, FisherdError, NotFoundError
from fisherd.media import pictures
from fisherd.media.pictures import colour_of
from fisherd.service.lineup import Lineup
from fisherd.service.sources import Sources
from fisherd.sources.added import addresses, choices, store
from fisherd.sources.added.store import AddedCamera, Fingerprint, Rotation
from fisherd.sources.camera import capture, regions
from fisherd.system.file_names import printable
from fisherd.visits.placement import Placement

MOST_CAMERAS, MOST_REGIONS, LONGEST_NAME = 32, 20, 40
TRIALS_AT_ONCE = 2  # each holds one of the web server's few threads

Text = Annotated[str, Meta(max_length=2000)]


class Connection(Struct, forbid_unknown_fields=True):
    """With a `make`, `address` is only the host. With no `password`, a stored one is kept."""

    address: Text
    make: str | None = None
    user: Text = ""
    password: Text | None = None
    certificate: Fingerprint | None = None  # the one certificate to trust


class NewCamera(Struct, forbid_unknown_fields=True):
    name: str
    connection: Connection
    rotate: Rotation = 0


class Edit(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    name: str | None = None
    connection: Connection | None = None
    rotate: Rotation | None = None
    paused: bool | None = None


class Trial(Struct, forbid_unknown_fields=True):
    connection: Connection
    rotate: Rotation = 0
    camera: str | None = None  # the one that is being edited


class TrialResult(Struct):
    """A picture, or the cause of there being none."""

    jpeg: bytes | None = None
    size: tuple[int, int] | None = None
    cause: str | None = None
    certificate: str | None = None  # the fingerprint of one that is not trusted


class Choices(Struct):
    makes: dict[str, str]
    usb: list[choices.UsbCamera]


class ShownCamera(Struct):
    address: str
    user: str
    has_password: bool
    certificate: str | None
    rotate: Rotation


class SourceView(Struct):
    name: str
    state: Literal["starting", "up", "down", "paused", "overridden"]
    cause: str | None = None
    folder: str | None = None
    fixed: tuple[Region, ...] = ()
    drawn: tuple[Region, ...] = ()
    placement: Placement | None = None
    added: ShownCamera | None = None  # None for a source of the configuration


def check_source_name(name: str) -> None:
    """A name that comes over HTTP follows the configuration's rule, and must also be short."""
    if not 1 <= len(name) <= LONGEST_NAME:
        raise ConfigError(f"a source's name must have 1 to {LONGEST_NAME} characters")
    store.check_names([name])


def _shown(camera: AddedCamera) -> ShownCamera:
    address = addresses.shown(camera.address)
    return ShownCamera(
        address, camera.user, bool(camera.password), camera.certificate, camera.rotate
    )


def _camera_from(given: Connection, old: AddedCamera | None) -> AddedCamera:
    """A stored password only ever goes to the server that it was given for."""
    address = given.address.strip()
    if given.make and "://" not in address:
        address = choices.address_for(given.make, address)
    if old and address == addresses.shown(old.address):
        address = old.address
    elif addresses.HIDDEN in address:
        raise ConfigError(
            f"type the hidden part of the address again, in place of {addresses.HIDDEN}"
        )
    address, user, password = addresses.split_login(address)
    addresses.check(address)
    user, password = user or given.user, password or given.password or ""
    if addresses.is_device(address):
        return AddedCamera(address)
    if old and old.password and user and not password and given.password is None:
        if not addresses.same_server(old.address, address):
            raise ConfigError("the host has changed, so type the password again")
        password = old.password
    return AddedCamera(address, user, password, given.certificate)


def preview_of(picture: Image, rotate: Rotation) -> tuple[bytes, Size]:
    """A small JPEG of a camera's picture, turned upright, and the full size of that."""
    if rotate:
        picture = picture.rotate(-rotate, expand=True)
    return pictures.to_jpeg(picture, 960, quality=75), picture.size


class PageCameras:
    def __init__(self, lineup: Lineup, sources: Sources) -> None:
        self._lineup, self._sources = lineup, sources
        self._state = lineup.configured.state
        self._trials = threading.Semaphore(TRIALS_AT_ONCE)

    def choices(self) -> Choices:
        return Choices(choices.MAKES, choices.usb_cameras())

    def views(self) -> list[SourceView]:
        """Every source, then the added cameras whose names the configuration has taken."""
        configured, added, views = self._lineup.configured.sources, self._lineup.added, []
        for name, source in self._sources.wanted.items():
            view = SourceView(name, "paused" if source.paused else "starting", fixed=source.ignore)
            if runner := self._sources.runners.get(name):
                view.state, view.cause = runner.state, runner.cause
            elif cause := self._sources.failures.get(name):
                view.state, view.cause = "down", cause
            if camera := self._sources.cameras.get(name):
                view.drawn, view.placement = camera.drawn, self._sources.placements.of(source)
            elif self._sources.kinds.get(name) == "folder":
                view.folder = printable(source.input)
            if name in added and name not in configured:
                view.added = _shown(added[name])
            views.append(view)
        taken = (name for name in added if name in configured)
        return views + [SourceView(name, "overridden", added=_shown(added[name])) for name in taken]

    def test(self, trial: Trial) -> TrialResult:
        """Connect to that one address, and store nothing."""
        old = self._added(trial.camera) if trial.camera else None
        source = _camera_from(trial.connection, old).source
        running = self._sources.camera_for(source.input)
        if source.kind == "camera" and running and (picture := running.picture()):
            return TrialResult(*preview_of(picture, trial.rotate))  # a device opens only once
        if not self._trials.acquire(blocking=False):
            raise FisherdError("other tests are still waiting for their cameras; try again shortly")
        try:
            sink = capture.try_once(source)
        finally:
            self._trials.release()
        if sink.frame:
            return TrialResult(*preview_of(colour_of(sink.frame), trial.rotate))
        from fisherd.sources.camera import causes  # FFmpeg is large

        certificate = causes.fingerprint_in(sink.cause)
        return TrialResult(cause=sink.cause or causes.NO_FRAMES, certificate=certificate)

    def add(self, new: NewCamera) -> None:
        with self._changing() as added:
            if len(added) >= MOST_CAMERAS:
                raise ConfigError(f"the page can add {MOST_CAMERAS} cameras; remove one first")
            self._check_name(new.name)
            added[new.name] = replace(_camera_from(new.connection, None), rotate=new.rotate)
            regions.save_drawn_regions(self._state, new.name, ())  # an earlier camera's
            self._lineup.save(added)

    def edit(self, name: str, edit: Edit) -> None:
        with self._changing() as added:
            old, new_name = self._added(name), name if edit.name is None else edit.name
            if new_name != name:
                self._check_name(new_name)
            new = replace(
                _camera_from(edit.connection, old) if edit.connection else old,
                rotate=old.rotate if edit.rotate is None else edit.rotate,
                paused=old.paused if edit.paused is None else edit.paused,
            )
            self._lineup.save(
                dict((new_name, new) if n == name else (n, each) for n, each in added.items())
            )
            if name not in self._lineup.configured.sources:  # or the regions are that source's
                regions.move_drawn_regions(self._state, name, new_name, new.rotate - old.rotate)

    def remove(self, name: str) -> None:
        with self._changing() as added:
            old = self._added(name)
            self._lineup.save({n: each for n, each in added.items() if n != name})
            if name not in self._lineup.configured.sources:
                regions.save_drawn_regions(self._state, name, ())
                self._sources.placements.clear(old.source)

    def ignore(self, name: str, drawn: tuple[Region, ...]) -> None:
        """Replace the regions that are drawn on a running camera, wherever it was set up."""
        try:
            check_regions(drawn)
        except ValueError as error:
            raise ConfigError(str(error)) from None
        if len(drawn) > MOST_REGIONS:
            raise ConfigError(f"a camera may have {MOST_REGIONS} regions")
        with self._lineup.held():
            if not (camera := self._sources.cameras.get(name)):
                raise NotFoundError("no camera of that name is running")
            regions.save_drawn_regions(self._state, name, drawn)
            camera.ignore_too(drawn)

    def measure_afresh(self, name: str) -> None:
        """Judge a camera's place by its next visits alone, as after moving it."""
        if not (source := self._sources.wanted.get(name)):
            raise NotFoundError("there is no camera of that name")
        self._sources.placements.clear(source)

    @contextmanager
    def _changing(self) -> Iterator[dict[str, AddedCamera]]:
        """Give a copy of the added cameras. Afterwards those that are saved run."""
        with self._lineup.held():
            try:
                yield dict(self._lineup.added)
            finally:
                self._sources.apply(self._lineup.settings)

    def _added(self, name: str) -> AddedCamera:
        if camera := self._lineup.added.get(name):
            return camera
        if name in self._lineup.configured.sources:
            raise ConfigError(f"{name} is set in the configuration, so change it there")
        raise NotFoundError("there is no camera of that name")

    def _check_name(self, name: str) -> None:
        check_source_name(name)
        if name in self._lineup.settings.sources:
            raise ConfigError(f"there is a source named {name} already")
