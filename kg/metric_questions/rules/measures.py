"""What is measured: "how many orders", "total revenue", "revenue vs refunds", "revenue per order"."""

from kg.metric_questions.metric_phrases import can_be_totalled, match_count_metrics
from kg.metric_questions.parts import Part, Reading, require
from kg.schema.pii import is_people_table
from kg.semantic.measures import expand_metric, is_count, is_quantity, iter_measures
from kg.semantic.model import ROWS_OF_METRIC, split_aggregate_name
from kg.semantic.query import Records
from kg.semantic.spec import Metric

_EDIT_KINDS = ("opener", "instead", "also", "only")
_BARE_KINDS = {"measure", "count", "total", "verb", "which"}


def read_measure(reading: Reading) -> None:
    """Set the metrics. In a follow-up they replace the previous ones, or with "also" join them."""
    query = reading.query
    measure = reading.measure
    if not measure:
        return
    if reading.previous:
        is_bare = all(part.kind in _BARE_KINDS for part in reading.seen)
        require(is_bare or reading.mentions(*_EDIT_KINDS))  # Anything else is a new question.
        require(measure.naming != "records" or reading.mentions("list"))
    if reading.previous and not query.records and reading.take_all("also"):
        query.metrics = list(dict.fromkeys([*query.metrics, *measure.metrics]))
    else:
        query.metrics = list(measure.metrics)
        query.thresholds = [threshold for threshold in query.thresholds if threshold.metric in query.metrics]
        query.records = Records() if measure.naming == "records" else None
        query.count_groups = query.count_groups and bool(query.thresholds)

    before = [part for part in reading.parts if part.position < measure.position and part.kind != "restriction"]
    opening = [part for part in before if part.kind not in ("not", "grain", "period", "total", "overall")][-1:]
    if opening and opening[0].kind == "count":
        require(measure.naming in ("count", "stock"))
        reading.remove(*opening)
    elif measure.naming == "count":
        require(not reading.mentions("count") or reading.mentions("dimension") or reading.take("measure count"))
    elif measure.naming == "stock":
        require(
            reading.take("measure count")
            or (reading.mentions("by", "per", "each", "share") and not reading.mentions("order"))
        )
    if _take_total(reading, measure):
        require(measure.naming != "records" and all(can_be_totalled(name, reading.view) for name in measure.metrics))


def _take_total(reading: Reading, measure: Part) -> bool:
    """Take the "total" of "total revenue"."""
    totals = [part for part in reading.parts if part.kind == "total" and part.position < measure.position]
    reading.remove(*totals)
    return bool(totals)


def read_other_metrics(reading: Reading) -> None:
    """Add the metrics in "revenue vs refunds", "orders with their revenue" or "revenue and also order count"."""
    query = reading.query
    while found := reading.take("measure versus|also? count|total? metric") or reading.take("versus|also metric"):
        other = found[-1]
        is_named = other.naming == "metric" or reading.mentions("versus", "also", "count")
        require(not query.records and (is_named or not reading.mentions("order", "quality", "which")))
        require(
            not any(part.kind == "count" for part in found)
            or other.naming == "count"
            or _is_count(other.metrics[0], reading)
        )
        require(
            len(found) > 2
            or found[0].kind != "measure"
            or other.position > found[0].position + len(found[0].text.split())
        )
        query.metrics = list(dict.fromkeys([*query.metrics, *other.metrics]))
        reading.take_all("compare")


def read_quotient(reading: Reading) -> None:
    """Divide in "revenue per order", if the words name a count or the metric's own rows. Otherwise "per" groups."""
    query = reading.query
    found = reading.find("per dimension|metric")
    if not found or found[0].text == "a" or len(query.metrics) != 1 or query.records:
        return
    noun = found[-1]
    numerator = reading.model.get_metric(query.metrics[0])
    is_ranked = reading.mentions("order", "quality") and not any(
        part.kind == "dimension" and part.position < found[0].position for part in reading.parts
    )
    denominator = _find_denominator(noun, numerator, reading)
    if not denominator or (is_ranked and noun.kind == "dimension"):
        aggregate = split_aggregate_name(query.metrics[0])
        if aggregate and aggregate.function == "average" and noun.is_entity and noun.dimension:
            # "Average spend per customer" usually asks for one number.
            require(noun.dimension.path and not is_people_table(reading.model.get_table(noun.dimension.entity)))
        return
    reading.remove(*found)
    if not reading.mentions("unit", "grain") or reading.find("average measure"):
        reading.take_all("average")
    if noun.kind == "dimension":
        grouped = query.model_copy(update={"dimensions": [noun.value]})
        reading.alternatives.append((f"By {noun.text}", grouped))
    query.metrics = [f"{query.metrics[0]}/{denominator}"]
    divisor = reading.model.get_metric(denominator).name.replace("_", " ")
    reading.remarks.append(f"“per {noun.text}” is read as divided by {divisor}.")


def _find_denominator(noun: Part, numerator: Metric, reading: Reading) -> str | None:
    model = reading.model
    if not is_quantity(expand_metric(numerator, model, []), model.dialect):
        return None
    if noun.kind == "metric":
        counts_named_rows = noun.naming == "count" and not model.get_metric(noun.metrics[0]).inferred
        return noun.metrics[0] if noun.naming == "metric" or counts_named_rows else None
    if not noun.dimension or noun.dimension.attribute:
        return None
    counts = [names[0] for names in match_count_metrics(tuple(noun.text.split()), reading.view)]
    governed = [name for name in counts if not model.get_metric(name).inferred]
    if not noun.dimension.path and numerator.entity:
        return governed[0] if len(governed) == 1 else f"{ROWS_OF_METRIC}{reading.query.metrics[0]}"
    # A count of people is dated by when they joined, or not at all, so it does not fit another metric's period.
    is_dated = reading.mentions("period", "grain", "unit", "pace") or reading.query.period or reading.query.grain
    is_event = noun.dimension.entity.time and not is_people_table(model.get_table(noun.dimension.entity))
    return governed[0] if len(governed) == 1 and (is_event or not is_dated) else None


def check_measure(reading: Reading) -> None:
    """Refuse words that promise more than the metric gives."""
    query = reading.query
    measure = reading.measure
    model = reading.model
    if reading.take_all("level"):  # "Right now" or "at the end of March" must not become a total over time.
        formulas = [expand_metric(model.get_metric(name), model, []) for name in query.metrics]
        sources = [found.source for formula in formulas for found in iter_measures(formula)]
        is_level = all(source.snapshot or any(timing.cumulative for timing in source.timings) for source in sources)
        is_stock = not query.period and not query.grain and measure is not None and measure.naming != "metric"
        require(is_level or (is_stock and (query.records or query.conditions or query.filters)))
    if not measure:
        if reading.take_all("count"):  # "How many in total?"
            require(all(_is_count(name, reading) for name in query.metrics))
        return
    if measure.naming == "stock":
        require(not query.period and not query.grain)
    is_bare_noun = measure.naming == "count" and not reading.mentions("count")
    if is_bare_noun and not reading.previous:  # On its own, a noun may ask for a list.
        is_figure = query.period or query.grain or query.has_figure_transform or query.thresholds or query.limit
        require(is_figure or (query.dimensions and not any(map(_may_mean_sort_order, reading.seen))))
    if is_bare_noun and model.get_metric(query.metrics[0]).inferred:
        require(query.dimensions or query.grain)
        require(query.limit or not any(map(_may_mean_sort_order, reading.seen)))


def _may_mean_sort_order(part: Part) -> bool:
    """Return whether "by" this dimension could be a sort order: it is a number, or it tells single rows apart."""
    dimension = part.dimension
    if part.kind != "dimension" or not dimension:
        return False
    attribute = dimension.attribute
    if attribute and attribute.type == "number":
        return True
    return not dimension.path and (not attribute or attribute.personal or attribute.name in dimension.entity.label)


def _is_count(name: str, reading: Reading) -> bool:
    return is_count(reading.model.get_metric(name), reading.model.dialect)
