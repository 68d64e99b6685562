"""Splits a question into the words that the grammar works on."""

import re
from collections.abc import Collection, Iterator

from kg.text.normalize import strip_courtesies

Words = tuple[str, ...]

MAX_WORDS = 30
_WORD = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d+\.\d+|\w+|\S")
"""An ISO month or date, a decimal number, a word, or one punctuation mark."""


def split_words(text: str) -> Words:
    """Return the words and punctuation marks of a question, or nothing if it is too long to parse."""
    words = tuple(_WORD.findall(strip_courtesies(text)))
    return words if len(words) <= MAX_WORDS else ()


def strip_first(words: Words, optional: Collection[str]) -> Words:
    """Drop the first word if it is one of `optional`."""
    return words[1:] if words and words[0] in optional else words


def iter_splits(words: Words, separators: Collection[str]) -> Iterator[tuple[Words, Words]]:
    """Yield the words before and after each separator, from left to right. A leading separator does not count."""
    for index in range(1, len(words)):
        if words[index] in separators:
            yield words[:index], words[index + 1 :]


def iter_prefixes(words: Words) -> Iterator[tuple[Words, Words]]:
    """Yield each non-empty prefix with the words after it, the longest prefix first."""
    for end in range(len(words), 0, -1):
        yield words[:end], words[end:]


def can_be_name(words: Words) -> bool:
    """Return whether words can be looked up as a name. A lookup would drop a symbol that matters, such as % or /."""
    if not words or "-" in (words[0], words[-1]):
        return False
    return all(word[0].isalnum() or word == "-" for word in words)
