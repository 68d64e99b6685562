"""Computes figures from totals. Each source is aggregated on its own for each frame, and only the totals are joined."""

from collections.abc import Sequence

from sqlglot import exp

from kg.semantic.aggregation import Aggregation, AggregationBuilder
from kg.semantic.frames import Frame, apply_timings
from kg.semantic.group_keys import make_unique_name
from kg.semantic.measures import Measure, expand_metric, get_measure, is_sum_or_count, parenthesize
from kg.semantic.period_table import PeriodTable
from kg.semantic.spec import Metric
from kg.semantic.statement import Statement

_TOTAL = "total"
"""The kind of placeholder for one measure of one aggregation. Its name is its position in the list of them."""
_KEY = "key"
"""The kind of placeholder for the group key of its name."""


class Totals:
    """Hands out expressions for metrics over frames, and then builds the SELECT that gives them their values."""

    def __init__(self, statement: Statement, frame: Frame, key_names: dict[str, list[str]]) -> None:
        """`frame` is the query's own, and `key_names` has the column names for its grain and each dimension."""
        self._statement = statement
        self._frame = frame
        self._key_names = key_names
        self._periods = PeriodTable(statement, frame.grain, frame.windows) if frame.windows else None
        self._aggregations: list[Aggregation] = []
        self._references: list[tuple[int, Measure]] = []

    def read(self, metric: Metric, frame: Frame) -> exp.Expr:
        """Return an expression for a metric over a frame."""

        def refer(node: exp.Expr) -> exp.Expr:
            measure = get_measure(node)
            if not measure:
                return node
            total = exp.Placeholder(this=str(len(self._references)), kind=_TOTAL)
            self._references.append((self._register(measure, frame), measure))
            return self._blank_empty_windows(total, measure, frame)

        return expand_metric(metric, self._statement.model, list(frame.filters)).transform(refer, copy=False)

    def read_key(self, dimension: str) -> exp.Expr:
        """Return an expression for each row's value of a dimension, in a query that joins totals."""
        return exp.Placeholder(this=self._key_names[dimension][0], kind=_KEY)

    def read_constants(self, name: str, values: Sequence[int]) -> exp.Expr:
        """Return an expression that has one of the values for each period of a series, or else the only value."""
        if self._periods and len(set(values)) > 1:
            return self._periods.add_column(name, values)
        return exp.convert(values[0])

    def build_select(self, outputs: dict[str, exp.Expr]) -> exp.Select:
        """Select the group keys, and then outputs that are made of what `read` returned."""
        [first, *others] = self._aggregations
        if not others and not self._periods and not first.frame.summed_per:
            builder = self._make_builder(first)
            aggregates = builder.bind_measures()
            values = [
                _fill(aggregates[measure], None if measure.if_empty == "auto" else measure.if_empty)
                for _, measure in self._references
            ]
            return builder.build(_substitute(outputs, values, {}))

        ctes = [self._add_cte(aggregation) for aggregation in self._aggregations]
        select, keys = self._join_totals(ctes)
        values = [
            self._read_total(ctes[index], self._aggregations[index], measure, keys)
            for index, measure in self._references
        ]
        select.set("expressions", self._statement.add_aliases(keys | _substitute(outputs, values, keys)))
        if self._periods:
            self._periods.finish()
        return select

    def _blank_empty_windows(self, total: exp.Expr, measure: Measure, frame: Frame) -> exp.Expr:
        """Give no figure, and not 0, for a row that reads days that do not exist, such as 30 February."""
        calendar = self._statement.calendar
        windows = frame.windows or [frame.period]
        moved = (apply_timings(window, measure.source.timings, frame.grain, calendar) for window in windows)
        has_days = [int(not (window and window.is_empty)) for window in moved]
        if all(has_days):
            return total
        return exp.Case().when(self.read_constants("has_days", has_days).eq(1), total)

    def _register(self, measure: Measure, frame: Frame) -> int:
        """Add a measure to the aggregation for its source and frame, and return that aggregation's position."""
        for index, aggregation in enumerate(self._aggregations):
            if (aggregation.source, aggregation.frame) == (measure.source, frame):
                if measure not in aggregation.measures:
                    aggregation.measures.append(measure)
                return index
        self._aggregations.append(Aggregation(measure.source, frame, [measure]))
        return len(self._aggregations) - 1

    def _make_builder(self, aggregation: Aggregation) -> AggregationBuilder:
        return AggregationBuilder(aggregation, self._statement, self._key_names, self._periods)

    def _add_cte(self, aggregation: Aggregation) -> str:
        builder = self._make_builder(aggregation)
        names = self._name_measures(aggregation)
        select = builder.build({names[measure]: sql for measure, sql in builder.bind_measures().items()})
        parts = [aggregation.measures[0].metric, aggregation.frame.name, "totals"]
        return self._statement.add_cte("_".join(filter(None, parts)), select)

    def _name_measures(self, aggregation: Aggregation) -> dict[Measure, str]:
        """Return the column for each measure. A metric that needs no definition may share its name with another."""
        names: dict[Measure, str] = {}
        for measure in aggregation.measures:
            names[measure] = make_unique_name(measure.metric, names.values())
        return names

    def _list_keys(self, frame: Frame) -> list[str]:
        groups = [frame.grain, *frame.dimensions] if frame.grain else frame.dimensions
        return [name for group in groups for name in self._key_names[group]]

    def _join_totals(self, ctes: list[str]) -> tuple[exp.Select, dict[str, exp.Expr]]:
        """Return a SELECT, as yet of nothing, that puts the totals side by side, and its group keys.

        A group that only one of them has is kept, and so is the NULL group.
        """
        statement = self._statement
        keys: dict[str, exp.Expr] = {}
        tables = []
        if self._periods:
            keys[self._key_names[self._frame.grain][0]] = self._periods.get_label()
            tables.append(self._periods.name)
        if other_keys := [name for name in self._list_keys(self._frame) if name not in keys]:
            tables.append(self._add_all_groups(ctes, other_keys))
            keys |= {name: statement.column(name, tables[-1]) for name in other_keys}

        keys_by_cte = {
            cte: self._list_keys(aggregation.frame) for cte, aggregation in zip(ctes, self._aggregations, strict=True)
        }
        tables += [cte for cte, names in keys_by_cte.items() if not names]
        select = statement.select_from(tables[0], {})
        select.set("joins", [exp.Join(this=statement.table(table), kind="CROSS") for table in tables[1:]])
        for cte, names in keys_by_cte.items():
            if names:
                same_group = [self._match_key(statement.column(name, cte), keys[name].copy()) for name in names]
                select.append("joins", exp.Join(this=statement.table(cte), side="LEFT", on=exp.and_(*same_group)))
        return select, keys

    def _match_key(self, column: exp.Column, key: exp.Expr) -> exp.Expr:
        is_listed_period = self._periods and column.name in self._key_names[self._frame.grain]
        return column.eq(key) if is_listed_period else self._statement.dialect.build_group_match(column, key)

    def _add_all_groups(self, ctes: list[str], keys: list[str]) -> str:
        """Add a CTE of every group that has rows, among the totals that have all of these keys."""
        statement = self._statement
        selects = [
            statement.select_from(cte, {key: statement.column(key) for key in keys})
            for cte, aggregation in zip(ctes, self._aggregations, strict=True)
            if set(keys) <= set(self._list_keys(aggregation.frame))
        ]
        return statement.add_cte("all_groups", exp.union(*selects) if len(selects) > 1 else selects[0].distinct())

    def _read_total(self, cte: str, aggregation: Aggregation, measure: Measure, keys: dict[str, exp.Expr]) -> exp.Expr:
        """Return a measure's column, with its value for a group without rows.

        A sum or count is then 0. So is a balance, but only in a period that has a snapshot of other groups.
        """
        total = self._statement.column(self._name_measures(aggregation)[measure], cte)
        if measure.if_empty != "auto":
            return _fill(total, measure.if_empty)
        if not is_sum_or_count(measure.sql, self._statement.dialect):
            return total
        if not measure.source.snapshot:
            return _fill(total, 0)
        if not aggregation.frame.dimensions:
            return total
        period = [keys[name].copy() for name in self._key_names.get(self._frame.grain, [])]
        groups_in_snapshot = exp.Window(this=exp.Count(this=total.copy()), partition_by=period)
        return exp.Case().when(groups_in_snapshot > 0, _fill(total, 0))


def _fill(value: exp.Expr, fill: int | None) -> exp.Expr:
    return value if fill is None else exp.Coalesce(this=value.copy(), expressions=[exp.convert(fill)])


def _substitute(outputs: dict[str, exp.Expr], values: list[exp.Expr], keys: dict[str, exp.Expr]) -> dict[str, exp.Expr]:
    def substitute(node: exp.Expr) -> exp.Expr:
        kind = node.args.get("kind") if isinstance(node, exp.Placeholder) else None
        if kind == _KEY:
            return keys[node.name].copy()
        return parenthesize(values[int(node.name)].copy()) if kind == _TOTAL else node

    return {name: output.transform(substitute) for name, output in outputs.items()}
