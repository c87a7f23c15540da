"""`fisherd history`."""

import csv
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fisherd import protocol
from fisherd.cli import options
from fisherd.cli.filters import filters, matcher
from fisherd.cli.output import local, print_json, say, table
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.system.text import plural

if TYPE_CHECKING:
    from fisherd.visits.history import Visit

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _moment(text: str, *, end: bool) -> float:
    """Parse a date or a time. A date alone means the start or the `end` of that local day."""
    today = date.today()
    text = str({"today": today, "yesterday": today - timedelta(days=1)}.get(text, text))
    try:
        moment = datetime.fromisoformat(text)
        return (moment + timedelta(days=end and len(text) <= 10)).timestamp()
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{text!r} is no date; write 2027-01-31, '2027-01-31 08:00' or today"
        ) from None


def spreadsheet_safe(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    runs = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if runs else cell


def _read(journal: Path, start: float, end: float) -> list["Visit"]:
    """Return the visits in that time, and say what the journal lacks of it."""
    from fisherd.events.journal import read_losses
    from fisherd.visits import history

    visits = history.visits(journal, start, end)
    losses = [
        loss
        for loss in read_losses(journal)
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
    from fisherd.events import journal, pages, repair
    from fisherd.service import control

    path = settings.journal_path
    with suppress(journal.DamagedJournalError):
        is_suspect = not control.is_served(settings.state) and pages.log_is_damaged(path)
        if not (is_suspect or journal.repair_request(path).exists()):
            return _read(path, start, end)
    say(
        f"{path} is damaged, and the daemon will repair it. This is all that can be read.", err=True
    )
    with repair.salvaged_copy(path) as copy:
        return _read(copy, start, end)


@click.command()
@click.option("--from", "--since", "start", metavar="DATE", help="Such as 2027-01-31, or today.")
@click.option("--to", "--until", "end", metavar="DATE", help="Up to and including this.")
@filters
@click.option("--daily", is_flag=True, help="Each person's first and last sighting of each day.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@options.together(options.as_json, options.daemon_folders)
def history(
    start: str | None,
    end: str | None,
    daily: bool,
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
    from fisherd.visits import history

    if as_csv and as_json:
        raise ConfigError("give --csv or --json, not both")
    settings = options.settings_from(config, people=people, state=state)
    span = (
        _moment(start, end=False) if start else 0.0,
        _moment(end, end=True) if end else history.FAR_FUTURE,
    )
    if span[0] > span[1]:
        raise ConfigError("--from is after --to")
    act_as_owner(settings.state)
    try:
        finish_interrupted_changes(settings)
    except (FisherdError, OSError) as error:
        say(f"The history may be out of date: {error}", err=True)
    visits = filter(matcher(wanted), _read_despite_damage(settings, *span))
    when = protocol.timestamp if as_json else local
    rows: list[tuple[object, ...]]
    if daily:
        header = "date name first last visits"
        rows = [
            (d.date, d.name, when(d.first), when(d.last), d.visits)
            for d in history.days(visits, *span)
        ]
    else:
        header = "first last name verdict source file seq"
        rows = [
            (when(v.first), when(v.last), v.name, v.verdict, v.source, v.file, v.seq)
            for v in visits
        ]
    if as_json:
        print_json(*(dict(zip(header.split(), row, strict=True)) for row in rows))
    elif as_csv:
        writer = csv.writer(sys.stdout)
        writer.writerow(header.split())
        writer.writerows(map(spreadsheet_safe, row) for row in rows)
    elif rows:
        table(header.split(), ([cell or "-" for cell in row] for row in rows))
    else:
        whose = " of a named person" * daily
        say(f"No sighting{whose} fits that time and those filters.", err=True)


COMMANDS = (history,)
