"""Tools over the semantic model and the value index. What they return does not grow with the model."""

from collections.abc import Iterable

from agents.llm.tool import Tool
from agents.results.formatting import clip
from agents.tools import prompt_context
from agents.tools.schema_tools import MAX_TOOL_ROWS, run_tool_query
from kg.metric_questions.dimension_phrases import get_shortest_name
from kg.metric_questions.resolve_values import resolve_filter_values
from kg.metric_questions.to_text import query_to_text
from kg.metric_questions.trust import objections, uses_inferred_elements
from kg.search.metrics import search_metrics
from kg.search.values import match_value
from kg.semantic.compiler import compile_query
from kg.semantic.conditions import get_display_attributes
from kg.semantic.measures import expand_metric, find_base_entities, iter_measures
from kg.semantic.model import Dimension, get_value_source
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.spec import Filter, Metric
from kg.text.periods import Calendar
from kg.view import View

MAX_DIMENSIONS = 60


class MetricTools:
    def __init__(self, view: View, calendar: Calendar) -> None:
        self._view, self._calendar = view, calendar

    def lookup_tools(self) -> list[Tool]:
        return [Tool(self.search_metrics), Tool(self.get_metric), Tool(self.resolve_value)]

    def all_tools(self) -> list[Tool]:
        return [*self.lookup_tools(), Tool(self.query_metrics)]

    def search_metrics(self, query: str) -> str:
        """Find the team's metrics and named filters by subject, best first."""
        return "\n".join(map(format_metric_line, search_metrics(query, self._view, 10)))

    def get_metric(self, name: str) -> str:
        """A metric's meaning, its SQL, and the dimensions by which it can be cut or filtered."""
        model = self._view.semantic_model
        metric = model.get_metric(name)
        first, *others = find_base_entities([name], model)
        reachable = [{dimension.name for dimension in model.iter_dimensions(base)} for base in others]
        usable = [it for it in model.iter_dimensions(first) if all(it.name in names for names in reachable)]
        lines = [line for dimension in usable if (line := self._dimension_line(dimension, first))]
        more = [f"({len(lines) - MAX_DIMENSIONS} farther ones are left out)"] if lines[MAX_DIMENSIONS:] else []
        return "\n".join([self.format_with_sql([metric]), "Dimensions:", *lines[:MAX_DIMENSIONS], *more])

    def resolve_value(self, text: str) -> str:
        """The stored values that a name, a synonym or a mistyped word may mean, with their tables and columns."""
        return prompt_context.format_value_matches({text: match_value(text, self._view)}, self._view)

    def query_metrics(self, request: MetricQuery) -> str:
        """Compute metrics from the semantic model. Prefer this to writing SQL: it cannot count a row twice."""
        view = self._view
        try:
            stored, remarks = resolve_filter_values(request, view)
            compiled = compile_query(stored, view.semantic_model, self._calendar)
        except Ambiguous as error:
            if not view.shares_values:
                raise Unanswerable(f"{error} Ask the user.") from error
            readings = "\n".join(reading.model_dump_json(exclude_defaults=True) for reading in error.candidates)
            raise Unanswerable(f"{error} Ask the user, then send one of:\n{readings}") from error
        if not view.shares_values:  # The SQL and the remarks would spell out stored values.
            return prompt_context.format_result(run_tool_query(compiled.sql, 1, view), view)
        request = stored
        words, period = query_to_text(request, view.semantic_model), compiled.period
        remarks.append(prompt_context.format_definitions(objections(words, (), request, compiled, view)))
        if period:
            remarks.append(f"Period: {period}{', not over yet' if self._calendar.is_unfinished(period) else ''}")
        trust = (
            "drafted from names and keys, not checked by a person"
            if uses_inferred_elements(request, compiled, view)
            else "governed"
        )
        result = run_tool_query(compiled.sql, max(MAX_TOOL_ROWS, request.limit), view)
        return "\n".join(
            filter(
                None, [f"{words} ({trust})", *remarks, prompt_context.format_result(result, self._view), compiled.sql]
            )
        )

    def format_with_sql(self, parts: Iterable[Metric | Filter]) -> str:
        """Metrics and filters with their SQL, for a writer to reuse."""
        model, texts = self._view.semantic_model, []
        for part in parts:
            if isinstance(part, Filter):
                texts.append(f"{format_metric_line(part)}\n{part.sql}")
                continue
            rows = dict.fromkeys(measure.source for measure in iter_measures(expand_metric(part, model, [])))
            times = [it.time if "." in it.time else f"{it.entity}.{it.time}" for it in rows if it.time]
            name = part.name if model.find(Metric, part.name) else ""
            sql = name and compile_query(MetricQuery(metrics=[name]), model, self._calendar).tree.sql(
                model.dialect.name
            )
            dated = f"Dated by {' and '.join(dict.fromkeys(times))}." if times else "It has no time."
            texts.append(f"{format_metric_line(part)} {dated}\n{clip(sql, 3000)}")
        return "\n\n".join(texts)

    def _dimension_line(self, dimension: Dimension, base: str) -> str:
        model, entity, attribute = self._view.semantic_model, dimension.entity, dimension.attribute
        shown = get_display_attributes(dimension)
        if (attribute and (attribute.type == "time" or entity.label == [attribute.name])) or not (shown or entity.key):
            return ""
        table = self._view.find_table(entity.table)
        about = table.profiles.get(get_value_source(model, entity, shown[0])) if table and len(shown) == 1 else None
        facts = [
            not attribute and f"one row for each {entity.noun.replace('_', ' ')}",
            attribute and attribute.type == "number" and "a number",
            attribute and clip(attribute.description, 100),
            self._view.shares_values and about and about.values and f"values: {', '.join(about.values)}",
        ]
        return (
            f"- {get_shortest_name(dimension, base, model)} {'; '.join(str(fact) for fact in facts if fact)}".rstrip()
        )


def format_metric_line(part: Metric | Filter) -> str:
    kind = f"filter on {part.entity}" if isinstance(part, Filter) else "metric"
    synonyms = f"; also called {', '.join(part.synonyms[:8])}" if part.synonyms else ""
    return f"{part.name} ({kind}{synonyms}): {clip(part.description, 300)}".rstrip(": ")
