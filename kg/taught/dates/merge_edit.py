"""Carries a steward's edit of compiled SQL over to the SQL that is compiled for other days."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from sqlglot.tokenizer_core import TokenType

from data.dialects import Dialect
from data.sql.parsing import tokenize
from kg.taught.editable_sql import Splice

_OPERATORS = {">=", "<", ">", "<=", "="}
_DATE = re.compile(r"\d{4}-\d\d|\d{8}")
_MAX_WORDS_TO_OPERATOR = 3
"""As in `>= CAST (`."""


@dataclass(frozen=True)
class Merge:
    """How to bring edited SQL up to date with the compiler's."""

    splices: list[Splice]
    own_starts: set[int]
    """Where the words that the steward added or changed start in the edited SQL."""


@dataclass(frozen=True)
class _Word:
    """A token, or all the rows of a VALUES list."""

    key: str
    start: int
    end: int
    is_constant: bool

    @property
    def shape(self) -> str:
        return "?" if self.is_constant else self.key


def merge_edit(edited_sql: str, old_sql: str, new_sql: str, dialect: Dialect) -> Merge | None:
    """Find in the edit each part of `old_sql` that differs in `new_sql`. Returns None if the edit touches one.

    So it does if the edit changes one of the compiler's dates.
    """
    edited, old, new = (_split_words(sql, dialect) for sql in (edited_sql, old_sql, new_sql))
    matcher = SequenceMatcher(None, [word.key for word in old], [word.key for word in edited], autojunk=False)
    kept = {block.a + step: block.b + step for block in matcher.get_matching_blocks() for step in range(block.size)}
    if any(word.is_constant and _DATE.search(word.key) and at not in kept for at, word in enumerate(old)):
        return None
    own = [edited[position] for position in set(range(len(edited))).difference(kept.values())]
    own_keys = {word.key for word in own}
    splices = []
    for start, end, new_words in _iter_differences(old, new):
        first = _find_context_start(old, start)
        if first not in kept or any(kept.get(at) != kept[first] + at - first for at in range(first, end)):
            return None
        if any(not word.is_constant and "_" in word.key and word.key in own_keys for word in old[start:end]):
            return None  # The edit uses a column of the compiler's, which is about to mean something else.
        text = new_sql[new_words[0].start : new_words[-1].end] if new_words else ""
        if start == end:
            position = edited[kept[start - 1]].end
            splices.append((position, position, f" {text} "))
        else:
            is_swap = end - start == len(new_words) == 1
            splices.append((edited[kept[start]].start, edited[kept[end - 1]].end, text if is_swap else f" {text} "))
    return Merge(splices, {word.start for word in own})


def _iter_differences(old: list[_Word], new: list[_Word]) -> Iterator[tuple[int, int, list[_Word]]]:
    """Yield each stretch of `old` with the words that replace it. Constants pair by position, never by value."""
    matcher = SequenceMatcher(None, [word.shape for word in old], [word.shape for word in new], autojunk=False)
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield start, end, new[new_start:new_end]
            continue
        for position, word in enumerate(new[new_start:new_end], start):
            if word.key != old[position].key:
                yield position, position + 1, [word]


def _find_context_start(words: list[_Word], position: int) -> int:
    """Return the start of what gives a word its meaning: its comparison's operator, or else the word before."""
    before = range(position - 1, max(position - 1 - _MAX_WORDS_TO_OPERATOR, -1), -1)
    return next((at for at in before if words[at].key in _OPERATORS), position - 1)


def _split_words(sql: str, dialect: Dialect) -> list[_Word]:
    words: list[_Word] = []
    depth = None  # Of brackets, within a VALUES list.
    for token in tokenize(sql, dialect):
        kind = token.token_type
        key = repr(token.text) if kind == TokenType.STRING else token.text.lower()
        if depth is not None and (depth or kind in (TokenType.L_PAREN, TokenType.COMMA)):
            depth += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
            words[-1] = _Word(f"{words[-1].key} {key}", words[-1].start, token.end + 1, is_constant=True)
            continue
        depth = 0 if kind == TokenType.VALUES else None
        words.append(_Word(key, token.start, token.end + 1, kind in (TokenType.STRING, TokenType.NUMBER)))
    return words
