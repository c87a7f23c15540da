"""`fisherd identify`."""

from pathlib import Path

import click

from fisherd.cli import options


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
    from fisherd.cli.identifying import identify_paths

    identify_paths(
        options.settings_from(config, model=model, state=state), paths, draw, as_json=as_json
    )


COMMANDS = (identify,)
