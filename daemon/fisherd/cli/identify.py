"""`fisherd identify`."""

import os
import sys
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import click

from fisherd import protocol
from fisherd.cli import options
from fisherd.cli.output import colour_of, print_json, progress_bar, say, verdict_words
from fisherd.errors import FisherdError
from fisherd.protocol import Event, File, Identity


def _print_readable(events: Sequence[Event], zero: float) -> None:
    for event in events:
        if isinstance(event, Identity):
            seconds = max(0, protocol.seconds_of(event.captured_at) - zero)
            when = f" at {seconds:.1f} s, track {event.track}" if event.track else ""
            say(f"{event.file}{when}: {verdict_words(event)}", colour=colour_of(event))
        elif isinstance(event, File) and (event.error or not event.faces):
            say(f"{event.file}: {event.error or 'no face'}", colour="red" if event.error else None)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--model", metavar="MODEL", help="By default, the daemon's model.")
@click.option("--draw", type=options.PATH, metavar="DIR", help="Save annotated pictures here.")
@options.together(options.config, options.state, options.as_json)
def identify(
    paths: tuple[str, ...],
    model: str | None,
    draw: Path | None,
    config: Path | None,
    state: str | None,
    as_json: bool,
) -> None:
    """Name the faces in photos, folders or videos, without a daemon."""
    from fisherd.batch.identify import Identifier, identify_files
    from fisherd.events.journal import new_epoch
    from fisherd.media.tree import Unfollowed, entries_in

    settings = options.settings_from(config, model=model, state=state)
    identifier, files = Identifier(settings, draw), []
    for entry in entries_in(paths):
        if isinstance(entry, Unfollowed):
            say(f"{entry.path} is a link, and was passed over; name it to read it", err=True)
        else:
            files.append(entry)
    zero, epoch, numbers, done, readable = time.time(), new_epoch(), count(1), 0, 0
    with (
        identify_files(identifier, files, zero) as results,
        progress_bar("Identifying", wanted=not sys.stdout.isatty()) as progress,
    ):
        for events in results:
            now = protocol.timestamp(time.time())
            for event in events:
                event.node, event.epoch = settings.node, epoch
                event.seq, event.time = next(numbers), now
                if isinstance(event, File):
                    done, readable = done + 1, readable + (not event.error)
            if as_json:
                print_json(*events)
            else:
                _print_readable(events, zero)
            progress(done, len(files))
    if draw and readable:
        say(f"The annotated pictures are in {draw}", err=True)
    if missing := [path for path in paths if not os.path.lexists(path)]:
        raise FisherdError(f"{missing[0]} does not exist")
    if not readable:
        raise FisherdError("no picture or video could be read")


COMMANDS = (identify,)
