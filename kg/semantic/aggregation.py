"""Builds the SELECT that aggregates one source's rows over one frame."""

from dataclasses import dataclass, replace

from sqlglot import exp

from kg.semantic import time_sql
from kg.semantic.frames import Frame, apply_timings, join_windows
from kg.semantic.group_keys import build_group_keys, make_unique_name
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import Measure, MeasureSource, can_sum_in_steps, parenthesize
from kg.semantic.period_table import PeriodTable
from kg.semantic.statement import Statement, group_by_first
from kg.text.periods import Period

_SNAPSHOT_TIME = "snapshot_time"


@dataclass
class Aggregation:
    """Some measures of one source, over one frame."""

    source: MeasureSource
    frame: Frame
    measures: list[Measure]


class AggregationBuilder:
    """Builds one aggregation. Its SELECT has the frame's group keys first, with the time before the others."""

    def __init__(
        self,
        aggregation: Aggregation,
        statement: Statement,
        key_names: dict[str, list[str]],
        periods: PeriodTable | None,
    ) -> None:
        """`key_names` has the column names for the grain and for each dimension."""
        self._source = aggregation.source
        self._frame = aggregation.frame
        self._measures = aggregation.measures
        self._statement = statement
        self._key_names = key_names
        self.joins = statement.start_joins(self._source)
        self._windows = [self._move(window) or Period(None, None) for window in self._frame.windows]
        # Rows are grouped by their own period unless they may count for another, or for several.
        is_moved = bool(self._frame.name or self._source.timings or self._frame.summed_per)
        self._periods = periods if self._windows and is_moved else None

    def bind_measures(self) -> dict[Measure, exp.Expr]:
        return {measure: self.joins.bind_sql(measure.sql, self._source.entity) for measure in self._measures}

    def build(self, outputs: dict[str, exp.Expr]) -> exp.Select:
        """Select `outputs`, which are made of `bind_measures`. If summed in steps, each must be just one measure."""
        dimension_keys = self._bind_dimensions()
        if step := self._choose_step():
            return self._build_in_steps(step, dimension_keys, outputs)
        join: exp.Join | None
        if self._source.snapshot:
            time_keys, join = self._join_snapshot_times()
        else:
            time_keys, join = self._bind_time_key(self.joins)
        keys = time_keys | dimension_keys
        select = self._select_rows(keys | outputs)
        if join:
            select.append("joins", join)
        return group_by_first(select, len(keys))

    def select_records(self, outputs: dict[str, exp.Expr]) -> exp.Select:
        """Select from the rows that would be aggregated."""
        join = self._join_snapshot_times()[1] if self._source.snapshot else None
        select = self._select_rows(outputs)
        if join:
            select.append("joins", join)
        return select

    def _move(self, window: Period | None) -> Period | None:
        return apply_timings(window, self._source.timings, self._frame.grain, self._statement.calendar)

    def _find_period(self) -> Period | None:
        """Return the days that hold all the rows that are read."""
        return join_windows(self._windows) if self._windows else self._move(self._frame.period)

    def _select_rows(self, outputs: dict[str, exp.Expr]) -> exp.Select:
        period = self._find_period()
        return self._statement.select_rows(self.joins, outputs, self._source, self._frame.conditions, period)

    def _bind_dimensions(self) -> dict[str, exp.Expr]:
        keys: dict[str, exp.Expr] = {}
        for dimension in self._frame.dimensions:
            built = build_group_keys(dimension, self.joins, self._statement.calendar)
            keys |= {name: key.sql for name, key in zip(self._key_names[dimension], built, strict=True)}
        return keys

    def _bind_start(self, joins: JoinBuilder, unit: str) -> exp.Expr:
        """Return the first day of the unit that each row falls in."""
        value, attribute = joins.bind_time()
        calendar = self._statement.calendar
        time_sql.require_grain(attribute, self._frame.summed_per or self._frame.grain or attribute.grain)
        for window in self._windows:
            time_sql.require_whole_units(attribute, window, calendar)
        dialect = self._statement.dialect
        local_time = time_sql.to_local_time(value, attribute, calendar, dialect)
        return dialect.truncate_date(local_time, unit, week_start=calendar.week_start, year_start=calendar.year_start)

    def _bind_time_key(self, joins: JoinBuilder) -> tuple[dict[str, exp.Expr], exp.Join | None]:
        """Return the time column to group by, if there is one, and the join that it needs."""
        grain = self._frame.grain
        if not grain:
            return {}, None
        if self._periods:
            return self._join_periods(self._periods, self._bind_start(joins, "day"))
        statement = self._statement
        bucket = time_sql.build_time_bucket(*joins.bind_time(), grain, statement.calendar, statement.dialect)
        return {self._key_names[grain][0]: bucket}, None

    def _join_periods(self, periods: PeriodTable, day: exp.Expr) -> tuple[dict[str, exp.Expr], exp.Join]:
        join = periods.build_join(day, self._windows, f"{self._frame.name}_" if self._frame.name else "")
        return {self._key_names[self._frame.grain][0]: periods.get_label()}, join

    def _choose_step(self) -> str:
        """Return the unit to aggregate by first. Daily totals spare the engine from joining each row to its periods."""
        can_sum = all(can_sum_in_steps(measure, self._statement.dialect) for measure in self._measures)
        return self._frame.summed_per or ("day" if self._periods and can_sum and not self._source.snapshot else "")

    def _build_in_steps(
        self, step: str, dimension_keys: dict[str, exp.Expr], outputs: dict[str, exp.Expr]
    ) -> exp.Select:
        statement = self._statement
        step_name = make_unique_name("step_start", [*dimension_keys, *outputs])
        step_keys = {step_name: self._bind_start(self.joins, step)} | dimension_keys
        steps = group_by_first(self._select_rows(step_keys | outputs), len(step_keys))
        cte = statement.add_cte(f"{self._measures[0].metric}_by_{step}", steps)

        keys: dict[str, exp.Expr] = {}
        join = None
        if self._periods:
            keys, join = self._join_periods(self._periods, statement.column(step_name, cte))
        keys |= {name: statement.column(name, cte) for name in dimension_keys}
        sums = {name: exp.Sum(this=statement.column(name, cte)) for name in outputs}
        select = statement.select_from(cte, keys | sums)
        if join:
            select.append("joins", join)
        return group_by_first(select, len(keys))

    def _join_snapshot_times(self) -> tuple[dict[str, exp.Expr], exp.Join]:
        """Keep only the rows of each period's last or first snapshot, and return the time key with that join.

        The snapshot is chosen before other filters apply, so that a group that is gone by then does not count.
        """
        statement = self._statement
        source = self._source
        joins = statement.start_joins(source)
        time_keys, period_join = self._bind_time_key(joins)
        owners = {f"owner_{number}": sql for number, sql in enumerate(source.snapshot_by, 1)}
        keys = time_keys | {name: joins.bind_sql(sql, source.entity) for name, sql in owners.items()}
        choose = exp.Max if source.snapshot == "last" else exp.Min
        outputs = keys | {_SNAPSHOT_TIME: choose(this=self._bind_snapshot_time(joins))}
        candidates = replace(source, conditions=source.snapshot_conditions)
        times = statement.select_rows(joins, outputs, candidates, (), self._find_period())
        if period_join:
            times.append("joins", period_join)
        cte = statement.add_cte(f"{source.snapshot}_snapshots", group_by_first(times, len(keys)))

        matches: list[exp.Expr] = [self._bind_snapshot_time(self.joins).eq(statement.column(_SNAPSHOT_TIME, cte))]
        for name, sql in owners.items():
            owner = parenthesize(self.joins.bind_sql(sql, source.entity))
            matches.append(statement.dialect.build_group_match(owner, statement.column(name, cte)))
        join = exp.Join(this=statement.table(cte), on=exp.and_(*matches))
        return {name: statement.column(name, cte) for name in time_keys}, join

    def _bind_snapshot_time(self, joins: JoinBuilder) -> exp.Expr:
        """One snapshot of a whole table spans a day, while an owner may have several rows in a day."""
        if self._source.snapshot_grain or not self._source.snapshot_by:
            return self._bind_start(joins, self._source.snapshot_grain or "day")
        return time_sql.to_local_time(*joins.bind_time(), self._statement.calendar, self._statement.dialect)
