"""The `fisherd` command. Each command imports its heavy parts itself, so that all start quickly."""

import os
import sys

import click

from fisherd import __version__
from fisherd.cli import (
    backup,
    history,
    identify,
    keys,
    listen,
    people,
    run,
    search,
    setup,
    study,
    tokens,
    train,
)
from fisherd.errors import FisherdError
from fisherd.system.text import for_terminal

SECTIONS = {
    "Running the daemon": (run, setup, backup),
    "People": (people,),
    "Who came": (listen, history),
    "Photos and footage, with no daemon": (train, identify, search),
    "Access for other programs": (tokens, keys),
    "Accuracy": (study,),
}


class _GroupInSections(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, modules in SECTIONS.items():
            commands = [command for module in modules for command in module.COMMANDS]
            with formatter.section(title):
                formatter.write_dl([(c.name, c.get_short_help_str(200)) for c in commands])


@click.group(
    cls=_GroupInSections,
    commands=[c for modules in SECTIONS.values() for module in modules for c in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="fisherd")
def fisherd() -> None:
    """Recognise faces from cameras and folders, and tell other programs who is there."""


def main() -> None:
    # The work is spread over our own threads. The libraries read these as they are imported.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ[variable] = "1"
    try:
        fisherd(prog_name="fisherd")
    except FisherdError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(message: str, status: int) -> None:
    from fisherd.service.logs import to_journald

    click.echo(f"{'<3>' * to_journald()}fisherd: {for_terminal(message)}", err=True)
    sys.exit(status)
