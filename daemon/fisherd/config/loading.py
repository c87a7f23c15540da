"""Reading the TOML file and the flags into `Settings`."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from fisherd.config.mistakes import check_keys, explain, keys_of
from fisherd.config.overlaps import refuse_overlaps
from fisherd.config.settings import Settings, SourceSettings, data_home
from fisherd.errors import ConfigError

FORMAT = 1
MAX_BYTES = 1_000_000
SERVICE_CONFIG = Path("/etc/fisherd/fisherd.toml")


def _convert(table: dict[str, Any], base: Path) -> Settings:
    known = dict(keys_of(Settings))
    check_keys(table, known)

    def to_path(_: type, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise ValueError("Expected a path in quotes")
        return base / os.path.expanduser(value)

    sources = table.get("sources")
    # msgspec does not say in which source it failed, so each is first tried alone.
    trials = (
        [(n, {"sources": {n: s}}) for n, s in sources.items()] if isinstance(sources, dict) else []
    )
    for name, part in [*trials, ("", table)]:
        try:
            settings = msgspec.convert(part, Settings, dec_hook=to_path)
        except msgspec.ValidationError as error:
            raise ConfigError(explain(error, known, name)) from None
    placed = {
        name: dataclasses.replace(source, input=str(base / os.path.expanduser(source.input)))
        for name, source in settings.sources.items()
        if source.paths
    }
    return dataclasses.replace(settings, sources=settings.sources | placed)


def _read(path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError("it is over the limit of 1 MB")
        table = tomllib.loads(data.decode("utf-8-sig"))
        if isinstance(version := table.pop("format", FORMAT), str):
            raise ConfigError("`format` must be a whole number, without quotes")
        if version != FORMAT:
            raise ConfigError(f"`format` is {version!r}, and this fisherd reads format {FORMAT}")
        return _convert(table, path.absolute().parent)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8, as TOML must be; save it again as UTF-8") from None
    except (ValueError, RecursionError) as error:
        hint = (
            "Text needs straight quotes, and a backslash needs 'single quotes'. "
            "If the line looks right, type it again: pasted text may hold invisible characters."
        )
        raise ConfigError(f"{path} is not valid TOML: {error}. {hint}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _named_sources(flags: Sequence[str]) -> dict[str, dict[str, str]]:
    sources = {}
    for number, flag in enumerate(flags, 1):
        named = re.fullmatch(r"([^=/:]+)=(.*)", flag, re.DOTALL)
        name, place = named.groups() if named else (f"source{number}", flag)
        if name in sources:
            raise ConfigError(f"--source: two sources are named {name!r}")
        sources[name] = {"input": place}
    return sources


def _values(table: Any) -> dict[str, Any]:
    return {field.name: getattr(table, field.name) for field in dataclasses.fields(table)}


@dataclasses.dataclass(frozen=True)
class Configuration:
    """Settings, and where they came from, so that they can be read again."""

    settings: Settings
    path: Path | None
    flagged: frozenset[str]  # the keys that the command line sets
    defaults: Settings = dataclasses.field(default_factory=Settings)

    def read_again(self) -> Settings:
        """Flags and defaults keep their first meaning, in another folder and as another user."""
        if self.path is None:
            return self.settings
        fresh, defaults = _read(self.path), _values(Settings())
        unset = (key for key, value in _values(fresh).items() if value == defaults[key])
        kept = {key: getattr(self.defaults, key) for key in unset}
        kept |= {key: getattr(self.settings, key) for key in self.flagged}
        return dataclasses.replace(fresh, **kept)


def changed_keys(old: object, new: object, prefix: str = "") -> Iterator[str]:
    """The dotted keys in which two settings differ."""
    for key, value in _values(old).items():
        other = getattr(new, key)
        if dataclasses.is_dataclass(value) and dataclasses.is_dataclass(other):
            yield from changed_keys(value, other, f"{prefix}{key}.")
        elif value != other:
            yield prefix + key


def configure(
    path: Path | None = None,
    sources: Sequence[str] = (),
    recognition: Mapping[str, Any] | None = None,
    **flags: str | None,
) -> Configuration:
    """Read the settings. Flags override the file.

    With no file and no folders named, root gets the service's file.
    """
    given = {key: value for key, value in flags.items() if value is not None}
    names_folders = given.keys() & {"people", "state", "model"}
    if path is None and not names_folders and os.geteuid() == 0 and SERVICE_CONFIG.exists():
        path = SERVICE_CONFIG
    if path == SERVICE_CONFIG:
        os.environ["XDG_DATA_HOME"] = "/var/lib"  # as in the unit, so the default folders agree
    settings = _read(path) if path else Settings()
    if "people" in given and "model" in given:
        raise ConfigError("give --people or --model, not both")
    options = {k: v for k, v in dataclasses.asdict(settings.recognition).items() if v is not None}
    options |= {key: value for key, value in (recognition or {}).items() if value is not None}
    table = {**given, "sources": _named_sources(sources), "recognition": options}
    try:
        flagged = _convert(table, Path.cwd())
    except ConfigError as error:
        raise ConfigError(f"on the command line: {error}") from None
    changes = {key: getattr(flagged, key) for key in table if table[key]}
    if "people" in given:
        changes["model"] = None
    keys = changes.keys() if recognition else changes.keys() - {"recognition"}
    settings = dataclasses.replace(settings, **changes)
    again = path.absolute() if path and path.is_file() else None  # a pipe can be read only once
    return Configuration(settings, again, frozenset(keys))


def load(path: Path | None = None, **flags: Any) -> Settings:
    return configure(path, **flags).settings


def make_default_people(settings: Settings) -> None:
    """Create the default people folder at first use. Otherwise a missing one is a fault."""
    if not (settings.named_people or settings.model or settings.model_path.exists()):
        settings.people.mkdir(0o770, parents=True, exist_ok=True)


def with_default_source(settings: Settings) -> Settings:
    inbox = {"inbox": SourceSettings(str(data_home() / "inbox"))}
    return dataclasses.replace(settings, sources=settings.sources or inbox)


def with_default_folders(settings: Settings) -> Settings:
    """The settings to run with. Folders that overlap are refused before any is made."""
    complete = with_default_source(settings)
    refuse_overlaps(complete)
    make_default_people(settings)
    if not settings.sources:
        Path(complete.sources["inbox"].input).mkdir(0o770, parents=True, exist_ok=True)
    return complete
