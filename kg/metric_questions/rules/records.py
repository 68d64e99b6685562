"""Single rows: "list overdue invoices", "the 10 biggest orders", "show order 1042", "the rows behind revenue"."""

import re

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.rules.rankings import DEFAULT_LIMIT, SPEED_WORDS, is_plural, require_value, take_limit
from kg.metric_questions.rules.restrictions import carries_restriction
from kg.metric_questions.suggest_dimensions import find_size_attribute, list_amounts
from kg.schema.tables import classify_column
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Records
from kg.semantic.spec import Entity, Value

_NAMES_ROWS = re.compile("rows|records|raw|details|individual")
_HAVING_WORDS = {"with", "having", "have", "has", "had"}
_SELECTING_KINDS = ("restriction", "order", "quality", "dimension", "all", "period")


def read_key(reading: Reading) -> None:
    """Look up one row in "show order 1042" or "revenue for customer #7"."""
    found = reading.find("measure|dimension verb? hash? number|code")
    if not found:
        return
    noun = found[0]
    key = found[-1]
    if reading.mentions("order", "quality", "newest") and len(found) == 2:
        return
    if noun.dimension and noun.is_entity:
        entity = noun.dimension.entity
    else:
        require(noun.naming == "records")
        entity = _get_listed_entity(reading)
    require(len(entity.key) == 1 and key.text.replace("-", "").isalnum())
    column = reading.model.get_table(entity).find_column(entity.key[0])
    values: list[Value] = list(dict.fromkeys([key.text, key.text.upper()]))
    if column and classify_column(column) == "number":
        require(key.text.isdecimal())
        values = [int(key.text)]
    condition = Condition(dimension=noun.value or entity.name, operator="key_is", values=values)
    reading.replace(found, Part("restriction", position=key.position, condition=condition))


def read_records(reading: Reading) -> None:
    """Decide whether single rows are wanted, and take the columns to show and to sort by."""
    if not reading.query.records:
        _list_rows_of_metric(reading)
    elif reading.measure:
        has_key = any(part.condition and part.condition.operator == "key_is" for part in reading.parts)
        if not has_key and not reading.mentions("list", "newest"):  # A drafted table's noun is too often a question.
            require(not _get_listed_entity(reading).inferred)
            require(reading.asks_to_show or reading.find("|".join(_SELECTING_KINDS)))
    records = reading.query.records
    if not records:
        return
    reading.take_all("list")
    if reading.mentions("order", "quality", "sorted", "list") and (found := reading.find("by|order dimension")):
        require(found[1].dimension and not found[1].is_entity)
        records.sort_by = found[1].value
        reading.remove(*(part for part in found if part.kind != "order"))
    if reading.previous and reading.find("by|per|each|grain"):  # A follow-up may go back to figures.
        return
    for part in [part for part in reading.parts if part.kind == "dimension"]:
        if not carries_restriction(part, reading):
            require(part.dimension and (part.dimension.path or part.dimension.attribute))
            # "Orders with a discount" picks rows, while "with their discount" shows a column.
            if reading.measure and part.position > reading.measure.end:
                require({"their", "its", "the"}.intersection(reading.words[reading.measure.end : part.position]))
            # "Accounts with an invoice" asks for accounts, and not for invoices beside their account.
            if reading.measure and part.is_entity and part.position < reading.measure.position:
                require(_HAVING_WORDS.isdisjoint(reading.words[part.position : reading.measure.position]))
            reading.remove(part)
            records.show.append(part.value)


def _list_rows_of_metric(reading: Reading) -> None:
    """Turn a query into the rows behind its figure, for "show the rows" or "list large orders"."""
    query = reading.query
    words = [part for part in reading.parts if part.kind == "list"]
    measure = reading.measure
    if not words:
        return
    if not any(_NAMES_ROWS.search(word.text) for word in words):
        is_figure = query.thresholds or reading.mentions("dimension", "by", "per", "each", "grain", "count", "share")
        is_list = any(word.text.startswith("list") for word in words) and all(map(reading.is_count, query.metrics))
        if is_figure or not is_list:
            require(measure)
            return
        require(not measure or measure.naming == "metric")
    require(len(query.metrics) == 1 and not query.limit and not query.thresholds)  # Their rows are not all the rows.
    conditions = [condition for condition in query.conditions if condition.operator != "is_set"]
    reading.query = MetricQuery(
        metrics=query.metrics, conditions=conditions, filters=query.filters, period=query.period, records=Records()
    )


def rank_records(reading: Reading) -> None:
    """Take "the 10 largest", "the latest 5" and "sorted by"."""
    query = reading.query
    if not query.records:
        return
    words = reading.take_all("order|quality|newest")
    is_sorted = bool(reading.take_all("sorted"))
    require(not any(word.text in SPEED_WORDS for word in words))  # That depends on what they are sorted by.
    require(len({word.value for word in words}) <= 1 and (query.records.sort_by or not is_sorted))
    if not words:
        return
    query.order = "lowest" if words[0].value == "lowest" else "highest"
    is_one = reading.measure is not None and not is_plural(reading.measure)
    query.limit = take_limit(reading) or (0 if is_sorted else 1 if is_one else DEFAULT_LIMIT)

    entity = _get_listed_entity(reading)
    if words[0].kind == "newest":
        require(entity.time)
        query.records.sort_by = ""
    elif not query.records.sort_by:
        size = find_size_attribute(entity, reading.model) if words[0].kind == "order" else None
        if size:
            query.records.sort_by = f"{entity.name}.{size}"
        else:
            _rank_by_metric(entity, reading)


def _rank_by_metric(entity: Entity, reading: Reading) -> None:
    """Rank "the biggest customers" by the team's amount on them, or ask which, as they have no size of their own."""
    require(reading.is_complete and not entity.inferred)
    candidates = []
    for name in list_amounts(entity, reading.view):
        update = {"metrics": [name], "records": None, "dimensions": [entity.name]}
        candidates.append(reading.query.model_copy(update=update, deep=True))
        require_value(entity.name, candidates[-1])
    require(candidates)
    if len(candidates) > 1:
        raise Ambiguous(f"What should I rank the {entity.name.replace('_', ' ')} by?", candidates)
    reading.query = candidates[0]


def _get_listed_entity(reading: Reading) -> Entity:
    return reading.model.get(Entity, reading.list_measures()[0].source.entity)
