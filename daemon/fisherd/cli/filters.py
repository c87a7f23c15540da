"""The options that pick events or visits by name, verdict and source."""

from collections.abc import Callable, Mapping, Sequence

import click

from fisherd.cli import options
from fisherd.people import names

filters = options.together(
    click.option("--name", multiple=True, help="Only this person. Each filter may be repeated."),
    click.option("--verdict", multiple=True, type=click.Choice(["known", "stranger", "uncertain"])),
    click.option("--source", multiple=True, help="Only this source."),
)


def sieve(wanted: Mapping[str, Sequence[str]]) -> Callable[[object], bool]:
    allowed = {field: set(map(names.normal, values)) for field, values in wanted.items() if values}
    if not allowed:
        return lambda thing: True
    return lambda thing: all(getattr(thing, field, None) in allowed[field] for field in allowed)
