"""How far a compiled request can be trusted, given what people have taught."""

from collections.abc import Collection

from kg.metric_questions.dimension_phrases import collect_name_phrases
from kg.schema.heuristics import find_aggregation_risk
from kg.schema.tables import KnownTable
from kg.search.definitions import find_definitions, find_table_notes
from kg.semantic.compiler import CompiledQuery
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Entity, Filter, Metric, NamedElement
from kg.store.glossary import Definition
from kg.text.tokens import contains_phrase, extract_terms, name_to_phrase, normalize_phrase
from kg.view import View


def uses_inferred_elements(request: MetricQuery, compiled: CompiledQuery, view: View) -> bool:
    return any(part.inferred for part in [*map(view.semantic_model.get_metric, request.metrics), *compiled.entities])


def objections(
    said: str, applied: Collection[str], request: MetricQuery, compiled: CompiledQuery, view: View
) -> list[Definition]:
    """What was taught after the team's model, and so may differ from it. `applied` terms were used already.

    Raises `Unanswerable` where a draft is in doubt, or where a term in `said` means more than the request does.
    """
    model = view.semantic_model
    tables = [table for entity in compiled.entities if (table := view.find_table(entity.table))]
    jargon = [entry for entry in find_definitions(said, view, depth=1) if entry.term not in applied]
    _require_plain_dates(request, compiled, view)
    bearing = list(dict.fromkeys([*jargon, *find_table_notes(tables, view)]))
    if uses_inferred_elements(request, compiled, view):
        bases = {model.get(Entity, measure.source.entity).table for measure in compiled.measures}
        doubts = [f"the team has said what “{entry.term}” means" for entry in bearing]
        doubts += [
            doubt for it in tables if (it.label in bases or it.deprecated) and (doubt := find_aggregation_risk(it))
        ]
        doubts += [f"the team's metrics on `{base}` leave some rows out" for base in bases if _has_rules(base, view)]
        doubts += [
            f"`{it.label}` holds several currencies"
            for it in tables
            if it.label in bases and _mixes_currencies(it, request)
        ]
        if doubts:
            raise Unanswerable(f"A plain total may be wrong here: {doubts[0]}.")
        return []
    parts: list[NamedElement] = [*map(model.get_metric, request.metrics), *compiled.entities]
    parts += [model.get(Filter, name) for name in request.filters]
    parts += [attribute for entity in compiled.entities for attribute in entity.attributes]
    names = {name for part in parts for name in collect_name_phrases(part)}
    for entry in jargon:
        if not any(contains_phrase(name, normalize_phrase(entry.term)) for name in names):
            raise Unanswerable(f"“{entry.term}” has a definition of its own, which no metric follows.")
    since = view.sources.last_model_import_time()
    return [entry for entry in bearing if not entry.imported and entry.time > since]


def _require_plain_dates(request: MetricQuery, compiled: CompiledQuery, view: View) -> None:
    """Tickets "closed in May" are dated by `closed_at`, whichever time their count has."""
    said = set(
        extract_terms(" ".join([*request.filters, *(str(value) for it in request.conditions for value in it.values)]))
    )
    for rows in {measure.source for measure in compiled.measures} if request.period or request.grain else ():
        table = view.find_table(view.semantic_model.get(Entity, rows.entity).table)
        for name, about in table.profiles.items() if table else ():
            if about.kind == "time" and said & (
                set(extract_terms(name)) - set(extract_terms(f"{rows.time} {rows.entity}"))
            ):
                raise Unanswerable(f"The period may be about `{name}`, and the metric is dated by `{rows.time}`.")


def _mixes_currencies(table: KnownTable, request: MetricQuery) -> bool:
    named = " ".join([*request.dimensions, *(condition.dimension for condition in request.conditions)])
    several = any("currency" in name_to_phrase(name) and about.distinct > 1 for name, about in table.profiles.items())
    return several and "currenc" not in named and any(":" in metric for metric in request.metrics)


def _has_rules(table: str, view: View) -> bool:
    """A metric that the policy hides counts too: without its filters, the draft's number would be wrong."""
    parts = (
        found.element
        for name in view.graph.list_governed_metrics(table)
        if (found := view.graph.find_element(Metric.kind, name))
    )
    owners = (
        view.semantic_model.find(Entity, it.entity)
        for it in parts
        if isinstance(it, Metric) and it.entity and (it.filters or it.where)
    )
    return any(owner and owner.table == table for owner in owners)
