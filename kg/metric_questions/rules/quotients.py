"""Division, as in "revenue per order". Before anything but a count or the metric's own rows, "per" groups."""

from kg.metric_questions.metric_phrases import match_count_metrics
from kg.metric_questions.parts import Part, Reading, require
from kg.schema.pii import is_people_table
from kg.semantic.measures import is_quantity
from kg.semantic.model import ROWS_OF_METRIC, Dimension, split_aggregate_name


def read_quotient(reading: Reading) -> None:
    query = reading.query
    found = reading.find("per dimension|metric")
    if not found or found[0].text == "a" or len(query.metrics) != 1 or query.records:
        return
    per, noun = found
    asks_for_counts = reading.mentions("count") and not reading.mentions("average")  # "How many orders per store"
    is_group = noun.kind == "dimension" and (asks_for_counts or _names_parent_of_ranking(per, reading))
    denominator = None if is_group else _find_denominator(noun, reading)
    if not denominator:
        _require_groups_are_meant(noun, reading)
        return

    reading.remove(*found)
    if not reading.mentions("unit", "grain") or reading.find("average measure"):
        reading.take_all("average")
    if noun.kind == "dimension":
        reading.alternatives.append((f"By {noun.text}", query.model_copy(update={"dimensions": [noun.value]})))
    query.metrics = [f"{query.metrics[0]}/{denominator}"]
    divisor = reading.model.get_metric(denominator).name.replace("_", " ")
    reading.remarks.append(f"“per {noun.text}” is read as divided by {divisor}.")


def _names_parent_of_ranking(per: Part, reading: Reading) -> bool:
    """Return whether it is the "per" of "top 3 products per customer by revenue", which follows what is ranked."""
    previous = reading.parts[: reading.parts.index(per)][-1:]
    return reading.mentions("order", "quality") and any(part.kind in ("dimension", "unit") for part in previous)


def _find_denominator(noun: Part, reading: Reading) -> str | None:
    model = reading.model
    if not is_quantity(reading.list_formulas()[0], model.dialect):
        return None
    if noun.kind == "metric":
        return None if model.get_metric(noun.metrics[0]).inferred else noun.metrics[0]
    if not noun.dimension or noun.dimension.attribute:
        return None
    counts = [names[0] for names in match_count_metrics(tuple(noun.text.split()), reading.view)]
    governed = [name for name in counts if not model.get_metric(name).inferred]
    if len(governed) == 1 and _fits_period(governed[0], noun.dimension, reading):
        return governed[0]
    numerator = reading.query.metrics[0]
    return f"{ROWS_OF_METRIC}{numerator}" if not noun.dimension.path and model.get_metric(numerator).entity else None


def _fits_period(count: str, noun: Dimension, reading: Reading) -> bool:
    """A count of people is dated by when they joined, or not at all, so it cannot divide a period's figure."""
    query = reading.query
    if not (query.period or query.grain or reading.mentions("period", "grain", "unit", "pace")):
        return True
    if not noun.path or reading.model.get_metric(count).entity != noun.entity.name:
        return True
    return bool(noun.entity.time) and not is_people_table(reading.model.get_table(noun.entity))


def _require_groups_are_meant(noun: Part, reading: Reading) -> None:
    """Refuse "average spend per customer" of a plain column, which usually asks for one number."""
    aggregate = split_aggregate_name(reading.query.metrics[0])
    if aggregate and aggregate.function == "average" and noun.dimension and noun.is_entity:
        require(noun.dimension.path and not is_people_table(reading.model.get_table(noun.dimension.entity)))
