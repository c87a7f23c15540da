"""`fisherd keys`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fisherd.cli import options
from fisherd.cli.output import say, table
from fisherd.errors import FisherdError

if TYPE_CHECKING:
    from fisherd.events.keys import Keys


@click.group()
def keys() -> None:
    """Manage the keys that let subscribers on other machines receive events."""


def _key_store(config: Path | None, state: str | None) -> "Keys":
    from fisherd.events.keys import Keys
    from fisherd.system.state import act_as_owner, prepare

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
        except (FisherdError, OSError):  # an empty file would stand in the way of the next try
            with suppress(OSError):
                output.unlink()
            raise
    say(f"Wrote {output}. Move it to the subscriber: fisherd listen ENDPOINT --key {output.name}")
    say("The daemon needs curve = true under [events].")


@keys.command("list")
@options.together(options.config, options.state)
def list_(config: Path | None, state: str | None) -> None:
    """List the allowed subscribers."""
    allowed, faults = _key_store(config, state).read()
    table(["name", "public key"], [(name, key.decode()) for name, key in allowed.items()])
    if faults:
        raise FisherdError("; ".join(faults))


@keys.command()
@click.argument("name")
@options.together(options.config, options.state)
def remove(name: str, config: Path | None, state: str | None) -> None:
    """Stop allowing a subscriber."""
    _key_store(config, state).remove(name)
    say(f"{name} gets no more events, and any connection that it has open is ended.")


COMMANDS = (keys,)
