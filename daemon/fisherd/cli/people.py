"""`fisherd enroll`, `people`, `correct` and `forget`."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from fisherd import protocol
from fisherd.cli import options
from fisherd.cli.output import local, print_json, progress_bar, say, table
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.people import names
from fisherd.system.text import for_terminal, plural

if TYPE_CHECKING:
    from fisherd.household.roster import Person

BATCH_BYTES = 200_000_000


def ask_daemon(settings: Settings, operation: str, *arguments: Any) -> tuple[bool, Any]:
    """Whether a daemon answered, and what."""
    from fisherd.service import control

    try:
        return True, control.ask(settings, operation, list(arguments))
    except (ConnectionRefusedError, FileNotFoundError):
        return False, None


def household_does(settings: Settings, operation: str, *arguments: Any) -> Any:
    """Through the daemon if it holds the lock, else here. The result is plain data either way."""
    from fisherd.config.loading import make_default_people
    from fisherd.service import control
    from fisherd.system import state

    state.act_as_owner(settings.state)
    deadline = time.monotonic() + 60
    while (lock := state.try_lock(settings.state)) is None:
        answered, result = ask_daemon(settings, operation, *arguments)
        if answered:
            return result
        if time.monotonic() > deadline:
            raise FisherdError(f"another fisherd command is busy with {settings.state}; try later")
        time.sleep(0.1)
    from fisherd.household.offline import offline_household

    os.chdir("/")  # a training child would import from this folder
    make_default_people(settings)
    if operation == "enrol" and not settings.model_path.exists():
        settings.people.mkdir(parents=True, exist_ok=True)
    with lock, offline_household(settings) as household:
        return msgspec.to_builtins(control.perform(household, operation, list(arguments)))


def print_roster(everyone: Sequence["Person"], *, last_seen: bool = False) -> None:
    if not everyone:
        say("Nobody is enrolled. Add someone with: fisherd enroll NAME PHOTO...")
        return
    header, rows = ["name", "photos", "skipped", *["last seen"] * last_seen, "advice"], []
    for person in everyone:
        seen = local(protocol.seconds_of(person.last_seen)) if person.last_seen else "-"
        counts = len(person.photos), len(person.skipped)
        rows.append([person.name, *counts, *[seen] * last_seen, " ".join(person.advice)])
    table(header, rows)
    for person in everyone:
        for path, why in person.skipped.items():
            say(f"skipped {path}: {why}", colour="yellow")
        for path in person.counter_examples:
            say(f"counter-example {path}: not {person.name}")


def _print_lines(lines: list[dict[str, Any]]) -> None:
    for line in lines:
        result = f"skipped: {line['skipped']}" if line["skipped"] else "used"
        say(f"{line['photo']}: {result}", colour="yellow" if line["skipped"] else "green")


@click.command()
@click.argument("name")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--from", "camera", metavar="SOURCE", help="A camera: its name, number or URL.")
@click.option("--seconds", type=click.FloatRange(1, 120), default=6, help="How long to film. [6]")
@options.together(options.daemon_folders, options.as_json)
def enroll(
    name: str,
    paths: tuple[str, ...],
    camera: str | None,
    seconds: float,
    as_json: bool,
    config: Path | None,
    **flags: Any,
) -> None:
    """Add a person, or more of their photos, from photos, folders, clips or a camera."""
    from fisherd.household import intake
    from fisherd.service import control

    if Path(name).suffix and os.path.isfile(name):
        raise ConfigError(f"{name} is a file; the person's name comes first")
    settings, name = options.settings_from(config, **flags), names.checked(name)
    if not paths and not camera:
        raise ConfigError("give photos, folders or clips, or a camera with --from")
    photos, lines = intake.from_paths(paths)
    if camera:
        if not control.is_served(settings.state):  # a daemon may know names that we do not
            intake.camera_named(settings, camera)
        say("Look at the camera, and turn your head a little from side to side.", err=True)
        _, held = ask_daemon(settings, "capture", camera, seconds)
        photos += held or intake.from_camera(intake.camera_named(settings, camera), seconds)
    with progress_bar("Enrolling"):
        for batch in intake.batches(photos, BATCH_BYTES):
            lines += household_does(settings, "enrol", name, batch)
    used = sum(not line["skipped"] for line in lines)
    if as_json:
        print_json({"name": name, "used": used, "photos": lines})
    else:
        _print_lines(lines)
        say(f"{name}: {plural(used, 'photo')} added, {len(lines) - used} skipped.")
    if not used and not any("duplicate" in line["skipped"] for line in lines):
        raise FisherdError("no photo was usable")


@click.command()
@options.together(options.daemon_folders, options.as_json)
def people(as_json: bool, config: Path | None, **flags: Any) -> None:
    """List everyone, with their photos, when they were last seen, and advice."""
    from fisherd.household.roster import Person

    with progress_bar("Reading the people folder"):
        everyone = household_does(options.settings_from(config, **flags), "people")
    if as_json:
        print_json(everyone)
    else:
        print_roster(msgspec.convert(everyone, list[Person]), last_seen=True)


@click.command()
@click.argument("seq", type=click.IntRange(1, 2**62))
@click.argument("name", required=False)
@click.option("--nobody", is_flag=True, help="It was none of the enrolled people.")
@options.daemon_folders
def correct(seq: int, name: str | None, nobody: bool, config: Path | None, **flags: Any) -> None:
    """Say who was really in the recent identity event number SEQ."""
    if bool(name) == nobody:
        raise ConfigError("give either a NAME or --nobody")
    answered, line = ask_daemon(options.settings_from(config, **flags), "correct", seq, name)
    if not answered:
        raise FisherdError("the daemon is not running, and only it remembers recent faces")
    _print_lines([line])
    say("The history is corrected.")


@click.command()
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.daemon_folders
def forget(name: str, yes: bool, config: Path | None, **flags: Any) -> None:
    """Erase a person: photos, features, place in the model, and name in the journal."""
    settings = options.settings_from(config, **flags)
    if not yes:
        click.confirm(f"Erase {for_terminal(name)} for good?", abort=True, err=True)
    photos, events = household_does(settings, "forget", names.normal(name))
    erased = f"{plural(photos, 'photo')} erased, and the name in {plural(events, 'event')}"
    say(f"Forgot {name}: {erased}.")


COMMANDS = (enroll, people, correct, forget)
