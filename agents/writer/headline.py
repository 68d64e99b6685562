"""Writes what a metric query's figures are of: its wording, its dates, and whatever changes how they must be read."""

import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from sqlglot import exp

from agents.core.run_context import RunContext
from agents.results.formatting import clip
from agents.results.periods import format_dates, format_day, parse_first_day
from data.errors import QueryError, QueryTimeout
from kg.metric_questions.to_text import format_element_name
from kg.schema.pii import is_people_table
from kg.semantic.compiler import CompiledQuery
from kg.semantic.frames import apply_timings
from kg.semantic.measures import Measure, MeasureSource, is_count
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.spec import ALL_TIME, Metric
from kg.semantic.statement import Statement
from kg.semantic.time_sql import to_local_time
from kg.text.periods import Calendar, Period
from kg.text.tokens import split_words

MAX_MEANING_CHARACTERS = 400
_ASKS_WHAT_IT_IS = re.compile(r"\bwhat(?:['’]?s| is| are)\b(?!\s+(?:our|my|the total)\b)", re.IGNORECASE)
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "=": operator.eq}
_YEAR = re.compile(r"\d{4}")
_OTHER_EVENT_WORDS = frozenset({"first", "last", "latest", "earliest", "recent", "updated", "modified"})
"""A time with such a name tells of something else than the rows that it dates, as `first_ordered_at` does."""


def write_headline(wording: str, query: MetricQuery, compiled: CompiledQuery, run: RunContext) -> str:
    """Return the query's wording, followed in brackets by what the wording does not say."""
    model = run.view.semantic_model
    remarks = [
        _describe_dates(query, compiled, run.calendar),
        *_describe_cut(query, compiled),
        *_describe_reading_days(query, compiled, run),
    ]
    if compiled.period or query.grain or query.uses_date_parts:
        remarks += _describe_surprising_times(query, compiled.measures, model)
    admits_zero = all(_COMPARISONS[threshold.operator](0, threshold.value) for threshold in query.thresholds)
    if query.dimensions and query.thresholds and admits_zero:
        remarks.append("only those that have rows are counted")
    text = "; ".join(dict.fromkeys(filter(None, remarks)))
    return f"{wording} ({text})" if text else wording


def explain_meaning(question: str, query: MetricQuery, model: SemanticModel) -> str:
    """Return the sentence to put before the figure if the question is only "what is <metric>?", or else nothing."""
    is_bare = query == MetricQuery(metrics=query.metrics[:1])
    metric = model.find(Metric, query.metrics[0]) if is_bare and _ASKS_WHAT_IT_IS.search(question) else None
    if not metric:
        return ""
    name = format_element_name(metric)
    if metric.description:
        meaning = clip(" ".join(metric.description.split()), MAX_MEANING_CHARACTERS)
        return f"“{name}” means: {meaning.removesuffix('.')}.\n"
    if metric.entity:
        conditions = [*(name.replace("_", " ") for name in metric.filters), *metric.where]
        formula = f"{metric.sql} over {metric.entity}" + (f", for {' and '.join(conditions)}" if conditions else "")
    else:
        formula = metric.formula or f"{metric.numerator} / {metric.denominator}"
    return f"“{name}” is computed as {clip(formula, MAX_MEANING_CHARACTERS)}.\n"


def _describe_dates(query: MetricQuery, compiled: CompiledQuery, calendar: Calendar) -> str:
    """Name the days that the figures cover, unless the question's own words say just that."""
    period = compiled.period
    sources = [measure.source for measure in compiled.measures]
    if not period:
        is_one_record = any(condition.operator == "key_is" for condition in query.conditions) and query.records
        is_dated = any(source.time and not source.snapshot and not source.timings for source in sources)
        return "all time" if is_dated and not is_one_record else ""
    if compiled.previous_period and not query.grain:
        dates = [format_dates(period), format_dates(compiled.previous_period)]
        return "" if dates == [query.period, query.compare_to] else " against ".join(dates)
    parts = []
    is_spelled_out = _YEAR.search(query.period) and calendar.year_start == 1
    if not is_spelled_out or period != calendar.parse_period(query.period):
        parts.append(format_dates(period))
    if calendar.is_unfinished(period):
        parts.append("not over yet" if period.end else "including today")
    return ", ".join(parts)


def _describe_cut(query: MetricQuery, compiled: CompiledQuery) -> Iterator[str]:
    """Say that a comparison sets the finished days of a period under way against as many."""
    period = compiled.period
    previous = compiled.previous_period
    if not compiled.is_cut_for_comparison:
        return
    if query.grain:
        yield f"the last {query.grain} counts only its finished days, against as many"
    elif period and previous:
        days = period.count_units("day")
        other_days = previous.count_units("day")
        other = "as many" if days == other_days else f"{other_days:,}"
        yield f"{days:,} finished {'day' if days == 1 else 'days'} against {other}"
    else:
        yield "finished days only, against as many"


def _describe_reading_days(query: MetricQuery, compiled: CompiledQuery, run: RunContext) -> Iterator[str]:
    """Say on which day a balance or a cumulative metric is read."""
    periods = [compiled.period, *filter(None, [compiled.previous_period])]
    for source in dict.fromkeys(measure.source for measure in compiled.measures):
        if source.snapshot:
            yield _describe_snapshot(source, query.grain or query.average_per, periods, run)
        for timing in source.timings:
            if not timing.cumulative:
                continue
            span = "everything" if timing.cumulative == ALL_TIME else f"the {timing.cumulative}"
            if query.grain:
                day = "each day" if query.grain == "day" else f"each {query.grain}'s {timing.cumulative_at} day"
            else:
                day = " and ".join(format_day(_find_last_day(period, run.calendar)) for period in periods)
            yield f"{span} up to {day}"


def _describe_snapshot(source: MeasureSource, grain: str, periods: list[Period | None], run: RunContext) -> str:
    if grain:
        return f"read on each {grain}'s {source.snapshot} day with data"
    days = [_fetch_snapshot_day(source, period, run) for period in periods]
    if not all(days):
        return f"read on the {source.snapshot} day with data"
    text = " and ".join(format_day(day) for day in days if day)
    if source.snapshot_by:
        return f"the {source.snapshot} row of each, {'up to' if source.snapshot == 'last' else 'from'} {text}"
    return f"as of {text}"


def _fetch_snapshot_day(source: MeasureSource, period: Period | None, run: RunContext) -> date | None:
    """Ask the warehouse for the day of a period's last or first snapshot, which no profile has."""
    model = run.view.semantic_model
    statement = Statement(model, run.calendar, [source.entity])
    joins = statement.start_joins(source)
    time = to_local_time(*joins.bind_time(), run.calendar, model.dialect)
    chosen = exp.Max(this=time) if source.snapshot == "last" else exp.Min(this=time)
    days = apply_timings(period, source.timings, "", run.calendar)
    select = statement.select_rows(joins, {"snapshot_time": chosen}, replace(source, conditions=()), (), days)
    try:
        [[cell]] = run.view.run(select.sql(model.dialect.name), may_scan=run.may_scan).rows
    except (QueryError, QueryTimeout):
        return None
    return parse_first_day(str(cell)[: len("2000-01-01")])


def _find_last_day(period: Period | None, calendar: Calendar) -> date:
    today = calendar.now.date()
    return min(period.end - timedelta(days=1), today) if period and period.end else today


def _describe_surprising_times(query: MetricQuery, measures: list[Measure], model: SemanticModel) -> Iterator[str]:
    """Name a time that dates something else than the metric seems to measure, such as a customer's first order."""
    metric_words = set(split_words(" ".join(query.metrics)))
    for measure in measures:
        source = measure.source
        time = model.resolve_dimension(source.entity, source.time)[0] if source.time else None
        if not time or not time.attribute or source.snapshot:
            continue
        words = split_words(time.attribute.name)
        counts_rows = is_count(Metric.model_construct(sql=measure.sql), model.dialect)
        is_amount_of_people = is_people_table(model.get_table(time.entity)) and not counts_rows
        if is_amount_of_people or _OTHER_EVENT_WORDS.intersection(words) - metric_words:
            yield f"dated by each {time.entity.noun.replace('_', ' ')}'s “{' '.join(words)}”"
