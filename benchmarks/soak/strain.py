"""What is done to the daemon, one action after another."""

import sys
import threading
import time
from collections import Counter
from itertools import count
from urllib.parse import quote

from benchmarks.soak.cast import IN_FILES, Names, person_at, photo_of
from tests.harness import eventually, faces

# How often each is chosen. Each is a method of `Strain`.
ACTIONS = {
    "burst": 5,
    "flood": 1,
    "reload": 3,
    "enrol": 5,
    "rename": 5,
    "reconnect": 5,
    "swap_added_camera": 4,
    "swap_configured_sources": 4,
    "rest": 15,
}
PATIENCE_SECONDS = 120
MOST_FAULTS_SHOWN = 5  # of each kind


class Strain:
    """Sources are swapped, one for another with a new name, so that the load stays the same."""

    def __init__(self, daemon, server, feeds, rng, *, cameras, picture_seconds):
        self.daemon, self.server, self.feeds, self.rng = daemon, server, feeds, rng
        self.names, self.picture_seconds = Names(), picture_seconds
        self.done, self.faults, self.files = Counter(), Counter(), 0
        self.serving_since = float("inf")
        self.removed_at = {}  # by source
        self.tray = daemon.root / "tray"  # a second watched folder, whose source keeps changing
        self.tray.mkdir()
        self._fixed_cameras = [f"cam{number}" for number in range(cameras - 2)]
        self._numbers, self._photo = count(), photo_of(IN_FILES)
        self._added, self._configured = None, self._new_configured()
        self._forgettings = []  # when each began and ended
        self._noting = threading.Lock()
        # Each comes once early on, so that even a short run has them all.
        self._first_actions = [action for action in ACTIONS if action not in ("flood", "rest")]

    def note_fault(self, kind, detail):
        with self._noting:
            self.faults[kind] += 1
            if self.faults[kind] <= MOST_FAULTS_SHOWN:
                print(f"{time.strftime('%T')} {kind}: {detail}"[:600], file=sys.stderr, flush=True)

    def was_forgetting(self, at):
        return any(began <= at <= ended + 1 for began, ended in self._forgettings)

    def choose(self):
        if self._first_actions:
            return self._first_actions.pop()
        return self.rng.choices(list(ACTIONS), ACTIONS.values())[0]

    def do(self, action):
        """A failure is counted, and the run goes on."""
        self.done[action] += 1
        try:
            getattr(self, action)()
        except Exception as error:
            self.note_fault("failed actions", f"{action}: {error!r}")

    def begin(self):
        self.daemon.config.write_text(self.daemon.head + self._toml())
        self.start()
        self.swap_added_camera()

    def start(self):
        self.daemon.start()
        self.serving_since = time.monotonic()

    def kill(self):
        self.burst()
        self.serving_since = float("inf")
        self.daemon.kill()

    def remove_cameras(self):
        self._fixed_cameras, self._configured = [], self._configured[1:]
        self.daemon.api(f"cameras/{self._added}", method="DELETE")
        self.reload()

    def burst(self, least=20, most=200, folder=None):
        for _ in range(self.rng.randrange(least, most)):
            ((folder or self.daemon.inbox) / f"{self.files}.jpg").write_bytes(self._photo)
            self.files += 1

    def flood(self):
        self.burst(1500, 3000)

    def reload(self):
        assert "Reloaded" in (said := self.daemon.reload(self._toml())), said

    def enrol(self):
        if (self.daemon.people / "Guest").exists():
            began = time.time()
            self.daemon.cli("forget", "Guest", "--yes")
            self._forgettings.append((began, time.time()))
        else:
            self.daemon.cli("enroll", "Guest", *(faces.photo(40, n) for n in range(1, 6)))

    def rename(self):
        person = self.rng.choice(list(self.names.current))
        old, new = self.names.current[person], self.names.next_for(person)
        if self.done["rename"] % 2:
            self.daemon.api(f"people/{quote(old)}", {"name": new}, "PATCH")
        else:
            self.daemon.cli("rename", old, new)
        self.names.renamed(person, new)

    def reconnect(self):
        self.server.feed(*self.rng.choice(self.feeds))

    def swap_added_camera(self):
        gone = [self._added] if self._added else []
        for name in gone:
            self.daemon.api(f"cameras/{name}", method="DELETE")
        self._added = f"added{next(self._numbers)}"
        camera = {"name": self._added, "connection": {"address": self._url_of(self._added)}}
        self.daemon.api("cameras", camera)
        self._see_swapped(gone, [self._added])

    def swap_configured_sources(self):
        """The folder gets its new name in the middle of a burst."""
        self.burst(folder=self.tray)
        gone, self._configured = self._configured, self._new_configured()
        self.reload()
        self._see_swapped(gone, self._configured)

    def rest(self):
        pass

    def _new_configured(self):
        number = next(self._numbers)
        return [f"listed{number}", f"tray{number}"]

    def _see_swapped(self, gone, new):
        def states():
            return {source["name"]: source["state"] for source in self.daemon.api("sources")}

        self.removed_at |= dict.fromkeys(gone, time.time())
        assert states().keys().isdisjoint(gone)
        eventually(lambda: all(states()[name] == "up" for name in new), PATIENCE_SECONDS)

    def _url_of(self, camera):
        return self.server.url(f"feed-{person_at(camera)}")

    def _toml(self):
        """It goes on from the inbox's section."""
        *cameras, tray = *self._fixed_cameras, *self._configured
        text = f'finished = "delete"\n[sources.{tray}]\ninput = "tray"\nfinished = "delete"\n'
        text += "".join(f'[sources.{name}]\ninput = "{self._url_of(name)}"\n' for name in cameras)
        return f"{text}[events]\nsnapshot_hours = {self.picture_seconds / 3600}\n"
