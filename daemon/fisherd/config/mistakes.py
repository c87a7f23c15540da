"""Saying in plain words what is wrong with a key or a value."""

import dataclasses
import difflib
import re
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from fisherd.errors import ConfigError

_PLAIN_WORDS = {
    " | null": "",
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`array`": "a [list]",
    "`object`": "a [table]",
}


def _parts(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in typing.get_args(hint):
        yield from _parts(argument)


def keys_of(kind: type, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every key as a dotted path, with its type. A source's name is `NAME`."""
    for name, hint in typing.get_type_hints(kind).items():
        yield prefix + name, hint
        for inner in _parts(hint):
            if isinstance(inner, type) and dataclasses.is_dataclass(inner):
                yield from keys_of(inner, f"{prefix}{name}.{'NAME.' * (name == 'sources')}")


def _pattern(key: str) -> str:
    return re.sub(r"^sources\.[^.]+\.", "sources.NAME.", key)


def check_keys(table: Mapping[str, Any], known: Mapping[str, Any], prefix: str = "") -> None:
    for name, value in table.items():
        key = prefix + name
        if prefix != "sources." and _pattern(key) not in known:
            here = [
                k.rpartition(".")[2] for k in known if k.rpartition(".")[0] == _pattern(prefix)[:-1]
            ]
            elsewhere = [k for k in known if k.rpartition(".")[2] == name]
            if elsewhere:
                section = elsewhere[0].rpartition(".")[0]
                fix = (
                    f"It belongs under [{section}]."
                    if section
                    else "It belongs above every [section]."
                )
            elif close := difflib.get_close_matches(name.lower(), here, 1):
                fix = f"Did you mean `{close[0]}`?"
            else:
                fix = f"The keys here are {', '.join(here)}." if here else "It takes a plain value."
            raise ConfigError(f"unknown key `{key}`. {fix}")
        if isinstance(value, dict):
            check_keys(value, known, key + ".")


def explain(error: msgspec.ValidationError, known: Mapping[str, Any], source: str = "") -> str:
    problem, _, where = str(error).partition(" - at `$.")
    key = re.sub(r"\[\d+\]", "", where.rstrip("`")).replace("[...]", f".{source}")
    for jargon, words in _PLAIN_WORDS.items():
        problem = problem.replace(jargon, words)
    problem = problem.replace("Object missing required field", "it needs the key")
    if problem.startswith("Invalid enum value"):
        literals = (
            p for p in _parts(known[_pattern(key)]) if typing.get_origin(p) is typing.Literal
        )
        choices = ", ".join(
            msgspec.json.encode(c).decode() for c in typing.get_args(next(literals))
        )
        problem = f"{problem.removeprefix('Invalid enum value ')} is not one of {choices}"
    return f"`{key}`: {problem}" if key else problem
