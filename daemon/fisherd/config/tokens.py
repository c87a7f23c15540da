"""The API's tokens. Only their hashes are stored."""

import fcntl
import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from fisherd.errors import ConfigError, FisherdError
from fisherd.system import formats
from fisherd.system.atomic import write_whole

FILE, FORMAT = "tokens.json", 1
MOST_TOKENS = 200  # the file is read for each request

Scope = Literal["identify", "full"]


class Token(Struct):
    scope: Scope
    created: datetime
    sha256: str


class _Stored(formats.Versioned):
    tokens: dict[str, Token]


def _hash(secret: str) -> str:
    """A quick hash is enough, since a token is 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    """Nothing is cached, so a change by any process holds from the next request on."""

    def __init__(self, state: Path) -> None:
        self._path = state / FILE

    def read(self) -> dict[str, Token]:
        """By name."""
        try:
            text = self._path.read_bytes()
            return formats.decode(self._path, text, FORMAT, _Stored).tokens
        except FileNotFoundError:
            return {}
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise FisherdError(
                f"{self._path} is damaged ({error}). Delete it, and add the tokens again."
            ) from None

    def scope_of(self, secret: str) -> Scope | None:
        digest = _hash(secret)
        return next((each.scope for each in self.read().values() if each.sha256 == digest), None)

    def add(self, name: str, scope: Scope) -> str:
        """Returns the token, which cannot be had again."""
        if not re.fullmatch(r"\w[\w .@-]{0,63}", name):
            raise ConfigError(
                f"{name[:80]!r} cannot be a token's name: use up to 64 letters, digits, spaces "
                "and . @ _ -"
            )
        secret = f"fisherd_{secrets.token_urlsafe(32)}"
        with self._changing() as tokens:
            if name in tokens:
                raise ConfigError(f"there is a token named {name} already; remove it first")
            if len(tokens) >= MOST_TOKENS:
                raise ConfigError(f"there may be {MOST_TOKENS} tokens; remove one first")
            tokens[name] = Token(scope, datetime.now(UTC).replace(microsecond=0), _hash(secret))
        return secret

    def remove(self, name: str) -> None:
        with self._changing() as tokens:
            if tokens.pop(name, None) is None:
                raise ConfigError(f"there is no token named {name}; see `fisherd tokens list`")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Token]]:
        """One change at a time, or an addition could bring back a token that was just removed."""
        with self._path.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (tokens := self.read())
            write_whole(self._path, msgspec.json.encode(_Stored(FORMAT, tokens)))
