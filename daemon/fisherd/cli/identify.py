"""`fisherd identify`."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TextIO

import click

from fisherd.cli import options
from fisherd.cli.output import colour_of, long_progress, print_json, say, verdict_words
from fisherd.errors import FisherdError
from fisherd.protocol import Event, File, Identity
from fisherd.system.text import plural


def _print_readable(events: Sequence[Event], file: TextIO) -> None:
    for event in events:
        if isinstance(event, Identity):
            when = f" at {event.offset:.1f} s, track {event.track}" if event.track else ""
            say(f"{event.file}{when}: {verdict_words(event)}", colour=colour_of(event), file=file)
        elif isinstance(event, File) and (event.error or not event.faces):
            colour = "red" if event.error else None
            say(f"{event.file}: {event.error or 'no face'}", colour=colour, file=file)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--model", metavar="MODEL", help="By default, the daemon's model.")
@click.option("--draw", type=options.PATH, metavar="DIR", help="Save annotated pictures here.")
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the events here as JSON lines. Run again, it skips what is done.",
)
@click.option(
    "--ray", "ray_address", metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT or auto."
)
@options.together(options.config, options.state, options.as_json)
def identify(
    paths: tuple[str, ...],
    model: str | None,
    draw: Path | None,
    output: Path | None,
    ray_address: str | None,
    config: Path | None,
    state: str | None,
    as_json: bool,
) -> None:
    """Name the faces in photos, folders or videos, without a daemon."""
    from fisherd.batch.run import identify_files

    settings, note = options.settings_from(config, model=model, state=state), partial(say, err=True)
    stdout = sys.stdout
    has_room = bool(output) or not stdout.isatty()  # lines and a bar would garble each other
    with (
        redirect_stdout(sys.stderr),  # or Ray would tell of a lost node among the events
        identify_files(
            paths, settings, draw=draw, output=output, ray_address=ray_address, warn=note
        ) as run,
        long_progress(
            "Identifying", run.tally.share_done, as_bar=has_room, as_lines=bool(output)
        ) as progress,
    ):
        tally = run.tally
        for events in run.batches:
            if as_json and not output:
                print_json(*events, file=stdout)
            elif not output:
                _print_readable(events, stdout)
            progress(f"{tally.done:,} of {tally.total:,} files", tally.share_done)
    if output:
        counts = f"{tally.earlier} done before, {tally.failed} with an error"
        note(f"{output} has the events of {plural(tally.total, 'file')}: {counts}")
        if tally.failed:
            note("`fisherd search`, with --errors, lists the files that had one.")
    if draw and tally.read:
        note(f"The annotated pictures are in {draw}")
    if missing := [path for path in paths if not os.path.lexists(path)]:
        raise FisherdError(f"{missing[0]} does not exist")
    if not tally.read:
        raise FisherdError("no picture or video could be read")


COMMANDS = (identify,)
