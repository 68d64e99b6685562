"""Follow one row of a table through a query, to tell whether it can change the result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from kg.schema.name_resolution import NameResolver, Relation
from kg.schema.tables import KnownTable
from kg.sql_checks.ctes import CteIndex
from kg.sql_checks.rules.lineage import Lineage
from kg.taught.notes.partial_values import (
    FALSE,
    FREE,
    NULL,
    UNCLEAR,
    Cell,
    Lookup,
    Possible,
    depends_on_known,
    evaluate,
)
from kg.view import View

_SKIPS_NULL = (exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max, exp.Median, exp.Stddev, exp.ApproxDistinct, exp.CountIf)
_ROW_PICKING_CLAUSES = ("limit", "offset", "qualify", "sample", "connect", "match", "laterals")


@dataclass(frozen=True)
class Trace:
    """A row of some step's result that differs because the followed row is in the table."""

    known: frozenset[tuple[str, Possible]] = frozenset()
    """What is known of its columns, by lower-case name."""
    is_certain: bool = True
    """False if the query may be keeping it out in a way that cannot be followed."""
    is_total: bool = False


_DOUBT = Trace(is_certain=False)


class RowFlow:
    """The ways from one table to the result of one query."""

    def __init__(self, tree: exp.Expr, table: KnownTable, view: View) -> None:
        self._resolver = NameResolver(tree, view.lookup_table)
        self._lineage = Lineage(self._resolver, view, CteIndex(view.warehouse.dialect))
        self._table = table
        self._row: dict[str, Possible] = {}
        self._traces: dict[tuple[int, tuple[str, ...]], set[Trace]] = {}
        self.followed_reads: set[int] = set()
        """The ids of the table's references that were reached."""

    def follow(self, row: Mapping[str, Cell]) -> set[Trace]:
        """Return the marks that a row with these cells can leave on the result. Without any, it is kept out."""
        self._row = {name: Possible(frozenset([cell])) for name, cell in row.items()}
        self._traces = {}
        return self._follow_scope(self._resolver.scopes[-1], {})

    def _follow_scope(self, scope: Scope, outputs: dict[str, exp.Expr]) -> set[Trace]:
        key = (id(scope), tuple(outputs))
        if key not in self._traces:
            self._traces[key] = {_DOUBT}  # A recursive CTE finds this.
            is_select = isinstance(scope.expression, exp.Select)
            self._traces[key] = set(self._follow_select(scope, outputs) if is_select else self._follow_parts(scope))
        return self._traces[key]

    def _follow_parts(self, scope: Scope) -> Iterator[Trace]:
        for part in (*scope.set_operation_scopes, *scope.derived_table_scopes, *scope.subquery_scopes):
            for trace in self._follow_scope(part, {}):
                yield trace if isinstance(scope.expression, exp.Union) else _DOUBT

    def _follow_relation(self, relation: Relation) -> set[Trace]:
        if relation.scope:
            branches = self._lineage.list_branches(relation)
            if branches and not relation.scope.expression.args.get("offset"):
                return {trace for branch in branches for trace in self._follow_scope(branch.scope, branch.outputs)}
            return {_DOUBT} if self._follow_scope(relation.scope, {}) else set()
        table = self._lineage.find_table(relation)
        if not table or table.id != self._table.id:
            return set()
        self.followed_reads.add(id(relation.reference))
        is_renamed = not all(relation.columns.values())
        return {_DOUBT if is_renamed else Trace(frozenset(self._row.items()))}

    def _follow_select(self, scope: Scope, outputs: dict[str, exp.Expr]) -> Iterator[Trace]:
        for subquery in scope.subquery_scopes:
            is_in_condition = isinstance(subquery.expression.find_ancestor(exp.Select, exp.Predicate), exp.Predicate)
            is_in_condition |= isinstance(subquery.expression.parent, exp.Exists)
            for trace in self._follow_scope(subquery, {}):
                is_doubtful = is_in_condition and self._names_known_column(scope)
                yield _DOUBT if is_doubtful else Trace(is_certain=trace.is_certain, is_total=True)

        joins = scope.expression.args.get("joins") or []
        for relation in self._resolver.get_relations(scope).values():
            own_join = next((join for join in joins if _joins(join, relation)), None)
            has_odd_join = any(_is_odd(join) for join in joins)
            filters = [] if has_odd_join else [join.args.get("on") for join in joins if not join.side]
            filters.append(scope.expression.args.get("where"))
            for trace in self._follow_relation(relation):
                lookup = self._make_lookup(scope, relation, dict(trace.known))
                if self._may_be_matched_away(scope, relation, trace, lookup):
                    trace = replace(trace, is_certain=False)
                if has_odd_join:
                    if any(join.method or join.kind in ("SEMI", "ANTI") or join.args.get("using") for join in joins):
                        yield _DOUBT
                    if any(depends_on_known(join, lookup) for join in joins):
                        trace = replace(trace, is_certain=False)
                elif own_join and own_join.side:
                    if not (matched := _pass_filters(trace, [own_join.args.get("on")], lookup)):
                        continue
                    trace = matched
                yield from self._pass_select(scope, trace, filters, lookup, outputs)
                if has_odd_join or (own_join and own_join.side):
                    # Without the row, an outer join may have a row of NULLs in its place.
                    nulls = self._make_lookup(scope, relation, dict.fromkeys(relation.columns, NULL))
                    yield from self._pass_select(scope, _DOUBT, filters, nulls, outputs)

    def _pass_select(
        self, scope: Scope, given: Trace, filters: list[exp.Expr | None], lookup: Lookup, outputs: dict[str, exp.Expr]
    ) -> Iterator[Trace]:
        """Yield what becomes of a joined row in the rest of a SELECT."""
        select = scope.expression
        trace = _pass_filters(given, filters, lookup)
        aggregates = [node for node in scope.find_all(exp.AggFunc) if not _is_windowed(node)]
        if trace and (aggregates or select.args.get("group")):
            trace = _pass_aggregates(scope, trace, aggregates, lookup)
            lookup = _keep_group_keys(select, lookup)
        trace = trace and _pass_filters(trace, [select.args.get("having")], lookup)
        if not trace:
            return
        distinct = select.args.get("distinct")
        picks_rows = any(select.args.get(clause) for clause in _ROW_PICKING_CLAUSES)
        if picks_rows or scope.find(exp.Window, exp.Anonymous) or (distinct and distinct.args.get("on")):
            yield _DOUBT  # It can change other rows, even if it is dropped later.
        if (qualify := select.args.get("qualify")) and depends_on_known(qualify, lookup):
            trace = replace(trace, is_certain=False)
        values = ((name, evaluate(output, lookup)) for name, output in outputs.items())
        yield replace(trace, known=frozenset((name, value) for name, value in values if value != FREE))

    def _make_lookup(self, scope: Scope, relation: Relation, known: dict[str, Possible]) -> Lookup:
        aliases = {output.alias.lower(): output.this for output in scope.expression.expressions if output.alias}

        def lookup(column: exp.Column) -> Possible:
            name = column.name.lower()
            source = self._resolver.find_relation(scope, column)
            if source:
                return known.get(name, FREE) if source is relation else FREE
            names = {part.name.lower() for part in aliases.get(name, column).find_all(exp.Column)}
            return FREE if names.isdisjoint(known) else UNCLEAR

        return lookup

    def _may_be_matched_away(self, scope: Scope, relation: Relation, trace: Trace, lookup: Lookup) -> bool:
        """Return whether a join or a subquery may drop the row, by matching it with rows that the rule picked."""
        select = scope.expression
        joins = select.args.get("joins") or []
        if any(key.name.lower() in dict(trace.known) for join in joins for key in join.args.get("using") or []):
            return True
        if trace.is_total and all(join.side or join.kind == "CROSS" for join in joins):
            return False
        others = [other for other in self._resolver.get_relations(scope).values() if other is not relation]
        tests = [sub for sub in scope.subquery_scopes if sub.expression.find_ancestor(exp.Where, exp.Join)]
        if any(self._names_known_column(part) for part in [*tests, *(other.scope for other in others if other.scope)]):
            return True
        tested = (column for column in scope.find_all(exp.Column) if column.name.lower() in self._row)
        is_joined_again = any(self._follow_relation(other) for other in others)
        return is_joined_again and any(lookup(column) == FREE for column in tested)

    def _names_known_column(self, scope: Scope) -> bool:
        pending, seen = [scope], set()
        while pending:
            scope = pending.pop()
            if id(scope) not in seen:
                seen.add(id(scope))
                if any(column.name.lower() in self._row for column in scope.expression.find_all(exp.Column)):
                    return True
                pending += [*scope.set_operation_scopes, *scope.subquery_scopes]
                pending += [source.scope for source in self._resolver.get_relations(scope).values() if source.scope]
        return False


def _joins(join: exp.Join, relation: Relation) -> bool:
    return relation.reference is not None and any(node is relation.reference for node in join.this.walk())


def _is_odd(join: exp.Join) -> bool:
    """Return whether a join is other than a plain inner, cross or left one."""
    return bool(join.method) or join.side not in ("", "LEFT") or join.kind not in ("", "INNER", "CROSS", "OUTER")


def _is_windowed(aggregate: exp.Expr) -> bool:
    node = aggregate
    while isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
        node = node.parent
    return isinstance(node.parent, exp.Window) and node.arg_key == "this"


def _pass_filters(trace: Trace, filters: list[exp.Expr | None], lookup: Lookup) -> Trace | None:
    tests = [evaluate(condition, lookup) for condition in filters if condition]
    if any(True not in test.truths for test in tests):
        return None
    return replace(trace, is_certain=trace.is_certain and not any(test.is_unclear for test in tests))


def _pass_aggregates(scope: Scope, trace: Trace, aggregates: list[exp.AggFunc], lookup: Lookup) -> Trace | None:
    """Return the trace of a row in the totals, or None if it changes none of them and adds no group."""
    inputs = [_find_input(aggregate, lookup) for aggregate in aggregates]
    counted = [value for value in inputs if value != NULL]
    select = scope.expression
    if aggregates and not counted:
        parts = [*select.expressions, *filter(None, [select.args.get("having")])]
        outside = (node for part in parts for node in part.walk(prune=_is_total))
        has_groups = select.args.get("group") or any(isinstance(node, exp.Column | exp.Star) for node in outside)
        return _DOUBT if has_groups else None
    is_certain = not aggregates or any(not value.is_unclear for value in counted)
    if any(depends_on_known(_with_filter(aggregate), lookup) for aggregate in aggregates) and len(aggregates) > 1:
        # The rows may be subtracted again, or only the totals without them may be used.
        is_certain &= scope.is_root and not scope.find(exp.Sub) and not select.args.get("having")
    return Trace(is_certain=trace.is_certain and is_certain, is_total=True)


def _is_total(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc | exp.Filter) and not _is_windowed(node)


def _with_filter(aggregate: exp.Expr) -> exp.Expr:
    return aggregate.parent if isinstance(aggregate.parent, exp.Filter) else aggregate


def _find_input(aggregate: exp.AggFunc, lookup: Lookup) -> Possible:
    """Return what a row gives to an aggregate, which is NULL if it gives nothing."""
    if isinstance(aggregate.parent, exp.Filter):
        test = evaluate(aggregate.parent.expression, lookup)
        if True not in test.truths:
            return NULL
        if test.is_unclear:
            return UNCLEAR
    argument = aggregate.this
    if isinstance(argument, exp.Distinct) and len(argument.expressions) == 1:
        argument = argument.expressions[0]
    if not isinstance(aggregate, _SKIPS_NULL) or not argument or aggregate.expressions:
        return UNCLEAR if depends_on_known(aggregate, lookup) else FREE
    value = evaluate(argument, lookup)
    adds_nothing = isinstance(aggregate, exp.Sum | exp.CountIf) and value.cells <= {None, FALSE}
    return NULL if adds_nothing or value.cells == NULL.cells else value


def _keep_group_keys(select: exp.Expr, lookup: Lookup) -> Lookup:
    """Return a lookup for the group that a row falls in. Only its keys are still known."""
    group = select.args.get("group")
    keys = list(group.expressions) if group else []
    if group and group.args.get("all"):
        keys = [output.unalias() for output in select.expressions]
    elif group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        keys = []
    by_position = {str(position): output.unalias() for position, output in enumerate(select.expressions, 1)}
    keys = [by_position.get(key.name, key) if key.is_int else key for key in keys]
    computed = {output.alias.lower() for output in select.expressions if output.unalias().name != output.alias}
    names = {key.name.lower() for key in keys if isinstance(key, exp.Column) and lookup(key) != FREE} - computed

    def lookup_in_group(column: exp.Column) -> Possible:
        value = lookup(column)
        return value if value == FREE or column.name.lower() in names else UNCLEAR

    return lookup_in_group
