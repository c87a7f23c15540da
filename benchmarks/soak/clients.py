"""The programs that use the daemon all through the soak, each on a thread of its own."""

import http.client
import io
import json
import threading
import time
from contextlib import closing
from itertools import count
from urllib.parse import quote

from PIL import Image

from benchmarks.soak.cast import AT_THE_BELL, photo_of
from fisherd.client import Client, Gap


class SlowSubscriber(threading.Thread):
    def __init__(self, endpoint):
        super().__init__(daemon=True)
        self.endpoint, self.seqs, self.gaps = endpoint, [], 0
        self.hurry = threading.Event()

    def run(self):
        for message in Client(self.endpoint, since=0):
            self.gaps += isinstance(message, Gap)
            if hasattr(message, "seq"):
                self.seqs.append(message.seq)
            if len(self.seqs) % 500 == 1:
                self.hurry.wait(15)


class HttpClient(threading.Thread):
    """Takes a `turn` again and again. One that fails is a fault, unless a kill explains it."""

    def __init__(self, strain, headers, pause):
        super().__init__(daemon=True)
        self.strain, self._headers, self._pause = strain, headers, pause
        self._connection = http.client.HTTPConnection(strain.daemon.http, timeout=60)
        self._stopping, self._waits = threading.Event(), []

    def run(self):
        with closing(self._connection):
            began = 0.0
            while not self._stopping.wait(self._pause):
                if began < self.strain.serving_since:  # its connection is to a killed daemon
                    self._connection.close()
                began = time.monotonic()
                try:
                    self.turn()
                    self._waits.append(1000 * (time.monotonic() - began))
                    self.strain.done[self.counted_as] += 1
                except Exception as error:
                    self._connection.close()
                    if began > self.strain.serving_since:
                        self.strain.note_fault("failed requests", repr(error))

    def stop(self):
        self._stopping.set()
        self.join()

    def take_waits(self):
        """The milliseconds of each turn since the last call."""
        waits, self._waits = self._waits, []
        return waits

    def ask(self, path, body=None, *, may_be_gone=False):
        self._connection.request("POST" if body else "GET", f"/api/v1/{path}", body, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        if may_be_gone and response.status == 404:
            return None
        assert response.status == 200, f"{path} gave {response.status} {reply}"
        return json.loads(reply) if response.headers.get_content_subtype() == "json" else reply

    def check_name(self, name, source, asked_at):
        if name and self.strain.names.is_wrong(name, source, asked_at):
            self.strain.note_fault("wrong names", f"{name} at {source}, over HTTP")


class Caller(HttpClient):
    """Sends a picture to identify. With `pushes`, as a sighting from a new source each time."""

    def __init__(self, strain, token, pause, *, pushes=False):
        super().__init__(strain, token, pause)
        self.counted_as = "pictures pushed" if pushes else "pictures identified"
        self.pushed = []  # the sources of those that were answered
        self._pushes, self._numbers, self._picture = pushes, count(), photo_of(AT_THE_BELL)

    def turn(self):
        source, asked_at = f"bell{next(self._numbers)}", time.time()
        reply = self.ask("identify" + f"?source={source}" * self._pushes, self._picture)
        self.pushed += [source] * self._pushes
        assert [face["verdict"] for face in reply["faces"]] == ["known"], reply
        self.check_name(reply["faces"][0]["name"], source, asked_at)


class PageReader(HttpClient):
    """Asks for what the page's screens show."""

    counted_as = "page reads"

    def turn(self):
        self.ask("status")
        self.ask("visits/days")
        self.ask("questions")
        for path in [path for person in self.ask("people") for path in person["photos"][:1]]:
            self._look_at(f"photo?path={quote(path)}", "thumbnails seen")
        self._look_at("cameras/cam0/picture", "live pictures seen")
        asked_at, page = time.time(), self.ask("visits?limit=25")
        visits = page["visits"]
        if page["next"]:
            visits += self.ask(f"visits?limit=25&cursor={quote(page['next'])}")["visits"]
        # One whose start has moved back between the two requests may be on both pages.
        listed = {(visit["seq"], visit["first"]) for visit in visits}
        assert len(listed) == len(visits), "a visit is listed twice"
        for visit in visits:
            self.check_name(visit["name"], visit["source"], asked_at)
        for visit in visits[:3]:
            self._look_at(f"visits/{visit['seq']}/face", "faces seen")
            self._look_at(f"visits/{visit['seq']}/scene", "scenes seen")

    def _look_at(self, path, counted_as):
        """An expiry, a rename or a reconnection may have taken it. It must not be damaged."""
        if jpeg := self.ask(path, may_be_gone=True):
            Image.open(io.BytesIO(jpeg)).load()
            self.strain.done[counted_as] += 1
