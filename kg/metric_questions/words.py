"""Splits a question into the words that the grammar works on."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kg.text.periods import NUMBER_WORDS
from kg.text.tokens import fold_text

Words = tuple[str, ...]

MAX_WORDS = 45
_WORD = re.compile(
    r"""\d{4}-\d\d(?:-\d\d)?(?![\w-])          # an ISO month or date
    | (?=[a-z-]*\d)(?=[\d-]*[a-z])\w+(?:-\w+)+ # a code, such as inv-1042
    | [$€£]?\d+(?:,\d{3})*(?:\.\d+)?(?:[km]|bn)?%?(?!\w)
    | '\w+ | [<>!]= | \w+ | \S""",
    re.VERBOSE,
)
_RESPELLINGS = (
    (re.compile(r":[a-z_][a-z_+-]*:|[\U0001f000-\U0001ffff\u2600-\u27bf\ufe0f]"), " "),  # Emoji.
    (re.compile(r"^\W*(?:good )?(?:morning|afternoon|evening)(?: all| team| folks)?\s*[,!.:–—-]"), " "),
    (re.compile(r"\bfor (?:the|my|our|a) (?:\w+ )?(?:meeting|deck|presentation|slides?|standup)\b"), " "),
    (re.compile(r"^\W*(?:no|nope|nah)\s*[,!.–—-]"), "actually "),  # A correction, and no negation.
    (re.compile(r"\b(is|are|was|were)n'?t\b"), r"\1 not"),
    (re.compile(r"\b(\d+)-?(day|week|month|quarter|year)"), r"\1 \2"),
    (re.compile(r"\b(day|week|month|quarter|year)-(over|on|to)-(?=\w)"), r"\1 \2 "),
    (re.compile(r"\b(q[1-4]|h[12])[-/]?(?=\d{4})"), r"\1 "),
    (re.compile(r"\b([dwmqy])/\1\b"), r"\1o\1"),
)
_NUMBER = re.compile(r"[$€£]?(?P<digits>[0-9][0-9,]{0,24}(?:\.[0-9]+)?)(?P<scale>[km]|bn)?(?P<percent>%)?")
_SCALES = {None: 1, "k": 10**3, "m": 10**6, "bn": 10**9, "thousand": 10**3, "million": 10**6, "billion": 10**9}


class Number(NamedTuple):
    value: int | float
    is_percent: bool = False


def split_words(text: str) -> Words:
    """Return the words and punctuation marks of a question, or nothing if it is too long to parse."""
    text = fold_text(text).replace("’", "'")
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    words = tuple(_WORD.findall(text.strip().rstrip("?!. ")))
    return words if len(words) <= MAX_WORDS else ()


def parse_number(words: Words) -> Number | None:
    """Parse "5", "five", "$1,200", "60k", "1.5 million", "42%", "42 percent" or "- 5"."""
    match words:
        case ("-", *rest) if number := parse_number(tuple(rest)):
            return Number(-number.value, number.is_percent)
        case (word,) if word in NUMBER_WORDS:
            return Number(NUMBER_WORDS.index(word) + 1)
        case (word,) if found := _NUMBER.fullmatch(word):
            value = round(float(found["digits"].replace(",", "")) * _SCALES[found["scale"]], 9)
            return Number(int(value) if value.is_integer() else value, bool(found["percent"]))
        case (word, "%" | "percent") if number := parse_number((word,)):
            return Number(number.value, is_percent=True)
        case (word, scale) if scale in _SCALES and (number := parse_number((word,))):
            return Number(round(number.value * _SCALES[scale]))
    return None


def strip_first(words: Words, optional: Collection[str]) -> Words:
    """Drop the first word if it is one of `optional`."""
    return words[1:] if words and words[0] in optional else words


def iter_splits(words: Words, separators: Collection[str]) -> Iterator[tuple[Words, Words]]:
    """Yield the words before and after each separator, from left to right. A leading separator does not count."""
    for index in range(1, len(words)):
        if words[index] in separators:
            yield words[:index], words[index + 1 :]


def can_be_name(words: Words) -> bool:
    """Return whether words can be looked up as a name. A lookup would drop a symbol that matters, such as % or /."""
    if not words or "-" in (words[0], words[-1]):
        return False
    return all(word.replace("-", "").replace("_", "").isalnum() or word == "-" for word in words)
