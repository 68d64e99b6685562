"""Keeps a verified query's period relative, by moving the fixed dates that stand for it."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from sqlglot import exp

from data.errors import QueryError
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.taught.dates.bounds import Bound, find_bounds, find_clock_bounds
from kg.taught.dates.literals import DAY
from kg.taught.dates.merge_edit import Merge, merge_edit
from kg.taught.dates.move_bounds import WAY_OUT, move_bounds
from kg.taught.dates.question_periods import Move, PeriodChange, have_same_days, is_relative, plan_move, set_day
from kg.taught.editable_sql import EditableSql, UnclearPlace, apply_splices
from kg.text.normalize import reads_clock
from kg.text.periods import MONTHS, Calendar, Period, make_duration
from kg.text.tokens import split_words
from kg.view import View

__all__ = ["UnclearPlace", "change_periods", "list_date_words", "move_dates", "require_movable", "retarget_query"]

_DAYS_TRIED = 8
_MONTHS_TRIED = 14
_NAMES_DATE_PART = re.compile(r"month|quarter|week|%m|'mm'", re.IGNORECASE)


def move_dates(
    sql: str, question: str, as_of: date, view: View, calendar: Calendar, metric_query: MetricQuery | None = None
) -> str:
    """Return the SQL with today's dates in place of those that stood for the question's period on the day `as_of`.

    `metric_query` is the one whose compiled SQL this is an edit of. Raises `UnclearPlace` in any doubt.
    """
    if calendar.now.date() == as_of:
        return sql
    return change_periods(sql, plan_move(question, as_of, calendar, {}), view, metric_query)


def require_movable(
    sql: str, question: str, as_of: date, view: View, calendar: Calendar, metric_query: MetricQuery | None = None
) -> None:
    """Raise `UnclearPlace` if `move_dates` would on a later day. It tries a week, and the ends of a year's months."""
    firsts = [as_of.replace(day=1) + make_duration("month", count) for count in range(1, _MONTHS_TRIED + 1)]
    days = {as_of + timedelta(days=count) for count in range(1, _DAYS_TRIED + 1)}
    days |= {first + timedelta(days=count) for first in firsts for count in (-1, 0, 1)}
    for day in sorted(days):
        move_dates(sql, question, as_of, view, set_day(calendar, day), metric_query)


def change_periods(sql: str, move: Move, view: View, metric_query: MetricQuery | None = None) -> str:
    """Return the SQL for the new periods of a move. Raises `UnclearPlace` in any doubt."""
    query = EditableSql(sql, view)
    bounds = find_bounds(query, move.then)
    names_other_period = any(change.is_other_period for change in move.changes)
    merge = _merge_compiled(query, bounds, move, metric_query) if metric_query else None
    literals = list(query.tree.find_all(exp.Literal))
    if merge:
        bounds = [bound for bound in bounds if bound.node.meta.get("start") in merge.own_starts]
        literals = [literal for literal in literals if literal.meta.get("start") in merge.own_starts]
    if names_other_period:
        bounds += find_clock_bounds(query, move.then)
    if bounds and not move.changes:
        raise UnclearPlace(
            "The SQL has fixed dates, and I cannot tell which days the question's period stands for. "
            "Name it as in “last month” or “last 30 days”, or write the dates from CURRENT_DATE."
        )

    replacements = move_bounds(query, bounds, move)
    if not merge and not replacements and (names_other_period or not reads_clock(query.tree)):
        periods = " or ".join(f"“{change.old_phrase}” ({change.old})" for change in move.changes) or "a period"
        raise UnclearPlace(f"The SQL has no dates that stand for {periods}. {WAY_OUT}")
    date_ids = {id(bound.node) for bound in bounds}
    for change in move.changes:
        _refuse_other_traces(query, [literal for literal in literals if id(literal) not in date_ids], change)
    if merge:
        changed = apply_splices(sql, [*merge.splices, *query.make_splices(replacements)])
    else:
        changed = query.rewrite(replacements)
    if reads_clock(EditableSql(changed, view).tree) and names_other_period:
        raise UnclearPlace(f"The SQL uses the current date in a way that would not follow the period. {WAY_OUT}")
    return changed


def retarget_query(query: MetricQuery, move: Move) -> tuple[MetricQuery, MetricQuery] | None:
    """Return a metric query as it was and as it becomes, or None if its periods are not the question's."""
    old, new = {}, {}
    unused = [change for change in move.changes if change.is_other_period]
    for field in ("period", "compare_to"):
        phrase = getattr(query, field)
        period = move.then.parse_period(phrase)
        if not period or (field == "compare_to" and phrase.startswith("previous ")):
            continue
        changes = [change for change in move.changes if have_same_days(change.old, period)]
        is_fixed = any(have_same_days(period, other) for other in move.fixed)
        if len({change.new for change in changes}) + is_fixed > 1:
            return None
        if changes:
            change = changes[0]
            looks_back = query.compare and not query.compare_to
            if looks_back and not change.keeps_length:
                return None
            old[field], new[field] = change.old_phrase, change.new_phrase
            unused = [other for other in unused if other is not change]
        elif not is_fixed and (
            not is_relative(phrase, move.then) or any(change.is_other_period for change in move.changes)
        ):
            return None
    return None if unused else (query.model_copy(update=old), query.model_copy(update=new))


def list_date_words(period: Period) -> set[str]:
    """Return the years and the names of months by which a label may refer to a period."""
    days = [day for day in (period.start, period.end and period.end - DAY) if day]
    months = [MONTHS[day.month - 1] for day in days if period.unit != "year"]
    quarters = [f"q{number}" for number in range(1, 5) if period.unit == "quarter"]
    return {*(str(day.year) for day in days), *months, *(month[:3] for month in months), *quarters}


def _merge_compiled(query: EditableSql, bounds: list[Bound], move: Move, metric_query: MetricQuery) -> Merge | None:
    """Follow the compiler from the old days to the new ones, if the SQL still has the dates as it wrote them."""
    queries = retarget_query(metric_query, move)
    model = query.view.semantic_model
    if not queries or not bounds:
        return None
    try:
        old = compile_query(queries[0], model, move.then)
    except QueryError:
        return None
    if not old.period or (move.changes and not metric_query.period and not metric_query.compare):
        return None
    try:
        new = compile_query(queries[1], model, move.now)
        return merge_edit(query.sql, old.sql, new.sql, query.dialect)
    except QueryError as error:
        raise UnclearPlace(f"The period cannot be moved to {move.now.now.date()}. {error}") from error


def _refuse_other_traces(query: EditableSql, literals: Iterable[exp.Literal], change: PeriodChange) -> None:
    """Refuse a label, a number of days or a month's number that would go on describing the old period."""
    old, new = change.old, change.new
    if have_same_days(old, new):
        return
    words = list_date_words(old)
    phrase = f" {change.old_phrase} "
    lengths = {old.count_units(unit) for unit in ("day", "week", "month") if _is_length_lost(change, unit)}
    lengths |= {30} if old.unit == "month" and old.count == 1 and not change.keeps_length else set()
    parts = {old.start.month, (old.start.month + 2) // 3, old.start.isocalendar().week} if old.start else set()
    for literal in literals:
        text = " ".join(split_words(literal.name))
        is_label = literal.is_string and (
            not words.isdisjoint(text.split()) or (change.is_other_period and phrase in f" {text} ")
        )
        number = float(literal.name) if re.fullmatch(r"\d+(\.\d*)?", literal.name) else None
        operation = literal.parent.parent if isinstance(literal.parent, exp.Cast | exp.Paren) else literal.parent
        is_length = number in lengths and isinstance(operation, exp.Div | exp.IntDiv | exp.Mul | exp.EQ)
        is_part = (
            number in parts
            and old.unit != "year"
            and isinstance(operation, exp.EQ)
            and bool(_NAMES_DATE_PART.search(re.sub(r"(?i)day_?of_?week|weekday", "", operation.sql())))
        )
        if is_label or is_length or is_part:
            raise UnclearPlace(
                f"{query.quote(literal)} in the SQL seems to describe “{change.old_phrase}” ({old}), and would not "
                "move with it. Remove it, or work it out from the dates."
            )
    for alias in query.tree.find_all(exp.Alias) if not change.is_other_period else ():
        if not words.isdisjoint(split_words(alias.alias)):
            raise UnclearPlace(f"The column `{alias.alias}` is named for dates that will move. Give it another name.")


def _is_length_lost(change: PeriodChange, unit: str) -> bool:
    count = change.old.count_units(unit)
    is_exact = change.old.start and change.old.start + make_duration(unit, count) == change.old.end
    return bool(is_exact) and count > 1 and count != change.new.count_units(unit)
