"""Turns candidates into proposals. Nothing here calls the LLM or queries the warehouse."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from sqlglot import exp

from data.errors import QueryError
from kg.proposals.candidates import Candidate, find_standard_filters, group_by, list_candidates
from kg.proposals.conditions import Condition
from kg.proposals.expressions import strip_scale
from kg.proposals.history import PastUse, count_votes, describe_uses, list_past_uses
from kg.proposals.names import Names, is_telling, make_filter_name, make_metric_name
from kg.proposals.parts import Parts
from kg.proposals.profiles import find_drafted_count, list_profile_candidates
from kg.proposals.proposal import Proposal, extend_model
from kg.proposals.safety import is_named_like_level
from kg.proposals.team_model import TeamModel
from kg.proposals.uses import read_only_use
from kg.schema.pii import is_people_table
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import expand_metric, iter_measures, parse_expression
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec
from kg.text.hashing import digest
from kg.text.tokens import extract_terms, name_to_phrase, normalize_phrase
from kg.view import View

MAX_QUICK_QUERIES = 300
"""How many past queries are read while someone waits in Slack."""
MAX_CAUTIONED_CONDITIONS = 2
_AUDIT_WORDS = {"updated", "modified", "synced", "loaded", "extracted", "deleted", "last", "first", "due"}
"""Words for a time that does not say when a row's event happened."""
_COLUMN = re.compile(r"\w+\.\w+")
_LENGTH_OF_TIME = re.compile(r"\d+[ -](day|week|month|year)", re.IGNORECASE)


def list_proposals(view: View, limit: int | None = None) -> list[Proposal]:
    """Return the metrics that the team's model lacks, the best supported first. None needs an overlay."""
    proposer = Proposer(view, list_past_uses(view, MAX_QUICK_QUERIES))
    return list(islice(filter(proposer.stands_alone, proposer.iter_proposals()), limit))


def propose_from_sql(sql: str, view: View) -> Proposal | None:
    """Propose the one safe aggregate of a query, without its period and groupings, unless the model has it."""
    use = read_only_use(sql, view)
    if not use or any(condition.has_parameter for condition in use.conditions):
        return None
    # A name such as `revenue` would hide that the query picks one country or one customer.
    picked = [found.words for found in sorted(use.conditions) if found.kind in ("value", "lookup")]
    unsaid = [words for words in picked if not set(name_to_phrase(words)) <= set(name_to_phrase(use.alias))]
    alias = "_".join([*unsaid, use.alias]) if is_telling(use) else ""
    past = PastUse(use, sql, frozenset([""]), is_verified=False)
    candidate = Candidate(use.entity, use.sql, use.signature, use.conditions, alias, use.time, [past], "this answer")
    proposer = Proposer(view, [past])
    with suppress(QueryError):
        if not proposer.team.has_metric(candidate) and proposer.stands_alone(proposal := proposer.propose(candidate)):
            return proposal
    return None


class Proposer:
    """Makes proposals whose names and shared parts agree with each other."""

    def __init__(self, view: View, past_uses: list[PastUse]) -> None:
        self.team = TeamModel(view)
        self.parts = Parts(view, past_uses)
        self.filter_evidence: dict[str, str] = {}
        """By the name of each proposed filter."""
        self._view = view
        self._past_uses = past_uses
        self._standard = find_standard_filters(past_uses)
        self._names = Names(view)
        self._filters: dict[str, Filter] = {}
        self._terms = {normalize_phrase(entry.term): entry for entry in view.list_definitions()}

    def iter_proposals(self) -> Iterator[Proposal]:
        """Yield the metrics of past queries, and then those that the profiles suggest."""
        used = [found for found in list_candidates(self._past_uses, self._standard) if not self._is_covered(found)]
        yield from self._propose_each(used)
        known = {(found.entity, found.signature) for found in used if all(map(_is_exclusion, found.conditions))}
        suggested = list_profile_candidates(self._view, {found.entity for found in used}, self._past_uses)
        yield from self._propose_each([found for found in suggested if (found.entity, found.signature) not in known])

    def propose(self, candidate: Candidate) -> Proposal:
        """Make a proposal. Raises `QueryError` if the model could not compute it."""
        entity = self._view.semantic_model.get(Entity, candidate.entity)
        steps = [step for past in candidate.past_uses for step in past.use.steps]
        spec = self.parts.collect(entity.name, steps)
        filters, where = self._split_conditions(candidate.conditions)
        spec.filters = [named for named in filters if named.name in self.filter_evidence]
        time = candidate.time or entity.time or self._find_usual_time(entity, candidate.alias)
        spec.entities += self.parts.add_times(
            [found for past in candidate.past_uses for found in past.use.new_times if past.use.time == time]
        )
        metric = Metric(
            name="proposed",
            entity=entity.name,
            sql=candidate.sql,
            filters=[named.name for named in filters],
            where=[condition.sql for condition in where],
            time="" if time == entity.time else time,
            unit="percent" if self._is_percentage(candidate.sql) else "",
        )
        self._require_computable(metric, spec)
        metric.name = self._name_metric(candidate, entity)
        # People who signed up in May are not all the people that there were in May.
        counts_newcomers = time and is_people_table(self._view.semantic_model.get_table(entity))
        if candidate.signature == "COUNT(*)" and all(map(_is_exclusion, candidate.conditions)) and not counts_newcomers:
            metric.synonyms = self._names.claim_if_free(f"{entity.noun} count".replace("_", " "))
        spec.metrics = [metric]
        return Proposal(
            key=digest(candidate.identity),
            definition=self._define(candidate, time),
            evidence=candidate.evidence or describe_uses(candidate.past_uses),
            spec=spec,
            alias=candidate.alias,
            cautions=(*self._iter_borrowed(candidate), *self._iter_cautions(candidate, metric.name, time)),
            origins=tuple(_iter_origins(candidate)),
        )

    def stands_alone(self, proposal: Proposal) -> bool:
        """Return whether a proposal leaves the team's entities as they are. Only a file can extend one."""
        return not any(map(self.parts.is_overlay, proposal.spec.entities))

    def _propose_each(self, candidates: list[Candidate]) -> Iterator[Proposal]:
        for candidate in candidates:
            with suppress(QueryError):
                yield self.propose(candidate)

    def _is_covered(self, candidate: Candidate) -> bool:
        """Return whether the team has this metric, has given its name another meaning, or leaves out more rows."""
        if self.team.has_metric(candidate) or self._names.is_declared(candidate.alias):
            return True
        return not candidate.alias and bool(self.team.list_conditions(candidate))

    def _split_conditions(self, conditions: frozenset[Condition]) -> tuple[list[Filter], list[Condition]]:
        """Return the team's and the standard filters that some conditions amount to, and the other conditions."""
        remaining = sorted(conditions)
        filters = []

        def take(signatures: frozenset[str] | set[str]) -> bool:
            if not signatures <= {condition.signature for condition in remaining if condition.owner}:
                return False
            remaining[:] = [found for found in remaining if not (found.owner and found.signature in signatures)]
            return True

        filters += [named for named, signatures in self.team.filters if take(signatures)]
        filters += [self._get_filter(name) for name, found in sorted(self._standard.items()) if take(found.signatures)]
        return filters, remaining

    def _get_filter(self, entity_name: str) -> Filter:
        if entity_name not in self._filters:
            standard = self._standard[entity_name]
            entity = self._view.semantic_model.get(Entity, entity_name)
            name = self._names.claim(make_filter_name(standard.conditions, entity))
            sql = self._join_conditions([condition.own_sql for condition in standard.conditions])
            self._filters[entity_name] = Filter(name=name, entity=entity_name, sql=sql)
            self.filter_evidence[name] = describe_uses(standard.past_uses)
        return self._filters[entity_name]

    def _join_conditions(self, texts: list[str]) -> str:
        dialect = self._view.warehouse.dialect
        return exp.and_(*(parse_expression(text, dialect) for text in sorted(texts))).sql(dialect.name)

    def _find_usual_time(self, entity: Entity, alias: str) -> str:
        """Return the time that a metric's name points to, or else the one that its entity is mostly queried by."""
        terms = set(extract_terms(alias)) - set(extract_terms(f"{entity.name} date day time"))
        if is_named_like_level(alias):
            return ""
        times = [attribute.name for attribute in entity.attributes if attribute.type == "time"]
        if len(named := [name for name in times if terms.intersection(extract_terms(name))]) == 1:
            return named[0]
        table = self._view.semantic_model.get_table(entity)
        own = [past for past in self._past_uses if past.use.entity == entity.name and past.use.time]
        # A time that only some rows have, such as `resolved_at`, does not date the others.
        own = [past for past in own if not any(past.use.time in found.sql for found in past.use.conditions)]
        if own and not is_people_table(table):
            return next(iter(group_by(own, lambda past: [past.use.time])))
        if len(times) == 1 and not is_people_table(table) and _AUDIT_WORDS.isdisjoint(times[0].split("_")):
            return times[0]
        count = find_drafted_count(entity, self._view)
        return count.time if count else ""

    def _require_computable(self, metric: Metric, spec: ModelSpec) -> None:
        """Bind the metric's aggregate, conditions and time as a question would."""
        model = extend_model(spec, self._view)
        for measure in iter_measures(expand_metric(metric, model, [])):
            builder = JoinBuilder(model, measure.source.entity, measure.source.time)
            for owner, sql in [(measure.source.entity, measure.sql), *measure.source.conditions]:
                builder.bind_sql(sql, owner)
            if measure.source.time:
                builder.bind_time()

    def _name_metric(self, candidate: Candidate, entity: Entity) -> str:
        made = make_metric_name(candidate.sql, candidate.conditions, entity, self._view)
        term = self._terms.get(name_to_phrase(candidate.alias))
        if not candidate.alias or (term and _LENGTH_OF_TIME.search(term.meaning)):  # Its period is part of its meaning.
            return self._names.claim(made, *([] if entity.noun in made else [f"{entity.noun}_{made}"]))
        return self._names.claim(candidate.alias, f"{entity.noun}_{candidate.alias}", made)

    def _is_percentage(self, sql: str) -> bool:
        value = parse_expression(sql, self._view.warehouse.dialect)
        factors = [part for product in value.find_all(exp.Mul) for part in product.iter_expressions()]
        core = strip_scale(value)
        is_share = isinstance(core, exp.Div) or (isinstance(core, exp.Avg) and bool(core.find(exp.If)))
        return is_share and any(factor.is_number and float(factor.to_py()) == 100 for factor in factors)

    def _define(self, candidate: Candidate, time: str) -> str:
        text = f"{candidate.sql} of {candidate.entity}"
        if candidate.conditions:
            text += f" where {self._join_conditions([condition.sql for condition in candidate.conditions])}"
        return " ".join((f"{text}, dated by {time}" if time else text).split())

    def _iter_borrowed(self, candidate: Candidate) -> Iterator[str]:
        """Yield a sentence for each condition that comes from other queries, or that a mere profile goes without."""
        others = [past for past in self._past_uses if past.use.entity == candidate.entity]
        is_unchecked = not candidate.past_uses and candidate.entity not in self._standard
        own = {condition for past in candidate.past_uses for condition in past.use.conditions}
        for condition, users in group_by(others, lambda past: past.use.conditions).items():
            evidence = f"other figures of {candidate.entity}: {describe_uses(users)}"
            if condition in candidate.conditions - own:
                yield f"The condition {condition.sql} is taken from {evidence}."
            elif is_unchecked and _is_exclusion(condition) and 2 * count_votes(users) > count_votes(others):
                yield f"It lacks the condition {condition.sql} of {evidence}."

    def _iter_cautions(self, candidate: Candidate, name: str, time: str) -> Iterator[str]:
        if time and not candidate.time and is_named_like_level(name):
            yield f"For a period, it takes only the rows whose {time} is in it, and is not the level at that time."
        if term := self._terms.get(name_to_phrase(name)):
            yield f"Check it against the team's definition of “{term.term}”: {term.meaning}"
        total = len({past.query for past in candidate.past_uses})
        differing = group_by(candidate.past_uses, lambda past: past.use.conditions ^ candidate.conditions)
        rules = [(found, users) for found, users in differing.items() if found.kind in ("exclusion", "state")]
        for condition, users in rules[:MAX_CAUTIONED_CONDITIONS]:
            verb = "lack" if condition in candidate.conditions else "also have"
            yield f"Queries that {verb} {condition.sql}: {len({past.query for past in users})} of {total}."
        tested = {name for found in candidate.conditions for name in _COLUMN.findall(found.signature)}
        for entity in sorted(self._standard):
            if entity != candidate.entity and {entity in past.use.entities for past in candidate.past_uses} != {True}:
                continue
            for condition in sorted(self._standard[entity].conditions):
                if tested.isdisjoint(_COLUMN.findall(condition.signature)) and _is_exclusion(condition):
                    yield f"Most queries on {entity} have {condition.own_sql}, and this does not."


def _iter_origins(candidate: Candidate) -> Iterator[str]:
    for condition in sorted(candidate.conditions):
        if users := [past for past in candidate.past_uses if condition in past.use.conditions]:
            yield f"The condition {condition.sql} is from {describe_uses(users)}."


def _is_exclusion(condition: Condition) -> bool:
    return condition.kind == "exclusion"
