"""`fisherd history`."""

import csv
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import time
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fisherd.cli import options
from fisherd.cli.filters import filters
from fisherd.cli.output import local, print_json, say, table
from fisherd.config.settings import EventSettings, Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.system.text import plural

if TYPE_CHECKING:
    from fisherd.visits.history import Visit


def _time_of_day(text: str) -> time:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3])(?::([0-5][0-9]))?", text)):
        raise ConfigError(f"--day-starts is {text!r}; give a time of day, such as 12 or 05:30")
    return time(int(found[1]), int(found[2] or 0))


def _read(journal: Path, limits: EventSettings, start: float, end: float) -> list["Visit"]:
    """Return the visits in that time, and say what the journal lacks of it."""
    from fisherd.events.journal_reader import read_journal
    from fisherd.visits.history import read_visits

    with read_journal(journal) as reader:
        visits = read_visits(reader, start, end)
        until, all_losses = reader.expired_until(), reader.losses()
    if until is not None and start <= until:
        say(
            f"Events up to {local(until)} have expired, so this answer lacks them. To keep more, "
            f"raise `events.keep_days` ({limits.keep_days:g}) or `max_megabytes` "
            f"({limits.max_megabytes}).",
            err=True,
        )
    losses = [
        loss
        for loss in all_losses
        if (loss.after or start) <= end and (loss.before or end) >= start
    ]
    if losses:
        after, before = losses[0].after, losses[-1].before
        times = [
            f" {word} {local(at)}" for word, at in (("after", after), ("before", before)) if at
        ]
        lost = plural(sum(loss.events for loss in losses), "event")
        say(f"The journal was damaged, and lost {lost}{' and'.join(times)}.", err=True)
    return visits


def _read_despite_damage(settings: Settings, start: float, end: float) -> list["Visit"]:
    from fisherd.events import journal, repair
    from fisherd.service import control

    path = settings.journal_path
    with suppress(journal.DamagedJournalError):
        if not repair.is_known_to_be_damaged(path, has_writer=control.is_served(settings.state)):
            return _read(path, settings.events, start, end)
    say(
        f"{path} is damaged, and the daemon will repair it. This is all that can be read.", err=True
    )
    with repair.salvaged_copy(path) as copy:
        return _read(copy, settings.events, start, end)


@click.command()
@click.option("--from", "--since", "start", metavar="DATE", help="Such as 2027-01-31, or today.")
@click.option("--to", "--until", "end", metavar="DATE", help="Up to and including this.")
@filters
@click.option("--visitor", multiple=True, metavar="ID", help="Only this repeat visitor.")
@click.option("--daily", is_flag=True, help="Each person's first and last sighting of each day.")
@click.option("--day-starts", default="0", metavar="HH[:MM]", help="For --daily and dates. [0]")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.together(options.as_json, options.daemon_folders)
def history(
    start: str | None,
    end: str | None,
    daily: bool,
    day_starts: str,
    as_csv: bool,
    as_json: bool,
    config: Path | None,
    people: str | None,
    state: str | None,
    **wanted: Sequence[str],
) -> None:
    """Say who was here, and when."""
    from fisherd.service.dispatch import finish_interrupted_changes
    from fisherd.system.state import act_as_owner
    from fisherd.visits import history, tables
    from fisherd.visits.picture_files import PictureFiles
    from fisherd.visits.selection import Selection, span_of

    if as_csv and as_json:
        raise ConfigError("give --csv or --json, not both")
    settings = options.settings_from(config, people=people, state=state)
    boundary = _time_of_day(day_starts)
    span = span_of(start, end, boundary)
    act_as_owner(settings.state)
    try:
        finish_interrupted_changes(settings)
    except (FisherdError, OSError) as error:
        say(f"The history may be out of date: {error}", err=True)
    chosen = wanted["name"], wanted["source"], wanted["verdict"], wanted["visitor"]
    selection = Selection(*span, *chosen)
    visits = list(filter(selection.holds, _read_despite_damage(settings, *span)))
    style: tables.Style = "json" if as_json else "csv" if as_csv else "text"
    if daily:
        found = tables.of_days(history.days(visits, *span, boundary), style)
    else:
        found = tables.of_visits(visits, style, PictureFiles(settings.state).path_now)
    if as_json:
        print_json(*found.records())
    elif as_csv:
        csv.writer(sys.stdout).writerows(chain([found.header], found.rows))
    elif rows := [[cell or "-" for cell in row] for row in found.rows]:
        table(found.header, rows)
    else:
        whose = " of a named person" * daily
        say(f"No sighting{whose} fits that time and those filters.", err=True)


COMMANDS = (history,)
