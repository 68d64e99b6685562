"""What a rule sees: a query with its names resolved, and a small budget of questions to the data."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.errors import QueryError, QueryTimeout, TooExpensive
from data.results import Cell, Result
from data.sql.quoting import make_column_ref, make_table_ref
from kg.schema.issues import Issue
from kg.schema.name_resolution import NameResolver
from kg.schema.tables import ColumnProfile, KnownTable, classify_column
from kg.text.periods import Calendar
from kg.view import View

Node = TypeVar("Node", bound=exp.Expr)
Rows = list[list[Cell]]

MAX_PROBES, PROBE_SECONDS = 20, 3.0


@dataclass(frozen=True)
class ResolvedColumn:
    """A stored column that a query names."""

    table: KnownTable
    name: str

    def __str__(self) -> str:
        return f"`{self.table.label}.{self.name}`"

    @property
    def profile(self) -> ColumnProfile | None:
        return self.table.profiles.get(self.name)

    @property
    def declared(self) -> str:
        column = self.table.find_column(self.name)
        return column.type.upper() if column else ""

    @property
    def kind(self) -> str:
        column = self.table.find_column(self.name)
        return self.profile.kind if self.profile else classify_column(column) if column else "other"


class QueryInspection:
    def __init__(
        self, sql: str, view: View, calendar: Calendar, question: str = "", result: Result | None = None
    ) -> None:
        """`question` is given for a query that the bot wrote, and `result` for one that has run."""
        self.sql, self.view, self.calendar, self.question, self.result = sql, view, calendar, question, result
        self.tree, self.dialect = view.warehouse.parse(sql), view.warehouse.dialect
        self.names, self.tables = NameResolver(self.tree, view.lookup_table), view.find_referenced_tables(self.tree)
        self.selects = [
            SelectInspection(self, scope) for scope in self.names.scopes if isinstance(scope.expression, exp.Select)
        ]
        self.has_rows = any(table.rows != 0 for table in self.tables)
        """Empty tables are not probed: they would make every value missing."""
        self.gave_up = False
        self._probes_left, self._deadline = MAX_PROBES, time.monotonic() + PROBE_SECONDS

    def probe(self, query: exp.Query, cap: int = 1) -> Rows | None:
        """None when the answer is unknown."""
        if not self.has_rows:
            return None
        seconds, self._probes_left = self._deadline - time.monotonic(), self._probes_left - 1
        try:
            if seconds > 0 and self._probes_left >= 0:
                return self.view.run(query.sql(self.dialect.name), cap, seconds).rows
        except (QueryTimeout, TooExpensive):
            pass
        except QueryError:  # A part of a query may not stand on its own, as a correlated subquery does not.
            return None
        self.gave_up = True
        return None

    def rows_where(self, column: ResolvedColumn, condition: exp.Expr) -> Rows | None:
        """One value of a stored column for which `condition` holds."""
        query = exp.select(self.bare(column)).from_(make_table_ref(column.table, self.dialect))
        return self.probe(query.where(condition).limit(1))

    def bare(self, column: ResolvedColumn) -> exp.Column:
        return make_column_ref(column.name, self.dialect)


@dataclass(frozen=True)
class SelectInspection:
    query: QueryInspection
    scope: Scope

    @property
    def node(self) -> exp.Select:
        assert isinstance(self.scope.expression, exp.Select)
        return self.scope.expression

    @property
    def joins(self) -> list[exp.Join]:
        return list(self.node.args.get("joins") or [])

    @cached_property
    def conditions(self) -> list[exp.Expr]:
        """The parts of WHERE that must all hold."""
        where = self.node.args.get("where")
        return conjuncts(where.this) if where else []

    @cached_property
    def groups(self) -> list[exp.Expr]:
        group = self.node.args.get("group")
        if group and group.args.get("all"):
            return [it.unalias() for it in self.node.selects if not it.find(exp.AggFunc)]
        return [self.written_out(it) for it in group.expressions] if group else []

    def all(self, *kinds: type[Node]) -> Iterator[Node]:
        return (node for node in self._nodes if isinstance(node, kinds))

    @cached_property
    def _nodes(self) -> list[exp.Expr]:
        return list(self.scope.walk())

    def aggregates(self) -> list[exp.AggFunc]:
        """Without window functions, and without SQLite's max(a, b)."""
        found = (
            it for it in self.all(exp.AggFunc) if not isinstance(it.find_ancestor(exp.Window, exp.Select), exp.Window)
        )
        return [it for it in found if not (isinstance(it, exp.Max | exp.Min) and it.expressions)]

    def stored(self, node: exp.Expr | None) -> ResolvedColumn | None:
        node = node.unnest() if isinstance(node, exp.Paren) else node
        origin = self.query.names.find_origin(self.scope, node) if isinstance(node, exp.Column) else None
        table = self.query.view.find_table(origin.table) if origin else None
        return ResolvedColumn(table, origin.column) if origin and table else None

    def alias_of(self, column: exp.Column) -> str:
        """Which of this SELECT's own relations a column is of, or ""."""
        relations = self.query.names.get_relations(self.scope)
        if column.table:
            return column.table.lower() if column.table.lower() in relations else ""
        return next((alias for alias, it in relations.items() if column.name.lower() in it.columns), "")

    def aliases_in(self, node: exp.Expr) -> set[str]:
        own = (it for it in node.find_all(exp.Column) if it.table or it.parent_select is self.node)
        return {self.alias_of(column) for column in own} - {""}

    def table(self, alias: str) -> KnownTable | None:
        source = next((it for name, it in self.scope.sources.items() if name.lower() == alias), None)
        return self.query.view.lookup_table(source.db, source.name) if isinstance(source, exp.Table) else None

    def written_out(self, term: exp.Expr) -> exp.Expr:
        """What a GROUP BY or ORDER BY term stands for, where it is a position or an alias."""
        outputs = self.node.selects
        if term.is_int and 0 < int(term.name) <= len(outputs):
            return outputs[int(term.name) - 1].unalias()
        is_name = isinstance(term, exp.Column) and not term.table
        return next((it.unalias() for it in outputs if is_name and it.alias.lower() == term.name.lower()), term)

    def variant(self, outputs: Sequence[exp.Expr], *kept: str) -> exp.Select:
        """Other outputs over this SELECT's rows. Of the clauses after WHERE, only the `kept` ones stay."""
        query = exp.Select(expressions=[it.copy() for it in outputs])
        for name in ("from_", "joins", "where", *kept):
            part = self.node.args.get(name)
            query.set(name, [it.copy() for it in part] if isinstance(part, list) else part and part.copy())
        clause = self.node.args.get("with_") or self.query.tree.args.get("with_")
        query.set("with_", clause and clause.copy())
        return query

    def text(self, node: exp.Expr) -> str:
        sql = node.sql(self.query.dialect.name, comments=False)
        return f"`{sql if len(sql) <= 120 else sql[:119] + '…'}`"


def conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    inner = condition.unnest()
    return list(inner.flatten()) if isinstance(inner, exp.And) else [inner]


def warning(code: str, message: str) -> Issue:
    return Issue("warning", code, message)


def count_all() -> exp.Expr:
    return exp.Count(this=exp.Star())
