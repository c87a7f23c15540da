"""`fisherd listen`, `history` and `keys`."""

import csv
import os
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from fisherd import names, protocol
from fisherd.cli import options
from fisherd.cli.output import colour_of, describe, local, print_json, say, table
from fisherd.client import Client, Gap, Heartbeat, Identity, Silence
from fisherd.errors import ConfigError

MOST_COMMANDS = 16

filters = options.together(
    click.option("--name", multiple=True, help="Only this person. Each filter may be repeated."),
    click.option("--verdict", multiple=True, type=click.Choice(["known", "stranger", "uncertain"])),
    click.option("--source", multiple=True, help="Only this source."),
)


def _passes(thing: object, wanted: dict[str, Sequence[str]]) -> bool:
    return all(
        getattr(thing, field, None) in [names.normal(value) for value in values]
        for field, values in wanted.items()
        if values
    )


class Trigger:
    """Runs a command for each live sighting. Fields go in variables, so a name is never code."""

    def __init__(self, command: str, cooldown: float) -> None:
        try:
            self._command = shlex.split(command)
        except ValueError as error:
            raise ConfigError(f"--exec: {error}") from None
        if not self._command or not shutil.which(self._command[0]):
            raise ConfigError(f"--exec: {command!r} does not begin with a program that can be run")
        self._cooldown, self._ran_at = cooldown, dict[tuple[str, str | None], float]()
        self._running: list[Any] = []

    def __call__(self, event: Identity) -> None:
        import subprocess

        now, who = time.monotonic(), (event.verdict, event.name)
        if event.stale or now - self._ran_at.get(who, float("-inf")) < self._cooldown:
            return
        self.reap()
        if len(self._running) >= MOST_COMMANDS:
            say(f"--exec: {MOST_COMMANDS} commands are still running; skipped one", err=True)
            return
        fields = {field: getattr(event, field) for field in event.__struct_fields__}
        fields |= {"type": "identity", "box": " ".join(map(str, event.box)), "stale": "false"}
        fields["event"] = protocol.encode(event).decode()
        variables = {f"FISHERD_{k.upper()}": "" if v is None else str(v) for k, v in fields.items()}
        self._ran_at[who] = now
        try:
            self._running.append(
                subprocess.Popen(
                    self._command, env=os.environ | variables, stdin=subprocess.DEVNULL
                )
            )
        except OSError as error:
            say(f"--exec: {error}", err=True)

    def reap(self) -> None:
        for process in [p for p in self._running if p.poll() is not None]:
            self._running.remove(process)
            if process.returncode:
                say(f"--exec: the command ended with status {process.returncode}", err=True)


@click.command()
@click.argument("endpoints", nargs=-1, metavar="[ENDPOINT]...")
@click.option(
    "--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="Replay what came after it."
)
@filters
@click.option("--exec", "command", metavar="COMMAND", help="Run it for each live sighting.")
@click.option(
    "--cooldown", type=click.FloatRange(0), default=0, help="Seconds between runs, for each person."
)
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="FILE",
    help="From `fisherd keys add`; one for each endpoint.",
)
@click.option("--heartbeats", is_flag=True, help="Print those too.")
@options.together(options.config, options.as_json)
def listen(
    endpoints: tuple[str, ...],
    since: int | None,
    command: str | None,
    cooldown: float,
    keys: tuple[str, ...],
    heartbeats: bool,
    config: Path | None,
    as_json: bool,
    **wanted: Sequence[str],
) -> None:
    """Print a daemon's events as they happen."""
    if not endpoints:
        publish = options.settings_from(config).publish
        endpoints = (publish.replace("//*:", "//127.0.0.1:").replace("//0.0.0.0:", "//127.0.0.1:"),)
    if keys and len(keys) != len(endpoints):
        raise ConfigError("give one --key for each endpoint, in the same order")
    trigger, greeted = Trigger(command, cooldown) if command else None, set[str]()
    key_files = dict(zip(endpoints, keys, strict=False))
    with (
        suppress(KeyboardInterrupt),
        Client(*endpoints, since=since, key=key_files, heartbeats=True) as client,
    ):
        for message in client:
            if isinstance(message, Gap | Silence):
                say(describe(message), err=True)
                greeted.clear()
            elif isinstance(message, Heartbeat) and not heartbeats:
                if message.node not in greeted:
                    say(describe(message), err=True)
                greeted.add(message.node)
                if trigger:
                    trigger.reap()
            elif _passes(message, wanted):
                print_json(message) if as_json else say(
                    describe(message), colour=colour_of(message)
                )
                if trigger and isinstance(message, Identity):
                    trigger(message)


def _moment(text: str, *, end: bool) -> float:
    """A date alone means the whole of that local day."""
    today = date.today()
    text = str({"today": today, "yesterday": today - timedelta(days=1)}.get(text, text))
    try:
        moment = datetime.fromisoformat(text)
        return (moment + timedelta(days=end and len(text) <= 10)).timestamp()
    except (ValueError, OverflowError):
        raise ConfigError(
            f"{text!r} is no date; write 2027-01-31, '2027-01-31 08:00' or today"
        ) from None


def spreadsheet_safe(value: object) -> str:
    text = "" if value is None else str(value)
    return (
        f"'{text}"
        if text.lstrip()[:1] in tuple("=+-@＝＋－＠") or text[:1] in ("\t", "\r")
        else text
    )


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
    from fisherd.events import history
    from fisherd.service.state import act_as_owner

    settings = options.settings_from(config, people=people, state=state)
    span = (_moment(start, end=False) if start else 0.0, _moment(end, end=True) if end else 1e11)
    if span[0] > span[1]:
        raise ConfigError("--from is after --to")
    act_as_owner(settings.state)
    visits = [v for v in history.visits(settings.journal_path, *span) if _passes(v, wanted)]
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
        csv.writer(sys.stdout).writerows(
            [header.split(), *(map(spreadsheet_safe, row) for row in rows)]
        )
    elif rows:
        table(header.split(), ([cell or "-" for cell in row] for row in rows))
    else:
        say("No sighting fits that time and those filters.", err=True)


@click.group()
def keys() -> None:
    """Manage the CURVE keys of subscribers on other machines."""


def _key_store(config: Path | None, state: str | None) -> Any:
    from fisherd.events.keys import Keys
    from fisherd.service.state import act_as_owner, prepare

    folder = options.settings_from(config, state=state).state
    act_as_owner(folder)
    prepare(folder)
    return Keys(folder)


@keys.command()
@click.argument("name")
@click.option("--output", "-o", type=options.PATH, metavar="FILE", help="[NAME.key_secret]")
@options.together(options.config, options.state)
def add(name: str, output: Path | None, config: Path | None, state: str | None) -> None:
    """Allow a subscriber, and write the key file to give it."""
    output = output or Path(f"{Path(name).name}.key_secret")
    # Opened first, while sudo's rights and working folder still hold.
    with open(output, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        try:
            file.write(_key_store(config, state).add(name))
        except ConfigError:
            with suppress(OSError):
                output.unlink()
            raise
    say(f"Wrote {output}. Move it to the subscriber: fisherd listen ENDPOINT --key {output.name}")
    say("The daemon needs curve = true under [events].")


@keys.command("list")
@options.together(options.config, options.state)
def list_(config: Path | None, state: str | None) -> None:
    """List the allowed subscribers."""
    allowed = _key_store(config, state).allowed()
    table(["name", "public key"], [(name, key.decode()) for name, key in allowed.items()])


@keys.command()
@click.argument("name")
@options.together(options.config, options.state)
def remove(name: str, config: Path | None, state: str | None) -> None:
    """Stop allowing a subscriber."""
    _key_store(config, state).remove(name)
    say(f"{name} can no longer connect. Restart the daemon to end a connection that it has open.")


COMMANDS = (listen, history, keys)
