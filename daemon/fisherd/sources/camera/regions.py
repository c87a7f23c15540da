"""The ignored regions that were drawn on the web page."""

from pathlib import Path

import msgspec

from fisherd.config.settings import check_regions
from fisherd.domain import Region
from fisherd.errors import FisherdError
from fisherd.system import formats
from fisherd.system.atomic import write_whole

FILE, FORMAT = "regions.json", 1


class _Regions(formats.Versioned):
    sources: dict[str, tuple[Region, ...]]


def drawn_regions(state: Path) -> dict[str, tuple[Region, ...]]:
    path = state / FILE
    try:
        sources = formats.decode(path, path.read_bytes(), FORMAT, _Regions).sources
        for regions in sources.values():
            check_regions(regions)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise FisherdError(f"{path} cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise FisherdError(f"{path} is damaged ({error}); delete it and draw them again") from None
    return sources


def save_drawn_regions(state: Path, source: str, regions: tuple[Region, ...]) -> None:
    _save(state, {source: regions})


def move_drawn_regions(state: Path, old: str, new: str, degrees: int) -> None:
    """Keep them on the same things when their camera is renamed, or turned clockwise."""
    regions = drawn_regions(state).get(old, ())
    for _ in range(degrees // 90 % 4):
        regions = tuple((max(1 - y - high, 0), x, high, wide) for x, y, wide, high in regions)
    _save(state, {old: ()} | {new: regions})


def _save(state: Path, changes: dict[str, tuple[Region, ...]]) -> None:
    before = drawn_regions(state)
    if (after := {name: each for name, each in (before | changes).items() if each}) != before:
        write_whole(state / FILE, msgspec.json.encode(_Regions(FORMAT, after)))
