"""Rankings: "top 5 products", "which region had the most", "worst month", "the 10 largest invoices by amount"."""

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.rules.shares import list_parents
from kg.metric_questions.suggest_dimensions import list_amounts
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.query import Ambiguous, Condition, MetricQuery
from kg.semantic.spec import Entity
from kg.text.tokens import extract_terms, name_to_phrase, singularize

DEFAULT_LIMIT = 10
_COST_TERMS = frozenset(
    extract_terms("cost expense spend refund return churn cancellation complaint ticket error defect delay loss")
)
"""For a metric named with one of these, the best figure may be the lowest."""
_SIZE_WORDS = frozenset({"amount", "total", "value"})


def read_ranking(reading: Reading) -> None:
    query = reading.query
    words = reading.take_all("order|quality")
    is_sorted = reading.take_all("sorted")
    if query.records:
        _rank_records(words, reading)
        return
    if reading.new_dimensions and (query.thresholds or reading.mentions("count")):
        _require_values(reading.subjects, query)
    if not words:
        if is_sorted:
            require(query.dimensions or query.grain)
            query.order = "highest"
        return

    require(len({word.value for word in words}) == 1 and (query.dimensions or query.grain))
    query.order = "highest" if (words[0].value == "highest") != reading.mentions("decline") else "lowest"
    if reading.mentions("growth", "change", "decline"):
        query.rank_by = "change" if reading.mentions("change") else "change_percent"
    else:
        require(words[0].text != "fastest")
    sorts_only = is_sorted or all(
        word.text.endswith(("first", "ing", " high", " low")) and word.text != "leading" and word.kind == "order"
        for word in words
    )
    query.limit = _take_limit(reading) or (0 if sorts_only else _choose_limit(reading))
    if query.limit:
        _set_parents(reading)
    if words[0].kind == "quality" and _COST_TERMS.intersection(extract_terms(query.metrics[0])):
        opposite = query.model_copy(update={"order": "lowest" if query.order == "highest" else "highest"})
        require(all(part.kind in ("measure", "verb", "which", "opener", "only") for part in reading.parts))
        raise Ambiguous(f"Does “{words[0].text}” mean the highest figure or the lowest?", [query, opposite])


def _take_limit(reading: Reading) -> int:
    found = reading.take("number")
    if not found or not found[0].number:
        return 0
    number = found[0].number
    require(isinstance(number.value, int) and number.value > 0 and not number.is_percent)
    return int(number.value)


def _choose_limit(reading: Reading) -> int:
    """One for "the best month", and several for "top products"."""
    if not reading.subjects:
        return reading.query.limit or (1 if reading.previous or not reading.new_dimensions else DEFAULT_LIMIT)
    return DEFAULT_LIMIT if _is_plural(reading.subjects[0]) else 1


def _is_plural(noun: Part) -> bool:
    return any(singularize(word) != word for word in noun.text.split())


def _set_parents(reading: Reading) -> None:
    """Rank the subject within the other groups. Without a subject, those after "each" or "per" are the parents."""
    query = reading.query
    groups = [*([query.grain] if query.grain else []), *query.dimensions]
    ranked = [part.value for part in reading.subjects]
    if not ranked:
        parents = [part.value for part in list_parents(reading)]
        ranked = [name for name in query.dimensions if name not in parents] or groups[-1:]
    query.limit_within = [name for name in groups if name not in ranked]
    for name in query.dimensions:
        if name in ranked:
            _require_value(name, query)


def _require_values(subjects: list[Part], query: MetricQuery) -> None:
    for part in subjects:
        if part.kind == "dimension":
            _require_value(part.value, query)


def _require_value(dimension: str, query: MetricQuery) -> None:
    """The tracks that have no composer are not a top composer."""
    condition = Condition(dimension=dimension, operator="is_set")
    if dimension not in DATE_PARTS and condition not in query.conditions:
        query.conditions.insert(0, condition)


def _rank_records(words: list[Part], reading: Reading) -> None:
    query = reading.query
    assert query.records
    is_newest = bool(reading.take_all("newest"))
    if not words and not is_newest:
        return
    require(all(word.kind == "order" for word in words) and len({word.value for word in words}) + is_newest == 1)
    measure = reading.measure
    query.limit = _take_limit(reading) or (1 if measure and not _is_plural(measure) else DEFAULT_LIMIT)
    query.order = "lowest" if words and words[0].value == "lowest" else "highest"
    entity = reading.model.get(Entity, reading.model.get_metric(query.metrics[0]).entity or "")
    if is_newest:
        require(entity.time and not query.records.sort_by)
    elif not query.records.sort_by:
        sizes = [
            attribute.name
            for attribute in entity.attributes
            if reading.model.is_number(entity, attribute) and _SIZE_WORDS.intersection(name_to_phrase(attribute.name))
        ]
        if len(sizes) == 1:
            query.records.sort_by = f"{entity.name}.{sizes[0]}"
        else:
            _rank_by_metric(entity, reading)


def _rank_by_metric(entity: Entity, reading: Reading) -> None:
    """Rank "the biggest orders" by the team's amount on them, or ask which, if they have no size of their own."""
    query = reading.query
    require(all(part.kind in ("measure", "verb", "which", "opener", "only") for part in reading.parts))
    update = {"records": None, "dimensions": [entity.name]}
    candidates = [
        query.model_copy(update=update | {"metrics": [name]}, deep=True) for name in list_amounts(entity, reading.view)
    ]
    require(candidates and not entity.inferred)
    for candidate in candidates:
        _require_value(entity.name, candidate)
    if len(candidates) > 1:
        raise Ambiguous(f"What should I rank the {entity.name.replace('_', ' ')} by?", candidates)
    reading.query = candidates[0]
