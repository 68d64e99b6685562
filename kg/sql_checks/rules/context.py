"""What a rule works with: a query with its names resolved, and a budget of probes.

A probe is a small query that tests a suspicion against the data.
"""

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

MAX_PROBES = 20
PROBE_SECONDS = 3.0
"""The time for all the probes of one query together."""
MAX_QUOTED_CHARACTERS = 120
NO_ALIAS = ""
"""sqlglot's name for a subquery that has no alias."""


@dataclass(frozen=True)
class ResolvedColumn:
    """A stored column that a query refers to. In a message, it prints as `table.column`."""

    table: KnownTable
    name: str

    def __str__(self) -> str:
        return f"`{self.table.label}.{self.name}`"

    @property
    def profile(self) -> ColumnProfile | None:
        return self.table.profiles.get(self.name)

    @property
    def declared_type(self) -> str:
        """The type in the catalog, in upper case. It is empty for a column that was declared without one."""
        column = self.table.find_column(self.name)
        return column.type.upper() if column else ""

    @property
    def kind(self) -> str:
        """What the column holds, such as "text", "number" or "time": by its profile, or else by its declared type."""
        if self.profile:
            return self.profile.kind
        column = self.table.find_column(self.name)
        return classify_column(column) if column else "other"


class QueryInspection:
    """A valid query under inspection, with the budget of probes that all rules share.

    Pass `question` for a query that the bot wrote, and `result` for one that has already run.
    """

    def __init__(
        self, sql: str, view: View, calendar: Calendar, question: str = "", result: Result | None = None
    ) -> None:
        self.sql = sql
        self.view = view
        self.calendar = calendar
        self.question = question
        self.result = result
        self.tree = view.warehouse.parse(sql)
        self.dialect = view.warehouse.dialect
        self.resolver = NameResolver(self.tree, view.lookup_table)
        self.tables = view.find_referenced_tables(self.tree)
        self.selects = [
            SelectInspection(self, scope) for scope in self.resolver.scopes if isinstance(scope.expression, exp.Select)
        ]
        self.has_rows = any(table.rows != 0 for table in self.tables)
        """False if all tables are empty. They are then not probed, because every value would seem to be missing."""
        self.skipped_a_probe = False
        """Whether a probe was over the budget, the time limit or the scan limit."""
        self._probes_left = MAX_PROBES
        self._deadline = time.monotonic() + PROBE_SECONDS

    def probe(self, query: exp.Query, row_cap: int = 1) -> Rows | None:
        """Run a probe and return its rows. None means that the answer is unknown, and `[]` that no row matches."""
        if not self.has_rows:
            return None
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0 or self._probes_left <= 0:
            self.skipped_a_probe = True
            return None
        self._probes_left -= 1
        try:
            return self.view.run(query.sql(self.dialect.name), row_cap, seconds_left).rows
        except (QueryTimeout, TooExpensive):
            self.skipped_a_probe = True
            return None
        except QueryError:  # Part of a query, such as a correlated subquery, may not run on its own.
            return None

    def probe_column(self, column: ResolvedColumn, condition: exp.Expr) -> Rows | None:
        """Probe a column's table for one value of the column where `condition` holds."""
        query = exp.select(self.make_column_ref(column)).from_(make_table_ref(column.table, self.dialect))
        return self.probe(query.where(condition).limit(1))

    def make_column_ref(self, column: ResolvedColumn) -> exp.Column:
        """Build an unqualified reference to a column, for use in a probe of its own table."""
        return make_column_ref(column.name, self.dialect)

    def find_select(self, node: exp.Expr) -> "SelectInspection | None":
        """Return the inspection of this very node, if it is one of the query's SELECTs."""
        return next((select for select in self.selects if select.node is node), None)


@dataclass(frozen=True)
class SelectInspection:
    """One SELECT of a query under inspection, without the SELECTs that are nested in it."""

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
        return split_conjunction(where.this) if where else []

    @cached_property
    def group_by(self) -> list[exp.Expr]:
        """The expressions of GROUP BY, with positions, aliases and ALL replaced by what they stand for."""
        group = self.node.args.get("group")
        if not group:
            return []
        if group.args.get("all"):
            return [output.unalias() for output in self.node.selects if not output.find(exp.AggFunc)]
        return [self.expand_output_reference(term) for term in group.expressions]

    @cached_property
    def aggregates(self) -> list[exp.AggFunc]:
        """The aggregate calls, without window functions and without the scalar `max(a, b)` and `min(a, b)`."""
        aggregates = []
        for call in self.find_all(exp.AggFunc):
            is_windowed = isinstance(call.find_ancestor(exp.Window, exp.Select), exp.Window)
            is_scalar = isinstance(call, exp.Max | exp.Min) and call.expressions
            if not is_windowed and not is_scalar:
                aggregates.append(call)
        return aggregates

    @cached_property
    def _nodes(self) -> list[exp.Expr]:
        return list(self.scope.walk())

    def find_all(self, *node_types: type[Node]) -> Iterator[Node]:
        """Yield this SELECT's own nodes of the given types."""
        return (node for node in self._nodes if isinstance(node, node_types))

    def resolve_column(self, node: exp.Expr | None) -> ResolvedColumn | None:
        """Return the stored column that a node refers to, or None for any other node."""
        if isinstance(node, exp.Paren):
            node = node.unnest()
        if not isinstance(node, exp.Column):
            return None
        origin = self.query.resolver.find_origin(self.scope, node)
        if not origin:
            return None
        table = self.query.view.find_table(origin.table)
        return ResolvedColumn(table, origin.column) if table else None

    def find_alias(self, column: exp.Column) -> str:
        """Return the lower-case alias of the relation of this SELECT that a column belongs to, or else `NO_ALIAS`."""
        relations = self.query.resolver.get_relations(self.scope)
        if column.table:
            return column.table.lower() if column.table.lower() in relations else NO_ALIAS
        name = column.name.lower()
        return next((alias for alias, relation in relations.items() if name in relation.columns), NO_ALIAS)

    def find_aliases(self, node: exp.Expr) -> set[str]:
        """Return the aliases of the relations of this SELECT whose columns an expression uses."""
        columns = (column for column in node.find_all(exp.Column) if column.table or column.parent_select is self.node)
        return {self.find_alias(column) for column in columns} - {NO_ALIAS}

    def find_table(self, alias: str) -> KnownTable | None:
        """Return the stored table behind a lower-case alias, or None if it stands for a CTE or a subquery."""
        source = next((source for name, source in self.scope.sources.items() if name.lower() == alias), None)
        return self.query.view.lookup_table(source.db, source.name) if isinstance(source, exp.Table) else None

    def expand_output_reference(self, term: exp.Expr) -> exp.Expr:
        """Return the output that a GROUP BY or ORDER BY term names by position or alias, or else the term itself."""
        outputs = self.node.selects
        if term.is_int and 0 < int(term.name) <= len(outputs):
            return outputs[int(term.name) - 1].unalias()
        if isinstance(term, exp.Column) and not term.table:
            for output in outputs:
                if output.alias.lower() == term.name.lower():
                    return output.unalias()
        return term

    def build_probe(self, outputs: Sequence[exp.Expr], keep: Sequence[str] = ()) -> exp.Select:
        """Build a query for other outputs over this SELECT's rows.

        It has the same WITH, FROM, joins and WHERE. `keep` lists further clauses to copy, by sqlglot's names for them.
        """
        probe = exp.Select(expressions=[output.copy() for output in outputs])
        for name in ("from_", "joins", "where", *keep):
            clause = self.node.args.get(name)
            if isinstance(clause, list):
                probe.set(name, [item.copy() for item in clause])
            elif clause:
                probe.set(name, clause.copy())
        if ctes := self.node.args.get("with_") or self.query.tree.args.get("with_"):
            probe.set("with_", ctes.copy())
        return probe

    def quote(self, node: exp.Expr) -> str:
        """Return a node's SQL in backticks for a message, shortened if it is long."""
        sql = node.sql(self.query.dialect.name, comments=False)
        if len(sql) > MAX_QUOTED_CHARACTERS:
            sql = sql[: MAX_QUOTED_CHARACTERS - 1] + "…"
        return f"`{sql}`"


def split_conjunction(condition: exp.Expr) -> list[exp.Expr]:
    """Split a condition into the parts that AND connects."""
    inner = condition.unnest()
    return list(inner.flatten()) if isinstance(inner, exp.And) else [inner]


def make_warning(code: str, message: str) -> Issue:
    return Issue("warning", code, message)


def make_count_star() -> exp.Expr:
    return exp.Count(this=exp.Star())
