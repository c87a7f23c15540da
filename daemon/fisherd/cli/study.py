"""`fisherd evaluate` and `fisherd study`."""

import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from fisherd import protocol
from fisherd.cli import options
from fisherd.cli.output import print_json, progress_bar, say, table
from fisherd.errors import ConfigError, FisherdError
from fisherd.system.atomic import write_whole


def _need_plots() -> None:
    if not find_spec("matplotlib"):
        raise FisherdError('reports need the `plot` extra: pip install ".[plot]"')


@click.command()
@click.argument("people", type=options.FOLDER)
@click.option("--strangers", type=options.FOLDER, help="Photos of people who must not be named.")
@click.option(
    "--output",
    "-o",
    type=options.PATH,
    metavar="PATH",
    help="A page: an .html file, or a folder for report.html.",
)
@options.model_options
@options.as_json
def evaluate(
    people: Path,
    strangers: Path | None,
    output: Path | None,
    config: Path | None,
    state: str | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Measure how far you can rely on it, for your own people."""
    from fisherd.study import evaluation, summary

    settings = options.settings_from(config, state=state, recognition=chosen)
    if output:
        _need_plots()
    with progress_bar("Evaluating") as progress:
        result = evaluation.evaluate(people, strangers, settings, progress)
    if output:
        from fisherd.study.evaluation_page import page

        output = output if output.suffix.lower() in (".html", ".htm") else output / "report.html"
        output.parent.mkdir(parents=True, exist_ok=True)
        write_whole(output, page(result).encode())
        say(f"Wrote {output}", err=True)
    if as_json:
        print_json(result.summary)
        return
    for header, rows in summary.tables(result.summary):
        table(header, rows)
        say()
    for advice in result.summary.advice:
        say(advice)


@click.command()
@click.argument("people", type=options.FOLDER, required=False)
@click.option(
    "--train", "count", type=click.IntRange(1), help="Photos of each person to train on. [6]"
)
@click.option("--test", type=options.FOLDER, help="Test on this folder, not on the other photos.")
@click.option("--demo", is_flag=True, help="Use the demo's faces as PEOPLE.")
@click.option("--output", "-o", type=options.PATH, default="study", metavar="DIR", help="[study]")
@options.model_options
def study(
    people: Path | None,
    count: int | None,
    test: Path | None,
    demo: bool,
    output: Path,
    config: Path | None,
    state: str | None,
    **chosen: Any,
) -> None:
    """Run Eigenfaces and Fisherfaces on a folder, and write an illustrated report."""
    if bool(people) == demo:
        raise ConfigError("give either PEOPLE or --demo")
    settings = options.settings_from(config, state=state, recognition=chosen)
    _need_plots()

    from fisherd.ops.demo import WHOLE, copy_faces
    from fisherd.study import experiment, study_page

    with tempfile.TemporaryDirectory() as temporary, progress_bar("Studying") as progress:
        if demo:
            copy_faces(WHOLE, range(1, 11), Path(temporary))
        result = experiment.run(people or Path(temporary), count, test, settings, progress)
        page = study_page.page(result)
    output.mkdir(parents=True, exist_ok=True)
    write_whole(output / "report.html", page.encode())
    write_whole(output / "results.json", protocol.encode(result.as_json()) + b"\n")
    table(["method", "correct", "settings"], result.rows())
    for note in result.notes:
        say(note)
    say(f"Wrote {output / 'report.html'} and results.json")


COMMANDS = (evaluate, study)
