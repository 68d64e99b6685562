"""Follow a column back through CTEs, subqueries and views, to the expression or the stored column behind it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.errors import QueryError
from data.sql.parsing import find_table_references, list_scopes, parse
from data.sql.quoting import make_identifier
from kg.schema.name_resolution import NameResolver, Relation
from kg.schema.tables import ColumnProfile, KnownTable, classify_column
from kg.sql_checks.ctes import CteIndex, refuse_cte_blowup
from kg.view import View

MAX_STEPS = 50_000
"""For all rules together. A column can have exponentially many paths to its sources."""
MAX_VIEWS = 50

_ROW_CHANGING_CLAUSES = ("joins", "laterals", "where", "group", "having", "qualify", "distinct", "limit", "offset")


class LineageTooLong(Exception):
    """The query's columns take too many steps to follow."""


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


class Value(NamedTuple):
    """An expression, and the SELECT that it stands in."""

    scope: Scope
    node: exp.Expr


class Branch(NamedTuple):
    """A SELECT that supplies a relation's rows. A relation has one, or several under UNION ALL."""

    scope: Scope
    outputs: dict[str, exp.Expr]
    """By the lower-case name that each has in the relation."""
    is_renamed: bool
    """Whether a column list or an earlier branch gives the outputs other names than the SELECT does."""


class Lineage:
    """The sources of one query's columns. A view is opened only if the asker may read all that it names."""

    def __init__(self, resolver: NameResolver, view: View, ctes: CteIndex) -> None:
        self._resolver = resolver
        self._view = view
        self._ctes = ctes
        self._steps_left = MAX_STEPS
        self._branches_by_relation: dict[int, list[Branch]] = {}
        self._scopes_by_view: dict[int, list[Scope]] = {}

    def expand(self, scope: Scope, node: exp.Expr, *, opens_views: bool = True) -> Value:
        """Follow a column for as long as it is only passed on or renamed. Any other node is returned as it is."""
        while True:
            self._count_step()
            while isinstance(node, exp.Paren):
                node = node.this
            relation = self._resolver.find_relation(scope, node) if isinstance(node, exp.Column) else None
            branches = self.list_branches(relation) if relation and (opens_views or relation.scope) else []
            if len(branches) != 1 or node.name.lower() not in branches[0].outputs:
                return Value(scope, node)
            scope = branches[0].scope
            node = branches[0].outputs[node.name.lower()]

    def resolve_column(self, scope: Scope, node: exp.Expr) -> ResolvedColumn | None:
        """Return the column of a table or view that a node refers to, or None if it is computed or unknown."""
        scope, node = self.expand(scope, node, opens_views=False)
        origin = self._resolver.find_origin(scope, node) if isinstance(node, exp.Column) else None
        table = self._view.find_table(origin.table) if origin else None
        return ResolvedColumn(table, origin.column) if origin and table else None

    def find_table(self, relation: Relation) -> KnownTable | None:
        """Return the table or view that a relation names, or None for a CTE or a subquery."""
        reference = relation.reference
        if relation.scope or not isinstance(reference, exp.Table):
            return None
        return self._view.lookup_table(reference.db, reference.name)

    def find_whole_table(self, relation: Relation) -> KnownTable | None:
        """Return the table or view that has the same rows as a relation, if there is one."""
        while relation.scope:
            self._count_step()
            select = relation.scope.expression
            sources = list(self._resolver.get_relations(relation.scope).values())
            changes_rows = any(select.args.get(clause) for clause in _ROW_CHANGING_CLAUSES)
            if (
                len(sources) != 1
                or changes_rows
                or relation.scope.find(exp.AggFunc)
                or not self.list_branches(relation)
            ):
                return None
            [relation] = sources
        return self.find_table(relation)

    def list_branches(self, relation: Relation) -> list[Branch]:
        """Return the SELECTs behind a CTE, a subquery or a view. There are none if they cannot be followed."""
        self._count_step()
        if id(relation) not in self._branches_by_relation:
            self._branches_by_relation[id(relation)] = self._build_branches(relation)
        return self._branches_by_relation[id(relation)]

    def list_outputs(self, scope: Scope) -> list[tuple[str, exp.Expr]]:
        """Return the lower-case name and the expression of each output of a SELECT, with stars spelled out."""
        outputs: list[tuple[str, exp.Expr]] = []
        for output in scope.expression.expressions:
            if star := output.is_star and output.find(exp.Star):
                outputs += self._expand_star(scope, star, output.text("table").lower()).items()
            else:
                outputs.append((output.output_name.lower(), output.unalias()))
        return outputs

    def _count_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise LineageTooLong

    def _build_branches(self, relation: Relation) -> list[Branch]:
        table = self.find_table(relation)
        body = self._open_view(table) if table else relation.scope
        if not body or not relation.columns or (relation.reference and relation.reference.args.get("pivots")):
            return []
        scopes = _split_union_all(body)
        if not all(isinstance(scope.expression, exp.Select) for scope in scopes):
            return []
        outputs_by_branch = [self.list_outputs(scope) for scope in scopes]
        given_names = body.outer_columns
        if isinstance(relation.reference, exp.Table):
            given_names = relation.reference.alias_column_names or given_names
        names = [name.lower() for name in given_names]
        names += [name for name, _ in outputs_by_branch[0][len(names) :]]

        branches = []
        for scope, outputs in zip(scopes, outputs_by_branch, strict=True):
            if len(outputs) != len(names):
                return []
            by_name: dict[str, exp.Expr] = {}
            for name, (_, value) in zip(names, outputs, strict=True):
                by_name.setdefault(name, value)
            branches.append(Branch(scope, by_name, is_renamed=names != [name for name, _ in outputs]))
        return branches

    def _expand_star(self, scope: Scope, star: exp.Star, qualifier: str) -> dict[str, exp.Expr]:
        excluded = {column.name.lower() for column in star.args.get("except_") or []}
        outputs: dict[str, exp.Expr] = {}
        for alias, relation in self._resolver.get_relations(scope).items():
            for name in relation.columns if qualifier in ("", alias) else ():
                if name not in excluded and name not in outputs:
                    outputs[name] = exp.column(name, table=alias or None)
        return outputs | {output.alias.lower(): output.unalias() for output in star.args.get("replace") or []}

    def _open_view(self, table: KnownTable) -> Scope | None:
        if table.definition and table.id not in self._scopes_by_view and len(self._scopes_by_view) < MAX_VIEWS:
            self._scopes_by_view[table.id] = []
            with suppress(QueryError):  # A view that cannot be parsed counts as a table.
                if query := _parse_view(table, self._view):
                    self._scopes_by_view[table.id] = list_scopes(query)
                    self._ctes.add_query(query)
        scopes = self._scopes_by_view.get(table.id)
        return scopes[-1] if scopes else None


def list_value_columns(expression: exp.Expr) -> list[exp.Column]:
    """Return the columns whose values go into an expression, without those in its conditions and subqueries."""

    def is_left_out(node: exp.Expr) -> bool:
        is_tested = isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"
        return is_tested or isinstance(node, exp.Predicate | exp.Query | exp.Where)

    return [
        node for node in expression.walk(prune=is_left_out) if isinstance(node, exp.Column) and not is_left_out(node)
    ]


def _split_union_all(scope: Scope) -> list[Scope]:
    union = scope.expression
    if not isinstance(union, exp.Union) or any(union.args.get(name) for name in ("distinct", "by_name", "limit")):
        return [scope]
    is_recursive = isinstance(union.parent, exp.CTE) and any(
        table.name.lower() == union.parent.alias.lower() and not table.db for table in union.find_all(exp.Table)
    )
    return [scope] if is_recursive else [part for side in scope.set_operation_scopes for part in _split_union_all(side)]


def _lift_joins(select: exp.Select) -> None:
    """Turn `FROM (a JOIN b) JOIN c`, which is how some engines store a view, into `FROM a JOIN b JOIN c`."""
    while (clause := select.args.get("from_")) and isinstance(clause.this, exp.Subquery) and not clause.this.alias:
        first = clause.this.this
        if not isinstance(first, exp.Table | exp.Subquery):
            return
        joins = [*(first.args.get("joins") or []), *(select.args.get("joins") or [])]
        first.set("joins", None)
        clause.set("this", first)
        select.set("joins", joins)


def _parse_view(table: KnownTable, view: View) -> exp.Expr | None:
    """Return a view's query as the asker could run it, or None if it reads anything that is hidden or unknown."""
    dialect = view.warehouse.dialect
    statement = parse(table.definition, dialect)
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query) or view.get_hidden_columns(table.label):
        return None
    query = query.unnest().copy()
    refuse_cte_blowup(query, dialect)
    for select in list(query.find_all(exp.Select)):
        _lift_joins(select)
    for reference in find_table_references(query):
        # Engines differ on whether a bare name is in the view's schema or in the default one.
        schemas = [reference.db] if reference.db else [table.schema, ""]
        found = (view.lookup_table(schema, reference.name) for schema in schemas)
        sources = {source.id: source for source in found if source and source.id != table.id}
        if len(sources) != 1:
            return None
        [source] = sources.values()
        if not reference.db and source.label != source.name:
            reference.set("db", make_identifier(source.schema, dialect))
    if isinstance(statement.this, exp.Schema):  # CREATE VIEW name (a, b)
        columns = [make_identifier(column.name, dialect) for column in table.columns]
        cte = exp.CTE(this=query, alias=exp.TableAlias(this=exp.to_identifier("askwell_view"), columns=columns))
        query = exp.select("*").from_("askwell_view")
        query.set("with_", exp.With(expressions=[cte]))
    return query if view.can_show_sql(query.sql(dialect.name, comments=False)) else None
