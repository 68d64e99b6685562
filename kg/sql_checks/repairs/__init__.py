"""Repair a query without an LLM.

Each repair edits the text as it was typed, so the rest keeps its layout and comments. A repair is made only when there
is just one thing that the user can have meant.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from data.errors import QueryError
from kg.schema.issues import select_errors
from kg.sql_checks.repairs import foreign_syntax, functions, names, spelling, syntax
from kg.sql_checks.repairs.edit import Edit, apply_edits
from kg.sql_checks.repairs.quoted_text import TEXT_REASON, quote_stored_values
from kg.sql_checks.validate import validate_sql
from kg.view import View

MAX_REPAIRS = 30

EditFinder = Callable[[str, View], Iterator[Edit]]

# Syntax comes first, because names can be resolved only in a query that parses.
EDIT_FINDERS: Sequence[EditFinder] = (
    foreign_syntax.replace_top,
    syntax.remove_client_command,
    syntax.remove_stray_commas,
    syntax.correct_keywords,
    foreign_syntax.requote_misquoted_names,
    spelling.quote_reserved_names,
    spelling.correct_letter_case,
    names.correct_tables,
    names.correct_columns,
    functions.correct_functions,
)


class RepairedQuery(NamedTuple):
    """A query after the repairs that are certain, and a description of each."""

    sql: str
    changes: list[str]
    is_valid: bool


def repair_without_llm(sql: str, view: View) -> RepairedQuery:
    """Edit a query until it is valid, or until none of its errors has a certain repair."""
    requoted, changes = apply_edits(sql, foreign_syntax.requote_names(sql, view))
    repaired = _edit_until_valid(requoted, changes, sql, view)
    if changes and not repaired.is_valid and _is_valid(sql, view):  # Its square brackets were lists after all.
        return RepairedQuery(sql, [], is_valid=True)
    if repaired.is_valid and puts_text_in_double_quotes(sql, repaired.changes):
        edits = [edit for edit in quote_stored_values(repaired.sql, view) if _keeps_names(edit, repaired.sql, sql)]
        quoted, changes = apply_edits(repaired.sql, edits)
        return _edit_until_valid(quoted, [*repaired.changes, *changes], sql, view)
    return repaired


def puts_text_in_double_quotes(typed: str, changes: list[str]) -> bool:
    """Return whether a query uses double quotes for text: it was repaired for that, or its names are in backticks."""
    return ('"' in typed and foreign_syntax.has_backticked_names(typed)) or any(
        change.endswith(TEXT_REASON) for change in changes
    )


def _edit_until_valid(sql: str, changes: list[str], typed: str, view: View) -> RepairedQuery:
    is_valid = _is_valid(sql, view)
    for _ in range(MAX_REPAIRS):
        if is_valid or not (edit := _find_next_edit(sql, typed, view)):
            break
        changes = [*changes, edit.describe(sql)]
        sql = edit.apply(sql)
        is_valid = _is_valid(sql, view)
    return RepairedQuery(sql, list(dict.fromkeys(changes)), is_valid)


def _is_valid(sql: str, view: View) -> bool:
    return not select_errors(validate_sql(sql, view))


def _keeps_names(edit: Edit, sql: str, typed: str) -> bool:
    """Return False if an edit makes text of a name that was typed in backticks or square brackets."""
    return edit.reason != TEXT_REASON or sql[edit.start : edit.end] in typed


def _find_next_edit(sql: str, typed: str, view: View) -> Edit | None:
    for find_edits in EDIT_FINDERS:
        try:
            for edit in find_edits(sql, view):
                if _keeps_names(edit, sql, typed):
                    return edit
        except QueryError:  # This finder needs a query that parses, but a later one may not.
            continue
    return None
