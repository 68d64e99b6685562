"""Rules for joins that lack a condition, mismatch or drop rows."""

from collections.abc import Iterator

from sqlglot import exp

from data.sql.predicates import find_null_rejected_column
from data.sql.quoting import make_table_ref
from kg.schema.issues import Issue
from kg.schema.tables import KnownTable
from kg.sql_checks.rules.context import (
    QueryInspection,
    SelectInspection,
    make_count_star,
    make_warning,
    split_conjunction,
)
from kg.sql_checks.rules.lineage import ResolvedColumn
from kg.view import View


def check_missing_join_condition(select: SelectInspection) -> Iterator[Issue]:
    """Warn of the first table that no condition links to another. A table with a single row needs no condition."""
    if any(_needs_no_condition(join, select) for join in select.joins):
        return
    conditions = list(select.conditions)
    for join in select.joins:
        conditions += _split_on_clause(join)
    linked_aliases: set[str] = set()
    for condition in conditions:
        aliases = select.find_aliases(condition)
        if len(aliases) > 1:
            linked_aliases |= aliases

    tables_by_alias = {}
    for alias in select.relations:
        table = select.find_table(alias)
        if table and table.rows != 1:
            tables_by_alias[alias] = table
    unlinked = [table for alias, table in tables_by_alias.items() if alias not in linked_aliases]
    if unlinked and len(tables_by_alias) > 1:
        yield make_warning(
            "no_join_condition",
            f"`{unlinked[0].label}` has no join condition, so each of its rows is paired with every row of the "
            "other tables. Add a condition that links them.",
        )


def check_joined_columns(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a join on two columns that share no value, or that are keys of different tables."""
    view = select.query.view
    for equality in select.find_all(exp.EQ):
        left = select.resolve_column(equality.left)
        right = select.resolve_column(equality.right)
        if not left or not right or left.table.id == right.table.id or equality.find_ancestor(exp.Case, exp.If):
            continue
        if _is_declared_join(left, right, view):
            continue
        if _share_no_value(left, right, select.query):
            yield make_warning(
                "join_matches_nothing", f"{left} and {right} have no value in common, so this join matches no row."
            )
        elif _identify_different_tables(
            select.trace_column(equality.left) or left, select.trace_column(equality.right) or right, view
        ):
            yield make_warning(
                "unrelated_join", f"{left} and {right} identify different things, so rows match only by chance."
            )


def check_left_join_undone(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a WHERE condition that drops the unmatched rows of a LEFT JOIN."""
    for join in select.joins:
        if join.side != "LEFT":
            continue
        for condition in select.conditions:
            column = find_null_rejected_column(condition)
            if column and select.find_alias(column) == join.alias_or_name.lower():
                yield make_warning(
                    "left_join_undone",
                    f"{select.quote(condition)} drops the rows that have no match in `{join.alias_or_name}`, "
                    "which the LEFT JOIN would have kept. To keep them, move the condition into ON.",
                )


def check_idle_join(select: SelectInspection) -> Iterator[Issue]:
    """Warn of an inner join that supplies no column, if it drops rows or the query shows the id that it joins on."""
    selects_star = any(isinstance(output, exp.Star) for output in select.node.selects)
    if selects_star or not select.query.has_rows:
        return
    for index, join in enumerate(select.joins):
        table = select.find_table(join.alias_or_name.lower())
        if join.side or not table or _is_joined_table_used(join, select):
            continue
        # A join to many rows is the usual way to ask "which have any", so only a join to one row can be idle.
        if not _joins_on_unique_key(join, table, select):
            continue
        if foreign_key := _find_selected_foreign_key(join, select):
            yield make_warning(
                "id_for_name",
                f"{foreign_key} is only an ID. The query joins `{table.label}`, which describes it, but shows none of "
                "its columns. Select a name from that table.",
            )
        dropped_rows = _count_dropped_rows(index, select)
        if dropped_rows is not None and dropped_rows > 0:
            yield make_warning(
                "idle_join",
                f"The query uses no column of `{table.label}`, but the join to it drops {dropped_rows:,} of the rows. "
                "To keep them, remove the join.",
            )


def _split_on_clause(join: exp.Join) -> list[exp.Expr]:
    on = join.args.get("on")
    return split_conjunction(on) if on else []


def _needs_no_condition(join: exp.Join, select: SelectInspection) -> bool:
    """Return whether a join has USING, is NATURAL, or is a deliberate CROSS JOIN."""
    if join.args.get("using") or join.method:
        return True
    # The tree does not tell a comma from CROSS JOIN, so the text must.
    return join.kind == "CROSS" and "cross" in select.query.sql.lower().split()


def _is_declared_join(left: ResolvedColumn, right: ResolvedColumn, view: View) -> bool:
    """Return whether a declared key links two columns, in either direction."""
    for join in view.list_joins(left.table.label):
        if not join.declared:
            continue
        for link in (join.link, join.link.flip()):
            links_these_tables = link.left == left.table.label and link.right == right.table.label
            if links_these_tables and any(tuple(pair) == (left.name, right.name) for pair in link.pairs):
                return True
    return False


def _share_no_value(left: ResolvedColumn, right: ResolvedColumn, query: QueryInspection) -> bool:
    if any(not side.table.is_profiled or not side.table.estimated_rows for side in (left, right)):
        return False
    right_values = exp.select(query.make_column_ref(right)).from_(make_table_ref(right.table, query.dialect))
    return query.probe_column(left, query.make_column_ref(left).isin(query=right_values)) == []


def _identify_different_tables(left: ResolvedColumn, right: ResolvedColumn, view: View) -> bool:
    """Return whether two columns are keys of unrelated tables. A shared name, other than `id`, relates them."""
    if left.name.lower() == right.name.lower() and left.name.lower() != "id":
        return False
    left_tables = _find_identified_tables(left, view)
    right_tables = _find_identified_tables(right, view)
    return bool(left_tables and right_tables and left_tables.isdisjoint(right_tables))


def _find_identified_tables(column: ResolvedColumn, view: View) -> set[str]:
    """Return the tables whose rows a column identifies: those that it references, or its own if it is the key."""
    label = column.table.label
    links = [join.link for join in view.list_joins(label) if join.declared]
    referenced = {link.right for link in links if link.left == label and column.name in dict(link.pairs)}
    if not referenced and column.table.primary_key == [column.name]:
        return {label}
    return referenced


def _is_joined_table_used(join: exp.Join, select: SelectInspection) -> bool:
    """Return whether a joined table is used outside its join, or is filtered within it."""
    alias = join.alias_or_name.lower()
    for column in select.node.find_all(exp.Column):
        if select.find_alias(column) == alias and column.find_ancestor(exp.Join) is not join:
            return True
    return any(select.find_aliases(condition) == {alias} for condition in _split_on_clause(join))


def _joins_on_unique_key(join: exp.Join, table: KnownTable, select: SelectInspection) -> bool:
    alias = join.alias_or_name.lower()
    if on := join.args.get("on"):
        typed_names = [column.name for column in on.find_all(exp.Column) if select.find_alias(column) == alias]
    else:
        typed_names = [identifier.name for identifier in join.args.get("using") or []]
    columns = [select.resolve_column(exp.column(name, table=alias)) for name in typed_names]
    names = [column.name for column in columns if column]
    if not names:
        return False
    return names == table.confirmed_primary_key or any(table.is_unique(name) for name in names)


def _find_selected_foreign_key(join: exp.Join, select: SelectInspection) -> ResolvedColumn | None:
    """Return the first output that is a column of the join's ON clause, unless it is its own table's primary key."""
    on = join.args.get("on")
    if not on:
        return None
    join_columns = list(on.find_all(exp.Column))
    outputs = (output.unalias() for output in select.node.selects)
    column = select.resolve_column(next((output for output in outputs if output in join_columns), None))
    return column if column and column.table.primary_key != [column.name] else None


def _count_dropped_rows(join_index: int, select: SelectInspection) -> int | None:
    """Return how many more rows the SELECT reads without one of its joins, or None if that is unknown."""
    with_join = select.build_probe([make_count_star()])
    without_join = with_join.copy()
    without_join.args["joins"][join_index].pop()
    count_with = select.query.probe(with_join)
    count_without = select.query.probe(without_join)
    if not count_with or not count_without:
        return None
    return int(str(count_without[0][0])) - int(str(count_with[0][0]))
