"""Finds the tables whose rows have an id, and yet hold the same things again for each period.

Summing such a table over time counts each thing many times. A table without an id is judged by
`find_aggregation_risk` alone.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.schema.heuristics import (
    find_aggregation_risk,
    find_id_column,
    infer_row_noun,
    is_named_like_period,
    is_named_like_time,
)
from kg.schema.tables import KnownTable
from kg.text.tokens import name_to_phrase, normalize_phrase, split_words

RECENT_PERIODS = 8
MAX_PERIODS = 100_000
"""A column with more values holds the moments of events, and sorting them all would be slow."""
MIN_PRESENCE = 0.75
"""In a snapshot, the average thing has a row in more than this share of the recent periods."""
MAX_TURNOVER = 20
"""A column with this many times more values than a period has rows does not name what each period repeats."""
MAX_SINGLE_KEYS = 4
MIN_TELLING_PERIODS = 5
"""With fewer periods, events may fall on the same things by chance."""
MAX_CHANGING_SHARE = 0.3
"""A number mostly repeats if each thing's distinct values are at most this share of its values."""

_EVENT_WORDS = set(
    normalize_phrase(
        "bill booking call charge claim click delivery deposit donation event expense invoice item line message "
        "movement order payment payout purchase receipt refund rental return review ride sale session shipment "
        "ticket transaction transfer trip visit withdrawal"
    )
)
"""The last word in the name of a table of events."""
_LASTING_WORDS = set(normalize_phrase("bill booking claim deposit invoice item line rental ticket"))
"""Events that stay open for a while, and so may be listed again each day."""
_PART_WORDS = {"item", "line"}
_STATE_WORDS = set(normalize_phrase("due overdue pending pipeline remaining unpaid unresolved"))
_DAYS_BY_RATE_WORD = {"weekly": 7, "monthly": 28, "quarterly": 89, "annual": 365, "yearly": 365}
_FLOW_WORDS = set(
    normalize_phrase("click cost fare fee hours impression paid revenue sales signup sold spend spent visitor")
)
"""Words for a number that adds up over time."""
_LEVEL_TABLE_WORDS = set(normalize_phrase("arr backlog balance headcount holding inventory mrr outstanding stock"))
_LEVEL_WORDS = _LEVEL_TABLE_WORDS | set(normalize_phrase("active closing cumulative follower hand open subscriber ytd"))
"""Words for how much there is at one moment."""
_PERIOD_ENDINGS = {"date", "day", "week", "month", "quarter", "year", "period", "at", "on", "ts", "timestamp"}
_PLAIN_TIME_WORDS = _PERIOD_ENDINGS | {"time", "key", "id", "end", "report", "recorded", "captured", "taken", "counted"}
"""Words that do not say what happened at a time, as "opened" does."""
_KEY_WORDS = {"id", "key", "code", "no", "number"}
_NAME_WORDS = {"name", "title", "email"}
_STEP_DAYS = ((1, 1), (7, 7), (28, 31), (89, 92), (365, 366))
"""The shortest and longest day, week, month, quarter and year."""


@dataclass
class _ColumnRoles:
    times: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """The columns that may tell one thing from another."""
    numbers: list[str] = field(default_factory=list)


class _Presence(NamedTuple):
    """Counts over the recent periods."""

    things: float
    rows: float
    appearances: float
    """The distinct pairs of a thing and a period."""
    periods: float
    """The most periods in which one thing appears."""


def may_be_snapshot(table: KnownTable, references: Collection[str], probes: Probes) -> bool:
    """Return whether a table that is otherwise safe to sum repeats its things in each period, or may do so.

    `references` are its foreign key columns.
    """
    if _count_rows(table) < 2 or find_aggregation_risk(table):
        return False
    roles = _assign_roles(table, references)
    if any(name_to_phrase(label)[-1] in _NAME_WORDS and table.is_unique(label, filled=True) for label in roles.labels):
        return False  # Each row is a thing with a name of its own.
    for time in roles.times:
        has_levels = _is_named_for_levels(table, time, roles)
        if not has_levels and _is_named_for_flows(table, roles.numbers):
            key = _find_repeated_key(table, time, roles, has_levels, probes)
            if key != [] and _outweighs_flow_names(table, time, key, roles, probes):
                return True
        elif (
            _is_one_series(table, time, roles, has_levels)
            or _find_repeated_key(table, time, roles, has_levels, probes) != []
        ):
            return True
    return False


def _assign_roles(table: KnownTable, references: Collection[str]) -> _ColumnRoles:
    own_key = table.primary_key if len(table.primary_key) == 1 else [find_id_column(table)]
    roles = _ColumnRoles()
    for column in table.columns:
        name = column.name
        kind = table.get_column_kind(column)
        words = name_to_phrase(name)
        profile = table.profiles.get(name)
        if kind == "other" or not words:
            continue
        is_key = name in references or words[-1] in _KEY_WORDS
        is_flag = kind == "flag" or (profile is not None and {*profile.span} in ({"0", "1"}, {"0"}, {"1"}))
        is_time_key = is_key and (is_named_like_time(name) or is_named_like_period(name))
        if kind == "time" or is_time_key or split_words(name)[-1] in _PERIOD_ENDINGS:
            roles.times.append(name)
        elif name not in own_key:
            (roles.labels if kind == "text" or is_key or is_flag else roles.numbers).append(name)
    return roles


def _count_rows(table: KnownTable) -> int:
    """Return the number of rows or, if the build could afford only a sample, the estimate of it."""
    return (table.estimated_rows or 0) if table.rows is None else table.rows


def _estimate_distinct(table: KnownTable, column: str) -> int:
    profile = table.profiles.get(column)
    return max(profile.estimated_distinct, 1) if profile else 1


def _is_plain_time(table: KnownTable, time: str) -> bool:
    return _PLAIN_TIME_WORDS.union(infer_row_noun(table)).issuperset(name_to_phrase(time))


def _is_named_for_levels(table: KnownTable, time: str, roles: _ColumnRoles) -> bool:
    """Return whether the names speak of levels at a date. In `accounts`, a `balance` is no level at `opened_on`."""
    noun = infer_row_noun(table)
    time_words = name_to_phrase(time)
    if "snapshot" in (*noun, *time_words) or "asof" in "".join(time_words):
        return True
    if not roles.numbers or not _is_plain_time(table, time) or _is_event_table(table):
        return False
    if not _LEVEL_TABLE_WORDS.isdisjoint(noun):
        return True
    names_each_row = any(table.is_unique(label, filled=True) for label in roles.labels)
    return not names_each_row and any(_LEVEL_WORDS.intersection(name_to_phrase(name)) for name in roles.numbers)


def _is_event_table(table: KnownTable) -> bool:
    noun = infer_row_noun(table)
    return not _EVENT_WORDS.isdisjoint(noun[-1:]) and _LEVEL_WORDS.isdisjoint(noun)


def _is_named_for_flows(table: KnownTable, numbers: list[str]) -> bool:
    """Return whether the rows are events, or all their numbers add up over time, as daily revenue does."""
    return _are_flows(numbers) or _is_event_table(table)


def _are_flows(numbers: list[str]) -> bool:
    phrases = [set(name_to_phrase(name)) for name in numbers]
    return bool(phrases) and all(words & _FLOW_WORDS and not words & _LEVEL_WORDS for words in phrases)


def _outweighs_flow_names(
    table: KnownTable, time: str, key: list[str] | None, roles: _ColumnRoles, probes: Probes
) -> bool:
    """Return whether a table that is named for events or flows, and has each thing once a period, is a snapshot.

    Daily revenue per store and monthly invoices per customer have that shape too, and do add up. If the rows could
    not be read, there is no `key`, and only the names decide.
    """
    noun = infer_row_noun(table)
    if _is_event_table(table) and any(name_to_phrase(name) == (noun[-1], "id") for name in key or ()):
        return True  # The same invoice cannot happen in each period.
    if _estimate_distinct(table, time) < MIN_TELLING_PERIODS:
        return False
    step = _estimate_step_days(table, time) or (
        1 if {"month", "quarter", "year"}.isdisjoint(split_words(time)) else 365
    )
    number_words = {word for name in roles.numbers for word in name_to_phrase(name)}
    if any(_DAYS_BY_RATE_WORD.get(word, 0) > 2 * step for word in number_words):
        return True  # A monthly fee is not paid each day.
    is_monthly_or_rarer = step >= _DAYS_BY_RATE_WORD["monthly"]
    if not _are_flows(roles.numbers):
        is_part_of_no_event = noun[-1] in _PART_WORDS and _EVENT_WORDS.isdisjoint(noun[:-1])
        has_only_levels = bool(roles.numbers) and all(_LEVEL_WORDS & {*name_to_phrase(name)} for name in roles.numbers)
        if is_part_of_no_event or has_only_levels or not _STATE_WORDS.isdisjoint(noun):
            return True
        stays_open = noun[-1] in _LASTING_WORDS or not number_words.isdisjoint(_STATE_WORDS | _LEVEL_WORDS)
        if stays_open and not is_monthly_or_rarer:
            return True
    if key is None:
        return False
    if is_monthly_or_rarer and _is_event_table(table):
        return False  # Recurring bills repeat their amounts too.
    return _repeats_values(table, _build_period(table, time, roles, probes), key, roles.numbers, probes)


def _repeats_values(table: KnownTable, period: exp.Expr, key: list[str], numbers: list[str], probes: Probes) -> bool:
    """Return whether each number mostly keeps its value for a thing. Zeros do not count: flows have many."""
    for number in numbers:
        value = exp.Nullif(this=make_column_ref(number, probes.dialect), expression=exp.Literal.number(0))
        distinct = exp.Count(this=exp.Distinct(expressions=[value.copy()])).as_("distinct_count")
        things = _group_recent_rows(table, period, key, [distinct, exp.Count(this=value).as_("value_count")], probes)
        counts = probes.fetch_first_row(exp.select("SUM(distinct_count)", "SUM(value_count)").from_(things))
        if not counts:
            return True
        distinct_count, value_count = (float(str(cell or 0)) for cell in counts)
        if distinct_count > MAX_CHANGING_SHARE * value_count:
            return False
    return bool(numbers)


def _estimate_step_days(table: KnownTable, time: str) -> float | None:
    """Return the average number of days between a column's distinct dates, if it holds dates."""
    profile = table.profiles.get(time)
    if profile and profile.estimated_distinct > 1:
        with suppress(ValueError):
            first, last = map(date.fromisoformat, profile.span)
            return (last - first).days / (profile.estimated_distinct - 1)
    return None


def _is_one_series(table: KnownTable, time: str, roles: _ColumnRoles, has_levels: bool) -> bool:
    """Return whether the table follows a single thing, with one row for each period."""
    if not roles.numbers or any(_estimate_distinct(table, label) > 1 for label in roles.labels):
        return False
    if has_levels:
        return not table.profiles.get(time) or _estimate_distinct(table, time) > 1
    are_amounts = all("amount" in name_to_phrase(name) for name in roles.numbers)
    if are_amounts or not table.is_unique(time, filled=True) or not _is_plain_time(table, time):
        return False
    step = _estimate_step_days(table, time)
    if step is None:
        return is_named_like_period(time)
    return any(shortest <= step <= longest for shortest, longest in _STEP_DAYS)


def _find_repeated_key(
    table: KnownTable, time: str, roles: _ColumnRoles, has_levels: bool, probes: Probes
) -> list[str] | None:
    """Return the columns that name the things which each recent period holds once.

    The list is empty if there are no such things, and None means that the rows could not be read. Where the names
    speak of levels, one thing that appears twice is enough.
    """
    if (table.is_unique(time) or _estimate_distinct(table, time) > MAX_PERIODS) and not has_levels:
        return []
    period = _build_period(table, time, roles, probes)
    periods = min(RECENT_PERIODS, _estimate_distinct(table, time))
    for key in _list_keys(table, time, roles):
        counts = probes.fetch_first_row(_build_presence_query(table, period, key, probes))
        if not counts:
            return None
        presence = _Presence(*(float(str(cell or 0)) for cell in counts))
        if has_levels and presence.periods > 1:
            return key
        if presence.rows > presence.appearances:
            return []  # The keys that follow are coarser still.
        is_full = presence.appearances > MIN_PRESENCE * presence.things * max(periods, presence.periods)
        if is_full and presence.things > 1 and presence.periods > 1:
            return key
    return []


def _list_keys(table: KnownTable, time: str, roles: _ColumnRoles) -> list[list[str]]:
    """Return the sets of columns that may name a thing: all that repeat, then the most varied ones on their own."""
    most_things = MAX_TURNOVER * _count_rows(table) / _estimate_distinct(table, time)
    labels = [name for name in roles.labels if not table.is_unique(name)]
    labels = [name for name in labels if _estimate_distinct(table, name) <= most_things]
    labels.sort(key=lambda name: _estimate_distinct(table, name), reverse=True)
    if not labels:
        return []
    singles = [[name] for name in labels[:MAX_SINGLE_KEYS]] if len(labels) > 1 else []
    return [labels, *singles]


def _build_period(table: KnownTable, time: str, roles: _ColumnRoles, probes: Probes) -> exp.Expr:
    """Return the time column or, if it numbers months or weeks beside a year's column, the two as one number."""
    period: exp.Expr = make_column_ref(time, probes.dialect)
    numbered = [column.name for column in table.columns if table.get_column_kind(column) == "number"]
    years = [name for name in roles.times if name in numbered and name_to_phrase(name)[-1] == "year"]
    if time in numbered and years and time not in years:
        return make_column_ref(years[0], probes.dialect) * 100 + period
    return period


def _build_presence_query(table: KnownTable, period: exp.Expr, key: list[str], probes: Probes) -> exp.Select:
    """Build the query whose one row is a `_Presence`."""
    row_count = exp.Count(this=exp.Star()).as_("row_count")
    period_count = exp.Count(this=exp.Distinct(expressions=[period.copy()])).as_("period_count")
    totals = exp.select("COUNT(*)", "SUM(row_count)", "SUM(period_count)", "MAX(period_count)")
    return totals.from_(_group_recent_rows(table, period, key, [row_count, period_count], probes))


def _group_recent_rows(
    table: KnownTable, period: exp.Expr, key: list[str], outputs: list[exp.Expr], probes: Probes
) -> exp.Subquery:
    """Build a subquery with one row for each thing in the recent periods."""
    periods = probes.build_select(table, period.as_("period_start")).distinct().where(make_not_null_test(period))
    periods = periods.order_by(exp.Ordered(this=exp.convert(1), desc=True)).limit(RECENT_PERIODS)
    recent = exp.select("period_start").from_(periods.subquery("recent"))  # Not every engine takes LIMIT after IN.
    things = probes.build_select(table, *outputs).where(period.isin(query=recent))
    return things.group_by(*(make_column_ref(name, probes.dialect) for name in key)).subquery("things")
