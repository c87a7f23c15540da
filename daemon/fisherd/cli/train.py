"""`fisherd train`."""

from pathlib import Path
from typing import Any

import click

from fisherd.cli import options
from fisherd.cli.output import print_json, progress_bar, say
from fisherd.cli.people import print_roster
from fisherd.errors import ConfigError
from fisherd.system.text import plural


@click.command()
@click.argument("people", type=options.FOLDER)
@click.option("--output", "-o", type=options.PATH, required=True, metavar="MODEL")
@options.model_options
@options.as_json
def train(
    people: Path, output: Path, config: Path | None, state: str | None, as_json: bool, **chosen: Any
) -> None:
    """Make a model file from a people folder."""
    from fisherd.household.roster import roster
    from fisherd.models import model_file, training

    settings = options.settings_from(config, state=state, recognition=chosen)
    if output.is_dir() or not output.parent.is_dir():
        raise ConfigError(f"-o {output}: give a file name in a folder that exists")
    with progress_bar("Reading photos") as progress:
        stored = training.train(
            people, settings.recognition, settings.weights_folders, None, progress
        )
    model, origin, everyone = stored.model, stored.origin, roster(stored)
    if origin.skipped and not model.names:
        print_roster(everyone)
        raise click.ClickException("no photo is usable, so no model was written")
    if not model.names and output.exists():
        raise click.ClickException(f"{people} holds nobody, so {output} was left as it is")
    model_file.save(stored, output)
    thresholds = dict(zip(model.names, model.thresholds.round(4).tolist(), strict=True))
    if as_json:
        summary = {"model": stored.id, "features": model.options.features, "thresholds": thresholds}
        counts = {"people": len(model.names), "photos": len(origin.photos)}
        print_json(summary | counts | {"skipped": origin.skipped, "notes": origin.notes})
        return
    print_roster(everyone)
    for note in origin.notes:
        say(note)
    say(
        f"Wrote {output}: model {stored.id}, {plural(len(model.names), 'person', 'people')}, "
        f"{plural(len(origin.photos), 'photo')}, {len(origin.skipped)} skipped; "
        f"{model.options.features} features in {model.projection.axes.shape[1]} dimensions."
    )


COMMANDS = (train,)
