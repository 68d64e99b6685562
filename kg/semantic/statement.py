"""The statement that a compilation builds: its CTEs, and what they read."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from data.sql.quoting import make_identifier
from kg.semantic import time_sql
from kg.semantic.conditions import compile_condition
from kg.semantic.group_keys import make_unique_name
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import MeasureSource
from kg.semantic.model import SemanticModel
from kg.semantic.query import Condition
from kg.semantic.spec import Entity, Relationship
from kg.text.periods import Calendar, Period

_MAX_CTE_NAME_LENGTH = 56
"""With a number after it, such a name is still one that no engine shortens."""


class Statement:
    """Collects the CTEs of one query under distinct names, and builds the SELECTs that read an entity's rows."""

    def __init__(self, model: SemanticModel, calendar: Calendar, bases: Sequence[str]) -> None:
        self.model = model
        self.dialect = model.dialect
        self.calendar = calendar
        self.entities: dict[str, Entity] = {}
        """Every entity that the query reads."""
        self.steps: list[Relationship] = []
        """The relationships that the query joins along."""
        self.overlaps_metric_filter = False
        """A condition of the query is on a column that a metric filters itself, as in "cancelled sales"."""
        self._bases = bases
        self._ctes: dict[str, exp.CTE] = {}

    def start_joins(self, source: MeasureSource) -> JoinBuilder:
        return JoinBuilder(self.model, source.entity, source.time, self._bases)

    def select_rows(
        self,
        joins: JoinBuilder,
        outputs: dict[str, exp.Expr],
        source: MeasureSource,
        conditions: Iterable[Condition],
        period: Period | None,
    ) -> exp.Select:
        """Select from those of a source's rows that meet its own conditions, the query's, and the period."""
        metric_filters = [
            time_sql.adapt_time_comparisons(joins.bind_sql(sql, owner), self.calendar, self.dialect)
            for owner, sql in source.conditions
        ]
        query_filters = [compile_condition(condition, joins, self.calendar) for condition in conditions]
        if _collect_columns(metric_filters) & _collect_columns(query_filters):
            self.overlaps_metric_filter = True
        filters = [*metric_filters, *query_filters]
        if period:
            filters += time_sql.build_period_conditions(*joins.bind_time(), period, self.calendar, self.dialect)
        select = joins.build_select(self.add_aliases(outputs), filters)
        self.entities |= {entity.name: entity for entity in joins.entities}
        self.steps += [step for step in joins.steps if step not in self.steps]
        return select

    def add_cte(self, name: str, query: exp.Query, columns: Sequence[str] = ()) -> str:
        """Add a CTE, and return the name that it got, which hides neither another CTE nor a table."""
        wanted = name[-_MAX_CTE_NAME_LENGTH:]
        taken = [*self._ctes, *(self.model.get_table(entity).name for entity in self.entities.values())]
        while self.model.has_table(name := make_unique_name(wanted, taken)):
            taken.append(name)
        alias = exp.TableAlias(this=self.quote(name), columns=[self.quote(column) for column in columns])
        self._ctes[name] = exp.CTE(this=query, alias=alias)
        return name

    def finish(self, select: exp.Select) -> exp.Select:
        """Put the CTEs in front of the outermost SELECT."""
        if self._ctes:
            select.set("with_", exp.With(expressions=list(self._ctes.values())))
        return select

    def select_from(self, table: str, outputs: dict[str, exp.Expr]) -> exp.Select:
        return exp.Select(expressions=self.add_aliases(outputs)).from_(self.table(table), copy=False)

    def add_aliases(self, outputs: dict[str, exp.Expr]) -> list[exp.Expr]:
        """Name each output, except for a bare column that has its name already."""
        return [
            value
            if isinstance(value, exp.Column) and not value.table and value.name == name
            else exp.Alias(this=value.unnest(), alias=self.quote(name))
            for name, value in outputs.items()
        ]

    def column(self, name: str, table: str = "") -> exp.Column:
        return exp.Column(this=self.quote(name), table=self.quote(table) if table else None)

    def table(self, name: str) -> exp.Table:
        return exp.Table(this=self.quote(name))

    def quote(self, name: str) -> exp.Identifier:
        return make_identifier(name, self.dialect)


def group_by_first(select: exp.Select, key_count: int) -> exp.Select:
    """Group a SELECT by its first outputs, in place."""
    return select.group_by(*(exp.convert(position) for position in range(1, key_count + 1)), copy=False)


def _collect_columns(predicates: list[exp.Expr]) -> set[tuple[str, str]]:
    return {(column.table, column.name) for predicate in predicates for column in predicate.find_all(exp.Column)}
