"""Numbers as bounds: on a row ("seats over 50") or on a metric ("accounts with revenue over 5,000")."""

from typing import Any

from kg.metric_questions.parts import NoReading, Part, Reading, get_part, require
from kg.metric_questions.words import Number
from kg.semantic.date_parts import HOUR_OF_DAY
from kg.semantic.measures import find_divisor, is_count
from kg.semantic.query import Condition, Threshold
from kg.semantic.units import PERCENT, SHARE

_BOUND = ("between number number", "bound number", "number or_beyond")
_SUBJECT = "measure|metric|dimension"


def read_bounds(reading: Reading) -> None:
    thresholds: list[Threshold] = []
    subject = None
    while found := next(filter(None, map(reading.find, _BOUND)), None):
        subject = _find_subject(found, reading) or subject
        bounds = _list_bounds(found)
        reading.remove(*found)
        if subject and subject.kind == "dimension":
            _bound_rows(subject, bounds, found[0].position, reading)
        else:
            thresholds += _bound_metric(subject, bounds, reading)
    if thresholds:
        reading.query.thresholds = thresholds


def _find_subject(found: list[Part], reading: Reading) -> Part | None:
    """Return the metric or the number attribute just after a bound ("over 50 seats"), or else just before it."""
    parts = [part for part in reading.parts if part.kind not in ("verb", "total", "opener")]
    after = parts[parts.index(found[-1]) + 1 :][:1]
    before = parts[: parts.index(found[0])][-1:]
    ends_at = found[-1].position + len(found[-1].text.split())
    adjacent = [part for part in after if part.position == ends_at]
    return next((part for part in [*adjacent, *before, *after] if _can_be_bounded(part, reading)), None)


def _can_be_bounded(part: Part, reading: Reading) -> bool:
    if part.kind != "dimension":
        return part.kind in ("measure", "metric") and part.naming != "records" and len(part.metrics) == 1
    dimension = part.dimension
    if not dimension:
        return part.value == HOUR_OF_DAY
    return dimension.attribute is not None and reading.model.is_number(dimension.entity, dimension.attribute)


def _list_bounds(found: list[Part]) -> list[tuple[Any, Number]]:
    numbers = [part.number for part in found if part.number]
    keyword = get_part(found, "bound", "or_beyond")
    if keyword:
        return [(keyword.value, numbers[0])]
    require(numbers[0].value <= numbers[1].value)
    return [(">=", numbers[0]._replace(is_percent=numbers[0].is_percent or numbers[1].is_percent)), ("<=", numbers[1])]


def _bound_rows(subject: Part, bounds: list[tuple[Any, Number]], position: int, reading: Reading) -> None:
    reading.remove(subject)
    for offset, (operator, number) in enumerate(bounds):
        require(not number.is_percent)
        condition = Condition(
            dimension=subject.value, operator="is" if operator == "=" else operator, values=[number.value]
        )
        reading.replace([], Part("restriction", position=position + offset, condition=condition))


def _bound_metric(subject: Part | None, bounds: list[tuple[Any, Number]], reading: Reading) -> list[Threshold]:
    query = reading.query
    require(not query.records and (subject or len(query.metrics) == 1))
    name = subject.metrics[0] if subject else query.metrics[0]
    metric = reading.model.get_metric(name)
    if subject:
        reading.remove(subject)
        is_after_noun = all(
            part.position > subject.position for part in reading.seen if part.kind in ("dimension", "unit")
        )
        # "Orders over 50 by store" is about large orders, and not about stores with many.
        require(not (is_count(metric, reading.model.dialect) and subject.kind == "measure" and is_after_noun))
    if name not in query.metrics:
        query.metrics.append(name)

    thresholds = []
    for operator, number in bounds:
        value = number.value
        is_fraction = metric.unit == SHARE or (not metric.unit and bool(metric.numerator))
        if number.is_percent and is_fraction:
            value = round(value / 100, 12)
        elif number.is_percent and metric.unit != PERCENT:
            raise NoReading
        elif metric.unit == SHARE and find_divisor(metric, reading.model):
            require(abs(value) <= 1)  # "A win rate over 40" may mean 40%.
        thresholds.append(Threshold(metric=name, operator=operator, value=value))
    return thresholds


def read_count(reading: Reading) -> None:
    """Count the groups in "how many accounts had over 10 tickets", or in "how many?" after a list of them."""
    query = reading.query
    if query.thresholds:
        require((query.dimensions or query.grain) and not query.share and not query.compare)
    is_about_groups = reading.subjects or (query.thresholds and not reading.measure)
    if is_about_groups and reading.take_all("count"):
        is_drafted = any(reading.model.get_metric(name).inferred for name in query.metrics)
        require(not query.limit and not query.has_figure_transform and (query.thresholds or not is_drafted))
        require(query.thresholds or not reading.mentions("not"))
        query.count_groups = True
