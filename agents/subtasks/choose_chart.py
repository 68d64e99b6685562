"""Chooses the chart that a result's shape calls for: lines for a series, bars for a ranking, or none."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from agents.core.answer import QueryResult
from agents.core.chart import ChartPanel, ChartSpec
from agents.results.formatting import format_heading, is_label_number, is_number
from agents.results.periods import format_bucket, format_dates, is_partly_counted, parse_first_day
from agents.results.row_names import Grouping, group_columns, name_rows
from data.results import Cell
from kg.semantic.columns import ColumnRole, OutputColumn, find_metric_columns
from kg.semantic.date_parts import HOUR_OF_DAY
from kg.semantic.query import MetricQuery
from kg.semantic.units import POINT_UNITS
from kg.text.periods import Calendar, make_duration
from kg.text.tokens import split_words

HOURS_PER_DAY = 24
MAX_BARS = 15
MAX_BAR_LABEL_COLUMNS = 2
MAX_LINES = 6
MAX_PANELS = 3
MAX_POINTS = 1000
MIN_POINTS = 3
_POSITION_NAMES = ("rank", "month", "quarter", "week", "hour")
"""A column of numbers with such a name orders the rows, and measures nothing."""


class _Column(NamedTuple):
    spec: OutputColumn
    cells: Sequence[Cell]


class _Measure(NamedTuple):
    """What one panel shows."""

    column: _Column
    reference: _Column | None = None
    """Figures to draw beside the column's, such as those of the period before."""
    names: tuple[str, str] = ("", "")
    """The legend's entries for the two."""
    has_columns: bool = False

    def list_series(self) -> list[tuple[str, Sequence[Cell]]]:
        columns = filter(None, (self.column, self.reference))
        return [(name, column.cells) for name, column in zip(self.names, columns, strict=False)]


def choose_chart(query: QueryResult, question: str, calendar: Calendar) -> ChartSpec | None:
    """Return the chart for a query's result, or None. A truncated result has no shape to trust."""
    result = query.result
    if not result or result.truncated or len(result.rows) < 2 or query.display:
        return None
    rows = result.rows[:-1] if query.is_change_analysis else result.rows
    columns = [_Column(spec, cells) for spec, cells in zip(query.columns, zip(*rows, strict=True), strict=True)]
    return _ChartBuilder(query, rows, question, calendar).build(columns)


@dataclass(frozen=True)
class _ChartBuilder:
    query: QueryResult
    rows: list[list[Cell]]
    question: str
    calendar: Calendar

    def build(self, columns: list[_Column]) -> ChartSpec | None:
        keys = [position for position, column in enumerate(columns) if column.spec.is_group_key]
        metric_query = self.query.metric_query
        if self.query.is_change_analysis:
            changes = [column for column in columns if column.spec.role == "change"]
            return self._build_bars(group_columns(keys, self.query.columns), [_Measure(column) for column in changes])
        if metric_query and metric_query.records:
            return self._build_record_bars(metric_query, columns)

        if not keys:
            keys = [position for position, column in enumerate(columns) if _can_label_rows(column)]
        groupings = self.query.groupings or group_columns(keys, self.query.columns)
        picks_rows = bool(metric_query and (metric_query.limit or metric_query.order or metric_query.thresholds))
        for grouping in [] if picks_rows else groupings:
            days = _parse_days(columns[grouping.labels[0]])
            if len(set(days)) >= MIN_POINTS:
                others = [other for other in groupings if other is not grouping]
                return self._build_lines(days, others, self._choose_line_measures(columns, bool(others)))
        measures = self._choose_bar_measures(columns)
        if [grouping.name for grouping in groupings] == [HOUR_OF_DAY] and not picks_rows:
            return self._build_hours(groupings, measures)
        return self._build_bars(groupings, measures)

    @property
    def _title(self) -> str:
        return self.query.subject or self.question

    def _name_rows(self, groupings: list[Grouping]) -> list[str]:
        return name_rows(self.rows, groupings, self.query.columns, self.calendar.year_start)

    def _choose_bar_measures(self, columns: list[_Column]) -> list[_Measure]:
        metric_query = self.query.metric_query
        rank_by = metric_query.rank_by if metric_query else "value"
        measures = []
        for roles in _group_by_metric(columns):
            if rank_by != "value" and rank_by in roles:
                measures.append(_Measure(roles[rank_by]))
            elif "previous" in roles:
                measures.append(self._pair_with_previous(roles))
            else:
                measures.append(_Measure(roles.get("share", roles["value"])))
        return measures or [_Measure(column) for column in columns if _is_measure(column)]

    def _choose_line_measures(self, columns: list[_Column], has_groups: bool) -> list[_Measure]:
        """Return what a series is about: its growth, its share, or its rolling mean over the rows' own figures."""
        metric_query = self.query.metric_query
        metrics = _group_by_metric(columns)
        measures = []
        for roles in metrics:
            value = roles["value"]
            if "previous" in roles:
                growth = roles["change" if roles["change"].spec.unit in POINT_UNITS else "change_percent"]
                is_step = metric_query is not None and metric_query.compare_to == f"previous {metric_query.grain}"
                if len(metrics) == 1:
                    measures.append(_Measure(value) if has_groups or is_step else self._pair_with_previous(roles))
                measures.append(_Measure(growth, has_columns=not has_groups))
            elif metric_query and metric_query.rolling and not has_groups:
                names = (f"Over {metric_query.rolling} {metric_query.grain}s", f"Each {metric_query.grain}")
                measures.append(_Measure(value, roles["period_value"], names))
            else:
                measures.append(_Measure(roles.get("share", value)))
        return measures or [_Measure(column) for column in columns if _is_measure(column)]

    def _pair_with_previous(self, roles: dict[ColumnRole, _Column]) -> _Measure:
        names = ("This period", "The one before")
        if self.query.period and self.query.previous_period:
            names = (format_dates(self.query.period), format_dates(self.query.previous_period))
        return _Measure(roles["value"], roles["previous"], names)

    def _make_panel(self, measure: _Measure, series: dict[str, list[float]]) -> ChartPanel:
        spec = measure.column.spec
        name = format_heading(spec.name, self.question)
        return ChartPanel(name, spec.unit, series, measure.has_columns, has_reference=bool(measure.reference))

    def _build_bars(self, groupings: list[Grouping], measures: list[_Measure]) -> ChartSpec | None:
        """Return bars, if a few columns tell the rows apart."""
        if not measures or not 0 < len(groupings) <= MAX_BAR_LABEL_COLUMNS:
            return None
        names = self._name_rows(groupings)
        if len(set(names)) < len(names):
            return None
        panels = []
        for measure in measures[:MAX_PANELS]:
            series = {name: list(map(_to_height, cells[:MAX_BARS])) for name, cells in measure.list_series()}
            panels.append(self._make_panel(measure, series))
        note = f"The first {MAX_BARS} of {len(names):,} rows" if len(names) > MAX_BARS else ""
        return ChartSpec(self._title, names[:MAX_BARS], panels, note=note)

    def _build_record_bars(self, metric_query: MetricQuery, columns: list[_Column]) -> ChartSpec | None:
        """Return bars for the largest or smallest few records. Any other list has no figure to draw."""
        position = self.query.find_column(metric_query.records.sort_by) if metric_query.records else None
        if not metric_query.limit or not position or not _is_measure(columns[position]):
            return None
        return self._build_bars(self.query.groupings, [_Measure(columns[position])])

    def _build_hours(self, groupings: list[Grouping], measures: list[_Measure]) -> ChartSpec:
        """Return the course of a day, with a place for each hour that has no rows."""
        names = self._name_rows(groupings)
        hours = [f"{hour:02}:00" for hour in range(HOURS_PER_DAY)]
        panels = []
        for measure in measures[:MAX_PANELS]:
            series = {
                name: _place(dict(zip(names, cells, strict=True)), hours) for name, cells in measure.list_series()
            }
            panels.append(self._make_panel(measure._replace(has_columns=not measure.reference), series))
        return ChartSpec(self._title, hours, panels, is_over_time=True)

    def _build_lines(self, days: list[date], others: list[Grouping], measures: list[_Measure]) -> ChartSpec | None:
        """Return a line for each value of one other column, if each has at most one point in a period."""
        if not measures or len(others) > 1:
            return None
        groups = self._name_rows(others)
        metric_query = self.query.metric_query
        grain = metric_query.grain if metric_query and metric_query.grain else _infer_grain(days)
        axis = _make_axis(days, grain)
        points = list(zip(groups, days, strict=True))
        if len(set(points)) < len(points) or not set(days) <= set(axis):
            return None

        ranked_groups = _rank_groups(groups, measures[0].column)
        panels = []
        for measure in measures[:MAX_PANELS]:
            # Growth from before the data starts means nothing, and would dwarf the rest.
            is_growth = measure.column.spec.role in ("change", "change_percent")
            shown = [None if is_growth and self.query.is_compared_with_gap(day) else day for day in axis]
            lines = {
                name or group: _place(dict(zip(points, cells, strict=True)), [(group, day) for day in shown])
                for name, cells in measure.list_series()
                for group in ranked_groups[:MAX_LINES]
            }
            panels.append(self._make_panel(measure, lines))
        return ChartSpec(
            self._title,
            [format_bucket(day, grain, self.calendar.year_start) for day in axis],
            panels,
            is_over_time=True,
            unfinished=self._find_partial_periods(axis, grain),
            note=f"The {MAX_LINES} largest of {len(ranked_groups):,}" if len(ranked_groups) > MAX_LINES else "",
        )

    def _find_partial_periods(self, axis: list[date], grain: str) -> list[int]:
        query = self.query
        today = self.calendar.now.date()
        return [
            position
            for position, first_day in enumerate(axis)
            if is_partly_counted(first_day, grain, query.period, query.date_ranges, today)
        ]


def _group_by_metric(columns: list[_Column]) -> list[dict[ColumnRole, _Column]]:
    metrics = find_metric_columns([column.spec for column in columns]).values()
    return [{role: columns[position] for role, position in roles.items()} for roles in metrics]


def _is_measure(column: _Column) -> bool:
    """Return whether a column holds amounts. For written SQL, only its name and cells can tell."""
    filled = [cell for cell in column.cells if cell is not None]
    if column.spec.is_group_key or not filled or not all(is_number(cell) for cell in filled):
        return False
    if column.spec.role != "unknown":
        return True
    is_position = " ".join(split_words(column.spec.name)) in _POSITION_NAMES
    return not is_position and not all(is_label_number(cell, column.spec.name) for cell in filled)


def _can_label_rows(column: _Column) -> bool:
    return column.spec.role == "unknown" and not column.spec.unit and not _is_measure(column)


def _parse_days(column: _Column) -> list[date]:
    """Return each cell as the first day of its period, or an empty list if one is not a date."""
    may_be_years = "year" in split_words(column.spec.name)
    days = [parse_first_day(cell) for cell in column.cells if may_be_years or not str(cell).isdigit()]
    return [day for day in days if day] if len(days) == len(column.cells) and all(days) else []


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


def _place(cells: dict[Hashable, Cell], axis: Sequence[Hashable]) -> list[float]:
    return [_to_height(cells.get(point)) for point in axis]


def _to_height(cell: Cell) -> float:
    return float(cell) if is_number(cell) else math.nan
