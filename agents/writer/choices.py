"""Finds where a later section is limited to a value that the first one chose, such as the fastest-growing store.

The query holds only the value, so it does not follow when the first section is run again and names another.
"""

import re
from collections.abc import Iterator

from sqlglot import exp

from agents.core.answer import QueryResult
from agents.results.formatting import format_heading, format_label, is_label_number, is_number
from data.results import Cell
from data.warehouse import Warehouse
from kg.schema.issues import Issue
from kg.store.sections import Choice, Lead
from kg.text.tokens import split_words

_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ T]00:00:00.*")


def find_choices(question: str, first: QueryResult, later: QueryResult, warehouse: Warehouse) -> tuple[Choice, ...]:
    """Return the first section's values that a later one names, unless the question or the first query does too."""
    given = _list_constants(first, warehouse)
    constants = _list_constants(later, warehouse) - given
    title = "" if later.metric_query else later.subject  # Its SQL may have only the key of what the title names.
    rows = _list_rows(first)
    choices = []
    for position, column in enumerate(first.columns):
        if _holds_figures(first, position):
            continue
        values = tuple(
            value
            for value in dict.fromkeys(_to_text(row[position]) for row in rows if row[position] is not None)
            if (value.casefold() in constants or _mentions(title, value))
            and value.casefold() not in given
            and not _mentions(question, value)
        )
        if values:
            choices.append(Choice(column.name, values, _find_leads(first, position, values, warehouse)))
    named = [choice for choice in choices if not all(value.isdecimal() for value in choice.values)]
    return tuple(named or choices)


def describe_fixed_values(choice: Choice) -> str:
    """Return the end of a sentence which says that a section does not follow the first."""
    return f"stays fixed on {_join(choice.values)}, which the first section named when the question was first asked."


def check_choice(choice: Choice, first: QueryResult, title: str) -> Issue | None:
    """Warn if the first section's fresh result no longer singles out the values to which a section is limited."""
    position = _find_position(first, choice.column)
    chosen = _join(choice.values)
    advice = "For another, ask about it by name."
    if position is not None:
        for lead in choice.leads:
            leaders = _list_leaders(first, position, lead, len(choice.values))
            if leaders and not leaders.keys() >= set(choice.values):
                names = [format_label(cell, first.columns[position], first.year_start) for cell in leaders.values()]
                text = (
                    f"The first section now has {_join(names[: len(choice.values)])} {_describe_lead(lead)}, "
                    f"but “{title}” is still about {chosen}. {advice}"
                )
                return Issue("warning", "outdated_choice", text)
    if not first.result or {_to_text(cell) for row in _list_rows(first) for cell in row} >= set(choice.values):
        return None
    text = f"The first section no longer names {chosen}, but “{title}” is still about {chosen}. {advice}"
    return Issue("warning", "outdated_choice", text)


def _list_constants(query: QueryResult, warehouse: Warehouse) -> set[str]:
    """Return the values that a query's conditions name."""
    if query.metric_query:
        values = [value for condition in query.metric_query.conditions for value in condition.values]
        has_fixed_period = bool(re.search(r"\d{4}", query.metric_query.period))
        starts = [query.period.start] if has_fixed_period and query.period else []
        return {str(value).casefold() for value in [*values, *starts]}
    literals = warehouse.parse(query.sql).find_all(exp.Literal) if query.sql else ()
    return {_to_text(literal.name).strip("%").casefold() for literal in literals if _selects_rows(literal)}


def _selects_rows(literal: exp.Literal) -> bool:
    """Return whether a literal is in a condition. A number that is only a bound, as in `total > 1`, names nothing."""
    return (
        bool(literal.find_ancestor(exp.Predicate)) if literal.is_string else isinstance(literal.parent, exp.EQ | exp.In)
    )


def _find_leads(first: QueryResult, position: int, values: tuple[str, ...], warehouse: Warehouse) -> tuple[Lead, ...]:
    """Return how the values stand out. Unless the query ranks its rows, any figure may be why they were chosen."""

    def holds(lead: Lead) -> bool:
        return _list_leaders(first, position, lead, len(values)).keys() >= set(values)

    if _is_ranked(first, warehouse) and holds(Lead()):
        return (Lead(),)
    return tuple(filter(holds, _iter_figure_leads(first)))


def _iter_figure_leads(query: QueryResult) -> Iterator[Lead]:
    for position, column in enumerate(query.columns):
        may_decide = column.role == "change" if query.is_change_analysis else column.role != "previous"
        if may_decide and _holds_figures(query, position):
            yield Lead(column.name)
            yield Lead(column.name, is_lowest=True)


def _is_ranked(query: QueryResult, warehouse: Warehouse) -> bool:
    """Return whether a query asks for the top rows. An ascending order alone may be only alphabetical."""
    if query.metric_query:
        return bool(query.metric_query.order or query.metric_query.limit) and not query.is_change_analysis
    if len(_list_rows(query)) == 1 or not query.sql:
        return True
    tree = warehouse.parse(query.sql)
    order = tree.args.get("order")
    return bool(order and (tree.args.get("limit") or order.expressions[0].args.get("desc")))


def _list_leaders(query: QueryResult, position: int, lead: Lead, count: int) -> dict[str, Cell]:
    """Return the `count` leading values of a column and any that tie with them, by their text."""
    rows = [row for row in _list_rows(query) if row[position] is not None]
    if not lead.column:
        ranked = [(float(rank), row[position]) for rank, row in enumerate(rows)]
    elif (by := _find_position(query, lead.column)) is not None:
        sign = 1 if lead.is_lowest else -1
        ranked = [(sign * float(figure), row[position]) for row in rows if is_number(figure := row[by])]
    else:
        return {}
    leaders: dict[str, Cell] = {}
    last_rank = None
    for rank, cell in sorted(ranked, key=lambda entry: entry[0]):
        if len(leaders) >= count and rank != last_rank:
            break
        leaders[_to_text(cell)] = cell
        last_rank = rank
    return leaders


def _describe_lead(lead: Lead) -> str:
    if not lead.column:
        return "at the top"
    return f"with the {'lowest' if lead.is_lowest else 'highest'} {format_heading(lead.column).lower()}"


def _list_rows(query: QueryResult) -> list[list[Cell]]:
    rows = query.result.rows if query.result else []
    return rows[:-1] if query.is_change_analysis else rows


def _holds_figures(query: QueryResult, position: int) -> bool:
    column = query.columns[position]
    cells = (row[position] for row in _list_rows(query))
    return not column.is_group_key and any(is_number(cell) and not is_label_number(cell, column.name) for cell in cells)


def _find_position(query: QueryResult, column_name: str) -> int | None:
    return next((position for position, column in enumerate(query.columns) if column.name == column_name), None)


def _to_text(cell: Cell) -> str:
    return _MIDNIGHT.sub("", str(cell))


def _mentions(text: str, value: str) -> bool:
    words = " ".join(split_words(value))
    return bool(words) and f" {words} " in f" {' '.join(split_words(text))} "


def _join(values: tuple[str, ...] | list[str]) -> str:
    *others, last = values
    return f"{', '.join(others)} and {last}" if others else last
