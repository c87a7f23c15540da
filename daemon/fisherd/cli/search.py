"""`fisherd search`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from fisherd.cli import options
from fisherd.cli.filters import matcher
from fisherd.cli.output import duration, print_json, say, table
from fisherd.domain import Verdict
from fisherd.errors import ConfigError
from fisherd.system.text import plural

if TYPE_CHECKING:
    from fisherd.batch.search import Appearance


def _row(seen: "Appearance") -> list[str]:
    times = ["-" if at is None else duration(int(at)) for at in (seen.offset, seen.until)]
    verdict = seen.verdict + (f" ({seen.reason})" if seen.reason else "")
    return [seen.file, *times, seen.name or "-", verdict, f"{seen.score:.2f}"]


def _list_errors(folder: Path, as_json: bool) -> None:
    from fisherd.batch.search import searched_files

    for path, error, _ in searched_files(folder):
        if error and as_json:
            print_json({"file": path, "error": error})
        elif error:
            say(f"{path}: {error}")


@click.command()
@click.argument("folder", type=options.FOLDER, metavar="DIR")
@click.option("--name", multiple=True, help="Only this person. Each filter may be repeated.")
@click.option("--verdict", multiple=True, type=click.Choice(get_args(Verdict)))
@click.option("--files", "only_files", is_flag=True, help="Print only each file's path, once.")
@click.option("--errors", is_flag=True, help="List the files that could not be read whole.")
@options.as_json
def search(
    folder: Path, only_files: bool, errors: bool, as_json: bool, **wanted: Sequence[str]
) -> None:
    """Say who appears where, from the results of `identify --output DIR`."""
    from fisherd.batch.search import searched_files

    if only_files and as_json:
        raise ConfigError("give --files or --json, not both")
    if errors:
        if only_files or any(wanted.values()):
            raise ConfigError("--errors takes no filter, and no --files")
        _list_errors(folder, as_json)
        return
    passes, rows, named = matcher(wanted), list[list[str]](), set[str]()
    total = matching = failed = 0
    for path, error, appearances in searched_files(folder):
        chosen = list(filter(passes, appearances))
        total, matching, failed = total + 1, matching + bool(chosen), failed + bool(error)
        named.update(seen.name for seen in appearances if seen.name)
        if chosen and as_json:
            print_json(*chosen)
        elif chosen and only_files:
            say(path)
        else:
            rows += map(_row, chosen)
    if rows:
        table(["file", "from", "to", "name", "verdict", "score"], rows)
    say(f"Found in {matching} of {plural(total, 'file')}.", err=True)
    if wanted["name"] and named and not matching:
        say(f"The names in these results: {', '.join(sorted(named))}", err=True)
    if failed:
        say(f"{plural(failed, 'file')} could not be read whole; --errors says why.", err=True)


COMMANDS = (search,)
