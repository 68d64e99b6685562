"""Rankings of groups: "top 5 products", "which region had the most", "worst month", "top 3 in each store"."""

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.rules.periods import GROWTH_KINDS
from kg.metric_questions.rules.shares import list_parents
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.measures import is_quantity
from kg.semantic.query import Ambiguous, Condition, MetricQuery
from kg.text.tokens import extract_terms, singularize

DEFAULT_LIMIT = 10
_BAD_TERMS = frozenset(
    extract_terms(
        """churn cancellation complaint error defect delay loss lost late wait overdue debt fail failure bounce incident
        damage miss absence downtime outage waste refund"""
    )
)
_UNCLEAR_TERMS = frozenset(extract_terms("cost expense spend return ticket outstanding discount no claim"))
_DURATION_TERMS = frozenset(extract_terms("time duration latency wait delay second minute hour day"))
_GOOD_TERMS = frozenset(
    extract_terms(
        """revenue sale profit margin value win conversion satisfaction csat nps rating score retention occupancy
        success utilization uptime yield"""
    )
)
SPEED_WORDS = ("fastest", "slowest")
_SORT_ENDINGS = ("first", "scending", "to high", "to low")


def read_ranking(reading: Reading) -> None:
    query = reading.query
    words = reading.take_all("order|quality")
    is_sorted = bool(reading.take_all("sorted"))
    if not words and not is_sorted:
        if reading.previous and not query.thresholds and query.limit:  # "Make it 10"
            query.limit = take_limit(reading) or query.limit
        return
    require(len({word.value for word in words}) <= 1 and (query.dimensions or query.grain))
    is_reversed = _is_reversed(words[0], reading) if words else False
    is_lowest = bool(words) and (words[0].value == "lowest") != bool(is_reversed)
    query.order = "lowest" if is_lowest != reading.mentions("decline") else "highest"
    _choose_ranked_figure(words, reading)
    sorts_only = all(word.text.endswith(_SORT_ENDINGS) for word in words)
    query.limit = take_limit(reading) or (0 if sorts_only else _choose_limit(reading))
    if query.limit:
        _set_parents(reading)
    if is_reversed is None:
        require(reading.is_complete)
        opposite = query.model_copy(update={"order": "lowest" if query.order == "highest" else "highest"})
        raise Ambiguous(f"Does “{words[0].text}” mean the highest figure or the lowest?", [query, opposite])


def _is_reversed(word: Part, reading: Reading) -> bool | None:
    """Return whether "worst" or "slowest" means the highest figure, as for churn or a duration. None if unclear."""
    terms = set(extract_terms(reading.query.metrics[0]))
    if word.text in SPEED_WORDS and not reading.mentions(*GROWTH_KINDS):
        is_duration = not terms.isdisjoint(_DURATION_TERMS)
        require(is_duration or word.text == "slowest")  # The slowest month for orders has the fewest.
        return is_duration
    if word.kind != "quality":
        return False
    is_bad = not terms.isdisjoint(_BAD_TERMS)
    is_good = not terms.isdisjoint(_GOOD_TERMS)
    if is_bad != is_good and terms.isdisjoint(_UNCLEAR_TERMS):
        return is_bad
    is_plain_amount = is_quantity(reading.list_formulas()[0], reading.model.dialect) and not is_bad
    return False if is_plain_amount and terms.isdisjoint(_UNCLEAR_TERMS | _DURATION_TERMS) else None


def _choose_ranked_figure(words: list[Part], reading: Reading) -> None:
    """The "fastest growth" is in percent, and the "biggest increase" or "drop" is in the metric's own unit."""
    is_fastest = any(word.text in SPEED_WORDS for word in words)
    if reading.mentions(*GROWTH_KINDS):
        is_relative = is_fastest or reading.mentions("growth", "share")
        reading.query.rank_by = "change_percent" if is_relative else "change"
    # In "the top 10 invoices by amount", the invoices are ranked, and not the amounts by how many invoices have them.
    for part in reading.seen:
        dimension = part.dimension
        if part.value in reading.new_dimensions and part not in reading.subjects and dimension and dimension.attribute:
            require(not reading.model.is_number(dimension.entity, dimension.attribute) or not words)


def take_limit(reading: Reading) -> int:
    """Take the number of a "top 5", or return 0."""
    found = reading.take("number")
    number = found[0].number if found else None
    if not number:
        return 0
    require(isinstance(number.value, int) and number.value > 0 and not number.is_percent)
    return int(number.value)


def _choose_limit(reading: Reading) -> int:
    """One for "the best month", and several for "top products"."""
    if reading.subjects:
        return DEFAULT_LIMIT if is_plural(reading.subjects[0]) else 1
    return reading.query.limit or (DEFAULT_LIMIT if reading.new_dimensions else 1)


def is_plural(noun: Part) -> bool:
    return any(singularize(word) != word for word in noun.text.split())


def _set_parents(reading: Reading) -> None:
    """Rank the subject within the other groups. Without a subject, those after "each" or "per" are the parents."""
    query = reading.query
    groups = [*([query.grain] if query.grain else []), *query.dimensions]
    ranked = [part.value for part in reading.subjects]
    if not ranked:
        parents = [part.value for part in list_parents(reading)] or query.limit_within
        ranked = [name for name in query.dimensions if name not in parents] or groups[-1:]
    query.limit_within = [name for name in groups if name not in ranked]
    for name in query.dimensions:
        if name in ranked:
            require_value(name, query)


def require_value(dimension: str, query: MetricQuery) -> None:
    """Leave out the rows that lack a dimension: the tracks that have no composer are not a top composer."""
    condition = Condition(dimension=dimension, operator="is_set")
    if dimension not in DATE_PARTS and condition not in query.conditions:
        query.conditions.insert(0, condition)
