"""`fisherd listen`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from fisherd.cli import options
from fisherd.cli.event_command import EventCommand
from fisherd.cli.filters import filters, matcher
from fisherd.cli.output import colour_of, describe, print_json, say
from fisherd.client import Client, Gap, Heartbeat, Identity, Silence, Source
from fisherd.errors import ConfigError


@click.command()
@click.argument("endpoints", nargs=-1, metavar="[ENDPOINT]...")
@click.option(
    "--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="Replay what came after it."
)
@filters
@click.option("--exec", "command", metavar="COMMAND", help="Run it for each live sighting.")
@click.option(
    "--cooldown",
    type=click.FloatRange(0),
    default=0,
    help="Seconds between runs, for one person at one source.",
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
    trigger, greeted = EventCommand(command, cooldown) if command else None, set[str]()
    key_files, passes = dict(zip(endpoints, keys, strict=False)), matcher(wanted)
    is_watched = matcher({"source": wanted["source"]})
    with (
        suppress(KeyboardInterrupt),
        Client(*endpoints, since=since, key=key_files, heartbeats=True) as client,
    ):
        for message in client:
            if trigger:
                trigger.reap()
            if isinstance(message, Gap | Silence):
                say(describe(message), err=True)
                greeted.clear()
            elif isinstance(message, Heartbeat) and not heartbeats:
                if message.node not in greeted:
                    say(describe(message), err=True)
                greeted.add(message.node)
            elif passes(message):
                if as_json:
                    print_json(message)
                else:
                    say(describe(message), colour=colour_of(message))
                if trigger and isinstance(message, Identity):
                    trigger(message)
            elif isinstance(message, Source) and is_watched(message):
                say(describe(message), err=True)  # or a dead camera would look like nobody coming


COMMANDS = (listen,)
