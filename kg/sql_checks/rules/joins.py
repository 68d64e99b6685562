"""Joins that repeat, pair up or drop rows."""

from collections.abc import Iterator

from sqlglot import exp

from data.dialects import Dialect
from data.sql.predicates import find_null_rejected_column, make_not_null_test
from data.sql.quoting import make_identifier, make_table_ref
from kg.schema.issues import Issue
from kg.schema.tables import KnownTable
from kg.sql_checks.rules.context import ResolvedColumn, SelectInspection, conjuncts, count_all, warning


def inflated_total(select: SelectInspection) -> Iterator[Issue]:
    for aggregate in select.aggregates() if select.joins and select.query.has_rows else []:
        if not isinstance(aggregate, exp.Sum | exp.Avg | exp.Count) or isinstance(aggregate.this, exp.Distinct):
            continue
        values = [
            it
            for it in aggregate.find_all(exp.Column)
            if not isinstance(it.find_ancestor(exp.Predicate, exp.AggFunc), exp.Predicate)
        ]
        aliases = {select.alias_of(column) for column in values}
        table = select.table(alias := aliases.pop()) if len(aliases) == 1 else None
        if not table or (table.is_view and not table.primary_key):
            continue
        if isinstance(aggregate, exp.Count) and _counts_joined_rows(select, values[0], table):
            continue
        repeats = select.variant([count_all()]).where(make_not_null_test(values[0]), copy=False)
        key = _row_key(repeats, alias, table, select.query.dialect)
        if rows := select.query.probe(repeats.group_by(*select.groups, *key).having(count_all() > 1).limit(1)):
            yield warning(
                "inflated_total",
                f"{select.text(aggregate)} counts a row of `{table.label}` more than once (one of them {rows[0][0]} "
                "times), because a join repeats it. Total it before the join, or count distinct keys.",
            )


def no_condition(select: SelectInspection) -> Iterator[Issue]:
    relations = list(select.query.names.get_relations(select.scope))
    tests = [
        *select.conditions,
        *(it for join in select.joins if join.args.get("on") for it in conjuncts(join.args["on"])),
    ]
    linked = {alias for test in tests if len(aliases := select.aliases_in(test)) > 1 for alias in aliases}
    if any(
        join.args.get("using") or join.method or (join.kind == "CROSS" and _is_spelled_out(select))
        for join in select.joins
    ):
        return
    tables = [table for table in map(select.table, relations) if table and table.rows != 1]
    for alias in relations if len(tables) > 1 else []:
        if alias not in linked and (table := select.table(alias)) in tables and table:
            yield warning(
                "no_join_condition",
                f"Nothing says how `{table.label}` joins, so each of its rows is paired with every other row.",
            )
            return


def unrelated_columns(select: SelectInspection) -> Iterator[Issue]:
    for equal in select.all(exp.EQ):
        left, right = select.stored(equal.left), select.stored(equal.right)
        if not left or not right or left.table.id == right.table.id or equal.find_ancestor(exp.Case, exp.If):
            continue
        if right.name in _partners(select, left, right.table.label):
            continue
        if _share_no_value(select, left, right):
            yield warning(
                "join_matches_nothing", f"{left} and {right} have no value in common, so this join matches no row."
            )
        elif _are_different_keys(select, left, right):
            yield warning(
                "unrelated_join", f"{left} and {right} identify different things, so rows match only by chance."
            )


def left_join_undone(select: SelectInspection) -> Iterator[Issue]:
    for join in (join for join in select.joins if join.side == "LEFT"):
        for condition in select.conditions:
            if (subject := find_null_rejected_column(condition)) and select.alias_of(
                subject
            ) == join.alias_or_name.lower():
                yield warning(
                    "left_join_undone",
                    f"{select.text(condition)} drops the rows that have no match in `{join.alias_or_name}`, "
                    "which the LEFT JOIN was to keep. To keep them, move it into ON.",
                )


def idle_join(select: SelectInspection) -> Iterator[Issue]:
    has_star = any(isinstance(output, exp.Star) for output in select.node.selects)
    for at, join in enumerate([] if has_star or not select.query.has_rows else select.joins):
        alias, on = join.alias_or_name.lower(), join.args.get("on")
        uses = [
            it
            for it in select.node.find_all(exp.Column)
            if select.alias_of(it) == alias and it.find_ancestor(exp.Join) is not join
        ]
        filters = on and any(select.aliases_in(test) == {alias} for test in conjuncts(on))
        if join.side or uses or filters or not (table := select.table(alias)) or not _is_a_lookup(select, join):
            continue
        shown = [it for it in select.node.selects if on and it.unalias() in list(on.find_all(exp.Column))]
        if shown and (pointer := select.stored(shown[0].unalias())) and [pointer.name] != pointer.table.primary_key:
            yield warning(
                "id_for_name", f"{pointer} is only an id. `{table.label}` has what it stands for, but is not shown."
            )
        joined = select.variant([count_all()])
        alone = joined.copy()
        alone.args["joins"][at].pop()
        kept, before = select.query.probe(joined), select.query.probe(alone)
        if kept and before and (lost := int(str(before[0][0])) - int(str(kept[0][0]))) > 0:
            yield warning(
                "idle_join",
                f"Nothing is taken from `{table.label}`, yet the join to it drops rows: {lost:,}.",
            )


def _row_key(query: exp.Select, alias: str, table: KnownTable, dialect: Dialect) -> list[exp.Expr]:
    """What tells a table's rows apart in `query`. Where nothing does, they are numbered there."""
    sources = [it for it in query.find_all(exp.Table) if it.parent_select is query]
    source = next(it for it in sources if it.alias_or_name.lower() == alias)
    typed = (source.args["alias"] if source.alias else source).this
    names = table.primary_key or ([dialect.row_id] if dialect.row_id else [])
    if not names:
        names = ["askwell_row"]
        number = exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=[exp.convert(1)]))
        rows = exp.select("*", exp.Alias(this=number, alias=make_identifier(names[0], dialect)))
        source.replace(rows.from_(make_table_ref(table, dialect)).subquery(typed.copy()))
    return [exp.Column(this=make_identifier(name, dialect), table=typed.copy()) for name in names]


def _is_a_lookup(select: SelectInspection, join: exp.Join) -> bool:
    """A join to many rows is the usual way to ask "which have any", so only a join to one can be idle."""
    alias, on = join.alias_or_name.lower(), join.args.get("on")
    table = select.table(alias)
    names = (
        [it.name for it in on.find_all(exp.Column) if select.alias_of(it) == alias]
        if on
        else [it.name for it in join.args.get("using") or []]
    )
    columns = [column.name for name in names if table and (column := table.find_column(name))]
    return bool(table and columns and (columns == table.primary_key or any(map(table.is_unique, columns))))


def _is_spelled_out(select: SelectInspection) -> bool:
    """The tree does not tell a comma from CROSS JOIN, which is meant."""
    return "cross" in select.query.sql.lower().split()


def _counts_joined_rows(select: SelectInspection, counted: exp.Column, table: KnownTable) -> bool:
    """Only a count of a table's key claims to count its rows, and not when there is a group for each of them."""
    key = table.primary_key
    if not select.query.dialect.declares_keys:
        key = [column.name for column in table.columns[:1] if table.is_unique(column.name, filled=True)]
    is_key = [name.lower() for name in key] == [counted.name.lower()]
    return not is_key or any(select.alias_of(counted) in select.aliases_in(group) for group in select.groups)


def _partners(select: SelectInspection, column: ResolvedColumn, other_table: str) -> set[str]:
    """The columns of another table that a declared key makes equal to this one."""
    links = (join.link for join in select.query.view.list_joins(column.table.label) if join.declared)
    ends = (end for link in links for end in (link, link.flip()))
    return {
        b
        for end in ends
        if (end.left, end.right) == (column.table.label, other_table)
        for a, b in end.pairs
        if a == column.name
    }


def _are_different_keys(select: SelectInspection, left: ResolvedColumn, right: ResolvedColumn) -> bool:
    def identifies(column: ResolvedColumn) -> set[str]:
        links = (join.link for join in select.query.view.list_joins(column.table.label) if join.declared)
        targets = {link.right for link in links if link.left == column.table.label and column.name in dict(link.pairs)}
        return targets or ({column.table.label} if column.table.primary_key == [column.name] else set())

    ours, theirs = identifies(left), identifies(right)
    has_own_name = left.name.lower() == right.name.lower() != "id"
    return bool(ours and theirs and ours.isdisjoint(theirs) and not has_own_name)


def _share_no_value(select: SelectInspection, left: ResolvedColumn, right: ResolvedColumn) -> bool:
    whole = select.query
    theirs = exp.select(whole.bare(right)).from_(make_table_ref(right.table, whole.dialect))
    return (
        bool(left.table.rows and right.table.rows) and whole.rows_where(left, whole.bare(left).isin(query=theirs)) == []
    )
