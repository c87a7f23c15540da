"""The ignored regions that were drawn on the web page."""

from pathlib import Path

import msgspec

from fisherd.config.settings import check_regions
from fisherd.domain import Region
from fisherd.errors import FisherdError
from fisherd.system.atomic import write_whole


class _Regions(msgspec.Struct):
    sources: dict[str, tuple[Region, ...]]
    format: int = 1


def drawn_regions(state: Path) -> dict[str, tuple[Region, ...]]:
    path = state / "regions.json"
    if not path.exists():
        return {}
    try:
        sources = msgspec.json.decode(path.read_bytes(), type=_Regions).sources
        for regions in sources.values():
            check_regions(regions)
    except (msgspec.DecodeError, ValueError) as error:
        raise FisherdError(f"{path} is damaged ({error}); delete it and draw them again") from None
    return sources


def save_drawn_regions(state: Path, source: str, regions: tuple[Region, ...]) -> None:
    sources = drawn_regions(state) | {source: regions}
    write_whole(state / "regions.json", msgspec.json.encode(_Regions(sources)))
