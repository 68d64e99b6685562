"""Recognize what programs and people write in a cell that has no value."""

import re

from kg.text.tokens import split_words

YES_WORDS = {"1", "1.0", "t", "true", "x", "y", "yes", "✓", "✔", "✅"}

_NULL = re.compile(r"\\N|NULL|null|[(<\[](null|NULL|NA)[)>\]]|NaN|nan|NaT|None|#N/A|#[A-Z]+(/0)?[!?]")
_NO_PHRASES = {"", "0", "0 0", "f", "false", "n", "n a", "n d", "na", "nan", "nil", "no", "no one"}
_NO_PHRASES |= {"blank", "empty", "error", "missing", "open", "undefined", "unset", "xxx", "t b d", "to do"}
_NO_WORDS = {"nobody", "none", "not", "null", "unassigned", "unchecked", "unknown", "unreviewed", "unverified"}
_NO_WORDS |= {"awaiting", "draft", "fixme", "needs", "pending", "rejected", "tba", "tbc", "tbd", "todo", "wip"}
"""One of these anywhere in a cell makes it a no, as in "TODO: ask Dana"."""
_NO_OPENINGS = (["to", "be"], ["to", "verify"], ["in", "review"], ["in", "progress"], ["under", "review"])


def is_null(text: str) -> bool:
    """Return whether a cell holds what a database, a data frame or a spreadsheet writes for a missing value."""
    return bool(_NULL.fullmatch(text))


def means_no(text: str) -> bool:
    """Return whether a cell says "no" or "not yet", or holds only a mark such as "?"."""
    if text in YES_WORDS:
        return False
    words = split_words(text.lower())
    return is_null(text) or " ".join(words) in _NO_PHRASES or words[:2] in _NO_OPENINGS or bool(_NO_WORDS & set(words))
