"""Chooses the chart that a result's shape calls for: lines for a series, bars for a ranking, or none."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from agents.core.answer import QueryResult
from agents.core.chart import ChartPanel, ChartSpec
from agents.results.formatting import format_cell, format_heading, is_label_number, is_number
from data.results import Cell
from kg.semantic.columns import OutputColumn
from kg.semantic.units import LABEL
from kg.text.periods import Calendar, make_duration
from kg.text.tokens import split_words

MAX_BARS = 15
MAX_BAR_LABEL_COLUMNS = 2
MAX_LINES = 6
MAX_PANELS = 3
MAX_POINTS = 1000
MIN_POINTS = 3
_START_OF_PERIOD = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[ T]00:00:00(?:\.0+)?(?:[+-][\d:]+)?)?)?)?")
_POSITION_NAMES = ("rank", "month", "quarter", "week", "hour")
"""A column of numbers with such a name orders the rows, and measures nothing."""


class _Column(NamedTuple):
    spec: OutputColumn
    cells: Sequence[Cell]


def choose_chart(query: QueryResult, question: str, calendar: Calendar) -> ChartSpec | None:
    """Return the chart for a query's result, or None. A truncated result has no shape to trust."""
    result = query.result
    if not result or result.truncated or len(result.rows) < 2:
        return None
    rows = result.rows[:-1] if query.is_change_analysis else result.rows
    columns = [_Column(spec, cells) for spec, cells in zip(query.columns, zip(*rows, strict=True), strict=True)]
    return _ChartBuilder(query, question, calendar).build(columns)


@dataclass(frozen=True)
class _ChartBuilder:
    query: QueryResult
    question: str
    calendar: Calendar

    def build(self, columns: list[_Column]) -> ChartSpec | None:
        keys = [column for column in columns if column.spec.is_group_key]
        if self.query.is_change_analysis:
            contributions = [column for column in columns if column.spec.role == "change"]
            return self._build_bars(keys, [self._make_bar_panel(column) for column in contributions])
        if any(column.spec.role == "previous" for column in columns):
            return self._build_bars(keys, self._make_comparison_panels(columns))

        measures = [column for column in columns if _is_measure(column)]
        labels = [column for column in columns if not _is_measure(column) and _can_label_rows(column.spec)]
        if not measures:
            return None
        metric_query = self.query.metric_query
        is_ranking = bool(metric_query and (metric_query.limit or metric_query.order))
        for label in labels:
            days = _parse_days(label)
            if len(set(days)) >= MIN_POINTS and not is_ranking:
                return self._build_lines(days, [other for other in labels if other is not label], measures)
        return self._build_bars(labels, [self._make_bar_panel(measure) for measure in measures])

    @property
    def _title(self) -> str:
        return self.query.subject or self.question

    def _build_bars(self, labels: list[_Column], panels: list[ChartPanel]) -> ChartSpec | None:
        """Return bars, if a few columns tell the rows apart."""
        if not 0 < len(labels) <= MAX_BAR_LABEL_COLUMNS:
            return None
        texts = [[format_cell(cell, label.spec.name, label.spec.unit) for cell in label.cells] for label in labels]
        names = [" / ".join(parts) for parts in zip(*texts, strict=True)]
        if len(set(names)) < len(names):
            return None
        note = f"The first {MAX_BARS} of {len(names):,} rows" if len(names) > MAX_BARS else ""
        return ChartSpec(self._title, names[:MAX_BARS], panels[:MAX_PANELS], note=note)

    def _make_bar_panel(self, measure: _Column) -> ChartPanel:
        return self._make_panel(measure, {"": _to_bar_heights(measure)})

    def _make_comparison_panels(self, columns: list[_Column]) -> list[ChartPanel]:
        previous = {column.spec.metric: column for column in columns if column.spec.role == "previous"}
        panels = []
        for column in columns:
            if column.spec.role == "value":
                before = previous[column.spec.metric]
                series = {"This period": _to_bar_heights(column), "The one before": _to_bar_heights(before)}
                panels.append(self._make_panel(column, series))
        return panels

    def _make_panel(self, measure: _Column, series: dict[str, list[float]]) -> ChartPanel:
        return ChartPanel(format_heading(measure.spec.name, self.question), measure.spec.unit, series)

    def _build_lines(self, days: list[date], others: list[_Column], measures: list[_Column]) -> ChartSpec | None:
        """Return a line for each value of one other column, if each has at most one point in a period."""
        if len(others) > 1:
            return None
        groups = [format_cell(cell, "", LABEL) for cell in others[0].cells] if others else [""] * len(days)
        metric_query = self.query.metric_query
        grain = metric_query.grain if metric_query and metric_query.grain else _infer_grain(days)
        axis = _make_axis(days, grain)
        points = list(zip(groups, days, strict=True))
        if len(set(points)) < len(points) or not set(days) <= set(axis):
            return None

        ranked_groups = _rank_groups(groups, measures[0])
        panels = []
        for measure in measures[:MAX_PANELS]:
            cells = dict(zip(points, measure.cells, strict=True))
            lines = {
                group: [_to_height(cells.get((group, day))) for day in axis] for group in ranked_groups[:MAX_LINES]
            }
            panels.append(self._make_panel(measure, lines))
        return ChartSpec(
            self._title,
            [_format_period(day, grain) for day in axis],
            panels,
            is_over_time=True,
            unfinished=self._find_partial_periods(axis, grain),
            note=f"The {MAX_LINES} largest of {len(ranked_groups):,}" if len(ranked_groups) > MAX_LINES else "",
        )

    def _find_partial_periods(self, axis: list[date], grain: str) -> list[int]:
        """Return the positions of the periods that today, the range asked for or the ends of the data cut short."""
        metric_query = self.query.metric_query
        asked = self.calendar.parse_period(metric_query.period) if metric_query else None
        start = asked.start if asked and asked.start else date.min
        end = self.calendar.now.date()
        if asked and asked.end:
            end = min(end, asked.end)

        partial = []
        for position, first_day in enumerate(axis):
            next_period = first_day + make_duration(grain, 1)
            lacks_rows = any(
                date_range.starts_after(first_day) or date_range.ends_before(next_period - timedelta(days=1))
                for date_range in self.query.date_ranges
            )
            if first_day < start or first_day <= end < next_period or lacks_rows:
                partial.append(position)
        return partial


def _is_measure(column: _Column) -> bool:
    """Return whether a column holds amounts. For written SQL, only its name and cells can tell."""
    filled = [cell for cell in column.cells if cell is not None]
    if column.spec.is_group_key or not filled or not all(is_number(cell) for cell in filled):
        return False
    if column.spec.role != "unknown":
        return True
    is_position = " ".join(split_words(column.spec.name)) in _POSITION_NAMES
    return not is_position and not all(is_label_number(cell, column.spec.name) for cell in filled)


def _can_label_rows(spec: OutputColumn) -> bool:
    return spec.is_group_key or (spec.role == "unknown" and not spec.unit)


def _parse_days(column: _Column) -> list[date]:
    """Return each cell as the first day of its period, or an empty list if one is not a date."""
    may_be_years = "year" in split_words(column.spec.name)
    days = []
    for cell in column.cells:
        match = _START_OF_PERIOD.fullmatch(str(cell))
        if not match or not (match[2] or may_be_years):
            return []
        try:
            days.append(date(*(int(part or 1) for part in match.groups())))
        except ValueError:
            return []
    return days


def _infer_grain(days: list[date]) -> str:
    if any(day.day != 1 for day in days):
        return "week" if len({day.weekday() for day in days}) == 1 else "day"
    months_apart = math.gcd(*(12 * (day.year - days[0].year) + day.month - days[0].month for day in days))
    if months_apart % 12 == 0:
        return "year"
    return "quarter" if months_apart % 3 == 0 else "month"


def _make_axis(days: list[date], grain: str) -> list[date]:
    """Return every period from the first to the last, so that one without rows shows as a gap."""
    axis = [min(days)]
    last = max(days)
    while axis[-1] < last and len(axis) <= MAX_POINTS:
        axis.append(axis[-1] + make_duration(grain, 1))
    return axis


def _rank_groups(groups: list[str], measure: _Column) -> list[str]:
    """Return the distinct groups, the largest first."""
    sizes = dict.fromkeys(groups, 0.0)
    for group, cell in zip(groups, measure.cells, strict=True):
        if is_number(cell):
            sizes[group] += abs(float(cell))
    return sorted(sizes, key=lambda group: -sizes[group])


def _format_period(first_day: date, grain: str) -> str:
    if grain == "year" and first_day.month == 1:
        return f"{first_day:%Y}"
    if grain in ("month", "quarter", "year"):
        return f"{first_day:%b %Y}"
    return format_cell(str(first_day))


def _to_bar_heights(column: _Column) -> list[float]:
    return [_to_height(cell) for cell in column.cells[:MAX_BARS]]


def _to_height(cell: Cell) -> float:
    return float(cell) if is_number(cell) else math.nan
