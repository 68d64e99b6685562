"""Recognize from names and their order what may be a renamed column or table. A catalog does not say."""

from collections.abc import Collection, Sequence

from kg.text.tokens import split_words

_COPY_WORDS = {
    *("archive", "archived", "backup", "bak", "copy", "deprecated", "former", "legacy", "new", "old"),
    *("orig", "original", "prev", "previous", "raw", "temp", "tmp", "v"),
}
MIN_KEPT_SHARE = 2 / 3
"""A renamed table keeps at least this share of its visible columns."""


def find_displaced_columns(before: Sequence[str], now: Sequence[str], hidden: Collection[str]) -> set[str]:
    """Return the new columns that may be a hidden one, although its name is still in use.

    A renamed column keeps its place, while the one that takes over its name is added at the end.
    """
    new = [column for column in now if column not in before]
    kept = {column for column in before if column in now and column not in hidden}
    displaced = set()
    for name in set(hidden).intersection(before, now):
        displaced |= {column for column in new if _is_named_like_copy(column, name)}
        earlier = now[: now.index(name)]
        if kept.issubset(earlier):
            place = kept.intersection(before[: before.index(name)])
            displaced |= {
                column for column in new if column in earlier and kept.intersection(now[: now.index(column)]) == place
            }
    return displaced


def may_be_same_table(before: Collection[str], now: Collection[str], hidden: Collection[str]) -> bool:
    """Return whether a new table has most visible columns of one that is gone, and is not mostly something else."""
    visible = set(before).difference(hidden)
    kept = visible.intersection(now)
    return len(kept) >= MIN_KEPT_SHARE * len(visible) and len(now) <= len(before) + len(kept)


def _is_named_like_copy(column: str, original: str) -> bool:
    """Return whether a name is another's with only a mark such as "old" or "v2" added."""
    if original not in column:
        return False
    added = (word.rstrip("0123456789") for word in split_words(column.replace(original, " ", 1)))
    return all(not word or word in _COPY_WORDS for word in added)
