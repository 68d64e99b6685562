"""A request as one query. Each entity's rows are aggregated on their own, and only the totals are joined."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_identifier
from kg.schema.tables import KnownTable
from kg.semantic import time_sql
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
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Unanswerable
from kg.semantic.spec import Attribute, Entity
from kg.text.periods import Calendar, Period

_COMPARISONS: dict[str, type[exp.Binary]] = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}
_GROUPS = "all_groups"


@dataclass(frozen=True)
class CompiledQuery:
    tree: exp.Select
    sql: str
    period: Period | None
    measures: list[Measure]
    entities: list[Entity]
    """Every entity that the query reads."""
    overlaps_metric_filter: bool
    """A condition of the request is on a column that a metric filters itself, as in "cancelled sales"."""


def compile_query(request: MetricQuery, model: SemanticModel, calendar: Calendar) -> CompiledQuery:
    """Raises `Ambiguous` for a dimension with two join paths, and `Unanswerable` for what is not safe."""
    return _Compiler(request, model, calendar).compile()


def get_display_attributes(dimension: Dimension) -> list[Attribute]:
    """The attributes that stand for a dimension: itself, or its entity's label."""
    labels = filter(None, map(dimension.entity.find_attribute, dimension.entity.label))
    return [dimension.attribute] if dimension.attribute else list(labels)


class _Compiler:
    def __init__(self, request: MetricQuery, model: SemanticModel, calendar: Calendar) -> None:
        self._request, self._model, self._calendar = request, model, calendar
        metrics = [model.get_metric(name) for name in dict.fromkeys(request.metrics)]
        self._formulas = {metric.name: expand_metric(metric, model, request.filters) for metric in metrics}
        self._measures = list(dict.fromkeys(it for formula in self._formulas.values() for it in iter_measures(formula)))
        self._period = calendar.parse_period(request.period)
        self._entities: dict[str, Entity] = {}
        self._keys: list[str] = []
        self._filters_twice = False

    def compile(self) -> CompiledQuery:
        request = self._request
        self._check()
        groups = list(dict.fromkeys(measure.source for measure in self._measures))
        query = self._combined(groups) if len(groups) > 1 or request.compare else self._single(groups[0])
        self._order(query)
        use_true_division(query, self._model.dialect)
        sql = query.sql(self._model.dialect.name, pretty=True)
        return CompiledQuery(
            query, sql, self._period, self._measures, list(self._entities.values()), self._filters_twice
        )

    def _check(self) -> None:
        request = self._request
        if len(self._formulas) != len(set(request.metrics)) or not request.metrics or request.limit < 0:
            raise Unanswerable("Name at least one metric, each once, and no negative limit.")
        if request.period and not self._period:
            raise Unanswerable(f"“{request.period}” is no period that I know. Write dates as 2024-01-01 to 2024-06-30.")
        if request.compare and (request.grain or not self._period or not self._period.previous()):
            raise Unanswerable("A comparison needs a period with a start and an end, and no grain.")
        if request.limit and not (request.grain or request.dimensions):
            raise Unanswerable("A limit needs a dimension or a grain to rank.")
        if request.limit and request.grain and request.dimensions:
            raise Unanswerable(f"A limit would cut across each {request.grain}. Ask for one of the two.")
        names = [*request.dimensions, *(condition.dimension for condition in request.conditions)]
        for base in dict.fromkeys(measure.source.entity for measure in self._measures):
            for name in names:
                if len(readings := self._model.resolve_dimension(base, name)) > 1:
                    options = [_renamed(request, name, reading.full_name) for reading in readings]
                    raise Ambiguous(f"Which {readings[0].entity.name.replace('_', ' ')} do you mean?", options)

    def _single(self, rows: MeasureSource) -> exp.Select:
        frame = JoinBuilder(self._model, rows.entity, rows.time)
        outputs = {}
        for name, formula in self._formulas.items():
            values = {it: self._filled(frame.bind_sql(it.sql, rows.entity), it, False) for it in iter_measures(formula)}
            outputs[name] = _substituted(formula, values)
        return self._aggregate(frame, rows, self._period, outputs)

    def _combined(self, groups: list[MeasureSource]) -> exp.Select:
        periods = {"": self._period}
        if self._request.compare and self._period:
            periods["_before"] = self._period.previous()
        totals: dict[str, exp.Select] = {}
        values: dict[str, dict[Measure, exp.Expr]] = {suffix: {} for suffix in periods}
        for suffix, period in periods.items():
            for rows in groups:
                frame = JoinBuilder(self._model, rows.entity, rows.time)
                measures = [measure for measure in self._measures if measure.source == rows]
                name = _fresh(f"{measures[0].metric}{suffix}_totals", totals)
                outputs = {measure.metric: frame.bind_sql(measure.sql, rows.entity) for measure in measures}
                totals[name] = self._aggregate(frame, rows, period, outputs)
                values[suffix] |= {it: self._filled(self._column(name, it.metric), it, True) for it in measures}
        outputs = {key: self._column(_GROUPS, key) for key in self._keys} | dict(self._metric_columns(values))
        return self._joined(totals, outputs)

    def _metric_columns(self, values: dict[str, dict[Measure, exp.Expr]]) -> Iterator[tuple[str, exp.Expr]]:
        for name, formula in self._formulas.items():
            now = _substituted(formula, values[""])
            yield name, now
            if self._request.compare:
                before = _substituted(formula, values["_before"])
                yield f"{name}_before", before
                yield f"{name}_change", now - before
                yield f"{name}_change_percent", exp.convert(100) * (now - before) / exp.Abs(this=before.copy())

    def _joined(self, totals: dict[str, exp.Select], outputs: dict[str, exp.Expr]) -> exp.Select:
        """The totals side by side. A group that only one of them has is kept, and so is the NULL group."""
        query = exp.Select(expressions=self._aliased(outputs))
        for name, select in totals.items():
            query.with_(self._name(name), select, copy=False)
        sources = [exp.Table(this=self._name(name)) for name in totals]
        if not self._keys:
            query.set("joins", [exp.Join(this=source, kind="CROSS") for source in sources[1:]])
            return query.from_(sources[0], copy=False)
        keys = [exp.Column(this=self._name(key)) for key in self._keys]
        query.with_(
            self._name(_GROUPS), exp.union(*(exp.select(*keys).from_(source) for source in sources)), copy=False
        )
        for name, source in zip(totals, sources, strict=True):
            same = [exp.NullSafeEQ(this=self._column(name, k), expression=self._column(_GROUPS, k)) for k in self._keys]
            query.append("joins", exp.Join(this=source.copy(), side="LEFT", on=exp.and_(*same)))
        return query.from_(exp.Table(this=self._name(_GROUPS)), copy=False)

    def _aggregate(
        self, frame: JoinBuilder, rows: MeasureSource, period: Period | None, outputs: dict[str, exp.Expr]
    ) -> exp.Select:
        request, dialect = self._request, self._model.dialect
        keys: dict[str, exp.Expr] = {}
        cuts: list[tuple[str, exp.Expr]] = []
        if request.grain:
            cuts.append(
                (request.grain, time_sql.build_time_bucket(*frame.bind_time(), request.grain, self._calendar, dialect))
            )
        for name in dict.fromkeys(request.dimensions):
            cuts += self._cuts(frame, frame.get_dimension(name), name)
        for name, value in cuts:
            keys[_fresh(name, [*keys, *self._formulas, *(measure.metric for measure in self._measures)])] = value
        self._keys = list(keys)
        own = [frame.bind_sql(sql, owner) for owner, sql in rows.conditions]
        asked = [_condition(frame, condition) for condition in request.conditions]
        self._filters_twice |= bool(_columns_in(own) & _columns_in(asked))
        conditions = [*own, *asked]
        if period:
            conditions += time_sql.build_period_conditions(*frame.bind_time(), period, self._calendar, dialect)
        select = frame.build_select(self._aliased(keys | outputs), conditions)
        self._entities |= {entity.name: entity for entity in frame.entities}
        return select.group_by(*map(exp.convert, range(1, len(keys) + 1)), copy=False)

    def _cuts(self, frame: JoinBuilder, dimension: Dimension, asked: str) -> list[tuple[str, exp.Expr]]:
        """A dimension's headings and values. Rows of an entity that share a label stay apart, by their key."""
        entity, attributes = dimension.entity, get_display_attributes(dimension)
        via = asked.split(".")[: -2 if dimension.attribute else -1]
        role = via[-1] if via else entity.noun
        cuts = []
        for attribute in attributes:
            is_generic = attribute.name in ("name", "title") or entity.label == [attribute.name]
            cuts.append(
                (
                    role if is_generic and len(attributes) == 1 else attribute.name,
                    frame.bind_attribute(dimension, attribute),
                )
            )
        if dimension.attribute or self._has_unique_label(entity, attributes):
            return cuts
        if not entity.key:
            raise Unanswerable(f"`{entity.name}` has no key, so its rows cannot be told apart.")
        return [*((column, frame.bind_column(dimension.path, column)) for column in entity.key), *cuts]

    def _has_unique_label(self, entity: Entity, label: list[Attribute]) -> bool:
        table = self._model.get_table(entity)
        column = self._model.find_column(entity, label[0]) if len(label) == 1 else None
        return bool(column and isinstance(table, KnownTable) and table.is_unique(column, filled=True))

    def _filled(self, value: exp.Expr, measure: Measure, beside_others: bool) -> exp.Expr:
        """Beside other totals, a sum or count that has no rows is 0. On its own it stays as the engine gives it."""
        fill = measure.if_empty
        if fill == "auto":
            fill = 0 if beside_others and is_sum_or_count(measure.sql, self._model.dialect) else None
        return value if fill is None else exp.Coalesce(this=value, expressions=[exp.convert(fill)])

    def _order(self, query: exp.Select) -> None:
        request = self._request
        if not self._keys:
            return
        order = [exp.Ordered(this=exp.Column(this=self._name(key)), nulls_first=False) for key in self._keys]
        if request.order or request.limit or not request.grain:
            first = exp.Column(this=self._name(next(iter(self._formulas))))
            order.insert(0, exp.Ordered(this=first, desc=request.order != "lowest" or None, nulls_first=False))
        query.order_by(*order, copy=False)
        if request.limit:
            query.limit(request.limit, copy=False)

    def _aliased(self, outputs: dict[str, exp.Expr]) -> list[exp.Expr]:
        return [exp.Alias(this=value.unnest(), alias=self._name(name)) for name, value in outputs.items()]

    def _column(self, table: str, name: str) -> exp.Expr:
        return exp.Column(this=self._name(name), table=self._name(table))

    def _name(self, name: str) -> exp.Identifier:
        return make_identifier(name, self._model.dialect)


def _condition(frame: JoinBuilder, condition: Condition) -> exp.Expr:
    dimension = frame.get_dimension(condition.dimension)
    attributes, values = get_display_attributes(dimension), [exp.convert(value) for value in condition.values]
    if condition.operator == "is_set":
        by_key = dimension.entity.key and not dimension.attribute
        subject = frame.bind_column(dimension.path, dimension.entity.key[0]) if by_key else None
        if subject or attributes:
            return make_not_null_test(subject or frame.bind_attribute(dimension, attributes[0]))
    if len(attributes) != 1 or attributes[0].type == "time" or not values:
        raise Unanswerable(f"A condition on `{condition.dimension}` needs one attribute that is no time, and a value.")
    subject_sql = frame.bind_attribute(dimension, attributes[0])
    if condition.operator in _COMPARISONS:
        if attributes[0].type != "number" or len(values) > 1 or not values[0].is_number:
            raise Unanswerable(f"`{condition.operator}` compares a number attribute with one number.")
        return _COMPARISONS[condition.operator](this=subject_sql, expression=values[0])
    matches = (
        exp.In(this=subject_sql, expressions=values) if values[1:] else exp.EQ(this=subject_sql, expression=values[0])
    )
    return matches if condition.operator == "is" else exp.or_(matches.not_(), subject_sql.is_(exp.null()))


def _columns_in(conditions: list[exp.Expr]) -> set[tuple[str, str]]:
    return {(column.table, column.name) for condition in conditions for column in condition.find_all(exp.Column)}


def _substituted(formula: exp.Expr, values: dict[Measure, exp.Expr]) -> exp.Expr:
    return formula.transform(
        lambda node: parenthesize(values[node.measure].copy()) if isinstance(node, MeasureRef) else node
    )


def _renamed(request: MetricQuery, name: str, other: str) -> MetricQuery:
    conditions = [
        it.model_copy(update={"dimension": other}) if it.dimension == name else it for it in request.conditions
    ]
    dimensions = [other if it == name else it for it in request.dimensions]
    return request.model_copy(update={"dimensions": dimensions, "conditions": conditions})


def _fresh(name: str, taken: Iterable[str]) -> str:
    used = {it.lower() for it in taken}
    return next(it for it in (name, *(f"{name}_{n}" for n in range(2, len(used) + 3))) if it.lower() not in used)
