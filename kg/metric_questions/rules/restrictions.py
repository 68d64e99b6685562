"""Which rows count: "in Germany", "excluding refunds", and in a follow-up "also France" or "all regions"."""

from kg.metric_questions.parts import Part, Reading, require
from kg.metric_questions.value_phrases import negate
from kg.semantic.query import Condition
from kg.semantic.spec import Filter
from kg.text.tokens import slugify

_DESTINATION_WORDS = frozenset({"to", "destination", "dest", "target", "arrival", "delivery", "recipient"})


def carries_restriction(noun: Part, reading: Reading) -> bool:
    """Return whether a noun is only there for a value beside it, as "customers" is in "enterprise customers"."""
    position = reading.parts.index(noun)
    neighbours = reading.parts[max(position - 1, 0) : position + 2]
    return any(part.kind == "restriction" and _describes(part, noun, reading) for part in neighbours)


def _describes(restriction: Part, noun: Part, reading: Reading) -> bool:
    """Return whether a restriction is on a noun's entity, or on one that the entity leads to."""
    if not noun.dimension or noun.dimension.attribute:
        return False
    if restriction.dimension:
        return restriction.dimension.path[: len(noun.dimension.path)] == noun.dimension.path
    return not restriction.value or reading.model.get(Filter, restriction.value).entity == noun.dimension.entity.name


def read_restrictions(reading: Reading) -> None:
    _take_nouns(reading)
    while found := reading.take("all dimension") or reading.take("not dimension|restriction setting"):
        _lift(found[1].restricted_name, reading)
    while found := reading.find("not from|by|only? restriction"):
        part = found[-1]
        require(part.condition and part.condition.operator == "is")
        reading.replace(found, negate(part))
        _negate_rest_of_list(found[0], part, reading)
    while found := reading.find("from|by|until only? restriction"):
        is_destination = not _DESTINATION_WORDS.isdisjoint(slugify(found[-1].restricted_name).split("_"))
        require(found[0].kind == "by" or is_destination == (found[0].kind == "until"))
        reading.replace(found, found[-1])
    _take_all_before_measure(reading)

    reading.restrictions = reading.take_all("restriction")
    conditions = [part.condition for part in reading.restrictions if part.condition]
    kinds = [(condition.dimension, condition.operator[0]) for condition in conditions if condition.operator != "is_not"]
    require(len(kinds) == len(set(kinds)))  # Two values of one dimension would leave no rows.
    is_added = bool(reading.previous and conditions and reading.take_all("also"))
    query = reading.query
    query.filters = list(dict.fromkeys([*query.filters, *(part.value for part in reading.restrictions if part.value)]))
    earlier = query.conditions
    for dimension in dict.fromkeys(condition.dimension for condition in conditions):
        old = [
            condition for condition in earlier if condition.dimension == dimension and condition.operator != "is_set"
        ]
        new = [condition for condition in conditions if condition.dimension == dimension]
        query.conditions = [condition for condition in query.conditions if condition not in old]
        query.conditions += _combine(old, new, is_added=is_added, goes_on=reading.words[0] == "and")


def _negate_rest_of_list(negation: Part, last: Part, reading: Reading) -> None:
    """Exclude "web" too in "excluding Germany and web". Without "and", its reach is unclear."""
    for part in [part for part in reading.parts if part.kind == "restriction" and part.position >= last.end]:
        connector = reading.words[last.end : part.position]
        if "is" in part.text.split() or negation.text == "non" or not set(connector) <= {"and", ","}:
            return
        if "and" not in connector:
            require(connector and reading.words[part.end : part.end + 1] == ("only",))
            return
        require(part.condition and part.condition.operator == "is")
        reading.replace([part], negate(part))
        last = part


def _take_all_before_measure(reading: Reading) -> None:
    """Take the "all" of "all orders" or "all open tickets"."""
    measure = reading.measure
    if measure and not reading.previous:
        reading.remove(*(part for part in reading.parts if part.kind == "all" and part.position < measure.position))


def _take_nouns(reading: Reading) -> None:
    """Take the noun that only carries a restriction, as "customers" does in "revenue from enterprise customers"."""
    for pattern in ("restriction dimension", "dimension verb? not? from? restriction"):
        while found := reading.find(pattern):
            noun = next(part for part in found if part.kind == "dimension")
            require(_describes(next(part for part in found if part.kind == "restriction"), noun, reading))
            reading.remove(noun)
    while found := reading.find("from verb|from restriction"):
        reading.remove(found[1])


def _lift(name: str, reading: Reading) -> None:
    """Drop a named filter, or the conditions on a dimension. "All countries" also lifts one on the country's name."""
    query = reading.query
    kept = [
        condition
        for condition in query.conditions
        if condition.operator == "is_set" or not f"{condition.dimension}.".startswith(f"{name}.")
    ]
    require(not reading.previous or kept != query.conditions or name in query.filters)
    query.filters = [other for other in query.filters if other != name]
    query.conditions = kept
    if query.share and query.share.of:
        query.share = None


def _combine(old: list[Condition], new: list[Condition], *, is_added: bool, goes_on: bool) -> list[Condition]:
    """Return a dimension's conditions after a follow-up. New ones replace the old, except to add or to exclude."""
    if len(old) != 1 or len(new) != 1 or not {old[0].operator, new[0].operator} <= {"is", "is_not"}:
        return new
    [before] = old
    [now] = new
    others = [value for value in now.values if value not in before.values]
    if before.operator == "is_not" and (now.operator == "is_not" or ((is_added or goes_on) and others == now.values)):
        return [before.model_copy(update={"values": [*before.values, *others]})]  # "And France" goes on excluding.
    if now.operator == "is" and not is_added:
        return new
    if now.operator == before.operator:
        return [before.model_copy(update={"values": [*before.values, *others]})]
    remaining = [value for value in before.values if value not in now.values]
    if before.operator == "is" and not remaining and others:  # "Not Germany, France" is a correction.
        remaining = others
    if remaining:
        return [before.model_copy(update={"values": remaining})]
    return new if now.operator == "is_not" else []
