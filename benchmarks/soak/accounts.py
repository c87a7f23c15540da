"""Comparing what was done to the daemon with what it kept. Every count should be 0."""

import time
from collections import Counter
from urllib.parse import quote

from benchmarks.soak.cast import ON_CAMERAS, person_at
from fisherd.protocol import seconds_of
from fisherd.service.sources import LEAVING_SECONDS
from fisherd.visits.picture_files import id_of

LATE_SECONDS = 30  # that a picture may outlive its time on a busy machine


class Lifetimes(dict):
    """For how many seconds each thing has been seen."""

    def __init__(self):
        self._first_seen = {}

    def see(self, things):
        now = time.monotonic()
        self.update({each: now - self._first_seen.setdefault(each, now) for each in things})

    def longer_than(self, seconds):
        return {thing for thing, life in self.items() if life > seconds}


class PictureWatch:
    """Looks into the two folders of kept pictures from time to time."""

    def __init__(self, state):
        self._folders = state / "snapshots", state / "visits"
        self._pictures, self._halves = Lifetimes(), Lifetimes()
        self._from_killed_daemons = set()  # a kill may come between a picture and its event

    def look(self, *, after_kill=False):
        """Returns the pictures that are there."""
        scenes, notes = ({path.stem for path in folder.glob("[!.]*")} for folder in self._folders)
        self._pictures.see(pictures := scenes | notes)
        self._halves.see(scenes ^ notes)
        if after_kill:
            self._from_killed_daemons |= pictures
        return pictures

    def accounts(self, identities, keep_seconds):
        """An orphan has no event, or only one of its two files, for more than a moment.

        A moment is allowed, since one that is written too late for its event is then deleted.
        """
        moment, told = min(10, keep_seconds / 2), {id_of(each["snapshot"]) for each in identities}
        orphans = (self._pictures.longer_than(moment) - told) | self._halves.longer_than(moment)
        return {
            "orphan pictures": len(orphans - self._from_killed_daemons),
            "pictures kept too long": len(self._pictures.longer_than(keep_seconds + LATE_SECONDS)),
        }


def lost_or_doubled(what, wanted, found):
    counts = Counter(found)
    return {
        f"{what} lost": len(set(wanted) - counts.keys()),
        f"{what} doubled": counts.total() - len(counts),
    }


def listed_visits(daemon):
    """All of them, a page at a time."""
    page = daemon.api("visits?limit=500")
    yield from page["visits"]
    while page["next"]:
        page = daemon.api(f"visits?limit=500&cursor={quote(page['next'])}")
        yield from page["visits"]


def files_and_pushes(strain, pushed, identities, visits):
    """Each must have one sighting in the journal, and one visit in the list."""

    def origins(records):
        is_photo = (r for r in records if r["file"] or r["source"].startswith("bell"))
        return [record["file"] or record["source"] for record in is_photo]

    files = [f"{number}.jpg" for number in range(strain.files)]
    finished = [event["file"] for event in strain.daemon.journalled("file")]
    return (
        lost_or_doubled("files", files, finished)
        | lost_or_doubled("photos' sightings", files + pushed, origins(identities))
        | lost_or_doubled("photos' visits", files + pushed, origins(visits))
    )


def tracks(identities, departures, since):
    """Each that began after the last kill must end once."""

    def keys(events):
        late = (e for e in events if e["track"] and seconds_of(e["time"]) > since)
        return [(event["source"], event["track"]) for event in late]

    return lost_or_doubled("departures", keys(identities), keys(departures))


def verdicts(strain, sightings):
    """Renames rewrite the journal, so only the present names may be in it."""

    def is_wrong(event):
        return event["name"] and strain.names.is_wrong(event["name"], event["source"], time.time())

    def is_false_alarm(event):
        return event["verdict"] == "stranger" and person_at(event["source"]) != ON_CAMERAS[-1]

    def is_from_removed_source(event):
        removed_at = strain.removed_at.get(event["source"], float("inf"))
        return seconds_of(event["time"]) > removed_at + LEAVING_SECONDS

    return {
        "wrong names in the journal": len(list(filter(is_wrong, sightings))),
        "members called strangers": sum(map(is_false_alarm, sightings)),
        "sightings from removed sources": sum(map(is_from_removed_source, sightings)),
    }
