"""One edit of a query's text, and the test of whether a typed name is a misspelling of a known one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import OSA

from kg.text.tokens import name_to_phrase

MIN_NAME_LENGTH = 4
"""A shorter name is one typo away from too many others."""


@dataclass(frozen=True)
class Edit:
    """Replaces `sql[start:end]`. `reason` says why or, for a removal, what is removed."""

    start: int
    end: int
    replacement: str
    reason: str
    summary: str = ""
    """What changes, for an edit that spans much text and keeps most of it."""

    def apply(self, sql: str) -> str:
        return sql[: self.start] + self.replacement + sql[self.end :]

    def describe(self, sql: str) -> str:
        """Tell the user what this edit does to `sql`."""
        if not self.replacement:
            return f"Removed {self.reason}"
        change = self.summary or f"`{sql[self.start : self.end]}` → `{self.replacement}`"
        return f"{change}: {self.reason}"


def apply_edits(sql: str, edits: Sequence[Edit]) -> tuple[str, list[str]]:
    """Apply edits that are in order and do not overlap. Return the new text, and a line for each distinct change."""
    changes = list(dict.fromkeys(edit.describe(sql) for edit in edits))
    for edit in reversed(edits):
        sql = edit.apply(sql)
    return sql, changes


def find_only_similar_name(typed: str, known_names: Iterable[str]) -> str | None:
    """Return the known name that `typed` is a misspelling of, or None unless there is exactly one."""
    similar = {
        name.lower(): name for name in known_names if name.lower() != typed.lower() and is_similar_name(typed, name)
    }
    return next(iter(similar.values())) if len(similar) == 1 else None


def is_similar_name(typed: str, known: str) -> bool:
    """Return whether two names are at most one typo apart, or are the same words in another form.

    Different digits make a different name: `total2` is not a misspelling of `total`.
    """
    if _extract_digits(typed) != _extract_digits(known):
        return False
    if len(known) >= MIN_NAME_LENGTH and OSA.distance(typed.lower(), known.lower(), score_cutoff=1) <= 1:
        return True
    return "".join(name_to_phrase(typed)) == "".join(name_to_phrase(known))


def _extract_digits(name: str) -> list[str]:
    return [character for character in name if character.isdigit()]
