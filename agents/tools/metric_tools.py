"""Tools for searching the semantic model and the value index, and for running metric queries.

Their output stays the same size however large the semantic model is.
"""

from collections.abc import Iterable, Sequence

from agents.core.question import Question
from agents.llm.tool import Tool
from agents.results.formatting import clip
from agents.tools.prompt_context import format_result, format_value_matches
from agents.tools.schema_tools import MAX_TOOL_ROWS, join_lines, run_tool_query
from kg.metric_questions.dimension_phrases import get_shortest_name
from kg.metric_questions.recheck_keys import check_joined_keys
from kg.metric_questions.resolve_values import resolve_filter_values
from kg.metric_questions.to_text import query_to_text
from kg.metric_questions.trust import find_newer_terms, require_unambiguous, uses_inferred_elements
from kg.schema.issues import Issue, select_errors
from kg.search.metrics import search_metrics
from kg.search.values import match_value
from kg.semantic.compiler import CompiledQuery, compile_query
from kg.semantic.conditions import get_display_attributes
from kg.semantic.measures import expand_metric, find_base_entities, iter_measures
from kg.semantic.model import Dimension, get_value_source
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.spec import Filter, Metric
from kg.taught.matching import SetAside, VerifiedQueries
from kg.taught.notes.review import check_notes
from kg.taught.warnings import (
    report_note,
    warn_of_corrections,
    warn_of_dispute,
    warn_of_newer_definition,
    warn_of_set_aside,
)
from kg.text.periods import Calendar
from kg.view import View

MAX_METRIC_HITS = 10
MAX_LIKELY_METRICS = 15
MAX_DIMENSIONS = 60
MAX_DIMENSION_LISTS = 4
MAX_SYNONYMS = 8

# Limits in characters.
MAX_METRIC_DESCRIPTION_LENGTH = 300
MAX_DIMENSION_DESCRIPTION_LENGTH = 100
MAX_SQL_LENGTH = 3000


class MetricTools:
    """The metric tools that the agents and the MCP server share.

    The tool methods' names, parameters and docstrings are public, and are what the LLM reads.
    """

    def __init__(self, view: View, calendar: Calendar) -> None:
        self._view = view
        self._calendar = calendar

    def lookup_tools(self) -> list[Tool]:
        """Return the tools that help to fill in a metric query, without the one that runs it."""
        return [Tool(self.search_metrics), Tool(self.get_metric), Tool(self.resolve_value)]

    def all_tools(self) -> list[Tool]:
        return [*self.lookup_tools(), Tool(self.query_metrics)]

    def search_metrics(self, query: str) -> str:
        """Find the team's metrics and named filters by subject, best first."""
        return "\n".join(format_metric_line(element) for element in search_metrics(query, self._view, MAX_METRIC_HITS))

    def get_metric(self, name: str) -> str:
        """A metric's meaning, its SQL, and the dimensions by which it can be cut or filtered."""
        metric = self._view.semantic_model.get_metric(name)
        bases = find_base_entities([name], self._view.semantic_model)
        dimensions = [self._format_dimension(dimension, bases) for dimension in self._list_dimensions(bases)]
        lines = [self.format_with_sql([metric]), "Dimensions:", *dimensions[:MAX_DIMENSIONS]]
        if len(dimensions) > MAX_DIMENSIONS:
            lines.append(f"({len(dimensions) - MAX_DIMENSIONS} farther ones are left out)")
        return "\n".join(lines)

    def resolve_value(self, text: str) -> str:
        """The stored values that a name, a synonym or a mistyped word may mean, with their tables and columns."""
        return format_value_matches({text: match_value(text, self._view)}, self._view)

    def query_metrics(self, request: MetricQuery) -> str:
        """Compute metrics from the semantic model. Prefer this to writing SQL: it cannot count a row twice.

        It also compares any two periods, gives growth, shares, running totals, rolling and per-period means, ranks
        within groups, keeps or counts the groups that meet a threshold, and lists the records behind a metric.
        Keep a relative period in words. A comparison cuts a period under way to its finished days by itself.
        """
        view = self._view
        try:
            metric_query, remarks = resolve_filter_values(request, view)
            compiled = compile_query(metric_query, view.semantic_model, self._calendar)
        except Ambiguous as error:
            raise Unanswerable(self.explain_ambiguity(error)) from error
        if not view.shares_values:  # The SQL and the remarks would spell out stored values.
            return self._run_compiled(compiled, 1)

        description = query_to_text(metric_query, view.semantic_model)
        row_cap = max(MAX_TOOL_ROWS, metric_query.limit)
        try:
            match = VerifiedQueries(view, self._calendar).find("", metric_query)
        except SetAside as reason:
            match = None
            remarks.append(warn_of_set_aside(reason).message)
        if match and not match.query.request:
            sql = match.query.sql
            return join_lines(
                f"{description} (verified by {match.entry.verified_by})",
                *remarks,
                *self._list_warnings(sql, match.entry.time, warn_of_dispute(match.entry, view)),
                format_result(run_tool_query(sql, row_cap, view), view),
                sql,
            )

        require_unambiguous(metric_query, compiled, view, question=description)
        if match:
            trust = f"verified by {match.entry.verified_by}"
            written_at = match.entry.time
            issues = warn_of_dispute(match.entry, view)
        else:
            is_inferred = uses_inferred_elements(metric_query, compiled, view)
            trust = "drafted from names and keys, not checked by a person" if is_inferred else "governed"
            written_at = view.sources.last_model_import_time()
            issues = warn_of_corrections(metric_query.metrics, view)
        issues += map(warn_of_newer_definition, find_newer_terms(description, (), written_at, view))
        return join_lines(
            f"{description} ({trust})",
            *remarks,
            *self._list_warnings(compiled.sql, written_at, issues),
            self._describe_period(compiled),
            *compiled.notes,
            self._run_compiled(compiled, row_cap),
            compiled.sql,
        )

    def format_with_sql(self, elements: Iterable[Metric | Filter]) -> str:
        """Format metrics and named filters together with their SQL, so that the writer can reuse it."""
        texts = []
        for element in elements:
            if isinstance(element, Filter):
                texts.append(f"{format_metric_line(element)}\n{element.sql}")
            else:
                heading = f"{format_metric_line(element)} {self._describe_time_columns(element)}"
                texts.append(f"{heading}\n{clip(self._compile_total(element), MAX_SQL_LENGTH)}")
        return "\n\n".join(texts)

    def format_dimension_names(self, metrics: Iterable[Metric]) -> str:
        """List the dimensions of metrics by name, in one line for all the metrics that have the same ones."""
        model = self._view.semantic_model
        metrics_by_bases: dict[tuple[str, ...], list[str]] = {}
        for metric in metrics:
            metrics_by_bases.setdefault(tuple(sorted(find_base_entities([metric.name], model))), []).append(metric.name)
        lines = []
        for bases, metric_names in list(metrics_by_bases.items())[:MAX_DIMENSION_LISTS]:
            try:
                dimensions = self._list_dimensions(bases)
            except Unanswerable:  # The model has too many join paths from there.
                continue
            names = [get_shortest_name(dimension, bases, model) for dimension in dimensions[:MAX_DIMENSIONS]]
            more = " and farther ones" if len(dimensions) > MAX_DIMENSIONS else ""
            lines.append(f"Dimensions of {', '.join(metric_names)}: {', '.join(names) or 'none'}{more}")
        return "\n".join(lines)

    def explain_ambiguity(self, error: Ambiguous) -> str:
        """Return what to tell the LLM about a request that has several readings."""
        if not self._view.shares_values:
            return f"{error} Ask the user."
        candidates = "\n".join(candidate.model_dump_json(exclude_defaults=True) for candidate in error.candidates)
        return f"{error} Ask the user, then send one of:\n{candidates}"

    def _list_warnings(self, sql: str, written_at: str, issues: list[Issue]) -> list[str]:
        """Return the messages of the issues, and of each note that a query may not apply."""
        notes = (report_note(note, verdict, written_at) for note, verdict in check_notes(sql, self._view).items())
        return [issue.message for issue in [*issues, *notes] if issue]

    def _describe_period(self, compiled: CompiledQuery) -> str:
        if not compiled.period:
            return ""
        text = f"Period: {compiled.period}"
        if compiled.previous_period:
            text += f", against {compiled.previous_period}"
        if compiled.is_cut_for_comparison:
            return f"{text}. Only the finished days count, against as many of the other period."
        return f"{text}, not over yet" if self._calendar.is_unfinished(compiled.period) else text

    def _describe_time_columns(self, metric: Metric) -> str:
        columns = []
        for measure in iter_measures(expand_metric(metric, self._view.semantic_model, [])):
            source = measure.source
            if source.time:
                columns.append(source.time if "." in source.time else f"{source.entity}.{source.time}")
        return f"Dated by {' and '.join(dict.fromkeys(columns))}." if columns else "It has no time."

    def _run_compiled(self, compiled: CompiledQuery, row_cap: int) -> str:
        self._view.require_conformance(compiled.features)
        key_issues = check_joined_keys(compiled, self._view)
        if errors := select_errors(key_issues):
            raise Unanswerable(errors[0].message)
        result = run_tool_query(compiled.sql, row_cap, self._view)
        return join_lines(*(issue.message for issue in key_issues), format_result(result, self._view))

    def _compile_total(self, metric: Metric) -> str:
        """Return the SQL for a metric's plain total, or no text if the model does not list the metric by name."""
        model = self._view.semantic_model
        if not model.find(Metric, metric.name):
            return ""
        compiled = compile_query(MetricQuery(metrics=[metric.name]), model, self._calendar)
        return compiled.tree.sql(model.dialect.name)

    def _list_dimensions(self, bases: Sequence[str]) -> list[Dimension]:
        """Return the dimensions that all of a metric's base entities can reach."""
        model = self._view.semantic_model
        base, *other_bases = bases
        names_by_other_base = [{dimension.name for dimension in model.iter_dimensions(other)} for other in other_bases]
        return [
            dimension
            for dimension in model.iter_dimensions(base)
            if all(dimension.name in names for names in names_by_other_base) and _is_worth_listing(dimension)
        ]

    def _format_dimension(self, dimension: Dimension, bases: list[str]) -> str:
        attribute = dimension.attribute
        facts = []
        if not attribute:
            facts.append(f"one row for each {dimension.entity.noun.replace('_', ' ')}")
        if attribute and attribute.type == "number":
            facts.append("a number")
        if attribute and attribute.description:
            facts.append(clip(attribute.description, MAX_DIMENSION_DESCRIPTION_LENGTH))
        if self._view.shares_values and (values := self._list_values(dimension)):
            facts.append(f"values: {', '.join(values)}")
        name = get_shortest_name(dimension, bases, self._view.semantic_model)
        return f"- {name} {'; '.join(facts)}".rstrip()

    def _list_values(self, dimension: Dimension) -> list[str]:
        """Return all of a dimension's values, if it is a single column with few enough to have been profiled."""
        table = self._view.find_table(dimension.entity.table)
        attributes = get_display_attributes(dimension)
        if not table or len(attributes) != 1:
            return []
        profile = table.profiles.get(get_value_source(self._view.semantic_model, dimension.entity, attributes[0]))
        return profile.values if profile else []


def find_touched_metrics(question: Question, view: View, limit: int) -> list[Metric | Filter]:
    """Return the metrics and filters that match the question or the thread's last query, best first."""
    previous = question.last_query_answer.metric_query if question.last_query_answer else None
    return search_metrics(" ".join([question.text, *previous.metrics]) if previous else question.text, view, limit)


def find_likely_metrics(question: Question, view: View) -> list[Metric | Filter]:
    """Return the metrics and filters that the question touches, then the team's others."""
    elements = {element.name: element for element in find_touched_metrics(question, view, MAX_METRIC_HITS)}
    for _, name in view.graph.governed_elements[:MAX_LIKELY_METRICS]:
        if metric := view.semantic_model.find(Metric, name):
            elements[metric.name] = metric
    return list(elements.values())[:MAX_LIKELY_METRICS]


def format_metric_line(element: Metric | Filter) -> str:
    """Format a metric or named filter as one line with its synonyms and description."""
    kind = f"filter on {element.entity}" if isinstance(element, Filter) else "metric"
    synonyms = f"; also called {', '.join(element.synonyms[:MAX_SYNONYMS])}" if element.synonyms else ""
    description = clip(element.description, MAX_METRIC_DESCRIPTION_LENGTH)
    return f"{element.name} ({kind}{synonyms}): {description}".rstrip(": ")


def _is_worth_listing(dimension: Dimension) -> bool:
    """Return False for a time, an attribute that only repeats its entity's label, or an entity with nothing to show."""
    entity = dimension.entity
    attribute = dimension.attribute
    if attribute and (attribute.type == "time" or entity.label == [attribute.name]):
        return False
    return bool(get_display_attributes(dimension) or entity.key)
