"""Finding a person's name in a file's path, however the path spells it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

_BETWEEN_WORDS = r"(?:%20|[\W_])*"
_FEWEST_LETTERS = 6


@cache
def _fold_character(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character.casefold())
    return "".join(part for part in decomposed if not unicodedata.combining(part))


def fold(text: str) -> str:
    """Remove case and accents."""
    return text.lower() if text.isascii() else "".join(map(_fold_character, text))


def _words_of(name: str) -> list[str]:
    words = re.split(r"[\s!-/:-@\[-`{-~’・·]+", fold(name))
    return [word for word in words if word] or [fold(name) or name]


def _pattern(name: str) -> re.Pattern[str]:
    """Match its words forwards or backwards, with any punctuation between them, or none."""
    words = list(map(re.escape, _words_of(name)))
    return re.compile(f"{_BETWEEN_WORDS.join(words)}|{_BETWEEN_WORDS.join(reversed(words))}")


def _is_inside_a_word(path: str, at: int) -> bool:
    """Whether that position splits a word or a number.

    A capital starts a word, as in `AnnLee`. In scripts without case, any position may.
    """
    before, after = path[max(at - 1, 0) : at], path[at : at + 1]
    if before.isdigit() and after.isdigit():
        return not path[:at].endswith("%20")
    return (before.islower() and after.islower()) or (
        before.isupper() and (after.islower() or after.isupper())
    )


class Mentions:
    """Finds `names`, except as part of one of the `others`, as Ann is of Ann Lee."""

    def __init__(self, names: Sequence[str], others: Sequence[str]) -> None:
        self._names, self._others = list(map(_pattern, names)), list(map(_pattern, others))
        # `annleeholiday.jpg` hides where its words end, but hardly holds `annlee` by chance.
        full_names = (words for words in map(_words_of, [*names, *others]) if len(words) > 1)
        run_together = ("".join(words) for words in full_names)
        self._unmistakable = {n for n in run_together if n.isalpha() and len(n) >= _FEWEST_LETTERS}

    def _spans(self, patterns: list[re.Pattern[str]], path: str) -> list[tuple[int, int]]:
        folded = fold(path)
        # Where in `path` each character of `folded` came from.
        origin = [at for at, character in enumerate(path) for _ in _fold_character(character)]
        origin.append(len(path))
        spans = []
        for match in (match for pattern in patterns for match in pattern.finditer(folded)):
            span = origin[match.start()], origin[match.end()]
            if match[0] in self._unmistakable or not any(_is_inside_a_word(path, i) for i in span):
                spans.append(span)
        return spans

    def erased_from(self, path: str) -> str:
        """Replace each mention with `_`: `Ann` goes from `ann_7.jpg`, but not `Annual.jpg`."""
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
