"""Finding a person's name in a file's path, however the path spells it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

_BETWEEN_WORDS = r"(?:%20|[\W_])*"


@cache
def _fold_character(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character.casefold())
    return "".join(part for part in decomposed if not unicodedata.combining(part))


def fold(text: str) -> str:
    """Without case and accents."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


def _pattern(name: str) -> str:
    """Its words forwards or backwards, with any punctuation between them, or none."""
    words = re.split(r"[\s!-/:-@\[-`{-~’・·]+", fold(name))
    words = [re.escape(word) for word in words if word] or [re.escape(fold(name) or name)]
    return f"{_BETWEEN_WORDS.join(words)}|{_BETWEEN_WORDS.join(reversed(words))}"


def _is_inside_a_word(path: str, at: int) -> bool:
    """A capital starts a word, as in `AnnLee`. Scripts without case may have no spaces at all."""
    before, after = path[max(at - 1, 0) : at], path[at : at + 1]
    if before.isdigit() and after.isdigit():
        return not path[:at].endswith("%20")
    return (before.islower() and after.islower()) or (
        before.isupper() and (after.islower() or after.isupper())
    )


class Mentions:
    """Of `names`, except where they are part of one of the `others`, as Ann is of Ann Lee."""

    def __init__(self, names: Iterable[str], others: Iterable[str]) -> None:
        self._names = [re.compile(_pattern(name)) for name in names]
        self._others = [re.compile(_pattern(other)) for other in others]

    @staticmethod
    def _spans(patterns: list[re.Pattern[str]], path: str) -> list[tuple[int, int]]:
        folded = fold(path)
        # Where in `path` each character of `folded` came from.
        origin = [at for at, character in enumerate(path) for _ in _fold_character(character)]
        origin.append(len(path))
        found = (match.span() for pattern in patterns for match in pattern.finditer(folded))
        spans = [(origin[start], origin[end]) for start, end in found]
        return [span for span in spans if not any(_is_inside_a_word(path, at) for at in span)]

    def erased_from(self, path: str) -> str:
        """With `_` for each: `Ann` goes from `ann_7.jpg`, but not from `Annual.jpg`."""
        folded = fold(path)
        if not any(pattern.search(folded) for pattern in self._names):
            return path
        composed = unicodedata.normalize("NFC", path)
        spared, parts, done = self._spans(self._others, composed), [], 0
        for start, end in sorted(self._spans(self._names, composed)):
            if not any(first <= start and end <= last for first, last in spared):
                parts += [composed[done:start], "_"] if start >= done else []
                done = max(done, end)
        return "".join([*parts, composed[done:]]) if parts else path
