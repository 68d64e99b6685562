"""Comparisons that name no second period: "month over month", "growth", "Germany vs France"."""

from dataclasses import replace

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.rules.periods import GROWTH_KINDS
from kg.semantic.query import Condition, to_grain

_PERCENT_WORDS = ("%", "percent", "pct", "percentage")


def read_side_by_side(reading: Reading) -> None:
    """Group by the dimension of "Germany vs France", or of "compare Germany and France"."""
    while found := reading.find("restriction dimension|measure? compare? versus restriction") or _find_added_value(
        reading
    ):
        conditions = [part.condition for part in found if part.condition]
        require(len(conditions) == 2 and conditions[0].dimension == conditions[1].dimension)
        require(all(condition.operator == "is" for condition in conditions) and len(conditions[1].values) == 1)
        require(reading.side_by_side or len(conditions[0].values) == 1)  # A list on one side is not one row.
        values = list(dict.fromkeys([*conditions[0].values, *conditions[1].values]))
        reading.replace(
            found, replace(found[-1], condition=Condition(dimension=conditions[0].dimension, values=values))
        )
        reading.side_by_side.append(_name_group(found[-1]))
    lists = [part for part in reading.parts if part.condition and len(part.condition.values) > 1]
    if lists and reading.mentions("compare") and not reading.mentions("look_back", "pace", "versus"):
        reading.side_by_side.append(_name_group(lists[0]))
    if reading.side_by_side:
        reading.take_all("compare")


def _find_added_value(reading: Reading) -> list[Part]:
    """Find the "vs France" that follows an answer about Germany, and return it with that earlier value."""
    found = reading.find("versus restriction")
    for condition in reading.query.conditions:
        if found and condition.dimension == found[1].restricted_name:
            return [Part("restriction", position=-1, condition=condition), *found]
    return []


def _name_group(value: Part) -> str:
    """Return the dimension that a value belongs to, or its entity if the value is a label."""
    dimension = value.dimension
    is_label = dimension and dimension.attribute and dimension.entity.label == [dimension.attribute.name]
    return value.restricted_name.rpartition(".")[0] if is_label else value.restricted_name


def read_growth(reading: Reading) -> None:
    """Take "month over month", "growth" and a "compare" that names nothing to compare with."""
    paces = {part.value for part in reading.take_all("pace")}
    is_growth = bool(reading.take_all("|".join(GROWTH_KINDS)))
    require(len(paces) <= 1 and (reading.mentions("order") or not reading.mentions("decline")))
    if paces:
        _compare_at_pace(paces.pop(), reading)
    elif is_growth and not reading.query.compare:
        _compare_with_previous(reading)
    if (words := reading.take_all("compare")) and not reading.query.compare:
        require(words[0].text.startswith("compar"))
        if not reading.new_dimensions and not reading.new_grain:  # "Compare revenue by region" only groups.
            require(reading.query.period)
            _compare_with_previous(reading)
    if (is_growth or reading.mentions("pace")) and not reading.restrictions:  # "Growth in %" is no share.
        reading.remove(*(part for part in reading.parts if part.kind == "share" and part.text in _PERCENT_WORDS))


def _is_ranked_by_growth(reading: Reading) -> bool:
    return reading.mentions("order", "quality") and bool(reading.query.dimensions)


def _compare_at_pace(unit: str, reading: Reading) -> None:
    """Look back one unit. Over a period of several such units, that gives a series."""
    query = reading.query
    if reading.mentions("versus", "look_back"):
        require(query.compare_to in ("", f"previous {unit}"))
    query.compare = True
    query.compare_to = f"previous {unit}"
    period = reading.period
    if query.grain:
        return
    if not period and (unit == "year" or query.dimensions):
        query.period = "this year" if unit == "year" else f"last {unit}"
    elif not _is_ranked_by_growth(reading) and (not period or not period.end or period.count_units(unit) > 1):
        query.grain = to_grain(unit)


def _compare_with_previous(reading: Reading) -> None:
    query = reading.query
    if not query.grain and not query.period:
        require(not _is_ranked_by_growth(reading))
        query.grain = "month"
    query.compare = True
    query.compare_to = f"previous {query.grain}" if query.grain else ""
