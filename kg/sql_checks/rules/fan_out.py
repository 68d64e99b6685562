"""Rules for totals, averages and counts of rows that a join repeats."""

from collections.abc import Iterator
from itertools import islice

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from kg.schema.heuristics import find_id_column, infer_row_noun
from kg.schema.issues import Issue
from kg.sql_checks.rules.context import QueryInspection, SelectInspection, make_count_star, make_warning
from kg.sql_checks.rules.lineage import ResolvedColumn, Value
from kg.sql_checks.rules.row_paths import Step, build_keyed_probe, trace_rows
from kg.text.tokens import name_to_phrase

MAX_PATHS = 8
"""How many branches of UNION ALL are checked for one aggregate."""

_COUNT_WORDS = set(name_to_phrase("count cnt n num number of total"))
_LABEL_WORDS = set(name_to_phrase("first last full name title email username label code id key number"))
_PRICE_WORDS = set(name_to_phrase("price cost"))
_PRODUCT_WORDS = set(name_to_phrase("product sku supply supplies"))
_SALE_WORDS = set(name_to_phrase("item line sale"))
_QUANTITY_WORDS = set(name_to_phrase("quantity qty"))


def check_inflated_total(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a SUM, AVG or COUNT over rows that a join repeats, in this SELECT or in one that it reads."""
    for aggregate in select.aggregates:
        if repeats := _describe_repeats(aggregate, select):
            yield make_warning("inflated_total", f"{select.quote(aggregate)} {repeats}")


def check_totals_in_views(query: QueryInspection) -> Iterator[Issue]:
    """Warn of an inflated total in a view, if the query uses the column that holds it."""
    pending = [(Value(select.scope, node), "") for select in query.selects for node in select.find_all(exp.Column)]
    if outermost := query.find_select(query.tree):
        pending += [(Value(outermost.scope, node), "") for _, node in query.lineage.list_outputs(outermost.scope)]
    seen = set()
    while pending:
        (scope, node), label = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        select = SelectInspection(query, scope)
        for aggregate in node.find_all(exp.AggFunc) if label else ():
            if any(aggregate is own for own in select.aggregates) and (repeats := _describe_repeats(aggregate, select)):
                yield make_warning("inflated_total", f"In the view `{label}`, {select.quote(aggregate)} {repeats}")
        for column in node.find_all(exp.Column):
            if relation := query.resolver.find_relation(scope, column):
                for branch in query.lineage.list_branches(relation):
                    if output := branch.outputs.get(column.name.lower()):
                        pending.append((Value(branch.scope, output), label if relation.scope else relation.title))


def _describe_repeats(aggregate: exp.AggFunc, select: SelectInspection) -> str | None:
    """Say which rows an aggregate takes in more than once, if a probe finds any."""
    if not isinstance(aggregate, exp.Sum | exp.Avg | exp.Count) or isinstance(aggregate.this, exp.Distinct):
        return None
    value = _find_counted_key(aggregate, select) if isinstance(aggregate, exp.Count) else aggregate.this
    if not value or not select.query.has_rows:
        return None
    for path in islice(trace_rows(select, [value]), MAX_PATHS):
        if times := _count_repeats(aggregate, path):
            table = select.query.lineage.find_table(path[-1].relation)
            name = table.label if table else _name_relation(path[-1])
            rows = f"`{name}`" if name else "a subquery"
            return (
                f"counts a row of {rows} more than once (one of them {times} times), "
                "because a join repeats it. Total it before the join, or count distinct keys."
            )
    return None


def _count_repeats(aggregate: exp.AggFunc, path: list[Step]) -> int | None:
    """Return how often some row at the end of a path occurs within one group, if that is more than once."""
    depths = [depth for depth, step in enumerate(path) if step.may_repeat_rows]
    if depths and not isinstance(aggregate, exp.Count) and _looks_up_unit_price(path[depths[-1] :]):
        depths.pop()
    keyed = build_keyed_probe(path[: depths[-1] + 1], make_count_star()) if depths else None
    if not keyed:
        return None
    probe, key = keyed
    select = path[0].select
    conditions = [make_not_null_test(column) for column in key[:1]]
    if not aggregate.this.is_star:
        conditions.append(make_not_null_test(aggregate.this))
    if isinstance(aggregate, exp.Sum) and any(value.find(exp.If) for step in path for value in step.values):
        conditions.append(aggregate.this.neq(0))  # As in `CASE WHEN is_first_line THEN total ELSE 0 END`.
    if isinstance(aggregate.parent, exp.Filter):
        conditions.append(aggregate.parent.expression.this)
    group = select.node.args.get("group")
    terms = [term for term in select.group_by if not isinstance(term, exp.Rollup | exp.Cube | exp.GroupingSets)]
    for grouping in group.find_all(exp.Rollup, exp.Cube, exp.GroupingSets) if group else ():
        terms += grouping.find_all(exp.Column)
    probe = probe.where(*conditions).group_by(*(term.copy() for term in terms), *key)
    rows = select.query.probe(probe.having(make_count_star() > 1).limit(1))
    return int(str(rows[0][0])) if rows else None


def _looks_up_unit_price(path: list[Step]) -> bool:
    """Return whether a join gives each item sold its product's price or cost, which is then rightly added up."""
    step = path[0]
    own_words = _collect_words(*(_name_relation(later) for later in path), *(column.name for column in step.columns))
    others = [relation for alias, relation in step.select.relations.items() if alias != step.alias]
    other_names = _collect_words(*(relation.reference.name for relation in others if relation.reference))
    other_columns = _collect_words(*(name for relation in others for name in relation.columns))
    is_unit_price = own_words & _PRICE_WORDS and own_words & _PRODUCT_WORDS and not own_words & _SALE_WORDS
    return bool(is_unit_price and other_names & _SALE_WORDS and not other_columns & _QUANTITY_WORDS)


def _find_counted_key(count: exp.Count, select: SelectInspection) -> exp.Expr | None:
    """Return the key of the table whose rows a COUNT claims to count, or None if it counts the joined rows.

    It claims so by counting the key or, as in `COUNT(*) AS orders`, by its name. If each group is one row of that
    table, it can only be meant to count the joined rows.
    """
    if not count.this:
        return None
    candidates = [count.this]
    claimed_words = set()
    if count.this.is_star or count.this.is_int:
        claimed_words = _collect_words(count.parent.alias if count.parent else "") - _COUNT_WORDS
        relations = select.relations.items() if claimed_words else ()
        candidates = [exp.column(name, table=alias or None) for alias, found in relations for name in found.columns]
    for candidate in candidates:
        column = select.trace_column(candidate)
        if not column or not _is_key(column):
            continue
        if claimed_words and claimed_words != set(infer_row_noun(column.table)):
            continue
        return None if any(_identifies_row(term, column, select) for term in select.group_by) else candidate
    return None


def _is_key(column: ResolvedColumn) -> bool:
    """Return whether a column is its table's key. Without a declared key, a unique id or first column is one."""
    table = column.table
    if table.primary_key:
        return table.primary_key == [column.name]
    if column.name != (find_id_column(table) or table.columns[0].name):
        return False
    return table.is_unique(column.name, filled=True)


def _identifies_row(term: exp.Expr, key: ResolvedColumn, select: SelectInspection) -> bool:
    """Return whether a GROUP BY term is a table's key, a column that is joined to the key, or the name of a row."""
    for node in term.find_all(exp.Column):
        column = select.trace_column(node)
        if not column:
            continue
        if column.table.id == key.table.id and (column.name == key.name or _names_row(column)):
            return True
        for equality in select.find_all(exp.EQ):
            if {str(select.trace_column(side)) for side in (equality.left, equality.right)} == {str(column), str(key)}:
                return True
    return False


def _names_row(column: ResolvedColumn) -> bool:
    """Return whether people tell a table's rows apart by this column, as with `customer_name` but not `city_name`."""
    words = _collect_words(column.name)
    if words - set(infer_row_noun(column.table)) <= _LABEL_WORDS:
        return True
    return "name" in words and column.table.is_unique(column.name)


def _name_relation(step: Step) -> str:
    reference = step.relation.reference
    return reference.name if isinstance(reference, exp.Table) else step.alias


def _collect_words(*names: str) -> set[str]:
    return {word for name in names for word in name_to_phrase(name)}
