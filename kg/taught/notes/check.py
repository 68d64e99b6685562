"""Tell whether a query keeps out the rows that a note rules out, without a model and without running it."""

import math
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from itertools import pairwise, product
from typing import Literal

from sqlglot import exp

from data.errors import QueryError
from data.sql.parsing import find_table_references, parse
from kg.schema.tables import KnownTable
from kg.sql_checks.rules.lineage import LineageTooLong
from kg.store.glossary import Definition
from kg.taught.notes.partial_values import (
    FALSE,
    TRUE,
    Cell,
    Possible,
    Unnamed,
    evaluate,
    exactly,
    read_constant,
    read_number,
)
from kg.taught.notes.row_flow import RowFlow
from kg.taught.notes.rows import RowPhrases, get_stored_kind
from kg.taught.notes.rules import Rule, may_state_rule, read_rules
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import WITHHELD_MEANING, View

Verdict = Literal["followed", "ignored", "unknown"]
Row = dict[str, Cell]

MAX_TRIAL_ROWS = 500


def check_note(note: Definition, sql: str, view: View) -> Verdict:
    """Return whether a query follows a note that `find_query_notes` gave for it.

    It is "followed" if all of the note's rules were read, and the result is that of a table without the rows that
    they rule out. It is "ignored" if such rows can change the result.
    """
    try:
        tree = view.warehouse.parse(sql).copy()
        verdicts = {_check_table(note, tree, table, column, view) for table, column in _find_subjects(note, tree, view)}
    except (QueryError, LineageTooLong, RecursionError):
        return "unknown"
    return verdicts.pop() if len(verdicts) == 1 else "unknown"


def bears_on(note: Definition, sql: str, view: View) -> bool:
    """Return False only for a note that states no rule about rows, on a column that the query does not read."""
    if note.meaning == WITHHELD_MEANING or may_state_rule(note.meaning):
        return True
    try:
        tree = view.warehouse.parse(sql)
    except QueryError:
        return True
    columns = {column.lower() for _, column in _find_subjects(note, tree, view)}
    has_star = any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star, exp.Columns))
    if not columns or "" in columns or has_star or any(join.method for join in tree.find_all(exp.Join)):
        return True
    return any(name.name.lower() in columns for name in tree.find_all(exp.Identifier))


def _find_subjects(note: Definition, tree: exp.Expr, view: View) -> list[tuple[KnownTable, str]]:
    """Return each table of the query that a note is on, with the column that it is on, or else an empty name."""
    term = note.term.lower()
    subjects = []
    for table in view.find_referenced_tables(tree):
        label = table.label.lower()
        if note.table and note.table.lower() != label:
            continue
        if term == label or normalize_phrase(note.term) == name_to_phrase(table.name):
            subjects.append((table, ""))
        elif column := table.find_column(term.removeprefix(f"{label}.")):
            subjects.append((table, column.name))
        elif note.table:
            subjects.append((table, ""))
    return subjects


def _check_table(note: Definition, tree: exp.Expr, table: KnownTable, column: str, view: View) -> Verdict:
    reading = read_rules(note.meaning, RowPhrases(table, column, view))
    if not reading.rules or _has_unfollowed_syntax(tree):
        return "unknown"
    flow = RowFlow(tree, table, view)
    verdicts = {_check_rule(rule, tree, table, flow, view) for rule in reading.rules}
    if "ignored" in verdicts:
        return "ignored"
    if verdicts != {"followed"} or not reading.is_complete:
        return "unknown"
    for reference in find_table_references(tree):
        source = view.lookup_table(reference.db, reference.name)
        if not source or _may_be_built_from(source, table, view):
            return "unknown"
        if source.id == table.id and id(reference) not in flow.followed_reads:
            return "unknown"
    return "followed"


def _has_unfollowed_syntax(tree: exp.Expr) -> bool:
    return bool(
        tree.find(exp.Pivot, exp.Columns, exp.Lateral, exp.TableSample)
        or any(star.args.get("rename") for star in tree.find_all(exp.Star))
        or any(not isinstance(join.parent, exp.Select) for join in tree.find_all(exp.Join))
        or any(query.args.get("limit") or query.args.get("offset") for query in tree.find_all(exp.Subquery))
    )


def _check_rule(rule: Rule, tree: exp.Expr, table: KnownTable, flow: RowFlow, view: View) -> Verdict:
    rows = _list_ruled_out_rows(rule, tree, table)
    if not rows:
        return "unknown"
    likely = [row for row in rows if _is_likely(row, rule, table)] or rows
    verdict: Verdict = "followed"
    for row in rows:
        traces = flow.follow(row)
        if row in likely and any(trace.is_certain for trace in traces):
            return "unknown" if _may_be_filtered_at_source(table, row, view) else "ignored"
        if traces:
            verdict = "unknown"
    return verdict


def _list_ruled_out_rows(rule: Rule, tree: exp.Expr, table: KnownTable) -> list[Row]:
    """Return a row for each way in which the rows that are ruled out can compare with the constants.

    There are none if the rule cannot be evaluated.
    """
    names = sorted({column.name.lower() for column in rule.condition.find_all(exp.Column)})
    constants = _list_constants(rule.condition) | _list_constants(tree)
    cells = [_list_trial_cells(table, name, constants) for name in names]
    rows = []
    for count, combination in enumerate(product(*cells)):
        row = dict(zip(names, combination, strict=True))
        truths = evaluate(rule.condition, partial(_look_up, row)).truths
        if len(truths) > 1 or count > MAX_TRIAL_ROWS * 20:
            return []
        if (True in truths) == rule.is_exclusion:
            rows.append(row)
    return rows if len(rows) <= MAX_TRIAL_ROWS else []


def _look_up(row: Row, column: exp.Column) -> Possible:
    return exactly(row[column.name.lower()])


def _list_constants(tree: exp.Expr) -> set[Cell]:
    constants = (read_constant(node) for node in tree.find_all(exp.Literal, exp.Neg))
    return {cell for constant in constants if constant for cell in constant.cells}


def _list_trial_cells(table: KnownTable, name: str, constants: set[Cell]) -> list[Cell]:
    """Return NULL, each constant that a column can hold, and a value from each range between them."""
    column = table.find_column(name)
    kind = get_stored_kind(table, name)
    if kind == "flag":
        return [None, FALSE, TRUE]
    if kind not in ("text", "number") or not column:
        return [None, Unnamed.FILLED]
    profile = table.profiles.get(column.name)
    stored = profile.values if profile else []
    if kind == "text":
        return [None, Unnamed.OTHER, *sorted({*stored, *(cell for cell in constants if isinstance(cell, str))})]
    constants = constants | {read_number(value) for value in stored}
    numbers = sorted({FALSE, TRUE, *(cell for cell in constants if isinstance(cell, Decimal))})
    if "INT" in column.type.upper():
        return [None, *sorted({Decimal(math.floor(number) + step) for number in numbers for step in (-1, 0, 1)})]
    return [None, numbers[0] - 1, *numbers, *((low + high) / 2 for low, high in pairwise(numbers)), numbers[-1] + 1]


def _is_likely(row: Row, rule: Rule, table: KnownTable) -> bool:
    """Return whether the table may hold such a row by its profile, and the note's author surely meant it."""
    named = _list_constants(rule.condition)
    for name, cell in row.items():
        column = table.find_column(name)
        profile = table.profiles.get(column.name) if column else None
        if cell is None:
            if rule.condition.find(exp.NEQ, exp.Not) or (profile and profile.filled == table.rows):
                return False
        elif profile and cell not in named and not _may_hold(cell, profile.values, profile.span):
            return False
    return True


def _may_hold(cell: Cell, values: list[str], span: list[str]) -> bool:
    if isinstance(cell, Decimal):
        numbers = [number for text in values or span if (number := read_number(text)) is not None]
        return not numbers or (cell in numbers if values else min(numbers) <= cell <= max(numbers))
    return not values or cell in values


def _may_be_filtered_at_source(table: KnownTable, names: Iterable[str], view: View) -> bool:
    """Return whether the SQL that makes a view or a model has a filter on one of these columns."""
    sql = view.find_defining_sql(table)
    try:
        filters = list(parse(sql, view.warehouse.dialect).find_all(exp.Where)) if sql else []
    except QueryError:
        return False
    return any(column.name.lower() in names for where in filters for column in where.find_all(exp.Column))


def _may_be_built_from(reader: KnownTable, table: KnownTable, view: View) -> bool:
    """Return whether another table is a view that may read the table's rows, directly or through other views."""
    pending, seen = [reader], {table.id}
    while pending:
        source = pending.pop()
        if source.id not in seen and source.definition:
            seen.add(source.id)
            statement = parse(source.definition, view.warehouse.dialect)
            if any(read.name.lower() == table.name.lower() for read in statement.find_all(exp.Table)):
                return True
            pending += view.find_referenced_tables(statement)
    return False
