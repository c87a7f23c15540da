"""Running the soak in parts, and settling its accounts at the end."""

import random
import statistics
import time
from contextlib import contextmanager, suppress

from benchmarks.measure import vitals, workers_of
from benchmarks.soak import accounts
from benchmarks.soak.cast import ON_CAMERAS
from benchmarks.soak.clients import Caller, PageReader, SlowSubscriber
from benchmarks.soak.strain import PATIENCE_SECONDS, Strain
from fisherd.protocol import seconds_of
from tests.harness import eventually, faces
from tests.harness.daemon import Daemon
from tests.harness.servers import Rtsp

PARTS, PARTS_WITH_KILLS = 6, 2  # flatness is judged on the rest, which one process serves
FAULTS = ("wrong names", "failed requests", "failed actions", "crashes")
MUST_BE_SEEN = ("scenes seen", "faces seen", "thumbnails seen", "live pictures seen")


def wait_until(condition, seconds=PATIENCE_SECONDS):
    """If it never holds, the accounts will show what is missing."""
    with suppress(AssertionError):
        eventually(condition, seconds)


class Soak:
    def __init__(self, strain, seconds):
        self.strain, self.daemon, self._part_seconds = strain, strain.daemon, seconds / PARTS
        token = self.daemon.bearer("soak", "--identify-only")
        self._pictures, self._killed_at = accounts.PictureWatch(self.daemon.state), 0
        self._named_tracks = {}  # the latest, by source
        self._subscriber = SlowSubscriber(self.daemon.endpoint)
        self._caller = Caller(strain, token, pause=0.2)
        self._bell = Caller(strain, token, pause=0.5, pushes=True)
        self._page = PageReader(strain, self.daemon.login(), pause=2)
        self._http_clients = self._caller, self._bell, self._page

    def parts(self):
        """Gives a row of measurements as each part ends."""
        for client in (self._subscriber, *self._http_clients):
            client.start()
        for part in range(PARTS):
            yield self._run_part(with_kills=part < PARTS_WITH_KILLS)

    def _restart(self):
        self._pictures.look(after_kill=True)
        self._killed_at = time.time()
        self.strain.start()

    def _run_part(self, *, with_kills):
        strain, daemon, samples = self.strain, self.daemon, []
        end = time.monotonic() + self._part_seconds
        while time.monotonic() < end or not samples:
            if with_kills and (not samples or strain.rng.random() < 0.04):
                strain.do("kill")
                self._restart()
            else:
                strain.do(strain.choose())
            time.sleep(min(5, self._part_seconds / 10))
            if (status := daemon.process.poll()) is not None:
                strain.note_fault("crashes", f"the daemon ended with status {status}")
                self._restart()
            daemon.pump()
            self._pictures.look()
            samples.append(vitals(daemon))
        return {key: statistics.median(each[key] for each in samples) for key in samples[0]} | {
            "delays": self._check_published(),
            "identify": self._caller.take_waits(),
            "page": self._page.take_waits(),
            "pictures": len(self._pictures.look()),
            "dropped": daemon.metric("source_frames_dropped_total"),
            "frames": daemon.metric("source_frames_total"),
        }

    def _check_published(self):
        """Returns the delay of each track's first name since the last call, in milliseconds."""
        strain, delays = self.strain, []
        for event in self.daemon.of("identity", verdict="known"):
            at = seconds_of(event["time"])
            if strain.names.is_wrong(event["name"], event["source"], at):
                strain.note_fault("wrong names", event)
            # After a rename a track is announced again, with the time of its last look.
            if event["track"] and event["track"] != self._named_tracks.get(event["source"]):
                self._named_tracks[event["source"]] = event["track"]
                delays.append(1000 * (at - seconds_of(event["captured_at"])))
            if not (event["stale"] or strain.was_forgetting(at)):  # those may get no picture
                strain.done["names with a picture" if event["snapshot"] else "names with none"] += 1
        self.daemon.events.clear()
        self.daemon.topics.clear()
        self.daemon.skip()
        return delays

    def _wind_down(self):
        """Take the strain off, and let the daemon and the subscriber catch up."""
        strain, daemon, subscriber = self.strain, self.daemon, self._subscriber
        for client in self._http_clients:
            client.stop()
        subscriber.hurry.set()
        strain.do("remove_cameras")
        wait_until(lambda: not any([*daemon.inbox.iterdir(), *strain.tray.iterdir()]), 600)
        last_picture_seconds = strain.picture_seconds + accounts.LATE_SECONDS
        wait_until(lambda: not self._pictures.look(), last_picture_seconds)
        wait_until(lambda: not workers_of(daemon))
        self._check_published()
        last = daemon.wait("heartbeat")["seq"]
        wait_until(lambda: subscriber.seqs and subscriber.seqs[-1] >= last)
        return last

    def settle_accounts(self):
        """Stops the daemon. Each count should be 0."""
        strain, daemon, seqs = self.strain, self.daemon, self._subscriber.seqs
        last_seq = self._wind_down()
        visits, children = list(accounts.listed_visits(daemon)), workers_of(daemon)
        daemon.stop()
        identities, departures = daemon.journalled("identity"), daemon.journalled("left")
        return {
            **{kind: strain.faults[kind] for kind in FAULTS},
            **accounts.files_and_pushes(strain, self._bell.pushed, identities, visits),
            **accounts.tracks(identities, departures, since=self._killed_at),
            **accounts.verdicts(strain, identities + departures),
            **accounts.lost_or_doubled("subscriber's events", range(1, last_seq + 1), seqs),
            "subscriber's gaps and events out of turn": self._subscriber.gaps
            + (seqs != sorted(seqs)),
            **self._pictures.accounts(identities, strain.picture_seconds),
            # A disk that is slow for a moment costs a few.
            "names with no picture, beyond one in five": max(
                0, strain.done["names with none"] - strain.done["names with a picture"] // 4
            ),
            "pictures left at the end": len(self._pictures.look()),
            "kinds of picture never served": sum(not strain.done[kind] for kind in MUST_BE_SEEN),
            "child processes left over": len(children),
            "tracebacks": daemon.log.read_text().count("Traceback"),
        }


@contextmanager
def soak(root, seconds, cameras, seed=0):
    """A `Soak`, with its streams and its daemon running."""
    with Rtsp(root).start() as server, Daemon(root / "daemon") as daemon:
        feeds = []
        for person in ON_CAMERAS:
            frames = faces.visit(person, 5, before=1, after=2)
            feeds.append((faces.write_video(root / f"{person}.mp4", frames), f"feed-{person}"))
            server.feed(*feeds[-1])
        faces.enrol(daemon.people)
        # Pictures expire many times over, whatever the length of the run.
        sizes = {"cameras": cameras, "picture_seconds": min(120, max(6, seconds / 10))}
        strain = Strain(daemon, server, feeds, random.Random(seed), **sizes)
        strain.begin()
        yield Soak(strain, seconds)
