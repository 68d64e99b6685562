"""Compiles a metric query to SQL. Each entity's rows are aggregated on their own, and only the totals are joined."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from data.sql.quoting import make_identifier
from kg.schema.tables import KnownTable
from kg.semantic import time_sql
from kg.semantic.columns import OutputColumn
from kg.semantic.conditions import compile_condition, get_display_attributes
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import (
    Measure,
    MeasureRef,
    MeasureSource,
    expand_metric,
    is_sum_or_count,
    iter_measures,
    parenthesize,
    use_true_division,
)
from kg.semantic.model import Dimension, SemanticModel
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.spec import Attribute, Entity
from kg.semantic.units import LABEL, PERCENT, to_change_unit
from kg.text.periods import Calendar, Period

_ALL_GROUPS = "all_groups"

_Outputs = dict[OutputColumn, exp.Expr]
"""The select list of a query, in order."""
_MeasureValues = dict[Measure, exp.Expr]


@dataclass(frozen=True)
class CompiledQuery:
    """The SQL for a metric query, with what its result will hold."""

    tree: exp.Select
    sql: str
    columns: list[OutputColumn]
    period: Period | None
    measures: list[Measure]
    entities: list[Entity]
    """Every entity that the query reads."""
    overlaps_metric_filter: bool
    """A condition of the query is on a column that a metric filters itself, as in "cancelled sales"."""


class _GroupKey(NamedTuple):
    name: str
    sql: exp.Expr
    is_time: bool = False


def compile_query(query: MetricQuery, model: SemanticModel, calendar: Calendar) -> CompiledQuery:
    """Compile a metric query. The same query, model and day always give the same SQL.

    Raises `Ambiguous` for a dimension with two join paths, and `Unanswerable` for what cannot be computed safely.
    """
    return _Compiler(query, model, calendar).compile()


class _Compiler:
    def __init__(self, query: MetricQuery, model: SemanticModel, calendar: Calendar) -> None:
        self._query = query
        self._model = model
        self._calendar = calendar
        metrics = [model.get_metric(name) for name in dict.fromkeys(query.metrics)]
        self._formulas = {metric.name: expand_metric(metric, model, query.filters) for metric in metrics}
        self._units = {metric.name: metric.unit for metric in metrics}
        self._measures = list(
            dict.fromkeys(measure for formula in self._formulas.values() for measure in iter_measures(formula))
        )
        self._sources = list(dict.fromkeys(measure.source for measure in self._measures))
        self._bases = list(dict.fromkeys(source.entity for source in self._sources))
        self._period = calendar.parse_period(query.period)
        # These are collected while the aggregates are built.
        self._entities: dict[str, Entity] = {}
        self._key_columns: list[OutputColumn] = []
        self._overlaps_metric_filter = False

    def compile(self) -> CompiledQuery:
        self._validate()
        self._require_single_join_paths()
        if len(self._sources) > 1 or self._query.compare:
            select, metric_columns = self._select_from_totals()
        else:
            select, metric_columns = self._select_directly()
        self._add_order_and_limit(select)
        use_true_division(select, self._model.dialect)
        return CompiledQuery(
            tree=select,
            sql=select.sql(self._model.dialect.name, pretty=True),
            columns=[*self._key_columns, *metric_columns],
            period=self._period,
            measures=self._measures,
            entities=list(self._entities.values()),
            overlaps_metric_filter=self._overlaps_metric_filter,
        )

    def _validate(self) -> None:
        query = self._query
        if not query.metrics or len(self._formulas) != len(set(query.metrics)):
            raise Unanswerable("Name at least one metric, and each metric only once.")
        if query.limit < 0:
            raise Unanswerable("A limit cannot be negative. Use 0 for all rows.")
        if query.period and not self._period:
            raise Unanswerable(
                f"I don't recognise the period “{query.period}”. Write dates as 2024-01-01 to 2024-06-30."
            )
        if query.compare and (query.grain or not self._period or not self._period.previous()):
            raise Unanswerable("A comparison needs a period with a start and an end, and no grain.")
        if query.limit and not (query.grain or query.dimensions):
            raise Unanswerable("A limit needs a dimension or a grain to rank.")
        if query.limit and query.grain and query.dimensions:
            raise Unanswerable(f"I cannot apply a limit within each {query.grain}. Drop the limit or the grain.")

    def _require_single_join_paths(self) -> None:
        query = self._query
        names = [*query.dimensions, *(condition.dimension for condition in query.conditions)]
        for entity in self._bases:
            for name in names:
                dimensions = self._model.resolve_shared_dimension(entity, name, self._bases)
                if len(dimensions) > 1:
                    candidates = [_replace_dimension(query, name, dimension.full_name) for dimension in dimensions]
                    raise Ambiguous(f"Which {dimensions[0].entity.name.replace('_', ' ')} do you mean?", candidates)

    def _select_directly(self) -> tuple[exp.Select, list[OutputColumn]]:
        """Build one SELECT, for metrics that all aggregate the same rows."""
        [source] = self._sources
        joins = JoinBuilder(self._model, source.entity, source.time)
        values = {
            measure: self._fill_empty(joins.bind_sql(measure.sql, source.entity), measure, is_joined=False)
            for measure in self._measures
        }
        outputs = self._build_metric_outputs(values, previous=None)
        aggregates = {column.name: sql for column, sql in outputs.items()}
        return self._aggregate(joins, source, self._period, aggregates), list(outputs)

    def _select_from_totals(self) -> tuple[exp.Select, list[OutputColumn]]:
        """Build a CTE of totals for each source and period, and compute the metrics from those."""
        totals: dict[str, exp.Select] = {}
        current = self._add_totals(totals, self._period, suffix="totals")
        previous = None
        if self._query.compare and self._period:
            previous = self._add_totals(totals, self._period.previous(), suffix="before_totals")
        outputs = self._build_metric_outputs(current, previous)
        keys = {column.name: self._make_column(_ALL_GROUPS, column.name) for column in self._key_columns}
        select = self._join_totals(totals, keys | {column.name: sql for column, sql in outputs.items()})
        return select, list(outputs)

    def _add_totals(self, totals: dict[str, exp.Select], period: Period | None, suffix: str) -> _MeasureValues:
        """Add a CTE for each source to `totals`, and return how the outer query reads each measure."""
        values = {}
        for source in self._sources:
            joins = JoinBuilder(self._model, source.entity, source.time, self._bases)
            measures = [measure for measure in self._measures if measure.source == source]
            cte = _make_unique(f"{measures[0].metric}_{suffix}", totals)
            aggregates = {measure.metric: joins.bind_sql(measure.sql, source.entity) for measure in measures}
            totals[cte] = self._aggregate(joins, source, period, aggregates)
            for measure in measures:
                values[measure] = self._fill_empty(self._make_column(cte, measure.metric), measure, is_joined=True)
        return values

    def _build_metric_outputs(self, current: _MeasureValues, previous: _MeasureValues | None) -> _Outputs:
        """Return each metric's value and, in a comparison, its previous value and the change."""
        outputs: _Outputs = {}
        for metric, formula in self._formulas.items():
            unit = self._units[metric]
            now = _substitute_measures(formula, current)
            outputs[OutputColumn(metric, "value", metric, unit)] = now
            if previous is not None:
                before = _substitute_measures(formula, previous)
                percent = exp.convert(100) * (now - before) / exp.Abs(this=before.copy())
                outputs[OutputColumn(f"{metric}_before", "previous", metric, unit)] = before
                outputs[OutputColumn(f"{metric}_change", "change", metric, to_change_unit(unit))] = now - before
                outputs[OutputColumn(f"{metric}_change_percent", "change_percent", metric, PERCENT)] = percent
        if len({column.name for column in outputs}) < len(outputs):
            raise Unanswerable("One metric has the name of another's comparison column. Compare them one at a time.")
        return outputs

    def _join_totals(self, totals: dict[str, exp.Select], outputs: dict[str, exp.Expr]) -> exp.Select:
        """Put the totals side by side. A group that only one of them has is kept, and so is the NULL group."""
        select = exp.Select(expressions=self._add_aliases(outputs))
        for name, cte in totals.items():
            select.with_(self._quote(name), cte, copy=False)
        tables = [exp.Table(this=self._quote(name)) for name in totals]
        if not self._key_columns:
            select.set("joins", [exp.Join(this=table, kind="CROSS") for table in tables[1:]])
            return select.from_(tables[0], copy=False)

        keys = [column.name for column in self._key_columns]
        key_columns = [exp.Column(this=self._quote(key)) for key in keys]
        all_groups = exp.union(*(exp.select(*key_columns).from_(table) for table in tables))
        select.with_(self._quote(_ALL_GROUPS), all_groups, copy=False)
        for name, table in zip(totals, tables, strict=True):
            same_group = [
                exp.NullSafeEQ(this=self._make_column(name, key), expression=self._make_column(_ALL_GROUPS, key))
                for key in keys
            ]
            select.append("joins", exp.Join(this=table.copy(), side="LEFT", on=exp.and_(*same_group)))
        return select.from_(exp.Table(this=self._quote(_ALL_GROUPS)), copy=False)

    def _aggregate(
        self, joins: JoinBuilder, source: MeasureSource, period: Period | None, aggregates: dict[str, exp.Expr]
    ) -> exp.Select:
        """Build the SELECT that filters and groups one source's rows."""
        keys = self._build_group_by(joins)
        self._key_columns = list(keys)

        metric_filters = [
            time_sql.adapt_time_comparisons(joins.bind_sql(sql, owner), self._calendar, self._model.dialect)
            for owner, sql in source.conditions
        ]
        query_filters = [compile_condition(condition, joins) for condition in self._query.conditions]
        if _collect_columns(metric_filters) & _collect_columns(query_filters):
            self._overlaps_metric_filter = True
        filters = [*metric_filters, *query_filters]
        if period:
            filters += time_sql.build_period_conditions(*joins.bind_time(), period, self._calendar, self._model.dialect)

        outputs = {column.name: sql for column, sql in keys.items()} | aggregates
        select = joins.build_select(self._add_aliases(outputs), filters)
        self._entities |= {entity.name: entity for entity in joins.entities}
        return select.group_by(*(exp.convert(position) for position in range(1, len(keys) + 1)), copy=False)

    def _build_group_by(self, joins: JoinBuilder) -> _Outputs:
        """Return the columns to group by, the time grain first, under names that no metric has."""
        query = self._query
        keys: list[_GroupKey] = []
        if query.grain:
            bucket = time_sql.build_time_bucket(*joins.bind_time(), query.grain, self._calendar, self._model.dialect)
            keys.append(_GroupKey(query.grain, bucket, is_time=True))
        for name in dict.fromkeys(query.dimensions):
            keys += self._build_dimension_keys(joins, joins.get_dimension(name), name)

        taken = [*self._formulas, *(measure.metric for measure in self._measures)]
        outputs: _Outputs = {}
        for key in keys:
            name = _make_unique(key.name, taken)
            taken.append(name)
            outputs[OutputColumn(name, "time" if key.is_time else "dimension", unit=LABEL)] = key.sql
        return outputs

    def _build_dimension_keys(self, joins: JoinBuilder, dimension: Dimension, asked_as: str) -> list[_GroupKey]:
        """Return the columns that group by one dimension. Rows of an entity that share a label stay apart by key."""
        entity = dimension.entity
        attributes = get_display_attributes(dimension)
        # In "billing_address.city.name", the entity is best called by the step that leads to it.
        steps = asked_as.split(".")[: -2 if dimension.attribute else -1]
        noun = steps[-1] if steps else entity.noun
        keys = []
        for attribute in attributes:
            has_generic_name = attribute.name in ("name", "title") or entity.label == [attribute.name]
            name = noun if has_generic_name and len(attributes) == 1 else attribute.name
            keys.append(_GroupKey(name, joins.bind_attribute(dimension, attribute)))
        if dimension.attribute or self._has_unique_label(entity, attributes):
            return keys
        if not entity.key:
            raise Unanswerable(f"`{entity.name}` has no key, so its rows cannot be told apart. Give it one.")
        return [*(_GroupKey(column, joins.bind_column(dimension.path, column)) for column in entity.key), *keys]

    def _has_unique_label(self, entity: Entity, label: list[Attribute]) -> bool:
        table = self._model.get_table(entity)
        column = self._model.find_column(entity, label[0]) if len(label) == 1 else None
        return bool(column and isinstance(table, KnownTable) and table.is_unique(column, filled=True))

    def _fill_empty(self, value: exp.Expr, measure: Measure, *, is_joined: bool) -> exp.Expr:
        """Give a measure its value for a group without rows.

        Beside other totals, a sum or count is then 0. On its own it stays as the engine gives it.
        """
        fill = measure.if_empty
        if fill == "auto":
            fill = 0 if is_joined and is_sum_or_count(measure.sql, self._model.dialect) else None
        return value if fill is None else exp.Coalesce(this=value, expressions=[exp.convert(fill)])

    def _add_order_and_limit(self, select: exp.Select) -> None:
        """Sort a series by time and anything else by its first metric. The group keys break ties."""
        query = self._query
        if not self._key_columns:
            return
        order = [
            exp.Ordered(this=exp.Column(this=self._quote(key.name)), nulls_first=False) for key in self._key_columns
        ]
        if query.order or query.limit or not query.grain:
            first_metric = exp.Column(this=self._quote(next(iter(self._formulas))))
            descending = None if query.order == "lowest" else True  # With False, sqlglot would spell out ASC.
            order.insert(0, exp.Ordered(this=first_metric, desc=descending, nulls_first=False))
        select.order_by(*order, copy=False)
        if query.limit:
            select.limit(query.limit, copy=False)

    def _add_aliases(self, outputs: dict[str, exp.Expr]) -> list[exp.Expr]:
        return [exp.Alias(this=value.unnest(), alias=self._quote(name)) for name, value in outputs.items()]

    def _make_column(self, table: str, name: str) -> exp.Expr:
        return exp.Column(this=self._quote(name), table=self._quote(table))

    def _quote(self, name: str) -> exp.Identifier:
        return make_identifier(name, self._model.dialect)


def _collect_columns(predicates: list[exp.Expr]) -> set[tuple[str, str]]:
    return {(column.table, column.name) for predicate in predicates for column in predicate.find_all(exp.Column)}


def _substitute_measures(formula: exp.Expr, values: _MeasureValues) -> exp.Expr:
    return formula.transform(
        lambda node: parenthesize(values[node.measure].copy()) if isinstance(node, MeasureRef) else node
    )


def _replace_dimension(query: MetricQuery, old: str, new: str) -> MetricQuery:
    conditions = [
        condition.model_copy(update={"dimension": new}) if condition.dimension == old else condition
        for condition in query.conditions
    ]
    dimensions = [new if name == old else name for name in query.dimensions]
    return query.model_copy(update={"dimensions": dimensions, "conditions": conditions})


def _make_unique(name: str, taken: Iterable[str]) -> str:
    """Return the name, numbered if it is taken in any letter case."""
    used = {other.lower() for other in taken}
    if name.lower() not in used:
        return name
    return next(f"{name}_{number}" for number in count(2) if f"{name}_{number}".lower() not in used)
