"""What people read: event lines, tables and progress bars. Names in them are always plain text."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

import click

from fisherd import protocol
from fisherd.client.follower import Gap, Message, Silence
from fisherd.system.text import for_terminal, plural

_COLOURS = {"known": "green", "stranger": "yellow", "uncertain": "bright_black"}
FIRST_LINE_SECONDS, LINE_SECONDS = 5, 60


def say(
    text: str = "", *, err: bool = False, colour: str | None = None, file: TextIO | None = None
) -> None:
    click.secho(for_terminal(text), file, err=err, fg=colour)


def local(seconds: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(seconds))


def verdict_words(event: protocol.Identity) -> str:
    who = event.name or event.verdict + (f" ({event.reason})" if event.reason else "")
    return f"{who}  score {event.score:.2f}, threshold {event.threshold:.2f}"


def colour_of(message: Message) -> str | None:
    return _COLOURS[message.verdict] if isinstance(message, protocol.Identity) else None


def describe(message: Message) -> str:
    match message:
        case Gap():
            return f"{message.endpoint}: events after {message.after} are lost: {message.cause}"
        case Silence():
            return (
                f"{message.endpoint} is silent. Is the daemon running, and is any key right? "
                "Still listening."
            )
        case protocol.Identity():
            where = message.file or (f"track {message.track}" if message.track else "pushed")
            stale = "  (stale)" * message.stale
            text = f"{message.source}  {verdict_words(message)}  {where}{stale}"
        case protocol.Left():
            who = message.name or message.verdict
            text = f"{message.source}  {who} left  track {message.track}"
        case protocol.File():
            outcome = message.error or plural(message.faces, "face")
            text = f"{message.source}  {message.file}: {outcome}"
        case protocol.Source():
            cause = f": {message.cause}" if message.cause else ""
            text = f"{message.source}  is {message.state}{cause}"
        case protocol.Model():
            people = plural(message.people, "person", "people")
            text = f"model {message.state}: {message.cause or f'{message.model}, {people}'}"
        case protocol.Corrected(undone=True):
            text = f"{message.source}  the correction of event {message.corrects} is undone"
        case protocol.Corrected():
            who = message.name or "nobody enrolled"
            text = f"{message.source}  event {message.corrects} was {who}"
        case protocol.Heartbeat():
            people = plural(message.people, "person", "people")
            state = f"{people} enrolled" if message.model else "it has no model yet"
            down = [f"; {name} is down" for name, now in message.sources.items() if now == "down"]
            text = f"connected to {message.node}: {state}{''.join(down)}"
    return f"{local(protocol.seconds_of(message.time), '%H:%M:%S')}  #{message.seq}  {text}"


def print_json(*values: object, file: TextIO | None = None) -> None:
    stream = (file or sys.stdout).buffer
    stream.write(b"".join(protocol.encode(value) + b"\n" for value in values))
    stream.flush()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Rich's own tables would take seconds for a year of history."""
    from rich.cells import cell_len

    cells = [[for_terminal(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


@contextmanager
def progress_bar(title: str, *, wanted: bool = True) -> Iterator[Callable[[int, int], None]]:
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(title, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class TimeLeft:
    """An estimate from the pace so far. It counts down between results, which may be rare."""

    def __init__(self, share_before: float, now: float) -> None:
        self._began, self._before, self._share = now, share_before, share_before
        self._ends: float | None = None

    def words(self, share_done: float, now: float) -> str:
        if share_done > self._share:
            pace = (now - self._began) / (share_done - self._before)
            self._share, self._ends = share_done, now + pace * (1 - share_done)
        return f"{duration(max(0, self._ends - now)) if self._ends else '-:--:--'} left"


@contextmanager
def long_progress(
    title: str, share_before: float, *, as_bar: bool, as_lines: bool
) -> Iterator[Callable[[str, float], None]]:
    """Show a count and the time left: as a bar on a terminal, or else in a line now and then.

    It is drawn only when it is called. It has no thread, so the process may fork meanwhile.
    """
    left, due = TimeLeft(share_before, time.monotonic()), time.monotonic() + FIRST_LINE_SECONDS

    def log(count: str, share_done: float) -> None:
        nonlocal due
        words = left.words(share_done, now := time.monotonic())
        if as_lines and now >= due:
            due = now + LINE_SECONDS
            say(f"{title}: {count}, {share_done:.0%}, {words}", err=True)

    def draw(count: str, share_done: float) -> None:
        nonlocal due
        words = left.words(share_done, now := time.monotonic())
        if now >= due:
            due = now + 0.2
            bars.update(task, completed=share_done, words=f"{count}, {words}", refresh=True)

    if not (as_bar and sys.stderr.isatty()):
        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = title, BarColumn(), TaskProgressColumn(), "{task.fields[words]}"
    console, due = Console(stderr=True), 0.0
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bars:
        task = bars.add_task(title, total=1, words="")
        yield draw
