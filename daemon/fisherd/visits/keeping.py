"""For how long pictures are kept: as the TOML file says, or else as the page set it."""

from pathlib import Path

import msgspec

from fisherd.config.settings import ZeroOrMore
from fisherd.errors import FisherdError
from fisherd.system import formats
from fisherd.system.atomic import write_whole

FILE = "pictures.json"
FORMAT = 1


class _Saved(msgspec.Struct):
    format: int
    hours: ZeroOrMore


def read_hours(state: Path) -> float:
    path = state / FILE
    try:
        return formats.decode(path, path.read_bytes(), FORMAT, _Saved).hours
    except FileNotFoundError:
        return 0.0
    except FisherdError as error:
        raise FisherdError(f"no pictures are kept, since {error}") from None
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        raise FisherdError(
            f"{path} cannot be read ({error}), so no pictures are kept; set that again on the page"
        ) from None


def save_hours(state: Path, hours: float) -> None:
    write_whole(state / FILE, msgspec.json.encode(_Saved(FORMAT, hours)))
