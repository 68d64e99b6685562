"""What one part of a question adds to a metric query, and how such parts combine."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from kg.semantic.query import Condition, MetricQuery
from kg.text.periods import Calendar

PREVIOUS_UNIT = re.compile(r"(?:previous|prior) (\w+)|(\w+) before")
"""A period named relative to the query's own, as in "previous month" or "year before"."""


@dataclass(frozen=True)
class Clause:
    """One reading of a part of a question, such as "by country" or "last month"."""

    dimensions: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    filters: tuple[str, ...] = ()
    period: str | None = None
    grain: str | None = None
    compared_to: str | None = None
    remarks: tuple[str, ...] = ()
    """Notes for the asker on how the words were read."""
    terms: tuple[str, ...] = ()
    """The glossary terms that the reading relies on."""
    is_certain: bool = True
    may_mean_list: bool = False
    """Whether it could ask for rows instead of groups, as "tracks by name" could ask for a sorted list."""


def merge_clauses(clauses: Sequence[Clause]) -> Clause:
    """Combine clauses, of which at most one may have a period, one a grain and one a comparison."""
    return Clause(
        dimensions=tuple(name for clause in clauses for name in clause.dimensions),
        conditions=tuple(condition for clause in clauses for condition in clause.conditions),
        filters=tuple(name for clause in clauses for name in clause.filters),
        period=next((clause.period for clause in clauses if clause.period), None),
        grain=next((clause.grain for clause in clauses if clause.grain), None),
        compared_to=next((clause.compared_to for clause in clauses if clause.compared_to), None),
        remarks=tuple(remark for clause in clauses for remark in clause.remarks),
        terms=tuple(term for clause in clauses for term in clause.terms),
        is_certain=all(clause.is_certain for clause in clauses),
        may_mean_list=any(clause.may_mean_list for clause in clauses),
    )


def have_conflict(clauses: Sequence[Clause]) -> bool:
    """Return whether two clauses both set the period, the grain, the comparison or a condition on one dimension."""
    filtered = [condition.dimension for clause in clauses for condition in clause.conditions]
    return (
        len(filtered) != len(set(filtered))
        or sum(clause.period is not None for clause in clauses) > 1
        or sum(clause.grain is not None for clause in clauses) > 1
        or sum(clause.compared_to is not None for clause in clauses) > 1
    )


def iter_combinations(parts: Sequence[list[Clause]]) -> Iterator[Clause]:
    """Yield a merged clause for each choice of one reading per part, except for choices that conflict."""
    for chosen in product(*parts):
        if not have_conflict(chosen):
            yield merge_clauses(chosen)


def apply_clause(
    query: MetricQuery, clause: Clause, calendar: Calendar, *, keep_dimensions: bool = False
) -> MetricQuery | None:
    """Return the query with a clause applied, or None if the clause asks for a comparison that is not supported.

    The clause replaces what it overlaps: the dimensions, a condition on the same dimension, the period, the grain.
    """
    edited = query.model_copy(update={"period": clause.period or query.period, "grain": clause.grain or query.grain})
    edited.filters = list(dict.fromkeys([*query.filters, *clause.filters]))
    if clause.dimensions:
        kept_dimensions = query.dimensions if keep_dimensions else []
        edited.dimensions = list(dict.fromkeys([*kept_dimensions, *clause.dimensions]))
    if query.limit and query.dimensions and edited.dimensions != query.dimensions:
        _drop_ranking(edited)
    edited.conditions = _replace_conditions(edited.conditions, clause.conditions)
    if clause.compared_to:
        if not _names_previous_period(clause.compared_to, edited.period, calendar):
            return None
        edited.compare = True
    return edited


def _drop_ranking(query: MetricQuery) -> None:
    """Remove a "top N" limit, with the conditions that kept NULL out of the ranking."""
    query.limit = 0
    query.conditions = [condition for condition in query.conditions if condition.operator != "is_set"]


def _replace_conditions(old: Sequence[Condition], new: Sequence[Condition]) -> list[Condition]:
    replaced = {condition.dimension for condition in new}
    kept = [condition for condition in old if condition.operator == "is_set" or condition.dimension not in replaced]
    return [*kept, *new]


def _names_previous_period(phrase: str, query_period: str, calendar: Calendar) -> bool:
    """Return whether `phrase` names the period just before the query's."""
    period = calendar.parse_period(query_period)
    previous = period.previous() if period else None
    if not period or not previous:
        return False
    if match := PREVIOUS_UNIT.fullmatch(phrase):
        unit = match[1] or match[2]
        return unit == "period" or (unit == period.unit and period.count == 1)
    named = calendar.parse_period(phrase)
    return named is not None and (named.start, named.end) == (previous.start, previous.end)
