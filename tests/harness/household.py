"""A household in this process, with the daemon's own parts, and faults to inject into it."""

import errno
import os
import threading
import time
import unicodedata
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from unittest import mock

from fisherd.config.settings import Settings
from fisherd.events import editor, journal
from fisherd.events.editor import JournalEditor
from fisherd.events.gate import Gate
from fisherd.events.recorder import Recorder
from fisherd.household import requests
from fisherd.household.operations import Household
from fisherd.household.visit_desk import VisitDesk
from fisherd.media.plain_files import open_plain_file
from fisherd.models import background, reloader
from fisherd.pipeline.file import InputFile, read_file
from fisherd.pipeline.observer import ANY_SOURCE
from fisherd.visits import history, keeping
from fisherd.visits.recent import RecentFaces


class Killed(BaseException):
    """As by `kill -9`: nothing handles it, and nothing is written after it."""


def _train_here(settings, output, keep_waiting):
    background.train_into(settings, output)
    return True


@contextmanager
def failing(at, how):
    """Make the disk's write number `at` fail: `once`, `always` from then on, or by a `kill`."""
    numbers, met, caller = count(), [], threading.current_thread()

    def guarded(real):
        def call(*arguments, **options):
            if threading.current_thread() is not caller:  # or the count would depend on timing
                return real(*arguments, **options)
            number = next(numbers)
            if number == at or (number > at and how != "once"):
                met.append(real)
                raise Killed if how == "kill" else OSError(errno.EIO, "Input/output error")
            return real(*arguments, **options)

        return call

    writes = [(os, name) for name in ("replace", "rename", "unlink", "rmdir", "mkdir", "symlink")]
    writes += [(journal, "connect"), (editor, "_truncate_wal")]
    with ExitStack() as stack:
        for owner, name in writes:
            stack.enter_context(mock.patch.object(owner, name, guarded(getattr(owner, name))))
        yield met


def offered(paths):
    return [requests.Offered(path.name, memoryview(path.read_bytes())) for path in paths]


def traces_of(name, *places):
    """The files that hold the name, in any case, or are called by it."""
    needle = unicodedata.normalize("NFC", name).casefold()
    return [
        path
        for place in places
        for path in [place, *place.rglob("*")]
        if needle in path.name.casefold()
        or (path.is_file() and needle in path.read_bytes().decode(errors="ignore").casefold())
    ]


class Site:
    """It trains in this process, which is quicker, and lets `failing` reach that too."""

    def __init__(self, root, **settings):
        self.people, self.state = root / "people", root / "state"
        for folder in (self.people, self.state):
            folder.mkdir(parents=True, exist_ok=True)
        keeping.save_hours(self.state, 1)
        self.settings = Settings(self.people, self.state, **settings)
        self.recorder = None
        self._training = mock.patch.object(reloader, "train_in_child", _train_here)
        self._training.start()

    def start(self):
        """As a daemon does, whatever became of the last."""
        if self.recorder:
            self.recorder.close()
        self.gate, self.recorder = Gate(), Recorder(self.settings)
        self.reloader = reloader.Reloader(self.settings, mock.Mock(), threading.Event())
        self.recent = RecentFaces(self.settings, self.gate, self.reloader)
        self.journal = JournalEditor(
            self.settings.journal_path,
            self.recorder,
            lambda work: work(),
            lambda *events: self.recorder.record(list(events), {}),
        )
        self.household = Household(self.reloader, self.journal, self.gate, self.recent)
        self.desk = VisitDesk(self.household, self.journal, self.recent, self.reloader)
        self.do = self.household.perform
        self.do(requests.ListPeople())
        return self

    def close(self):
        self._training.stop()
        if self.recorder:
            self.recorder.close()

    def enrol(self, name, paths, **options):
        return self.do(requests.Enrol(name, offered(paths), **options)).photos

    def read(self, photo, called="seen.jpg"):
        """Recognise a photo now. Returns the work, for `commit`."""
        file = InputFile(partial(open_plain_file, photo), called, "door", time.time())
        reports = read_file(file, self.reloader.recogniser, ANY_SOURCE, count(1))
        return self.gate.generation, list(reports)

    def commit(self, work):
        """Returns its first event."""
        generation, reports = work
        events = self.recent.store(reports, generation)
        self.gate.update(events, generation)
        return self.recorder.record(events, {})[0]

    def show(self, photo, called="seen.jpg"):
        return self.commit(self.read(photo, called))

    def name_of(self, photo):
        return self.read(photo)[1][0].event.name

    def history(self):
        return {visit.seq: visit.name for visit in history.visits(self.settings.journal_path)}

    def roster(self):
        return {person.name: person for person in self.do(requests.ListPeople())}

    def files(self):
        paths = self.people.rglob("*")
        return sorted(str(path.relative_to(self.people)) for path in paths if path.is_file())
