"""Finds the metrics that an import changes, and gives their values before and after it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from bot.ops.dry_run.figures import Failure, Side, are_equal, format_difference, format_figure
from data.errors import QueryError
from data.results import Result
from kg.semantic.compiler import CompiledQuery
from kg.semantic.data_span import find_data_span
from kg.semantic.measures import expand_metric, iter_measures
from kg.semantic.model import Dimension
from kg.semantic.model_diff import Change
from kg.semantic.query import MetricQuery
from kg.semantic.spec import ALL_TIME, Metric
from kg.text.periods import make_duration

_DAY = make_duration("day", 1)
_MONTH = make_duration("month", 1)
_ABSENT = Failure("no such metric")


@dataclass(frozen=True)
class _Version:
    """A metric on one side of the import, where it may not exist."""

    side: Side
    metric: Metric | None

    @property
    def unit(self) -> str:
        return self.metric.unit if self.metric else ""

    def compile(self, period: str) -> CompiledQuery | Failure:
        return self.side.compile(MetricQuery(metrics=[self.metric.name], period=period)) if self.metric else _ABSENT

    def list_times(self) -> list[Dimension]:
        """Return the time attributes by which its rows are dated."""
        if not self.metric:
            return []
        model = self.side.view.semantic_model
        try:
            sources = [measure.source for measure in iter_measures(expand_metric(self.metric, model, []))]
            return [model.resolve_dimension(source.entity, source.time)[0] for source in sources if source.time]
        except QueryError:
            return []


def compare_metrics(before: Side, after: Side, changes: list[Change]) -> list[str]:
    """Return the values of each metric that is among `changes`, or whose SQL changes through a part it rests on."""
    old_metrics = _index_metrics(before)
    new_metrics = _index_metrics(after)
    edited = {change.name for change in changes if change.kind == Metric.kind}
    lines = []
    for name in sorted(old_metrics.keys() | new_metrics.keys()):
        old = _Version(before, old_metrics.get(name))
        new = _Version(after, new_metrics.get(name))
        existing = [metric for metric in (old.metric, new.metric) if metric]
        is_passing_draft = len(existing) == 1 and existing[0].inferred
        if is_passing_draft or all(metric.hidden for metric in existing):
            continue
        periods = _choose_periods(old, new)
        if name in edited or any(_get_sql(old.compile(days)) != _get_sql(new.compile(days)) for days in periods):
            remarks = ", ".join(_list_remarks(old.metric, new.metric, name in edited))
            lines.append(f"{name} ({remarks})" if remarks else name)
            lines += [f"  {period or ALL_TIME}: {_compare_values(old, new, period)}" for period in periods]
    return lines


def _index_metrics(side: Side) -> dict[str, Metric]:
    return {metric.name: metric for metric in side.view.graph.load_model_spec().metrics}


def _get_sql(compiled: CompiledQuery | Failure) -> str | None:
    return None if isinstance(compiled, Failure) else compiled.sql


def _list_remarks(old: Metric | None, new: Metric | None, is_edited: bool) -> Iterator[str]:
    if not old or not new:
        if is_edited:
            yield "only before" if old else "only after"
        else:
            yield "withdrawn; only before" if old else "no longer withdrawn; only after"
        return
    if old.inferred != new.inferred:
        yield "governed → drafted" if new.inferred else "drafted → governed"
    elif new.inferred:
        yield "drafted"
    elif not is_edited:
        yield "through a part that it rests on"


def _choose_periods(old: _Version, new: _Version) -> list[str]:
    """Return all time and, for a metric with a time, the last whole month: of the data, if that has ended."""
    calendar = new.side.calendar
    ends: list[date] = []
    for version in (old, new):
        if times := version.list_times():
            ends.append(calendar.truncate(calendar.now.date(), "month"))
            if span := find_data_span(times, version.side.view.semantic_model):
                first_month_end = calendar.truncate(span.first, "month") + _MONTH
                ends.append(max(first_month_end, calendar.truncate(span.last + _DAY, "month")))
    return ["", f"{min(ends) - _MONTH:%B %Y}"] if ends else [""]


def _compare_values(old: _Version, new: _Version, period: str) -> str:
    old_query = old.compile(period)
    new_query = new.compile(period)
    old_result = _run(old.side, old_query)
    has_same_sql = isinstance(new_query, CompiledQuery) and _get_sql(old_query) == new_query.sql
    new_result = old_result if has_same_sql else _run(new.side, new_query)  # New rows must not pass for a change.
    text = _describe_results(old, new, old_result, new_result)
    return text if period else text + _describe_own_periods(old_query, new_query)


def _describe_results(old: _Version, new: _Version, old_result: Result | Failure, new_result: Result | Failure) -> str:
    if not old.metric:
        return _format_outcome(new_result, new.unit)
    if not new.metric:
        return _format_outcome(old_result, old.unit)
    if isinstance(old_result, Failure) and old_result == new_result:
        return f"{_format_outcome(old_result, '')}, before and after"
    text = f"{_format_outcome(old_result, old.unit)} → {_format_outcome(new_result, new.unit)}"
    if isinstance(old_result, Result) and isinstance(new_result, Result):
        if are_equal(old_result, new_result):
            text += " (the same)"
        elif old_result.rows and new_result.rows:
            text = format_difference(old_result.rows[0][0], new_result.rows[0][0], (old.unit, new.unit))
    return text


def _run(side: Side, compiled: CompiledQuery | Failure) -> Result | Failure:
    return compiled if isinstance(compiled, Failure) else side.check_conformance(compiled) or side.run(compiled.sql)


def _format_outcome(outcome: Result | Failure, unit: str) -> str:
    if isinstance(outcome, Failure):
        return f"no value ({outcome.reason})"
    return format_figure(outcome.rows[0][0] if outcome.rows else None, unit)


def _describe_own_periods(*queries: CompiledQuery | Failure) -> str:
    """Name the days of a metric that has no value for all time, such as one with an offset, and so picks its own."""
    periods = [str(query.period or ALL_TIME) for query in queries if isinstance(query, CompiledQuery)]
    if set(periods) <= {ALL_TIME}:
        return ""
    return f"; with no period asked for, it covers {' → '.join(dict.fromkeys(periods))}"
