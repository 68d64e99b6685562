"""Division, as in "revenue per order". Before anything but a count or the metric's own rows, "per" groups."""

from kg.metric_questions.metric_phrases import match_count_metrics
from kg.metric_questions.parts import Part, Reading, require
from kg.schema.pii import is_people_table
from kg.semantic.measures import is_quantity
from kg.semantic.model import ACTIVE_IN_METRIC, ROWS_OF_METRIC, split_aggregate_name, split_quotient_name
from kg.semantic.spec import Entity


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
    if len(governed) == 1:
        return governed[0]
    numerator = reading.query.metrics[0]
    if not model.get_metric(numerator).entity:
        return None
    if not noun.dimension.path:
        return f"{ROWS_OF_METRIC}{numerator}"
    return _count_active(numerator, noun.dimension.entity, reading) if reading.find("average measure") else None


def fit_denominator(reading: Reading) -> None:
    """Divide a period's figure by the people who have it. The model's count of them is dated by when they joined."""
    query = reading.query
    model = reading.model
    quotient = split_quotient_name(query.metrics[0])
    if not quotient or len(query.metrics) > 1:
        return
    numerator, denominator = quotient
    count = model.get_metric(denominator)
    entity = model.get(Entity, count.entity) if count.entity and reading.is_count(denominator) else None
    is_parent = entity and entity.name != model.get_metric(numerator).entity and denominator == count.name
    if entity and is_parent and (query.period or query.grain) and not _is_event(entity, reading):
        active = _count_active(numerator, entity, reading)
        require(active)
        denominator = active or denominator
        query.metrics = [f"{numerator}/{denominator}"]
    divisor = model.get_metric(denominator).name.replace("_", " ")
    if denominator.startswith(ACTIVE_IN_METRIC):
        divisor = f"the {divisor} of those that have {model.get_metric(numerator).name.replace('_', ' ')}"
    reading.remarks.append(f"“per” is read as divided by {divisor}.")


def _is_event(entity: Entity, reading: Reading) -> bool:
    return bool(entity.time) and not is_people_table(reading.model.get_table(entity))


def _count_active(numerator: str, entity: Entity, reading: Reading) -> str | None:
    """Name the count of an entity's rows that occur among a metric's, if there is one way to count them."""
    base = reading.model.get_metric(numerator).entity
    names = [dimension.name for dimension in reading.model.iter_dimensions(base)] if base else []
    is_countable = len(entity.key) == 1 and names.count(entity.name) == 1
    return f"{ACTIVE_IN_METRIC}{entity.name}:{numerator}" if is_countable else None


def _require_groups_are_meant(noun: Part, reading: Reading) -> None:
    """Refuse "average spend per customer" of a plain column, which usually asks for one number."""
    aggregate = split_aggregate_name(reading.query.metrics[0])
    if aggregate and aggregate.function == "average" and noun.dimension and noun.is_entity:
        require(noun.dimension.path and not is_people_table(reading.model.get_table(noun.dimension.entity)))
