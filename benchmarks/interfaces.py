"""What the HTTP API costs over the library, and what a flood does to a camera and to monitoring.

python -m benchmarks.interfaces
"""

import http.client
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2

import fisherd
from benchmarks.bench import table
from benchmarks.measure import held_to, missed, timed, vitals
from tests.harness import faces
from tests.harness.api import IDENTIFY
from tests.harness.daemon import Daemon

ROUNDS, EACH_ROUND = 15, 20
# Size and faces: the usual photo, ten times its pixels, and ten times its faces.
PHOTOS = [((640, 480), 1), ((2024, 1518), 1), ((640, 480), 10)]
CLIENTS, SECONDS = 100, 8


def post(connection, picture, token):
    connection.request("POST", IDENTIFY, picture, token)
    response = connection.getresponse()
    response.read()
    return response.status


def processor_seconds(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def photo(size, count):
    """A colour JPEG with that many faces."""
    people = islice(cycle([*faces.HOUSEHOLD, *faces.OTHERS]), count)
    placed = [
        (faces.face(who, 7), 40 + n % 5 * 115, 20 + n // 5 * 150) for n, who in enumerate(people)
    ]
    room = cv2.cvtColor(faces.scene(placed, size, seed=0), cv2.COLOR_GRAY2BGR)
    return cv2.imencode(".jpg", room)[1].tobytes()


def overhead(daemon, model, picture, token):
    """Milliseconds in the library, and how many more over HTTP: by the clock, then of processor.

    The two take turns, so that both meet the same load.
    """
    wall, processor = {"library": [], "http": []}, {"library": [], "http": []}
    with closing(http.client.HTTPConnection(daemon.http)) as connection:
        assert post(connection, picture, token) == 200
        ways = {
            "library": (lambda: model.identify(picture), time.process_time),
            "http": (lambda: post(connection, picture, token), lambda: processor_seconds(daemon)),
        }
        for _ in range(ROUNDS):
            for way, (work, clock) in ways.items():
                before = clock()
                wall[way] += [timed(work) for _ in range(EACH_ROUND)]
                processor[way].append((clock() - before) / EACH_ROUND)
    for times in (wall, processor):
        library, served = (1000 * statistics.median(each) for each in times.values())
        yield library, served - library


def overheads(daemon, model, token):
    for size, count in PHOTOS:
        picture = photo(size, count)
        most = 2 if (size, count) == PHOTOS[0] else float("inf")
        row = ["{}x{}".format(*size), f"{len(picture) / 1000:.0f} kB", len(model.identify(picture))]
        for library, more in overhead(daemon, model, picture, token):
            row += f"{library:.2f} ms", held_to("{:+.2f} ms", more, most=most)
        yield row


def flood(daemon, picture, token):
    """Clients that ask again at once, whatever `Retry-After` says."""
    stop = threading.Event()

    def client():
        statuses = Counter()
        with closing(http.client.HTTPConnection(daemon.http)) as connection:
            while not stop.is_set():
                statuses[post(connection, picture, token)] += 1
        return statuses

    def watch(state):
        def frames():
            return daemon.metric("source_frames_total", source="door")

        before, began, waits = frames(), time.monotonic(), []
        while time.monotonic() < began + SECONDS:
            waits.append(1000 * timed(daemon.get, "/healthz"))
            time.sleep(0.1)
        rate = (frames() - before) / (time.monotonic() - began)
        dropped = daemon.metric("source_frames_dropped_total", source="door")
        print(
            f"| {state} | camera {rate:.1f} frames/s, {dropped:.0f} dropped so far; `/healthz` "
            f"{statistics.median(waits):.0f} ms, at worst {max(waits):.0f}; "
            f"{vitals(daemon)['MB']:.0f} MB |"
        )

    watch("no requests")
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            watch(f"{CLIENTS} clients")
        finally:
            stop.set()
    print(f"| their answers | {dict(sum((each.result() for each in clients), Counter()))} |")


def main():
    cv2.setNumThreads(1)  # as in the daemon
    with tempfile.TemporaryDirectory() as scratch, Daemon(Path(scratch), inbox=False) as daemon:
        faces.enrol(daemon.people)
        clip = faces.write_video(daemon.root / "door.mp4", faces.visit("Bea", 3 * SECONDS))
        token = daemon.bearer()
        daemon.start()
        header = [
            "photo",
            "file",
            "faces",
            "library",
            "HTTP",
            "library, processor",
            "HTTP, processor",
        ]
        table(header, overheads(daemon, fisherd.load(daemon.state / "model.npz"), token))
        print("\n| what | result |\n|---|---|")
        daemon.reload(f'[sources.door]\ninput = "{clip}"')
        daemon.wait("identity", source="door")
        flood(daemon, photo(*PHOTOS[0]), token)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
