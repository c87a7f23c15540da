import csv
import os
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from fisherd.config.settings import Settings
from fisherd.events.recorder import Recorder
from tests.harness.clock import DAY, HOUR
from tests.harness.daemon import fisherd
from tests.harness.events import left, seen, write_first_format

BERLIN = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def rows_of(state, *flags):
    done = fisherd("history", "--state", state, "--csv", *flags, env=BERLIN)
    return list(csv.DictReader(done.stdout.splitlines()))


def test_night_shifts_stay_whole_also_when_the_clocks_change(tmp_path):
    times = ["10-29T22:00+02", "10-30T06:00+02", "10-30T22:00+02", "10-31T06:00+01"]
    write_first_format(tmp_path / "journal.db", [seen("Ann", at(f"2027-{t}")) for t in times])
    rows = rows_of(tmp_path, "--daily", "--day-starts", "14:00")
    assert [(row["date"], float(row["seconds"]) / HOUR) for row in rows] == [
        ("2027-10-29", 8),
        ("2027-10-30", 9),
    ]
    assert at(rows[1]["last"]) - at(rows[1]["first"]) == 9 * HOUR
    (row,) = rows_of(tmp_path, "--daily", "--day-starts", "14", "--to", "2027-10-29")
    assert (row["first"], row["last"]) == ("2027-10-29 22:00:00", "2027-10-30 06:00:00")
    assert "05:30" in fisherd("history", "--day-starts", "25", "--state", tmp_path, status=2).stderr


def test_times_in_the_repeated_hour_sort_and_subtract(tmp_path):
    first, last = at("2027-10-31T02:50+02"), at("2027-10-31T02:10+01")
    events = [seen("Ann", first, track=1), left("Ann", first, last, 1), seen("Bea", last + 60)]
    write_first_format(tmp_path / "journal.db", events)
    ann, bea = rows_of(tmp_path)
    assert (at(ann["first"]), at(ann["last"]), float(ann["seconds"])) == (first, last, 1200)
    assert ann["first_utc"] < ann["last_utc"] < bea["first_utc"]
    assert rows_of(tmp_path, "--name", "Bea")[0]["first"] == "2027-10-31 02:11:00+01:00"
    days = rows_of(tmp_path, "--daily", "--day-starts", "2:30")
    assert [(row["date"], row["visits"]) for row in days] == [("2027-10-31", "1")] * 2


@pytest.mark.parametrize("pruned_by", ["this version", "0.1.0"])
def test_a_range_says_what_has_expired(tmp_path, pruned_by):
    def notice(*flags):
        return fisherd("history", "--state", tmp_path, *flags).stderr

    now, path = time.time(), tmp_path / "journal.db"
    write_first_format(path, [seen("Ann", now - back * DAY) for back in (40, 20, 0)])
    assert notice("--from", "2001-01-01") == ""
    if pruned_by == "0.1.0":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DELETE FROM events WHERE seq = 1")
    with closing(Recorder(Settings(state=tmp_path))) as recorder:
        recorder.maintain()
    until = datetime.fromtimestamp(now - (20 if pruned_by == "0.1.0" else 40) * DAY).date()
    for flags in (["--from", "2001-01-01"], ["--to", "2001-01-01"]):
        assert f"Events up to {until}" in notice(*flags)
    assert notice("--from", "yesterday") == ""
