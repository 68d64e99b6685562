"""Checks how far a compiled metric query can be trusted, given what the team has taught."""

from collections.abc import Collection, Iterator

from kg.metric_questions.date_coverage import list_time_columns
from kg.metric_questions.dimension_phrases import collect_name_phrases
from kg.metric_questions.omitted_metrics import require_no_stand_in
from kg.metric_questions.recheck_keys import find_key_risk
from kg.schema.heuristics import describe_snapshot_risk, find_aggregation_risk
from kg.schema.tables import KnownTable
from kg.search.definitions import find_definitions, find_table_notes
from kg.semantic.compiler import CompiledQuery
from kg.semantic.model import split_aggregate_name
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Entity, Filter, Metric, NamedElement
from kg.store.glossary import Definition
from kg.text.tokens import contains_phrase, extract_terms, name_to_phrase, normalize_phrase
from kg.view import View


def uses_inferred_elements(query: MetricQuery, compiled: CompiledQuery, view: View) -> bool:
    """Return whether the build inferred any of the query's metrics or entities, which makes its answer "drafted"."""
    metrics = [view.semantic_model.get_metric(name) for name in query.metrics]
    return any(element.inferred for element in [*metrics, *compiled.entities])


def require_unambiguous(
    query: MetricQuery, compiled: CompiledQuery, view: View, *, question: str = "", applied_terms: Collection[str] = ()
) -> None:
    """Raise `Unanswerable` if the query may not compute what was asked for.

    `applied_terms` are the glossary terms in `question` that the query follows already.
    """
    require_no_stand_in(query, question, view)
    _require_unambiguous_time(query, compiled, view)
    terms = _find_unapplied_terms(question, applied_terms, view)
    if not uses_inferred_elements(query, compiled, view):
        _require_modelled_terms(terms, query, compiled, view)
    elif risk := next(_iter_draft_risks(terms, query, compiled, view), None):
        raise Unanswerable(f"A plain total may be wrong here: {risk}.")


def find_newer_terms(question: str, applied_terms: Collection[str], time: str, view: View) -> list[Definition]:
    """Return the terms of a question that its query does not apply, and that a person defined after `time`."""
    return [entry for entry in _find_unapplied_terms(question, applied_terms, view) if entry.is_newer_than(time)]


def _find_unapplied_terms(question: str, applied_terms: Collection[str], view: View) -> list[Definition]:
    definitions = find_definitions(question, view, depth=1)
    return [definition for definition in definitions if definition.term not in applied_terms]


def _list_tables(compiled: CompiledQuery, view: View) -> list[KnownTable]:
    tables = (view.find_table(entity.table) for entity in compiled.entities)
    return [table for table in tables if table]


def _require_unambiguous_time(query: MetricQuery, compiled: CompiledQuery, view: View) -> None:
    """Refuse a query whose filters hint at another time column: tickets "closed in May" are dated by `closed_at`."""
    if not query.period and not query.grain:
        return
    values = [str(value) for condition in query.conditions for value in condition.values]
    filter_terms = set(extract_terms(" ".join([*query.filters, *values])))
    for source in dict.fromkeys(measure.source for measure in compiled.measures):
        hints = filter_terms.difference(extract_terms(f"{source.time} {source.entity}"))
        for column in list_time_columns(source.entity, view):
            if hints.intersection(extract_terms(column)):
                raise Unanswerable(f"The period may refer to `{column}`, but the metric is dated by `{source.time}`.")


def _require_modelled_terms(terms: list[Definition], query: MetricQuery, compiled: CompiledQuery, view: View) -> None:
    """Refuse a glossary term that is not part of the name of anything that the query uses."""
    model = view.semantic_model
    elements: list[NamedElement] = [*map(model.get_metric, query.metrics), *compiled.entities]
    elements += [model.get(Filter, name) for name in query.filters]
    elements += [attribute for entity in compiled.entities for attribute in entity.attributes]
    names = {name for element in elements for name in collect_name_phrases(element)}
    for definition in terms:
        if not any(contains_phrase(name, normalize_phrase(definition.term)) for name in names):
            raise Unanswerable(f"“{definition.term}” has a definition of its own, which no metric follows.")


def _iter_draft_risks(
    terms: list[Definition], query: MetricQuery, compiled: CompiledQuery, view: View
) -> Iterator[str]:
    """Yield the reasons why a query on inferred elements may give a wrong number, the most telling first."""
    tables = _list_tables(compiled, view)
    aggregated = [view.semantic_model.get(Entity, measure.source.entity).table for measure in compiled.measures]
    for definition in [*terms, *find_table_notes(tables, view)]:
        yield f"the team has its own definition of “{definition.term}”"
    for table in tables:
        if (table.label in aggregated or table.deprecated) and (risk := find_aggregation_risk(table)):
            yield risk
    for entity in compiled.entities:
        if entity.is_snapshot and entity.table in aggregated:
            yield describe_snapshot_risk(entity.table)
    for label in dict.fromkeys(aggregated):
        if _has_filtered_metric(label, view):
            yield f"the team's metrics on `{label}` leave some rows out"
    for table in tables:
        if table.label in aggregated and _mixes_currencies(table, query):
            yield f"`{table.label}` may hold several currencies"
    for table in tables:
        if risk := find_key_risk(table, view):
            yield risk


def _mixes_currencies(table: KnownTable, query: MetricQuery) -> bool:
    """Return whether a plain aggregate would combine amounts in different currencies."""
    if not any(split_aggregate_name(name) for name in query.metrics):
        return False
    dimensions = [*query.dimensions, *(condition.dimension for condition in query.conditions)]
    if any("currenc" in name for name in dimensions):  # "currency" or "currencies"
        return False
    profiles = [profile for name, profile in table.profiles.items() if "currency" in name_to_phrase(name)]
    return any(profile.distinct is None or profile.distinct > 1 for profile in profiles)


def _has_filtered_metric(table_label: str, view: View) -> bool:
    """Return whether one of the team's metrics on a table leaves rows out.

    A metric that the policy hides counts too: without its filters, the drafted number would be wrong.
    """
    for name in view.graph.list_governed_metrics(table_label):
        stored = view.graph.find_element(Metric.kind, name)
        metric = stored.element if stored else None
        if isinstance(metric, Metric) and metric.entity and (metric.filters or metric.where):
            entity = view.semantic_model.find(Entity, metric.entity)
            if entity and entity.table == table_label:
                return True
    return False
