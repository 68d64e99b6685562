"""Groups the aggregates of past queries into metrics, and decides which conditions belong to each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from kg.proposals.conditions import Condition
from kg.proposals.history import PastUse, count_votes
from kg.proposals.names import is_telling
from kg.text.tokens import name_to_phrase

KeyT = TypeVar("KeyT", bound=Hashable)
MIN_STANDARD_VOTES = 2


@dataclass
class Candidate:
    """An aggregate and the conditions that define it, not yet named or checked against the model."""

    entity: str
    sql: str
    signature: str
    conditions: frozenset[Condition]
    alias: str = ""
    """What the queries call it, if that name fits these conditions."""
    time: str = ""
    past_uses: list[PastUse] = field(default_factory=list)
    evidence: str = ""
    """For one that no past query has."""

    @property
    def identity(self) -> tuple[str, str, tuple[str, ...]]:
        return self.entity, self.signature, tuple(sorted(condition.sql for condition in self.conditions))


@dataclass(frozen=True)
class StandardFilter:
    """The conditions that most queries put on an entity."""

    conditions: frozenset[Condition]
    """As they are written on the entity itself."""
    past_uses: list[PastUse]
    """The uses that have them all."""

    @property
    def signatures(self) -> set[str]:
        return {condition.signature for condition in self.conditions}


def group_by(past_uses: Iterable[PastUse], get_keys: Callable[[PastUse], Iterable[KeyT]]) -> dict[KeyT, list[PastUse]]:
    """Group uses under each of their keys. The keys with the most votes come first, and equal ones by their text."""
    groups: defaultdict[KeyT, list[PastUse]] = defaultdict(list)
    for past in past_uses:
        for key in get_keys(past):
            groups[key].append(past)
    return dict(sorted(groups.items(), key=lambda item: (-count_votes(item[1]), str(item[0]))))


def find_standard_filters(past_uses: list[PastUse]) -> dict[str, StandardFilter]:
    """Return, by entity, the conditions that most of the uses that read it share."""
    filters = {}
    for entity, readers in group_by(past_uses, lambda past: past.use.entities).items():
        shared = {}
        for condition in group_by(readers, lambda past: past.use.conditions):
            if condition.owner == entity and condition.kind != "lookup":
                shared[condition.signature] = condition
        users = group_by(readers, lambda past: {condition.signature for condition in past.use.conditions})
        least = max(count_votes(readers) // 2 + 1, MIN_STANDARD_VOTES)
        shared = {key: condition for key, condition in shared.items() if count_votes(users[key]) >= least}
        having_all = [past for past in readers if shared.keys() <= {c.signature for c in past.use.conditions}]
        # What one metric alone is always used with defines that metric, and is no rule for the table.
        if shared and len({past.query for past in having_all}) > 1:
            filters[entity] = StandardFilter(frozenset(shared.values()), having_all)
    return filters


def list_candidates(past_uses: list[PastUse], filters: dict[str, StandardFilter]) -> list[Candidate]:
    """Return a candidate for each distinct aggregate and meaning, the best supported first."""
    standard = {signature for found in filters.values() for signature in found.signatures}
    merged: dict[object, Candidate] = {}
    for measure_uses in group_by(past_uses, lambda past: [(past.use.entity, past.use.signature)]).values():
        for candidate in _iter_meanings(measure_uses, standard):
            if known := merged.get(candidate.identity):
                known.past_uses += candidate.past_uses
                known.time = known.time or candidate.time
            else:
                merged[candidate.identity] = candidate
    shown = [found for found in merged.values() if not all(past.use.is_intermediate for past in found.past_uses)]
    return sorted(shown, key=lambda candidate: (-count_votes(candidate.past_uses), candidate.identity))


def _iter_meanings(past_uses: list[PastUse], standard: set[str]) -> Iterator[Candidate]:
    """Yield a candidate for each name that one aggregate has, since `in_transit` counts other rows than `parcels`."""
    by_alias = group_by(past_uses, lambda past: [past.use.alias if is_telling(past.use) else ""])
    usual = _find_shared_conditions(past_uses, "", standard)
    for alias, named in sorted(by_alias.items(), key=lambda item: not item[0]):
        conditions = _find_shared_conditions(named, alias, standard)
        if not alias:  # Without a name of its own, a use that forgot the usual exclusions is no second metric.
            conditions |= {condition for condition in usual if condition.kind == "exclusion"}
        variants = {past.use.conditions for past in named}
        name_fits = conditions in variants or len(variants) > 1
        shown = [past for past in named if not past.use.is_intermediate] or named
        yield Candidate(
            entity=named[0].use.entity,
            sql=next(iter(group_by(shown, lambda past: [past.use.sql]))),
            signature=named[0].use.signature,
            conditions=frozenset(conditions),
            alias=alias if name_fits else "",
            time=next(filter(None, group_by(named, lambda past: [past.use.time])), ""),
            past_uses=list(named),
        )


def _find_shared_conditions(past_uses: list[PastUse], alias: str, standard: set[str]) -> set[Condition]:
    """Return the conditions that most uses share, without one-off values. In a tie, a standard filter stays."""
    total = count_votes(past_uses)
    shared = set()
    for condition, users in group_by(past_uses, lambda past: past.use.conditions).items():
        votes = count_votes(users)
        is_named = bool(alias) and set(name_to_phrase(condition.words)) <= set(name_to_phrase(alias))
        is_repeated = len({(login, past.use.dimensions) for past in users for login in past.logins}) > 1
        is_one_off = condition.kind == "lookup" or (condition.kind == "value" and not is_repeated and not is_named)
        wins_tie = condition.signature in standard or condition.kind == "exclusion"
        if not is_one_off and (2 * votes > total or (2 * votes == total and wins_tie)):
            shared.add(condition)
    return shared
