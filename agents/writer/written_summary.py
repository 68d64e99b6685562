"""Answers with SQL that was saved or verified, with the units and dates that can be read from it for certain."""

from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.results.periods import format_dates, parse_first_day
from agents.subtasks.summarizer import summarize_from_template
from agents.writer.result_units import describe_amount, find_amount_units
from data.errors import QueryError, QueryTimeout
from data.results import Cell
from kg.schema.tables import KnownTable, classify_column
from kg.semantic.columns import OutputColumn
from kg.semantic.spec import GRAINS
from kg.text.periods import Period
from kg.view import View

Bound = tuple[type[exp.Expr], exp.Expr]
"""A comparison, and the constant on its right."""


def answer_with_written_query(query: QueryResult, run: RunContext) -> Answer:
    """Summarize a query that has run. Only a single SELECT over stored tables gains units and dates."""
    assert query.sql
    assert query.result
    tree = run.view.warehouse.parse(query.sql)
    period = None
    if isinstance(tree, exp.Select) and len(list(tree.find_all(exp.Select))) == 1:
        tables = run.view.find_referenced_tables(tree)
        if len(tree.selects) == len(query.columns) and not tree.is_star:
            outputs = zip(query.columns, tree.selects, strict=True)
            columns = [_describe_column(column, output.unalias(), tables, run.view) for column, output in outputs]
            query = replace(query, columns=columns, year_start=run.calendar.year_start)
        period = _find_period(tree, tables, run)
    assert query.result
    summary = summarize_from_template(tree, query.result, query.columns, run)
    if period:
        dates = format_dates(period)
        summary = f"{dates[0].upper()}{dates[1:]}. {summary}"
    return Answer.from_query("answered", summary, query)


def _describe_column(column: OutputColumn, output: exp.Expr, tables: list[KnownTable], view: View) -> OutputColumn:
    """Give a truncated date its grain, and an amount the unit of the metric that aggregates the same thing."""
    inner = output.this if isinstance(output, exp.Cast) else output
    if isinstance(inner, exp.DateTrunc | exp.TimestampTrunc) and inner.text("unit").lower() in GRAINS:
        return replace(column, grain=inner.text("unit").lower())
    owners = {table.label for node in output.find_all(exp.Column) for table in _find_owners(node, tables)}
    if column.unit or len(owners) != 1:
        return column
    return replace(column, unit=find_amount_units(owners.pop(), view).get(describe_amount(output), ""))


def _find_owners(column: exp.Column, tables: list[KnownTable]) -> list[KnownTable]:
    """Return the tables that a column may belong to."""
    select = column.find_ancestor(exp.Select)
    sources = select.find_all(exp.Table) if select else []
    names = {source.name.lower() for source in sources if column.table.lower() in ("", source.alias_or_name.lower())}
    return [table for table in tables if table.name.lower() in names and table.find_column(column.name)]


def _find_period(select: exp.Select, tables: list[KnownTable], run: RunContext) -> Period | None:
    """Return the days to which the WHERE clause limits a time, if the query has no other condition on a time."""
    where = select.args.get("where")
    tested = [
        column
        for column in select.find_all(exp.Column)
        if column.find_ancestor(exp.Predicate) and _find_time_kind(column, tables)
    ]
    if not where or len(set(tested)) != 1:
        return None
    conditions = list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this.unnest()]
    bounds: list[Bound] = []
    for column in tested:
        test = column.parent
        if not test or test.this is not column or not any(test is condition for condition in conditions):
            return None
        if isinstance(test, exp.Between):
            bounds += [(exp.GTE, test.args["low"]), (exp.LTE, test.args["high"])]
        else:
            bounds.append((type(test), test.expression))
    operators = [operator for operator, _ in bounds]
    # On a time of day, only >= and < cut at midnight.
    allowed = {exp.GTE, exp.LT, exp.LTE} if _find_time_kind(tested[0], tables) == "date" else {exp.GTE, exp.LT}
    if not allowed.issuperset(operators) or len({operator is exp.GTE for operator in operators}) < len(bounds):
        return None
    days = [parse_first_day(cell) for cell in _evaluate([constant for _, constant in bounds], run)]
    if not all(days):
        return None
    ends = {operator: day for operator, day in zip(operators, days, strict=True) if day}
    period = Period(ends.get(exp.GTE), ends[exp.LTE] + timedelta(days=1) if exp.LTE in ends else ends.get(exp.LT))
    return None if period.start and period.end and period.start >= period.end else period


def _find_time_kind(column: exp.Column, tables: list[KnownTable]) -> str:
    """Return "date" for a column of days, "time" for any other that holds times, and otherwise nothing."""
    for table in _find_owners(column, tables):
        stored = table.find_column(column.name)
        profile = table.profiles.get(stored.name) if stored else None
        if stored and (classify_column(stored) == "time" or (profile and profile.kind == "time")):
            return "date" if stored.type.lower() == "date" else "time"
    return ""


def _evaluate(constants: list[exp.Expr], run: RunContext) -> list[Cell]:
    """Return the constants' values. Those such as "the first of last month" are left to the warehouse."""
    unknown: list[Cell] = [None] * len(constants)
    if any(constant.find(exp.Column) for constant in constants):
        return unknown
    literals = [constant.this if isinstance(constant, exp.Cast) else constant for constant in constants]
    if all(literal.is_string for literal in literals):
        return [literal.name for literal in literals]
    select = exp.select(*(exp.alias_(constant, f"bound_{number}") for number, constant in enumerate(constants)))
    try:
        return run.view.run(select.sql(run.view.warehouse.dialect.name)).rows[0]
    except (QueryError, QueryTimeout):
        return unknown
