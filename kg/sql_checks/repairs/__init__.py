"""Repair a query without an LLM.

Each repair edits the text as it was typed, so the rest keeps its layout and comments. A repair is made only when there
is just one thing that the user can have meant.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from data.errors import QueryError
from kg.schema.issues import select_errors
from kg.sql_checks.repairs import functions, names, syntax
from kg.sql_checks.repairs.edit import MAX_EDITS, Edit
from kg.sql_checks.validate import validate_sql
from kg.view import View

EditFinder = Callable[[str, View], Iterator[Edit]]

# Syntax comes first, because names can be resolved only in a query that parses.
EDIT_FINDERS: Sequence[EditFinder] = (
    syntax.remove_stray_commas,
    syntax.correct_keywords,
    names.correct_tables,
    names.correct_columns,
    functions.correct_functions,
)


class RepairedQuery(NamedTuple):
    """A valid query, and a description of each change that made it valid."""

    sql: str
    changes: list[str]


def repair_without_llm(sql: str, view: View) -> RepairedQuery | None:
    """Edit a query until it is valid. Return None if any of its errors has no certain repair."""
    changes: list[str] = []
    for _ in range(MAX_EDITS):
        if not select_errors(validate_sql(sql, view)):
            return RepairedQuery(sql, list(dict.fromkeys(changes)))
        edit = _find_next_edit(sql, view)
        if not edit:
            return None
        changes.append(edit.describe(sql))
        sql = edit.apply(sql)
    return None


def _find_next_edit(sql: str, view: View) -> Edit | None:
    for find_edits in EDIT_FINDERS:
        try:
            if edit := next(find_edits(sql, view), None):
                return edit
        except QueryError:  # This finder needs a query that parses, but a later one may not.
            continue
    return None
