"""Compares candidates with the metrics and filters that the team's model has already."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sqlglot import exp

from data.errors import QueryError
from kg.proposals.candidates import Candidate
from kg.proposals.expressions import make_signature, normalize_condition, normalize_counts, strip_scale
from kg.semantic.measures import expand_metric, get_measure, iter_measures, parenthesize, parse_expression
from kg.semantic.spec import Entity, Filter, Metric
from kg.sql_checks.rules.context import split_conjunction
from kg.view import View

_Known = tuple[str, frozenset[str] | None]
"""The signatures of a metric's aggregate and of its conditions. Those are None if the policy hides them."""


class TeamModel:
    """The team's metrics and filters, in the form in which candidates have theirs."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._metrics_by_entity: dict[str, list[_Known]] = {}

    def has_metric(self, candidate: Candidate) -> bool:
        """Return whether a metric has the same aggregate and conditions, or may have."""
        conditions = frozenset(condition.signature for condition in candidate.conditions)
        return any(known in (conditions, None) for known in self.list_conditions(candidate))

    def list_conditions(self, candidate: Candidate) -> list[frozenset[str] | None]:
        """Return the conditions of each of the team's metrics that has the candidate's aggregate."""
        if candidate.entity not in self._metrics_by_entity:
            entity = self._view.semantic_model.get(Entity, candidate.entity)
            self._metrics_by_entity[entity.name] = list(self._iter_metrics(entity))
        known = self._metrics_by_entity[candidate.entity]
        return [conditions for signature, conditions in known if signature == candidate.signature]

    @cached_property
    def filters(self) -> list[tuple[Filter, frozenset[str]]]:
        """The visible filters, each with the signatures of its conditions. Those with the most come first."""
        view = self._view
        names = [name for kind, name in view.graph.governed_elements if kind == Filter.kind]
        visible = [found for name in names if (found := view.semantic_model.find(Filter, name))]
        pairs = [(found, frozenset(self._sign_conditions(found.entity, found.sql))) for found in visible]
        return sorted(pairs, key=lambda pair: (-len(pair[1]), pair[0].name))

    def _iter_metrics(self, entity: Entity) -> Iterator[_Known]:
        view = self._view
        for name in view.graph.list_governed_metrics(entity.table):
            stored = view.graph.find_element(Metric.kind, name)
            if not stored or not isinstance(metric := stored.element, Metric):
                continue
            if not view.semantic_model.find(Metric, name):
                if metric.entity == entity.name:
                    yield self._sign_aggregate(self._parse(metric.sql), entity), None
                continue
            with suppress(QueryError):
                formula = expand_metric(metric, view.semantic_model, [])
                sources = {measure.source for measure in iter_measures(formula)}
                source = sources.pop()
                if not sources and source.entity == entity.name and not source.timings:
                    conditions = [sign for pair in source.conditions for sign in self._sign_conditions(*pair)]
                    yield self._sign_aggregate(self._inline_measures(formula), entity), frozenset(conditions)

    def _inline_measures(self, formula: exp.Expr) -> exp.Expr:
        whole = exp.paren(formula, copy=False)
        for node in list(whole.walk()):
            if measure := get_measure(node):
                node.replace(parenthesize(self._parse(measure.sql)))
        return whole

    def _sign_aggregate(self, value: exp.Expr, entity: Entity) -> str:
        return make_signature(strip_scale(normalize_counts(value, entity.key)), entity.name)

    def _sign_conditions(self, entity: str, sql: str) -> list[str]:
        return [make_signature(normalize_condition(part), entity) for part in split_conjunction(self._parse(sql))]

    def _parse(self, sql: str) -> exp.Expr:
        return parse_expression(sql, self._view.warehouse.dialect)
