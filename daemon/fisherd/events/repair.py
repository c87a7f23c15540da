"""Finding damage in the journal, and putting a salvaged journal in its place."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from fisherd.errors import FisherdError
from fisherd.events import journal
from fisherd.events.ageing import RunningClock
from fisherd.events.journal import DamagedJournalError
from fisherd.events.journal_format import checksums, columns_of, format_of, sound_event
from fisherd.events.pages import log_is_damaged
from fisherd.events.salvage import Salvaged, salvage
from fisherd.system.atomic import sync_folder
from fisherd.system.text import plural

log = logging.getLogger(__name__)

_NAMES = {"head", "events", "marks", "sightings", "corrections"}


def _is_fit_to_open(database: sqlite3.Connection) -> bool:
    """Whether what is read at the start is sound: the schema, the head and the marks."""
    names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not (version := format_of(database)):
        return not names
    columns = "clock, expired_seq, expired_at" if version > 1 else "NULL, NULL, NULL"
    if version > 1:
        database.execute("SELECT last, count, after, before FROM losses").fetchall()
    newest = database.execute("SELECT max(seq) FROM events").fetchone()[0] or 0
    marks = database.execute("SELECT source, key, mark FROM marks")
    match database.execute(f"SELECT epoch, seq, {columns} FROM head").fetchall():
        case [(str(), int(seq), bytes() | None as clock, int() | None, float() | None)]:
            has_clock = clock is None or RunningClock.is_readable(clock)
            has_marks = all(journal.is_mark(*row) for row in marks)
            return names >= _NAMES and seq >= newest and has_clock and has_marks
    return False


def _has_sound_events(database: sqlite3.Connection) -> bool:
    if database.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        return False
    query = f"SELECT seq, epoch, run, sent, taken, type, body, {checksums(database)}"
    for row in database.execute(f"{query} FROM events"):
        event = sound_event(*row[-2:])
        if not (event and isinstance(row[3], float) and columns_of(event, *row[2:4]) == row[:6]):
            return False
    return True


def is_damaged(path: Path, *, thorough: bool) -> bool:
    """With `thorough`, every event is read. Raises if the journal cannot be opened at all."""
    try:
        with journal.reading(path) as database:
            database.execute("BEGIN")
            return not (_is_fit_to_open(database) and (not thorough or _has_sound_events(database)))
    except DamagedJournalError:
        return True


def _repaired(path: Path) -> Path:
    return Path(f"{path}.repaired")


def prepare(path: Path, after: int = 0) -> Salvaged:
    """Salvage the journal into a file beside it. Nothing may write to it until `put_in_place`."""
    partial = Path(f"{path}.repairing")
    try:
        salvaged = salvage(path, partial, after)
        journal.delete(Path(f"{path}.damaged"))
        partial.replace(_repaired(path))
    except (sqlite3.Error, OSError) as error:
        raise FisherdError(f"the damaged journal could not be repaired: {error}") from None
    finally:
        journal.delete(partial)
    kept, lost = salvaged
    log.error(
        "The journal was damaged, and is repaired: %s kept, %s lost.%s",
        plural(kept, "event"),
        "an unknown number" if lost is None else lost,
        "" if after else f" The old one is {path}.damaged",
    )
    return salvaged


def put_in_place(path: Path) -> None:
    """Let a salvaged journal, if there is one, replace the damaged one. It can be repeated."""
    if _repaired(path).exists():
        journal.set_aside(path)
        sync_folder(path.parent)
        _repaired(path).replace(path)
        sync_folder(path.parent)
    journal.repair_request(path).unlink(missing_ok=True)


def _repair_at_rest(
    path: Path, on_start: Callable[[], None], after: int | None = None
) -> Salvaged | None:
    """A side journal, which goes on `after` a `seq`, is small enough to be checked whole."""
    if _repaired(path).exists() or not path.exists():
        put_in_place(path)
    is_wanted = is_known_to_be_damaged(path, has_writer=False)
    if not (path.exists() and (is_wanted or is_damaged(path, thorough=after is not None))):
        return None
    on_start()
    try:
        return prepare(path, after or 0)
    finally:
        put_in_place(path)


def before_opening(path: Path, on_start: Callable[[], None] = lambda: None) -> Salvaged | None:
    """Repair the journal, and any side journal, if need be. Only the state's lock holder may."""
    repairs, side = [], journal.side_path(path)
    with suppress(OSError, FisherdError):  # the recorder then meets the fault, and reports it
        repairs.append(_repair_at_rest(path, on_start))
        if side.exists() or _repaired(side).exists():
            with journal.reading(path) as database:
                (newest,) = database.execute("SELECT seq FROM head").fetchone()
            repairs.append(_repair_at_rest(side, on_start, newest))
        journal.delete(Path(f"{side}.damaged"))  # `forget` would not look there
    if not (done := list(filter(None, repairs))):
        return None
    counts = [lost for _, lost in done if lost is not None]
    return Salvaged(sum(kept for kept, _ in done), sum(counts) if counts else None)


def is_known_to_be_damaged(path: Path, *, has_writer: bool) -> bool:
    """Whether a repair is due, or SQLite would misread its log, which a writer keeps changing."""
    return journal.repair_request(path).exists() or (not has_writer and log_is_damaged(path))


def expire_damaged_copy(path: Path, keep_seconds: float) -> None:
    """It holds names, so it goes when the last of its events would have."""
    damaged = Path(f"{path}.damaged")
    with suppress(OSError):
        if damaged.stat().st_ctime < time.time() - keep_seconds:
            journal.delete(damaged)


@contextmanager
def salvaged_copy(path: Path) -> Iterator[Path]:
    """A temporary journal with all that can be read, for those who may not repair the real one."""
    with TemporaryDirectory(prefix="fisherd-") as folder:
        try:
            salvage(path, copy := Path(folder, path.name))
        except sqlite3.Error as error:
            raise FisherdError(f"the damaged journal could not be copied: {error}") from None
        yield copy
