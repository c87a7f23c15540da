"""The options that pick events or visits by name, verdict and source."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import click

from fisherd.cli import options
from fisherd.people import names

filters = options.together(
    click.option("--name", multiple=True, help="Only this person. Each filter may be repeated."),
    click.option("--verdict", multiple=True, type=click.Choice(["known", "stranger", "uncertain"])),
    click.option("--source", multiple=True, help="Only this source."),
)


def matcher(wanted: Mapping[str, Sequence[str]]) -> Callable[[object], bool]:
    """A test for the events that pass every filter. A name may be in any case."""

    @cache
    def passes(field: str, value: str | None) -> bool:
        plain = names.key if field == "name" else str
        return value is not None and plain(value) in (plain(names.normal(v)) for v in wanted[field])

    fields = [field for field, values in wanted.items() if values]
    return lambda thing: all(passes(field, getattr(thing, field, None)) for field in fields)
