"""Fetches a metric's figure for each whole day, with the history that judging those days needs."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.results.formatting import is_number
from agents.watch.days.detector import HISTORY_DAYS, Judgement, judge_days
from agents.watch.days.loading import Lateness, Loading, fetch_loading, read_day
from agents.writer.metric_answer import resolve_metric_query, update_terms
from agents.writer.team_warnings import add_team_warnings
from kg.metric_questions.date_coverage import PARTLY_COVERED
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.semantic.compiler import compile_query
from kg.semantic.measures import expand_metric, is_quantity
from kg.semantic.query import MetricQuery, Unanswerable
from kg.store.glossary import Definition
from kg.text.periods import Period

_DAY = timedelta(days=1)
_BUILD_TIME_CODES = (PARTLY_COVERED, "data_through")
"""Issues about where the data ended at the last build, which the live check replaces."""


class SeriesUnavailable(Unanswerable):
    """The query for a series is over a limit. `answer` says so, and may offer to run it anyway."""

    def __init__(self, answer: Answer) -> None:
        super().__init__(answer.summary)
        self.answer = answer


@dataclass(frozen=True)
class DailySeries:
    """One metric on consecutive whole days: first its history, then the days that were asked for."""

    metric_query: MetricQuery
    """The metric with its conditions and filters, and nothing else."""
    name: str
    """That query in words."""
    unit: str
    days: list[date]
    values: list[float | None]
    """None where the figure is unknown: before the data starts, where it is late, or for a ratio of no rows."""
    start: int
    """The position of the first day that was asked for."""
    query: QueryResult
    """The query that ran, with its label and the team's warnings."""
    definitions: list[Definition]
    lateness: Lateness | None
    empty_days: frozenset[date]
    """Those on which one of its tables has no rows at all."""
    is_quantity: bool
    """It is a sum or a count of the day's own rows."""
    is_level: bool
    """It carries on from the day before, as a balance or a running total does."""
    sizes: list[float]
    """The rows of its smallest table on each day."""

    @property
    def asked_days(self) -> list[date]:
        return self.days[self.start :]

    @cached_property
    def judgements(self) -> dict[date, Judgement]:
        """Those of the asked days that can be judged."""
        return self.judge_from(self.start)

    def judge_from(self, position: int) -> dict[date, Judgement]:
        """Judge the days from a position on, leaving out those with no figure or too little history."""
        sizes = None if self.is_quantity or self.is_level else self.sizes
        judged = judge_days(self.values, position, sizes=sizes, is_level=self.is_level)
        return {day: judgement for day, judgement in zip(self.days[position:], judged, strict=True) if judgement}

    def is_late(self, day: date) -> bool:
        return self.lateness is not None and day >= self.lateness.first_day


def fetch_daily_series(metric_query: MetricQuery, days: Period | int, run: RunContext) -> DailySeries:
    """Fetch a query's first metric for the whole days of a period, or for that many days up to yesterday.

    Only the query's conditions and filters apply. Raises `Unanswerable`, or its kinds `Ambiguous` and
    `SeriesUnavailable`, and `TermChanged`.
    """
    run = replace(run, llm=None)
    model = run.view.semantic_model
    start, end = _find_whole_days(days, run.calendar.now.date())
    first = start - HISTORY_DAYS * _DAY
    current = update_terms(ParsedQuery(metric_query), run).metric_query
    plain = MetricQuery(metrics=current.metrics[:1], conditions=current.conditions, filters=current.filters)
    daily = plain.model_copy(update={"grain": "day", "period": str(Period(first, end))})
    all_days = [first + offset * _DAY for offset in range((end - first).days)]
    sources = [measure.source for measure in compile_query(daily, model, run.calendar).measures]

    answer = resolve_metric_query("", ParsedQuery(daily), replace(run, row_cap=len(all_days) + 1), as_section=True)
    if answer.status in ("clarify", "failed") or not answer.query:
        raise SeriesUnavailable(answer)
    add_team_warnings(answer, run)
    query = answer.query
    query.issues = [issue for issue in answer.issues if issue.code not in _BUILD_TIME_CODES]
    figures = _read_figures(query)

    tables = {(source.entity, source.time): source for source in sources}
    loadings = [fetch_loading(source, first, end, run) for source in tables.values()]
    lateness = min(
        (loading.lateness for loading in loadings if loading.lateness), key=lambda late: late.first_day, default=None
    )
    metric = model.get_metric(plain.metrics[0])
    is_level = any(source.snapshot or any(timing.cumulative for timing in source.timings) for source in sources)
    is_sum = not is_level and is_quantity(expand_metric(metric, model, []), model.dialect)
    known_from = max(_find_first_day(loading, end) for loading in loadings)
    known_until = lateness.first_day if lateness else end
    missing = 0.0 if is_sum else None
    return DailySeries(
        metric_query=plain,
        name=query_to_text(plain, model),
        unit=next((column.unit for column in query.columns if column.role == "value"), metric.unit),
        days=all_days,
        values=[figures.get(day, missing) if known_from <= day < known_until else None for day in all_days],
        start=HISTORY_DAYS,
        query=query,
        definitions=answer.definitions,
        lateness=lateness,
        empty_days=frozenset(day for day in all_days if any(day not in loading.rows for loading in loadings)),
        is_quantity=is_sum,
        is_level=is_level,
        sizes=[min(loading.rows.get(day, 0) for loading in loadings) for day in all_days],
    )


def _find_whole_days(days: Period | int, today: date) -> tuple[date, date]:
    period = Period(today - days * _DAY, today) if isinstance(days, int) else days
    end = min(period.end or today, today)
    if not period.start or period.start >= end:
        raise Unanswerable("That period has no start, or no day that is over. Name another, such as last week.")
    return period.start, end


def _find_first_day(loading: Loading, end: date) -> date:
    return min(loading.rows, default=end)


def _read_figures(query: QueryResult) -> dict[date, float]:
    """Read a result of one row for each day. A period outside the data has no result."""
    if not query.result:
        return {}
    if query.result.truncated:
        raise Unanswerable("That period has more days than I may fetch. Name a shorter one.")
    rows = query.result.rows
    days = [read_day(row[0]) for row in rows]
    if len(query.result.columns) != 2 or None in days or len(set(days)) < len(days):
        raise Unanswerable("Its verified query does not give one figure for each day. Ask a steward to update it.")
    return {day: float(value) for day, (_, value) in zip(days, rows, strict=True) if day and is_number(value)}
