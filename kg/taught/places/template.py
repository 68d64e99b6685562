"""Compares an asked question with a verified one that has marked places, word by word."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from kg.text.normalize import MARKED_PLACE, normalize_question, normalize_question_cached
from kg.text.periods import Calendar
from kg.text.tokens import fold_text

Words = tuple[str, ...]

MAX_PLACE_WORDS = 16
MAX_READINGS = 200
_PLACE_WORD = "_marked_place_"
_PREPOSITIONS = ("in", "on", "for", "during", "over")
_TOKEN = re.compile(r"\w+(?:[.,]\d+)*|[^\w\s,]")


@lru_cache(maxsize=20_000)
def split_template(question: str) -> tuple[Words, ...]:
    """Return the meaningful words before, between and after a question's marked places."""
    parts: list[list[str]] = [[]]
    for word in normalize_question(MARKED_PLACE.sub(f" {_PLACE_WORD} ", question)):
        if word == _PLACE_WORD:
            parts.append([])
        else:
            parts[-1].append(word)
    return tuple(map(tuple, parts))


def iter_readings(question: str, asked: str, calendar: Calendar) -> Iterator[tuple[Words, ...]]:
    """Yield each way to share the asked words among the places, such that all other words are the template's."""
    parts = list(split_template(question))
    for position, text in enumerate(MARKED_PLACE.findall(question)):
        before = parts[position][-1] if parts[position] else ""
        if before in _PREPOSITIONS and read_period(f"{before} {text}", calendar):
            parts[position] = parts[position][:-1]
    yield from _iter_splits(parts, normalize_question_cached(asked))


def read_period(text: str, calendar: Calendar) -> str:
    """Return the phrase of the period that a text names, without a preposition. It is empty if there is none."""
    words = [word for word in text.lower().split() if word != "the"]
    if words and words[0] in _PREPOSITIONS and (words[0] != "over" or not words[-1].isdigit()):
        words = words[1:]
    phrase = " ".join(words)
    return phrase if calendar.parse_period(phrase) else ""


def list_spellings(words: Words, asked: str) -> list[str]:
    """Return the stretches of a question that have these meaningful words, with and without an article."""
    asked = unicodedata.normalize("NFC", asked)
    tokens = list(_TOKEN.finditer(asked))
    spellings = []
    for first, start in enumerate(tokens):
        found: list[str] = []
        for end in tokens[first:]:
            folded = _TOKEN.findall(fold_text(end[0]).replace("’", "'"))
            found += [word for word in folded if word not in ("the", "our")]
            if tuple(found) != words[: len(found)]:
                break
            if len(found) == len(words):
                spellings.append(asked[start.start() : end.end()])
    return spellings


def _iter_splits(parts: list[Words], words: Words) -> Iterator[tuple[Words, ...]]:
    first, *others = parts
    if words[: len(first)] != first:
        return
    rest = words[len(first) :]
    if not others:
        if not rest:
            yield ()
        return
    if len(rest) > sum(len(part) + MAX_PLACE_WORDS for part in others):
        return
    for length in range(1, min(len(rest), MAX_PLACE_WORDS) + 1):
        for later in _iter_splits(others, rest[length:]):
            yield (rest[:length], *later)
