"""Figures over several periods: "running total", "7 day moving average", "average per day"."""

from typing import get_args

from kg.metric_questions.parts import Reading, require
from kg.metric_questions.rules.groups import choose_grain
from kg.semantic.measures import is_quantity
from kg.semantic.query import Restart, to_grain
from kg.semantic.spec import GRAINS
from kg.text.periods import parse_length

_DAYS_PER_WEEK = 7
RESTARTS: dict[str, Restart] = {restart: restart for restart in get_args(Restart)}


def read_rolling_length(reading: Reading) -> None:
    """Take the length of a rolling mean, before another rule takes its number or its unit."""
    if not reading.mentions("rolling"):
        return
    found = reading.take("number unit")
    require(found and found[0].number and isinstance(found[0].number.value, int))
    assert found[0].number
    names_mean = any(word in part.text for part in reading.take_all("rolling") for word in ("av", "mean", "ma"))
    # "Rolling 30 day revenue" is a sum, and "7 day rolling revenue" may be either.
    require(reading.take_all("average") or names_mean or not _is_additive(reading))
    reading.query.rolling = int(found[0].number.value)
    reading.query.running = ""
    reading.rolling_unit = found[1].value


def read_average(reading: Reading) -> None:
    """Take "average revenue per day" and "average daily revenue". An average of a mean is that mean."""
    if not reading.take_all("average"):
        return
    query = reading.query
    if not _is_additive(reading):
        measures = reading.list_measures()
        require(
            len(measures) > len(query.metrics) or all(measure.sql.upper().startswith("AVG") for measure in measures)
        )
        return
    if found := reading.take("per|each unit") or reading.take("grain"):
        query.average_per = to_grain(found[-1].value)
    else:
        require(reading.previous and query.grain and not reading.measure)
        query.average_per = query.grain
    if query.grain and GRAINS.index(query.grain) <= GRAINS.index(query.average_per):
        query.grain = ""


def read_windows(reading: Reading) -> None:
    """Set a running total, and give a series the grain that its words imply."""
    query = reading.query
    if reading.take_all("running"):
        restarts = reading.take_all("restart")
        query.running = RESTARTS[restarts[0].value] if restarts else "period"
        query.rolling = 0
        query.grain = query.grain or to_grain(choose_grain(reading.period))
    if unit_name := reading.rolling_unit:
        if reading.new_grain == "day" and unit_name == "week":
            query.rolling *= _DAYS_PER_WEEK
        else:
            require(reading.new_grain in ("", unit_name))
            query.grain = to_grain(unit_name)
    _show_offset_metrics_as_series(reading)


def _is_additive(reading: Reading) -> bool:
    return any(is_quantity(formula, reading.model.dialect) for formula in reading.list_formulas())


def _show_offset_metrics_as_series(reading: Reading) -> None:
    """A month-on-month metric over six months is six figures, and not one."""
    query = reading.query
    period = reading.period
    offsets = [parse_length(timing.offset) for measure in reading.list_measures() for timing in measure.source.timings]
    for unit, _ in filter(None, offsets):
        if not query.grain and period and (not period.end or period.count_units(unit) > 1):
            query.grain = to_grain(unit)
