"""Periods and comparisons: "last month", "Q3 vs Q2", "vs last year", "month over month", "Germany vs France"."""

import re
from dataclasses import replace

from kg.metric_questions.parts import Part, Reading, require
from kg.semantic.query import Condition, to_grain
from kg.semantic.spec import GRAINS
from kg.text.periods import Period, has_own_year, make_duration

RANGE = re.compile(r"(?:from |between )?(?P<first>.+) (?:to|through|and) (?P<last>.+)")
_LAST_UNIT = re.compile(rf"(?:last|previous|prior) (?P<unit>{'|'.join(GRAINS)})s?")
_GROWTH = "growth|change|decline"


def read_side_by_side(reading: Reading) -> None:
    """Group by the dimension of "Germany vs France", or of "compare Germany and France"."""
    while found := reading.find("restriction dimension|measure? versus restriction") or _find_added_value(reading):
        conditions = [part.condition for part in found if part.condition]
        require(len(conditions) == 2 and conditions[0].dimension == conditions[1].dimension)
        require(all(condition.operator == "is" for condition in conditions) and len(conditions[1].values) == 1)
        require(reading.side_by_side or len(conditions[0].values) == 1)
        values = list(dict.fromkeys([*conditions[0].values, *conditions[1].values]))
        merged = replace(found[-1], condition=Condition(dimension=conditions[0].dimension, values=values))
        reading.replace(found, merged)
        reading.side_by_side.append(conditions[0].dimension)
    lists = [part.condition for part in reading.parts if part.condition and len(part.condition.values) > 1]
    if lists and not reading.mentions("look_back", "pace", "versus") and reading.mentions("compare"):
        reading.side_by_side.append(lists[0].dimension)
    if reading.side_by_side:
        reading.take_all("compare")


def _find_added_value(reading: Reading) -> list[Part]:
    """Find the "vs France" that follows an answer about Germany, and return it with that earlier value."""
    found = reading.find("versus restriction")
    earlier = [
        condition for condition in reading.query.conditions if found and condition.dimension == found[1].restricted_name
    ]
    return [Part("restriction", position=-1, condition=earlier[0]), *found] if earlier else []


def read_periods(reading: Reading) -> None:
    """Set the period, and the one to compare it with."""
    query = reading.query
    other = (
        reading.take("versus|from look_back") or reading.take("look_back")
        if reading.mentions("versus", "compare", *_GROWTH.split("|"))
        else []
    )
    other = other or reading.take("versus period")
    while found := reading.find("from period"):  # "From 2024" may mean in it or since it.
        require(not found[1].value.isdecimal())
        reading.remove(found[0])
    phrases = [part.value for part in reading.take_all("period")]
    other_phrase = other[-1].value if other and other[-1].kind == "period" else ""
    if not other:
        phrases, other_phrase = _split_two_periods(phrases, reading)
    require(len(phrases) <= 1)

    if reading.take_all("all_time"):
        require(
            not phrases
            or reading.calendar.is_unfinished(reading.calendar.parse_period(phrases[0]) or Period(None, None))
        )
        query.period = ""
        query.compare = query.compare and bool(query.grain)
        query.compare_to = query.compare_to if query.compare else ""
    if phrases:
        context = (
            reading.calendar.parse_period(other_phrase)
            if has_own_year(other_phrase) and not _LAST_UNIT.fullmatch(other_phrase)
            else reading.period
        )
        query.period = reading.calendar.borrow_year(phrases[0], context)
    if other_phrase:
        _compare_with_period(other_phrase, reading)
    elif other:
        unit = other[-1].value
        query.compare = True
        query.compare_to = "" if unit == "period" else f"previous {unit}"
        if not query.period and unit != "period" and not reading.mentions("grain", "unit") and not query.grain:
            query.period = f"this {unit}"
    if other or other_phrase:
        reading.take_all("compare")


def _split_two_periods(phrases: list[str], reading: Reading) -> tuple[list[str], str]:
    """Read "compare March and May" and "the change from March to May" as the later period against the earlier."""
    calendar = reading.calendar
    is_series = reading.mentions("pace", "grain", "unit", "trend")
    ends = RANGE.fullmatch(phrases[0]) if len(phrases) == 1 else None
    if ends and not is_series and reading.mentions("compare", *_GROWTH.split("|")):
        phrases = [ends["first"], ends["last"]] if calendar.parse_period(ends["last"]) else phrases
    if len(phrases) != 2:
        return phrases, ""
    require(reading.mentions("compare", *_GROWTH.split("|")))
    first, second = phrases
    dated = [
        calendar.borrow_year(first, calendar.parse_period(second)),
        calendar.borrow_year(second, calendar.parse_period(first)),
    ]
    if has_own_year(first) == has_own_year(second):
        dated = phrases
    starts = [period.start if (period := calendar.parse_period(phrase)) else None for phrase in dated]
    require(starts[0] and starts[1])
    assert starts[0]
    assert starts[1]
    return ([dated[0]], dated[1]) if starts[0] > starts[1] else ([dated[1]], dated[0])


def _compare_with_period(phrase: str, reading: Reading) -> None:
    """Set the other period. "March vs last year" looks back a year, since a month is not set against a whole year."""
    query = reading.query
    calendar = reading.calendar
    query.compare = True
    last = _LAST_UNIT.fullmatch("last day" if phrase == "yesterday" else phrase)
    if not query.period:
        require(last)
        assert last
        query.period = "" if query.grain or reading.mentions("grain", "unit") else f"this {last['unit']}"
    period = reading.period
    if last:
        unit = last["unit"]
        is_shorter = period and period.start and period.end and period.end < period.start + make_duration(unit, 1)
        named = calendar.parse_period(phrase)
        is_just_before = period and named and named.end == period.start and period.unit == unit and period.count == 1
        is_same = period and named and (period.start, period.end) == (named.start, named.end)
        if unit == "year" or not period or is_shorter or is_just_before or is_same:
            is_two_years_on = (
                unit == "year" and period and period.unit == "year" and not (is_just_before or is_same or is_shorter)
            )
            if not is_two_years_on:
                query.compare_to = f"previous {unit}"
                return
    other = calendar.parse_period(phrase)
    if period and period.start and other and other.unit == "year" and period.unit != "year" and phrase.isdecimal():
        same_part = re.sub(r"\d{4}", phrase, query.period) if has_own_year(query.period) else f"{query.period} {phrase}"
        require(same_part != query.period)  # "Q1 2025 vs 2024" means Q1 2024.
        phrase = same_part
    dated = calendar.borrow_year(phrase, period)
    query.compare_to = dated if calendar.parse_period(dated) != period else phrase
    require(calendar.parse_period(query.compare_to) != period)


def read_growth(reading: Reading) -> None:
    """Take "month over month" and "growth". Over a period of several such units, they give a series."""
    query = reading.query
    paces = {part.value for part in reading.take_all("pace")}
    is_growth = bool(reading.take_all(_GROWTH))
    require(len(paces) <= 1)
    if reading.mentions("decline"):
        require(reading.mentions("order"))
    names_other = reading.mentions("versus", "look_back") or (query.compare and not reading.previous)
    if paces and names_other:
        require(query.compare_to in ("", f"previous {next(iter(paces))}"))
    period = reading.period
    is_ranked = reading.mentions("order", "quality") and bool(query.dimensions)
    if paces:
        unit = paces.pop()
        query.compare = True
        query.compare_to = f"previous {unit}"
        if not query.grain and not period and (unit == "year" or query.dimensions):
            query.period = "this year" if unit == "year" else f"last {unit}"
        elif not query.grain and not is_ranked and (not period or not period.end or period.count_units(unit) > 1):
            query.grain = to_grain(unit)
    elif (is_growth or reading.take_all("compare")) and not query.compare:
        require(is_growth or query.period or query.dimensions)
        if not is_growth and (reading.new_dimensions or reading.new_grain):  # "Compare revenue by region"
            return
        query.compare = True
        if not query.grain and not query.period:
            require(not is_ranked)
            query.grain = "month"
        query.compare_to = f"previous {query.grain}" if query.grain else ""
    if query.compare and not reading.mentions("restriction"):
        reading.remove(
            *(
                part
                for part in reading.parts
                if part.kind == "share"
                and part.text in ("%", "percent", "pct", "percentage")
                and (is_growth or reading.mentions("pace"))
            )
        )
