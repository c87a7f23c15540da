"""A crowd walks in at a door (ChokePoint, NICTA; boxes from LTFT, Herta Security)."""

import csv
from collections import defaultdict
from typing import NamedTuple

import av
import cv2
import numpy as np

from fisherd import protocol
from fisherd.domain import Box
from tests.harness.daemon import Daemon

FRAMES_A_SECOND = 30
SLACK = 4
LAST_WHOLE_WALK = 12  # the clip ends before later people are near


class Outcome(NamedTuple):
    """Counts over the people who are judged, but for the last."""

    members: int
    named: int
    false_alarms: int
    strangers: int
    flagged: int
    wrong: int
    events: int
    other_events: int  # of people who are cut off, and of reflections in the door


class Doorway:
    def __init__(self, folder):
        self.clip, self.boxes = folder / "walk.mp4", defaultdict(dict)
        with (folder / "boxes.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                frame, person, *box = map(int, row.values())
                self.boxes[person][frame] = Box(*box)
        self.judged = sorted(person for person in self.boxes if person <= LAST_WHOLE_WALK)
        self.halves = self.judged[::2], self.judged[1::2]

    def enrol(self, folder, people):
        """Five crops each, spread over the nearer half of their walk."""
        wanted = defaultdict(list)
        for person in people:
            frames = sorted(self.boxes[person])
            for share in np.linspace(0.5, 0.9, 5):
                wanted[frames[int(share * len(frames))]].append(person)
        with av.open(str(self.clip)) as container:
            for number, frame in enumerate(container.decode(video=0)):
                for person in wanted[number]:
                    x, y, width, height = self.boxes[person][number]
                    rows = slice(max(y - height // 3, 0), y + height + height // 3)
                    columns = slice(max(x - width // 3, 0), x + width + width // 3)
                    (folder / f"person {person}").mkdir(parents=True, exist_ok=True)
                    crop = frame.to_ndarray(format="bgr24")[rows, columns]
                    cv2.imwrite(str(folder / f"person {person}/{number}.png"), crop)
        return folder

    def person_in(self, event, zero):
        """`zero` is the time of the clip's first frame, to within `SLACK` frames."""
        frame = round((protocol.seconds_of(event["captured_at"]) - zero) * FRAMES_A_SECOND)
        box = Box(*event["box"])
        distances = [
            (abs(own[near].centre - box.centre) / box.size, person)
            for person, own in self.boxes.items()
            for near in range(frame - SLACK, frame + SLACK + 1)
            if near in own
        ]
        distance, person = min(distances, default=(1, None))
        return person if distance < 0.5 else None

    def play(self, root, members, features):
        """Through the daemon, at the clip's own speed. Returns what `outcome` needs."""
        toml = f'[recognition]\nfeatures = "{features}"\n[sources.door]\ninput = "{self.clip}"'
        with Daemon(root, toml) as daemon:
            self.enrol(daemon.people, members)
            began = daemon.start().wait("source", source="door", state="up")["time"]
            daemon.wait("source", 120, source="door", state="down")
            return members, daemon.of("identity"), protocol.seconds_of(began)

    def outcome(self, runs):
        """Summed over the results of `play`."""
        totals = np.zeros(len(Outcome._fields), int)
        for members, identities, zero in runs:
            said = defaultdict(list)
            for event in identities:
                said[self.person_in(event, zero)].append(event["name"] or event["verdict"])
            strangers = [person for person in self.judged if person not in members]
            events = sum(len(said[person]) for person in self.judged)
            totals += Outcome(
                len(members),
                sum(f"person {person}" in said[person] for person in members),
                sum("stranger" in said[person] for person in members),
                len(strangers),
                sum("stranger" in said[person] for person in strangers),
                sum(
                    word not in ("stranger", "uncertain", f"person {person}")
                    for person in self.boxes
                    for word in said[person]
                ),
                events,
                len(identities) - events,
            )
        return Outcome(*totals.tolist())
