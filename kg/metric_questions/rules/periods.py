"""The period, and the one to compare it with: "last month", "Q3 vs Q2", "vs last year", "from March to May"."""

import re
from datetime import date

from kg.metric_questions.parts import Reading, require
from kg.semantic.frames import shift_back
from kg.semantic.spec import GRAINS
from kg.text.periods import Calendar, Period, has_own_year, make_duration

GROWTH_KINDS = ("growth", "change", "decline")
RANGE = re.compile(r"(?:from |between )?(?P<first>.+) (?:to|through|and) (?P<last>.+)")
_LAST_UNIT = re.compile(rf"(?:last|previous|prior) (?P<unit>{'|'.join(GRAINS)})s?")


def read_periods(reading: Reading) -> None:
    query = reading.query
    is_comparison = reading.mentions("versus", "compare", *GROWTH_KINDS)
    look_back = reading.take("versus|from? look_back")[-1:] if is_comparison else []
    others = [part.value for part in reading.take("versus period")[-1:]]
    while found := reading.find("from period"):
        require(not found[1].value.isdecimal())  # "From 2024" may mean in it or since it.
        reading.remove(found[0])
    phrases = [part.value for part in reading.take_all("period")]
    if len(phrases) == 2:  # "Between the end of March and the end of May"
        reading.take_all("between|until|from|or")
    if is_comparison and not others and not look_back:
        phrases, others = _split_two_periods(phrases, reading)
    require(len(phrases) <= 1 and len(others) + len(look_back) <= 1)

    if phrases:
        has_year = others and has_own_year(others[0]) and not _LAST_UNIT.fullmatch(others[0])
        context = reading.calendar.parse_period(others[0]) if has_year else reading.period
        query.period = reading.calendar.borrow_year(phrases[0], context)
    if reading.take_all("all_time"):
        _drop_period(bool(phrases), reading)
    if others:
        _compare_with_period(others[0], reading)
    elif look_back:
        _look_back(look_back[0].value, reading)
    elif reading.previous and (found := reading.take("look_back")):
        query.period = _name_earlier_period(found[0].value, reading)
    elif reading.find("only") and phrases and not query.grain:  # "Just last month" ends a comparison.
        query.compare = False
        query.compare_to = ""
    if others or look_back:
        reading.take_all("compare")


def _drop_period(is_named: bool, reading: Reading) -> None:
    """Read "all time". After a period, as in "2025 to date", the same words change nothing."""
    query = reading.query
    if is_named:
        require(reading.period and reading.calendar.is_unfinished(reading.period))
        return
    query.period = ""
    if not query.grain:
        query.compare = False
        query.compare_to = ""


def _split_two_periods(phrases: list[str], reading: Reading) -> tuple[list[str], list[str]]:
    """Read "compare March and May" and "the change from March to May" as the later period against the earlier."""
    calendar = reading.calendar
    ends = RANGE.fullmatch(phrases[0]) if len(phrases) == 1 else None
    if ends and calendar.parse_period(ends["last"]) and not reading.mentions("pace", "grain", "unit", "trend"):
        phrases = [ends["first"], ends["last"]]
    if len(phrases) != 2:
        return phrases, []
    first, second = phrases
    if has_own_year(first) == has_own_year(second):
        contexts = [reading.period, reading.period]
    else:
        contexts = [calendar.parse_period(second), calendar.parse_period(first)]
    dated = map(calendar.borrow_year, phrases, contexts)
    earlier, later = sorted(dated, key=lambda phrase: _find_start(phrase, calendar))
    return [later], [earlier]


def _find_start(phrase: str, calendar: Calendar) -> date:
    period = calendar.parse_period(phrase)
    return period.start if period and period.start else date.min


def _look_back(unit: str, reading: Reading) -> None:
    """Compare with the period before, or with the same days one unit earlier. By default, this unit is compared."""
    query = reading.query
    query.compare = True
    query.compare_to = "" if unit == "period" else f"previous {unit}"
    if not query.period and unit != "period" and not query.grain and not reading.mentions("grain", "unit"):
        query.period = "today" if unit == "day" else f"this {unit}"


def _name_earlier_period(unit: str, reading: Reading) -> str:
    """Return the period that a follow-up such as "and the month before?" moves to."""
    period = reading.period
    require(period and period.start and period.end)
    assert period
    if unit == "period":
        return str(period.previous())
    require(unit in (period.unit, "year"))
    return str(shift_back(period, unit, 1, reading.calendar))


def _compare_with_period(phrase: str, reading: Reading) -> None:
    query = reading.query
    calendar = reading.calendar
    period = reading.period
    last = _LAST_UNIT.fullmatch("last day" if phrase == "yesterday" else phrase)
    if last and _means_look_back(last["unit"], period, calendar):
        _look_back(last["unit"], reading)
        return
    require(period)
    if period and phrase.isdecimal() and period.unit != "year":  # "Q1 2025 vs 2024" means Q1 2024.
        phrase = re.sub(r"\d{4}", phrase, query.period) if has_own_year(query.period) else f"{query.period} {phrase}"
    dated = calendar.borrow_year(phrase, period)
    query.compare = True
    query.compare_to = phrase if calendar.parse_period(dated) == period else dated
    require(calendar.parse_period(query.compare_to) not in (None, period))


def _means_look_back(unit: str, period: Period | None, calendar: Calendar) -> bool:
    """Return whether "vs last year" means the same days a year earlier, and not that whole year."""
    named = calendar.parse_period(f"last {unit}")
    if not period or not period.start or not period.end or not named:
        return True
    if period.end < period.start + make_duration(unit, 1) or (unit == "year" and period.unit != "year"):
        return True
    return period.unit == unit and period.count == 1 and period.start in (named.start, named.end)
