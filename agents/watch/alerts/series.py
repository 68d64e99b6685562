"""Fetches the figure of each whole period that an alert watches, and holds it against the alert's condition."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from agents.core.answer import QueryResult
from agents.core.run_context import RunContext
from agents.results.formatting import is_number
from agents.results.periods import parse_first_day
from agents.watch.alerts.corrections import ask_for_period, can_move, find_correction
from agents.watch.alerts.rule import AlertRule
from agents.watch.days.detector import HISTORY_DAYS, Judgement
from agents.watch.days.loading import Lateness, fetch_loading, read_day
from agents.watch.days.series import SeriesUnavailable, fetch_daily_series
from agents.writer.metric_answer import resolve_metric_query
from agents.writer.team_warnings import add_team_warnings
from kg.metric_questions.parser import ParsedQuery
from kg.semantic.compiler import compile_query
from kg.semantic.date_parts import has_selected_day
from kg.semantic.measures import expand_metric, is_quantity
from kg.semantic.query import Unanswerable
from kg.text.periods import Period, make_duration

TRIAL_DAYS = 90
MIN_PERIODS = 12
"""How many periods are fetched at least, so that a chart of months has a shape."""
_DIRECTIONS = {"down": (-1,), "up": (1,), "either": (-1, 1)}


@dataclass(frozen=True)
class Observation:
    """One whole period's figure, and whether it meets the condition."""

    start: date
    end: date
    figure: float | None
    is_met: bool | None
    """None if it cannot be judged, for want of a figure, an earlier one or enough history."""
    earlier: float | None = None
    usual: Judgement | None = None


@dataclass(frozen=True)
class AlertSeries:
    """The recent periods that are over and fully loaded, oldest first, without those that its filter excludes."""

    rule: AlertRule
    observations: list[Observation]
    lateness: Lateness | None
    """Set if a period is over, but is left out because its rows have not all arrived."""
    unit: str
    query: QueryResult
    """The query behind the figures, with its label and the team's warnings."""

    @property
    def judged(self) -> list[Observation]:
        return [observation for observation in self.observations if observation.is_met is not None]

    def list_turns(self, after: date | None, *, was_met: bool) -> list[Observation]:
        """List the periods that start after a day and with which the condition began or ended."""
        turns = []
        for observation in self.judged:
            if (not after or observation.start > after) and observation.is_met != was_met:
                turns.append(observation)
                was_met = not was_met
        return turns


@dataclass(frozen=True)
class _Figures:
    by_start: dict[date, float | None]
    lateness: Lateness | None
    query: QueryResult
    judgements: dict[date, Judgement]


def fetch_alert_series(rule: AlertRule, run: RunContext) -> AlertSeries:
    """Judge the whole periods of the last 90 days, or more if they are long. Raises `Unanswerable`."""
    run = replace(run, llm=None)
    trigger = rule.trigger
    today = run.calendar.now.date()
    step = make_duration(rule.grain, 1)
    look_back = make_duration(trigger.look_back, 1) if trigger.look_back else timedelta()
    end = run.calendar.truncate(today, rule.grain)
    # One period more tells whether the condition began with the first, or held already.
    first = min(run.calendar.truncate(today - timedelta(days=TRIAL_DAYS), rule.grain) - step, end - step * MIN_PERIODS)
    starts = [first - look_back]
    while starts[-1] + step < end:
        starts.append(starts[-1] + step)

    figures = _fetch_days(rule, first, end, run) if rule.grain == "day" else _fetch_periods(rule, starts, end, run)
    loaded_until = figures.lateness.first_day if figures.lateness else end
    selected = [start for start in starts if has_selected_day(Period(start, start + step), rule.query.conditions)]
    starts = [start for start in selected if start + step <= loaded_until]
    figures = replace(
        figures,
        by_start={start: figures.by_start[start] for start in starts if start in figures.by_start},
        lateness=figures.lateness if starts != selected else None,
    )
    figures = _apply_correction(rule, figures, starts, run)

    def observe(start: date) -> Observation:
        figure = figures.by_start.get(start)
        if trigger.kind == "unusual":
            usual = figures.judgements.get(start)
            is_met = usual.direction in _DIRECTIONS[trigger.direction] if usual else None
            return Observation(start, start + step, figure, is_met, usual=usual)
        earlier = figures.by_start.get(start - look_back) if trigger.look_back else None
        return Observation(start, start + step, figure, trigger.is_met(figure, earlier), earlier)

    metric = run.view.semantic_model.get_metric(rule.query.metrics[0])
    unit = next((column.unit for column in figures.query.columns if column.role == "value"), metric.unit)
    observations = [observe(start) for start in starts if start >= first]
    return AlertSeries(rule, observations, figures.lateness, unit, figures.query)


def _fetch_days(rule: AlertRule, first: date, end: date, run: RunContext) -> _Figures:
    series = fetch_daily_series(rule.query, Period(first, end), run)
    judgements = series.judgements if rule.trigger.kind == "unusual" else {}
    return _Figures(dict(zip(series.days, series.values, strict=True)), series.lateness, series.query, judgements)


def _fetch_periods(rule: AlertRule, starts: list[date], end: date, run: RunContext) -> _Figures:
    """Fetch weeks or longer periods. They are not summed from days, which a ratio or a distinct count forbids."""
    model = run.view.semantic_model
    asked = rule.query.model_copy(update={"period": str(Period(starts[0], end))})
    sources = [measure.source for measure in compile_query(asked, model, run.calendar).measures]
    answer = resolve_metric_query("", ParsedQuery(asked), run, as_section=True)
    if answer.status in ("clarify", "failed") or not answer.query:
        raise SeriesUnavailable(answer)
    add_team_warnings(answer, run)
    rows = answer.result.rows if answer.result else []
    found = {parse_first_day(row[0]) or read_day(row[0]): row[-1] for row in rows}
    if not found.keys() <= set(starts) or len(found) < len(rows) or any(len(row) != 2 for row in rows):
        raise Unanswerable(f"Its query does not give one figure for each {rule.grain}. Ask a steward to look at it.")

    tables = {(source.entity, source.time): source for source in sources}
    since = starts[0] - timedelta(days=HISTORY_DAYS)
    loadings = [fetch_loading(source, since, end, run) for source in tables.values()]
    late = [loading.lateness for loading in loadings if loading.lateness]
    known_from = max(min(loading.rows, default=end) for loading in loadings)
    is_level = any(source.snapshot or any(timing.cumulative for timing in source.timings) for source in sources)
    is_sum = not is_level and is_quantity(expand_metric(model.get_metric(asked.metrics[0]), model, []), model.dialect)
    by_start = {
        start: float(value) if is_number(value := found.get(start)) else 0.0 if is_sum else None
        for start in starts
        if start >= known_from
    }
    lateness = min(late, key=lambda lateness: lateness.first_day, default=None)
    return _Figures(by_start, lateness, replace(answer.query, issues=answer.issues), {})


def _apply_correction(rule: AlertRule, figures: _Figures, starts: list[date], run: RunContext) -> _Figures:
    """Take every figure from the query that a steward verified for one such period, if there is one."""
    match = find_correction(rule, run)
    if not match:
        return figures
    if rule.trigger.look_back and not can_move(match, run):
        raise Unanswerable(
            f"Its verified query gives only the last {rule.grain}, so there is no earlier figure to compare. "
            "Ask a steward to write it with dates or CURRENT_DATE."
        )
    by_start: dict[date, float | None] = {}
    query = figures.query
    for start in starts:
        found = ask_for_period(rule, start, run) if start in figures.by_start else None
        if found and found.result:
            numbers = [float(cell) for row in found.result.rows for cell in row if is_number(cell)]
            if len(numbers) > 1:
                raise Unanswerable("Its verified query does not give one figure. Ask a steward to update it.")
            by_start[start] = numbers[0] if numbers else (0.0 if figures.by_start[start] == 0 else None)
            query = found
    return replace(figures, by_start=by_start, query=query)
