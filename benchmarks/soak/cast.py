"""Who appears at which source, and what they are called as renames go by."""

import re
import time

import cv2

from tests.harness import faces

ON_CAMERAS = ("Ann", "Bea", "Cy", 35)  # the last is a stranger
IN_FILES, AT_THE_BELL = "Dov", "Eli"


def photo_of(person):
    return cv2.imencode(".jpg", faces.scene([(faces.face(person, 7), 99, 99)]))[1].tobytes()


def person_at(source):
    """A camera's name ends in a number, which selects its stream."""
    kind, number = re.fullmatch(r"([a-z]+)(\d*)", source).groups()
    if kind in ("inbox", "tray"):
        return IN_FILES
    return AT_THE_BELL if kind == "bell" else ON_CAMERAS[int(number) % len(ON_CAMERAS)]


class Names:
    """Ann becomes `Ann 1`, then `Ann 2`, so a name tells both whose it is and how old it is."""

    def __init__(self):
        self.current = {person: person for person in faces.HOUSEHOLD}
        self._ended_at = {}

    def next_for(self, person):
        return f"{person} {len(self._ended_at) + 1}"

    def renamed(self, person, name):
        self._ended_at[self.current[person]], self.current[person] = time.time(), name

    def is_wrong(self, name, source, at):
        """Whether it is someone else's name, or one that a rename had replaced by that time."""
        is_theirs = name.split()[0] == person_at(source)
        return not is_theirs or at > self._ended_at.get(name, at)
