"""What was found in each enrolment photo, so that it is examined once. Its keys are hashes."""

import os
import sqlite3
from collections.abc import Collection
from pathlib import Path

COMMIT_EVERY = 500  # so that a long training that is cut short is not all lost


def _open(path: Path) -> tuple[sqlite3.Connection, dict[bytes, bytes]]:
    if path.exists() and not os.access(path, os.R_OK | os.W_OK):
        path.unlink()  # or the faces of those who are forgotten would stay in it
    database = sqlite3.connect(path)
    try:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("CREATE TABLE IF NOT EXISTS faces (key BLOB PRIMARY KEY, records BLOB)")
        return database, dict(database.execute("SELECT key, records FROM faces"))
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):
            raise
    path.unlink()  # damaged, and nothing that the photos cannot give again
    return _open(path)


class FaceCache:
    """Opening it erases every entry but those of `keys`. With no path it keeps nothing."""

    def __init__(self, path: Path | None, keys: Collection[bytes]) -> None:
        self._database: sqlite3.Connection | None
        self._database, held = _open(path) if path else (None, {})
        self.found = {key: held[key] for key in keys if key in held}
        self._added = 0
        if self._database and (gone := held.keys() - self.found.keys()):
            self._database.executemany("DELETE FROM faces WHERE key = ?", zip(gone))

    def add(self, key: bytes, records: bytes) -> None:
        if self._database:
            self._database.execute("INSERT INTO faces VALUES (?, ?)", (key, records))
            self._added += 1
            if self._added % COMMIT_EVERY == 0:
                self._database.commit()

    def close(self) -> None:
        if self._database:
            self._database.commit()
            self._database.close()
