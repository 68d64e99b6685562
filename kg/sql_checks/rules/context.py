"""What a rule works with: a query with its names resolved, and a budget of probes.

A probe is a small query that tests a suspicion against the data.
"""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.errors import QueryError, QueryTimeout, TooExpensive
from data.results import Bill, Cell, Result
from data.sql.own_queries import qualify_namesakes
from data.sql.quoting import make_column_ref, make_table_ref
from kg.schema.issues import Issue
from kg.schema.name_resolution import NameResolver, Relation
from kg.schema.tables import KnownTable
from kg.sql_checks.ctes import CteIndex, count_table_reads
from kg.sql_checks.rules.lineage import Lineage, ResolvedColumn
from kg.text.periods import Calendar
from kg.view import View

Node = TypeVar("Node", bound=exp.Expr)
Rows = list[list[Cell]]

MAX_PROBES = 20
PROBE_SECONDS = 3.0
"""The time for all the probes of one query together."""
PROBE_SCAN_SHARE = 0.1
"""Where scans are billed, all the probes of one query together may read this share of the scan limit."""
MAX_PROBE_TABLE_READS = 40
"""A probe of more joins than this can take gigabytes before its time is up."""
_MIN_PROBE_SECONDS = 0.01
MAX_QUOTED_CHARACTERS = 120
NO_ALIAS = ""
"""sqlglot's name for a subquery that has no alias."""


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
        self.tree = view.warehouse.parse(sql).copy()
        self.dialect = view.warehouse.dialect
        self._ctes = CteIndex(self.dialect)
        self._ctes.add_query(self.tree)
        self.resolver = NameResolver(self.tree, view.lookup_table)
        self.lineage = Lineage(self.resolver, view, self._ctes)
        self.tables = view.find_referenced_tables(self.tree)
        self.selects = [
            SelectInspection(self, scope) for scope in self.resolver.scopes if isinstance(scope.expression, exp.Select)
        ]
        self.has_rows = any(table.rows != 0 for table in self.tables)
        """False if all tables are empty. They are then not probed, because every value would seem to be missing."""
        self.skipped_a_probe = False
        """Whether a probe was over the budget, the time limit or the scan limit."""
        self._probes_left = MAX_PROBES
        self._bytes_left = PROBE_SCAN_SHARE * view.warehouse.scan_limit if self.dialect.bills_scans else math.inf
        self._rows_by_probe: dict[tuple[str, int], Rows | None] = {}
        self._deadline = time.monotonic() + PROBE_SECONDS

    def probe(self, query: exp.Query, row_cap: int = 1) -> Rows | None:
        """Run a probe and return its rows. None means that the answer is unknown, and `[]` that no row matches.

        A probe that is made from parts of the query is given the CTEs that those parts read.
        """
        if not self.has_rows:
            return None
        if time.monotonic() >= self._deadline or self._probes_left <= 0:
            self.skipped_a_probe = True
            return None
        query = self._ctes.attach(query)
        if count_table_reads(query, self.dialect) > MAX_PROBE_TABLE_READS:
            self.skipped_a_probe = True
            return None
        qualify_namesakes(query, self.view.lookup_table, self.dialect)
        key = (query.sql(self.dialect.name, copy=False), row_cap)
        if key not in self._rows_by_probe:
            self._rows_by_probe[key] = self._run_probe(*key)
        return self._rows_by_probe[key]

    def _run_probe(self, sql: str, row_cap: int) -> Rows | None:
        self._probes_left -= 1
        seconds_left = max(self._deadline - time.monotonic(), _MIN_PROBE_SECONDS)
        bill = Bill(self._bytes_left)
        try:
            return self.view.run(sql, row_cap, seconds_left, bill=bill).rows
        except (QueryTimeout, TooExpensive):
            self.skipped_a_probe = True
            return None
        except QueryError:  # Part of a query, such as a correlated subquery, may not run on its own.
            return None
        finally:
            self._bytes_left -= bill.billed_bytes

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

    @property
    def relations(self) -> dict[str, Relation]:
        """What it reads, by lower-case alias."""
        return self.query.resolver.get_relations(self.scope)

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
        """Return the column of a table or view that a node refers to, under any name. None for any other node."""
        return self.query.lineage.resolve_column(self.scope, node) if node else None

    def trace_column(self, node: exp.Expr) -> ResolvedColumn | None:
        """Return the stored column that a node refers to, or the one behind it if a view only passes it on."""
        select, value = self.expand(node)
        return select.resolve_column(value) or self.resolve_column(node)

    def expand(self, node: exp.Expr) -> tuple["SelectInspection", exp.Expr]:
        """Follow a column through CTEs, subqueries and views to the SELECT and the expression that it comes from."""
        scope, value = self.query.lineage.expand(self.scope, node)
        return SelectInspection(self.query, scope), value

    def find_alias(self, column: exp.Column) -> str:
        """Return the lower-case alias of the relation of this SELECT that a column belongs to, or else `NO_ALIAS`."""
        relations = self.relations
        if column.table:
            return column.table.lower() if column.table.lower() in relations else NO_ALIAS
        name = column.name.lower()
        return next((alias for alias, relation in relations.items() if name in relation.columns), NO_ALIAS)

    def find_aliases(self, node: exp.Expr) -> set[str]:
        """Return the aliases of the relations of this SELECT whose columns an expression uses."""
        columns = (column for column in node.find_all(exp.Column) if column.table or column.parent_select is self.node)
        return {self.find_alias(column) for column in columns} - {NO_ALIAS}

    def find_table(self, alias: str) -> KnownTable | None:
        """Return the table behind a lower-case alias, also through CTEs and subqueries that keep all its rows."""
        relation = self.relations.get(alias)
        return self.query.lineage.find_whole_table(relation) if relation else None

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

        It has the same FROM, joins and WHERE. `keep` lists further clauses to copy, by sqlglot's names for them.
        """
        probe = exp.Select(expressions=[output.copy() for output in outputs])
        for name in ("from_", "joins", "where", *keep):
            clause = self.node.args.get(name)
            if isinstance(clause, list):
                probe.set(name, [item.copy() for item in clause])
            elif clause:
                probe.set(name, clause.copy())
        return probe

    def probe_values(self, value: exp.Expr, condition: exp.Expr) -> Rows | None:
        """Probe for one value of an expression where `condition` holds, among all rows that WHERE has to choose from.

        If both use only one relation, the probe reads it without the joins.
        """
        aliases = {self.find_alias(column) for node in (value, condition) for column in node.find_all(exp.Column)}
        probe = self.build_probe([value])
        probe.set("where", None)
        if len(aliases) == 1 and (source := find_from_item(probe, *aliases)):
            source.set("joins", None)
            probe = exp.select(value.copy()).from_(source)
        return self.query.probe(probe.where(condition).limit(1))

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


def find_from_item(select: exp.Select, alias: str) -> exp.Expr | None:
    """Return the table or subquery that a SELECT reads under a lower-case alias."""
    for item in select.find_all(exp.Table, exp.Subquery):
        is_read = isinstance(item, exp.Table) or item.alias or isinstance(item.parent, exp.From | exp.Join)
        if is_read and item.parent_select is select and item.alias_or_name.lower() == alias:
            return item
    return None


def make_warning(code: str, message: str) -> Issue:
    return Issue("warning", code, message)


def make_count_star() -> exp.Expr:
    return exp.Count(this=exp.Star())
