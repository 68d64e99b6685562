"""Computes figures from totals. Each source is aggregated on its own for each frame, and only the totals are joined."""

from collections.abc import Sequence

from sqlglot import exp

from kg.semantic.aggregation import Aggregation, AggregationBuilder
from kg.semantic.frames import Frame
from kg.semantic.measures import Measure, MeasureRef, expand_metric, is_sum_or_count, parenthesize
from kg.semantic.period_table import PeriodTable
from kg.semantic.spec import Metric
from kg.semantic.statement import Statement


class _TotalRef(exp.Placeholder):
    """A placeholder for one measure of one aggregation. Its name is its position in the list of them."""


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
            if not isinstance(node, MeasureRef):
                return node
            self._references.append((self._register(node.measure, frame), node.measure))
            return _TotalRef(this=str(len(self._references) - 1))

        return expand_metric(metric, self._statement.model, list(frame.filters)).transform(refer, copy=False)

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
                self._fill_empty(aggregates[measure], measure, is_joined=False) for _, measure in self._references
            ]
            return builder.build(_substitute(outputs, values))

        ctes = [self._add_cte(aggregation) for aggregation in self._aggregations]
        values = [
            self._fill_empty(self._statement.column(measure.metric, ctes[index]), measure, is_joined=True)
            for index, measure in self._references
        ]
        select = self._join_totals(ctes, _substitute(outputs, values))
        if self._periods:
            self._periods.finish()
        return select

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
        select = builder.build({measure.metric: sql for measure, sql in builder.bind_measures().items()})
        parts = [aggregation.measures[0].metric, aggregation.frame.name, "totals"]
        return self._statement.add_cte("_".join(filter(None, parts)), select)

    def _list_keys(self, frame: Frame) -> list[str]:
        groups = [frame.grain, *frame.dimensions] if frame.grain else frame.dimensions
        return [name for group in groups for name in self._key_names[group]]

    def _join_totals(self, ctes: list[str], outputs: dict[str, exp.Expr]) -> exp.Select:
        """Put the totals side by side. A group that only one of them has is kept, and so is the NULL group."""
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
        select = statement.select_from(tables[0], keys | outputs)
        select.set("joins", [exp.Join(this=statement.table(table), kind="CROSS") for table in tables[1:]])
        for cte, names in keys_by_cte.items():
            if names:
                same_group = [
                    exp.NullSafeEQ(this=statement.column(name, cte), expression=keys[name].copy()) for name in names
                ]
                select.append("joins", exp.Join(this=statement.table(cte), side="LEFT", on=exp.and_(*same_group)))
        return select

    def _add_all_groups(self, ctes: list[str], keys: list[str]) -> str:
        """Add a CTE of every group that has rows, among the totals that have all of these keys."""
        statement = self._statement
        selects = [
            statement.select_from(cte, {key: statement.column(key) for key in keys})
            for cte, aggregation in zip(ctes, self._aggregations, strict=True)
            if set(keys) <= set(self._list_keys(aggregation.frame))
        ]
        return statement.add_cte("all_groups", exp.union(*selects) if len(selects) > 1 else selects[0].distinct())

    def _fill_empty(self, value: exp.Expr, measure: Measure, *, is_joined: bool) -> exp.Expr:
        """Give a measure its value for a group without rows.

        Beside other totals, a sum or count is then 0, but a period without a snapshot has no balance. On its own, a
        measure stays as the engine gives it.
        """
        fill = measure.if_empty
        if fill == "auto":
            is_zero = is_joined and is_sum_or_count(measure.sql, self._statement.dialect)
            may_lack_snapshot = measure.source.snapshot and (self._frame.grain or not self._frame.dimensions)
            fill = 0 if is_zero and not may_lack_snapshot else None
        return value if fill is None else exp.Coalesce(this=value.copy(), expressions=[exp.convert(fill)])


def _substitute(outputs: dict[str, exp.Expr], values: list[exp.Expr]) -> dict[str, exp.Expr]:
    def substitute(node: exp.Expr) -> exp.Expr:
        return parenthesize(values[int(node.name)].copy()) if isinstance(node, _TotalRef) else node

    return {name: output.transform(substitute) for name, output in outputs.items()}
