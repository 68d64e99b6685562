"""Tools over the semantic model and the value index. What they return does not grow with the model."""

from collections.abc import Iterable

from agents.llm.tool import Tool
from agents.results.formatting import clip
from agents.tools import prompt_context
from agents.tools.schema_tools import MAX_ROWS, run_for_a_model
from kg.metric_questions.dimension_phrases import reference
from kg.metric_questions.resolve_values import grounded
from kg.metric_questions.to_text import in_words
from kg.metric_questions.trust import is_drafted, objections
from kg.search.metrics import search_metrics
from kg.search.values import resolve
from kg.semantic.compiler import compile_request, shown_by
from kg.semantic.measures import bases_of, expand, measures_in
from kg.semantic.model import Dimension, source_of
from kg.semantic.query import Ambiguous, Request, Unanswerable
from kg.semantic.spec import Filter, Metric
from kg.text.periods import Calendar
from kg.view import View

MAX_DIMENSIONS = 60


class MetricTools:
    def __init__(self, view: View, calendar: Calendar) -> None:
        self._view, self._calendar = view, calendar

    def slot_tools(self) -> list[Tool]:
        return [Tool(self.search_metrics), Tool(self.get_metric), Tool(self.resolve_value)]

    def all_tools(self) -> list[Tool]:
        return [*self.slot_tools(), Tool(self.query_metrics)]

    def search_metrics(self, query: str) -> str:
        """Find the team's metrics and named filters by subject, best first."""
        return "\n".join(map(line_of, search_metrics(query, self._view, 10)))

    def get_metric(self, name: str) -> str:
        """A metric's meaning, its SQL, and the dimensions by which it can be cut or filtered."""
        model = self._view.model
        metric = model.metric(name)
        first, *others = bases_of([name], model)
        reachable = [{dimension.name for dimension in model.dimensions(base)} for base in others]
        usable = [it for it in model.dimensions(first) if all(it.name in names for names in reachable)]
        lines = [line for dimension in usable if (line := self._dimension_line(dimension, first))]
        more = [f"({len(lines) - MAX_DIMENSIONS} farther ones are left out)"] if lines[MAX_DIMENSIONS:] else []
        return "\n".join([self.definitions([metric]), "Dimensions:", *lines[:MAX_DIMENSIONS], *more])

    def resolve_value(self, text: str) -> str:
        """The stored values that a name, a synonym or a mistyped word may mean, with their tables and columns."""
        return prompt_context.values_text({text: resolve(text, self._view)}, self._view)

    def query_metrics(self, request: Request) -> str:
        """Compute metrics from the semantic model. Prefer this to writing SQL: it cannot count a row twice."""
        view = self._view
        try:
            stored, remarks = grounded(request, view)
            compiled = compile_request(stored, view.model, self._calendar)
        except Ambiguous as error:
            if not view.shares_values:
                raise Unanswerable(f"{error} Ask the user.") from error
            readings = "\n".join(reading.model_dump_json(exclude_defaults=True) for reading in error.readings)
            raise Unanswerable(f"{error} Ask the user, then send one of:\n{readings}") from error
        if not view.shares_values:  # The SQL and the remarks would spell out stored values.
            return prompt_context.result_text(run_for_a_model(compiled.sql, 1, view), view)
        request = stored
        words, period = in_words(request, view.model), compiled.period
        remarks.append(prompt_context.definitions_text(objections(words, (), request, compiled, view)))
        if period:
            remarks.append(f"Period: {period}{', not over yet' if self._calendar.is_unfinished(period) else ''}")
        trust = (
            "drafted from names and keys, not checked by a person"
            if is_drafted(request, compiled, view)
            else "governed"
        )
        result = run_for_a_model(compiled.sql, max(MAX_ROWS, request.limit), view)
        return "\n".join(
            filter(None, [f"{words} ({trust})", *remarks, prompt_context.result_text(result, self._view), compiled.sql])
        )

    def definitions(self, parts: Iterable[Metric | Filter]) -> str:
        """Metrics and filters with their SQL, for a writer to reuse."""
        model, texts = self._view.model, []
        for part in parts:
            if isinstance(part, Filter):
                texts.append(f"{line_of(part)}\n{part.sql}")
                continue
            rows = dict.fromkeys(measure.rows for measure in measures_in(expand(part, model, [])))
            times = [it.time if "." in it.time else f"{it.entity}.{it.time}" for it in rows if it.time]
            name = part.name if model.find(Metric, part.name) else ""
            sql = name and compile_request(Request(metrics=[name]), model, self._calendar).tree.sql(model.dialect.name)
            dated = f"Dated by {' and '.join(dict.fromkeys(times))}." if times else "It has no time."
            texts.append(f"{line_of(part)} {dated}\n{clip(sql, 3000)}")
        return "\n\n".join(texts)

    def _dimension_line(self, dimension: Dimension, base: str) -> str:
        model, entity, attribute = self._view.model, dimension.entity, dimension.attribute
        shown = shown_by(dimension)
        if (attribute and (attribute.type == "time" or entity.label == [attribute.name])) or not (shown or entity.key):
            return ""
        table = self._view.named(entity.table)
        about = table.profiles.get(source_of(model, entity, shown[0])) if table and len(shown) == 1 else None
        facts = [
            not attribute and f"one row for each {entity.noun.replace('_', ' ')}",
            attribute and attribute.type == "number" and "a number",
            attribute and clip(attribute.description, 100),
            self._view.shares_values and about and about.values and f"values: {', '.join(about.values)}",
        ]
        return f"- {reference(dimension, base, model)} {'; '.join(str(fact) for fact in facts if fact)}".rstrip()


def line_of(part: Metric | Filter) -> str:
    kind = f"filter on {part.entity}" if isinstance(part, Filter) else "metric"
    synonyms = f"; also called {', '.join(part.synonyms[:8])}" if part.synonyms else ""
    return f"{part.name} ({kind}{synonyms}): {clip(part.description, 300)}".rstrip(": ")
