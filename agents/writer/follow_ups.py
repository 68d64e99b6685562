"""The follow-ups that are offered under a governed answer. Each carries its metric query."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from agents.core.answer import QueryResult, Suggestion
from agents.core.question import MetricQuestion
from agents.core.run_context import RunContext
from agents.writer.metric_summary import is_total
from kg.metric_questions.change_questions import format_change_question
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.rules.groups import MAX_DAYS_SHOWN_DAILY
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.to_text import dimension_to_text, query_to_text
from kg.semantic.compiler import CompiledQuery
from kg.semantic.frames import MAX_BUCKETS, shift_back
from kg.semantic.measures import MeasureSource, are_additive
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Records, Share
from kg.semantic.spec import GRAINS
from kg.text.periods import Calendar, Period

Edit = tuple[str, dict[str, object]]

MAX_FOLLOW_UPS = 4
_FIELDS_OF_A_CHANGE = {"metrics", "dimensions", "conditions", "filters", "period", "compare", "compare_to"}


def suggest_query(
    query: MetricQuery, model: SemanticModel, label: str | None = None, *, explain_change: bool = False
) -> Suggestion:
    """Return a suggestion that asks a metric query. By default its label is the whole question."""
    text = format_change_question(query, model) if explain_change else query_to_text(query, model)
    return Suggestion(label or text, text, MetricQuestion(query, explain_change))


def suggest_follow_ups(
    parsed: ParsedQuery, answered: QueryResult, compiled: CompiledQuery, run: RunContext
) -> list[Suggestion]:
    """Return the question's other readings, and then the first few of the usual next questions."""
    query = parsed.metric_query
    model = run.view.semantic_model
    suggestions = [suggest_query(other, model, label) for label, other in parsed.alternatives]
    if not answered.result or not any(map(any, answered.result.rows)) or query.records:
        return suggestions
    if _can_explain_change(query, compiled, model) and not _counts_today(compiled, run.calendar):
        suggestions.append(suggest_query(query, model, "Why did it change?", explain_change=True))
    edits = _Edits(query, answered, compiled, run).iter_edits()
    for label, fields in islice(edits, max(MAX_FOLLOW_UPS - len(suggestions), 0)):
        suggestions.append(suggest_query(query.model_copy(update=fields), model, label))
    return suggestions


def _can_explain_change(query: MetricQuery, compiled: CompiledQuery, model: SemanticModel) -> bool:
    plain = MetricQuery(**query.model_dump(include=_FIELDS_OF_A_CHANGE))
    is_one_change = query == plain and query.compare and len(query.metrics) == 1 and len(query.dimensions) <= 1
    return is_one_change and are_additive(compiled.measures, model.dialect) and _is_flow(compiled)


def _counts_today(compiled: CompiledQuery, calendar: Calendar) -> bool:
    return any(calendar.is_unfinished(period) for period in (compiled.period, compiled.previous_period) if period)


def _is_flow(compiled: CompiledQuery) -> bool:
    """Return whether each figure comes from its period's own rows, unlike a balance or a cumulative metric."""
    return not any(measure.source.snapshot or measure.source.timings for measure in compiled.measures)


@dataclass(frozen=True)
class _Edits:
    """The edits that a query allows. Each is a button's label, with the fields of the query that it changes."""

    query: MetricQuery
    answered: QueryResult
    compiled: CompiledQuery
    run: RunContext

    def iter_edits(self) -> Iterator[Edit]:
        query = self.query
        if query.count_groups:
            yield "List them", {"count_groups": False}
        if query.limit or query.thresholds or query.count_groups or query.uses_date_parts:
            return
        if query.compare and not query.compare_to and not query.grain:
            yield from self._compare_with_last_year()
        if query.has_figure_transform:
            return
        if query.grain:
            yield from self._transform_series()
            yield from self._add_dimension()
            return
        if query.dimensions and self._is_total:
            yield "As a share", {"share": Share()}
        period = self.compiled.period
        if period and self._can_compare(period.previous()):
            yield "Compare with before", {"compare": True}
        if grain := self._choose_grain():
            yield f"By {grain}", {"grain": grain}
        yield from self._add_dimension()
        if not query.dimensions and _is_flow(self.compiled) and len(self._sources) == len(query.metrics) == 1:
            yield "Show the rows", {"records": Records()}
        yield from self._compare_with_last_year()

    @property
    def _sources(self) -> set[MeasureSource]:
        return {measure.source for measure in self.compiled.measures}

    @property
    def _is_total(self) -> bool:
        return is_total(self.query, self.compiled, self.run.view.semantic_model)

    def _can_compare(self, earlier: Period | None) -> bool:
        """Return whether the data has the earlier period, and the query's own has a finished day."""
        period = self.compiled.period
        if not earlier or not earlier.start or not period or not period.start or not period.end:
            return False
        starts_late = any(date_range.starts_after(earlier.start) for date_range in self.answered.date_ranges)
        return period.start < self.run.calendar.now.date() and not starts_late

    def _compare_with_last_year(self) -> Iterator[Edit]:
        period = self.compiled.period
        if not period or period.unit == "year" or period.count_units("year") or self._find_stored_grain() == "week":
            return
        if self._can_compare(shift_back(period, "year", 1, self.run.calendar)):
            yield "Same period last year", {"compare": True, "compare_to": "previous year"}

    def _transform_series(self) -> Iterator[Edit]:
        """Offer growth and a running total for one line, unless its days are too many to list."""
        grain = self.query.grain
        starts = [date_range.first for date_range in self.answered.date_ranges]
        period = self.compiled.period or Period(None, None)
        listed = Period(period.start or min(starts, default=None), period.end or self.run.calendar.now.date())
        if self.query.dimensions or self.query.order or not 1 < listed.count_units(grain) < MAX_BUCKETS - 1:
            return
        yield "Growth", {"compare": True, "compare_to": f"previous {grain}"}
        if self._is_total and _is_flow(self.compiled):
            yield "Running total", {"running": "period"}

    def _add_dimension(self) -> Iterator[Edit]:
        view = self.run.view
        if not self.query.dimensions and (dimension := next(suggest_dimensions(self.query, view), None)):
            entity = self.compiled.measures[0].source.entity
            yield f"By {dimension_to_text(dimension, [entity], view.semantic_model)}", {"dimensions": [dimension]}

    def _choose_grain(self) -> str | None:
        """Return the grain that shows the period as a series, or None if the stored times allow none."""
        stored = self._find_stored_grain()
        if not stored:
            return None
        period = self.compiled.period
        days = period.count_units("day") if period else 0
        grain = "day" if 0 < days <= MAX_DAYS_SHOWN_DAILY else "month"
        grain = stored if stored == "week" else max(grain, stored, key=GRAINS.index)
        return None if period and days and period.count_units(grain) < 2 else grain

    def _find_stored_grain(self) -> str | None:
        """Return the coarsest grain that the measures' times are stored by, or None if one has no time."""
        if not all(source.time for source in self._sources):
            return None
        model = self.run.view.semantic_model
        times = (model.resolve_dimension(source.entity, source.time)[0].attribute for source in self._sources)
        return max((time.grain for time in times if time), key=GRAINS.index, default=None)
