"""The daemon and the other commands, timed by the clock through the interfaces that users call."""

import sqlite3
import statistics
import subprocess
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import bench, table
from benchmarks.households import photos_by_person
from benchmarks.soak import vitals
from benchmarks.speed import cost
from fisherd import protocol
from fisherd.client import Client
from fisherd.events.recorder import Recorder
from fisherd.gallery.training import generic_statistics
from fisherd.recognition.fit import fit_model
from fisherd.recognition.projection import unit_rows
from fisherd.settings import ModelOptions, Settings
from tests.harness import FISHERD, eventually, faces
from tests.harness.daemon import Daemon
from tests.harness.servers import Rtsp


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ms(work, count=5):
    return f"{1000 * statistics.median(timed(work) for _ in range(count)):.3g} ms"


def busy_share(daemon, seconds):
    def used():
        return sum(
            int((task / "schedstat").read_text().split()[0])
            for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()
        )

    before = used()
    time.sleep(seconds)
    return f"{(used() - before) / 1e9 / seconds:.2%} of a core"


def household(b, toml=""):
    daemon = Daemon(b.folder(), '[recognition]\nfeatures = "builtin"\n' + toml)
    faces.enrol(daemon.people)
    return daemon


def close_to_event(daemon, picture):
    def once(numbers=iter(range(10**6))):  # noqa: B008
        name = f"{next(numbers)}.jpg"
        (daemon.inbox / name).write_bytes(picture)
        daemon.wait("identity", file=name)

    return median_ms(once, 200)


def starting(b):
    with household(b) as daemon:
        daemon.start().stop()

        def restart():
            seconds = timed(
                lambda: (
                    daemon.start(ready=False)
                    and eventually(lambda: b"is loaded" in daemon.log.read_bytes())
                )
            )
            daemon.stop()
            return seconds

        def first_line():
            with subprocess.Popen(
                [FISHERD, "listen", daemon.endpoint], stderr=subprocess.PIPE
            ) as listener:
                listener.stderr.readline()
                listener.kill()

        yield (
            "start to ready",
            f"{statistics.median(daemon.log.unlink() or restart() for _ in range(5)):.2f} s",
        )
        daemon.start()
        yield "`--help`", median_ms(lambda: cost("--help"))
        yield "`listen`, until it is connected", median_ms(first_line)
        yield "an idle folder", busy_share(daemon, 20)
    with Rtsp(b.folder()).start() as server:
        server.feed(min((b.args.data / "videos/signing").iterdir()))
        with household(b, f'[sources.door]\ninput = "{server.url()}"').start() as daemon:
            daemon.wait("source", source="door", state="up")
            share = busy_share(daemon, 15)
            yield (
                "one 640x480 camera at 30 frames a second, a face in view",
                f"{vitals(daemon)['MB']:.0f} MB, {share}",
            )


def folder(b):
    picture = Path(photos_by_person(b.args.data / "people/gt")["s01"][0]).read_bytes()
    with household(b).start() as daemon:
        yield "from a 640x480 file's close to its event", close_to_event(daemon, picture)
    with household(b).start() as daemon:
        for number in range(10_000):
            (daemon.inbox / f"{number}.jpg").write_bytes(picture)
        for done in (2500, 5000, 7500, 10_000):
            with closing(sqlite3.connect(daemon.state / "journal.db")) as journal:
                query = "SELECT body FROM events WHERE type = 'file'"
                eventually(
                    lambda n=done, j=journal: (
                        j.execute("SELECT count(*) FROM marks").fetchone()[0] >= n
                    ),
                    300,
                )
                files = [protocol.decode(body).file for (body,) in journal.execute(query)]
            daemon.kill()
            daemon.start()
        yield (
            "10,000 files with three kills",
            f"{10_000 - len(set(files))} lost, {len(files) - len(set(files))} doubled",
        )
    with household(b) as daemon:
        for number in range(100_000):
            (daemon.inbox / f"old{number}.pgm").write_bytes(b"P5 1 1 255 0")
        daemon.start()
        eventually(lambda: daemon.pump() or daemon.metric("source_frames_total") == 100_000, 600)
        daemon.events.clear()
        daemon.skip()
        yield "a new file among 100,000 finished ones", close_to_event(daemon, picture)
        yield (
            "idle with 100,000 finished files",
            f"{vitals(daemon)['MB']:.0f} MB, {busy_share(daemon, 20)}",
        )


def many_people(b, folder, count):
    """Ten photos each. There are too few real people, so one who is mirrored counts again."""
    rng, everyone = (
        np.random.default_rng(0),
        list(photos_by_person(b.args.data / "people/lfw").values()),
    )
    for person in range(count):
        grey = cv2.imread(everyone[person % len(everyone)][0], cv2.IMREAD_GRAYSCALE)
        grey = cv2.flip(grey, 1) if person >= len(everyone) else grey
        (folder / f"p{person}").mkdir(parents=True)
        for number in range(10):
            turn = cv2.getRotationMatrix2D((125, 125), rng.uniform(-10, 10), rng.uniform(0.9, 1.1))
            photo = cv2.warpAffine(grey, turn, (250, 250))[45:205, 45:205] * rng.uniform(0.7, 1)
            cv2.imwrite(str(folder / f"p{person}/{number}.jpg"), photo.astype(np.uint8))


def people(b):
    for count in (5, 100, 1000):
        with Daemon(b.folder(), '[recognition]\nfeatures = "builtin"') as daemon:
            many_people(b, daemon.people, count)
            options, size = ["--config", daemon.config], f"{count:,} people with 10 photos each"
            yield (
                f"`train`, {size}",
                f"{cost('train', daemon.people, '-o', daemon.root / 'm', *options)[1]:.1f} s",
            )
            if count <= 100:
                yield f"`evaluate`, {size}", f"{cost('evaluate', daemon.people, *options)[1]:.1f} s"
                yield (
                    f"`study`, {size}",
                    f"{cost('study', daemon.people, '-o', daemon.root)[1]:.1f} s",
                )
            daemon.start()
            time.sleep(1)
            daemon.skip()
            live = timed(
                lambda d=daemon: (
                    faces.enrol(d.people, {"Ann": 5}) and d.wait("model", state="loaded")
                )
            )
            assert daemon.name_of(faces.photo("Ann", 7)) == "Ann"
            yield f"a copied-in person is live, {size}", f"{live:.2f} s"
            new = [faces.photo("Bea", n) for n in range(1, 6)]
            commands = {"enroll": ["Bea", *new], "people": [], "forget": ["Bea", "--yes"]}
            times = ", ".join(
                f"{cost(name, *more, *options)[1]:.2f} s" for name, more in commands.items()
            )
            yield f"`enroll`, `people` and `forget`, {size}", times


def matching(b):
    rng, generic = np.random.default_rng(0), generic_statistics("builtin")
    centres, noise = (
        rng.multivariate_normal(np.zeros(256), c, n, check_valid="ignore")
        for c, n in ((generic.between, 10_000), (generic.within, 100_200))
    )
    photos = unit_rows(np.repeat(centres, 10, axis=0) + noise[:100_000]).astype("f4")
    began = time.perf_counter()
    model, _ = fit_model(photos, [f"p{i // 10}" for i in range(100_000)], ModelOptions(), generic)
    yield (
        "fitting 10,000 simulated people with 10 photos each",
        f"{time.perf_counter() - began:.1f} s",
    )
    probes = iter(unit_rows(centres[:200] + noise[100_000:]))
    yield "one match among them", median_ms(lambda: model.match(next(probes)[None]), 200)


def journal(b):
    for count in (30_000, 300_000):
        with household(b, "[events]\nkeep_days = 400") as daemon:
            daemon.state.mkdir()
            with closing(Recorder(Settings(state=daemon.state))) as recorder:
                common = {
                    "source": "door",
                    "stale": False,
                    "track": None,
                    "file": "a.jpg",
                    "verdict": "known",
                    "reason": None,
                }
                common |= {"score": 0.7, "threshold": 0.5, "box": (1, 2, 3, 4), "model": "m"}
                times = (protocol.timestamp(time.time() - 86.4 * (count - i)) for i in range(count))
                recorder.record(
                    [
                        protocol.Identity(captured_at=t, name=f"p{i % 20}", **common)
                        for i, t in enumerate(times)
                    ],
                    {},
                )
            daemon.start()
            options, size = ["--config", daemon.config], f"{count:,} events"
            queries = (["--from", "today"], ["--daily"], ["--csv"])
            yield (
                f"`history`: today, `--daily`, all as CSV; {size}",
                ", ".join(f"{cost('history', *q, *options)[1]:.2f} s" for q in queries),
            )
            with Client(daemon.endpoint, since=0) as client:
                seconds = timed(
                    lambda c=client, n=count: next(event for event in c if event.seq == n)
                )
            yield f"replay through the client, {size}", f"{count / seconds:,.0f} a second"
            secret = daemon.cli("link").stdout.strip().partition("#")[2]
            cookie = daemon.get(
                "/login", f"secret={secret}".encode(), Origin=f"http://{daemon.http}"
            )[2]["Set-Cookie"]
            pages = (
                median_ms(lambda p=p, d=daemon, c=cookie: d.get(p, Cookie=c))
                for p in ("/metrics", "/api/status", "/api/people")
            )
            yield f"a scrape, the page's status, its people; {size}", ", ".join(pages)
            yield f"`forget`, {size}", f"{cost('forget', 'p1', '--yes', *options)[1]:.2f} s"


if __name__ == "__main__":
    with bench(__doc__, {f.__name__: f for f in (starting, folder, people, matching, journal)}) as (
        b,
        parts,
    ):
        table(["what", "measured"], (row for part in parts for row in part(b)))
