"""Keeps the names and titles of a verified query true when a place takes another value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from data.sql.quoting import make_identifier
from kg.store.sections import SavedSection
from kg.taught.editable_sql import EditableSql, UnclearPlace
from kg.taught.places.values import has_words
from kg.text.tokens import split_words

_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class Rewording:
    """A marked text, and the one that takes its place."""

    old: str
    new: str
    other_names: tuple[str, ...] = ()
    """What else may name the old value, such as its code or its month."""

    @property
    def old_names(self) -> tuple[str, ...]:
        return self.old, *self.other_names


def rename_aliases(query: EditableSql, rewordings: Sequence[Rewording]) -> tuple[str, dict[str, str]]:
    """Return the SQL with no column named for an old value, and the new names by the old ones in lower case."""
    aliases = [alias.alias for alias in query.tree.find_all(exp.Alias)]
    aliases += [column.name for alias in query.tree.find_all(exp.TableAlias) for column in alias.columns]
    identifiers = list(query.tree.find_all(exp.Identifier))
    tables = query.view.find_referenced_tables(query.tree)
    stored = {table.name.lower() for table in tables}
    stored |= {column.name.lower() for table in tables for column in table.columns}
    names = {alias.lower(): name for alias in aliases if (name := _rename(alias, rewordings))}
    taken = stored | ({identifier.name.lower() for identifier in identifiers} - names.keys())
    for old, new in names.items():
        if old in stored or new in taken:
            raise UnclearPlace(f"The column `{old}` is named for a marked value. Give it another name.")
        taken.add(new)
    renamed = [node for node in identifiers if node.name.lower() in names]
    return query.rewrite([(node, make_identifier(names[node.name.lower()], query.dialect)) for node in renamed]), names


def reword_section(section: SavedSection, rewordings: Sequence[Rewording]) -> SavedSection:
    """Put the new values in a section's title, and drop whatever else was written about the old ones."""

    def is_outdated(text: str) -> bool:
        return any(has_words(text, name) for rewording in rewordings for name in rewording.old_names)

    title = section.title
    if rewordings:
        new_texts = {rewording.old.lower(): rewording.new for rewording in rewordings}
        marked = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, new_texts))})(?!\w)", re.IGNORECASE)
        is_kept = not is_outdated(marked.sub(" ", title))
        title = marked.sub(lambda match: new_texts.get(match[0].lower(), ""), title) if is_kept else ""
    return replace(
        section,
        title=title,
        explanation="" if is_outdated(section.explanation) else section.explanation,
        assumptions=tuple(text for text in section.assumptions if not is_outdated(text)),
    )


def _rename(alias: str, rewordings: Sequence[Rewording]) -> str:
    """Return an alias with the new values' words, or an empty text if it names no old one."""
    options = [(split_words(name), rewording) for rewording in rewordings for name in rewording.old_names]
    words = split_words(alias)
    renamed: list[str] = []
    previous = None
    while words:
        old, rewording = next((option for option in options if option[0] and _starts(words, option[0])), ([], None))
        if not rewording:
            renamed.append(words[0])
        elif rewording is not previous:
            renamed += split_words(rewording.new) or ["value"]
        previous = rewording
        words = words[len(old) or 1 :]
    return "_".join(renamed)[:_MAX_NAME_LENGTH] if renamed != split_words(alias) else ""


def _starts(words: list[str], start: list[str]) -> bool:
    return words[: len(start)] == start
