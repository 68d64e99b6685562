"""Finds the aggregates in a query that could be metrics, each with its conditions, its time and its groupings."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.merge_subqueries import merge_subqueries
from sqlglot.optimizer.qualify import qualify

from data.errors import QueryError
from data.sql.parsing import find_table_references
from data.sql.predicates import find_null_rejected_column, make_not_null_test
from kg.proposals.conditions import (
    Condition,
    find_time_attribute,
    is_presence_test,
    read_condition,
    require_presence,
    split_off_period,
)
from kg.proposals.expressions import make_signature, normalize_counts, strip_presentation, strip_scale
from kg.proposals.rows import Rows, list_row_readings
from kg.proposals.safety import adds_up_snapshots, is_safe_aggregate, list_value_columns
from kg.schema.heuristics import infer_row_noun
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Relationship
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify
from kg.view import View

COUNT_WORDS = frozenset(normalize_phrase("count cnt n num number of total nb"))


@dataclass(frozen=True)
class Use:
    """One aggregate of one query, in the terms of the semantic model."""

    entity: str
    sql: str
    signature: str
    """The same for aggregates that differ only in rounding, scale or spelling."""
    alias: str = ""
    conditions: frozenset[Condition] = frozenset()
    time: str = ""
    """The time attribute that the query limits or groups by, as a metric's `time` names it."""
    new_times: tuple[tuple[str, str], ...] = ()
    """The entity and the column of that time, if the entity has no such attribute."""
    dimensions: tuple[tuple[str, str], ...] = ()
    """The entity and the column of each grouping."""
    entities: frozenset[str] = frozenset()
    """Every entity that the query reads."""
    steps: tuple[Relationship, ...] = field(default=(), compare=False)
    """The relationships that the query follows."""
    is_intermediate: bool = False
    """Whether another part of the query goes on to work with it."""


def read_uses(sql: str, view: View) -> list[Use]:
    """Return the safe aggregates of a query. One that cannot be read, or that names anything hidden, has none."""
    tree = _parse_visible(sql, view)
    selects = list(tree.find_all(exp.Select)) if tree else []
    return [
        use
        for select in selects
        if not select.find_ancestor(exp.Where, exp.Having)
        for use in _read_select(select, view, is_intermediate=select is not tree)
    ]


def read_only_use(sql: str, view: View) -> Use | None:
    """Return the aggregate of a query that computes one safe aggregate and nothing else."""
    tree = _parse_visible(sql, view)
    if not isinstance(tree, exp.Select) or tree.args.get("having") or tree.args.get("qualify"):
        return None
    if sum(1 for output in tree.selects if output.find(exp.AggFunc)) != 1:
        return None
    return next(_read_select(tree, view, is_intermediate=False), None)


def _parse_visible(sql: str, view: View) -> exp.Expr | None:
    try:
        tree = view.warehouse.parse(sql).copy() if view.can_show_sql(sql) else None
    except QueryError:
        return None
    if not isinstance(tree, exp.Query):
        return None
    return _merge_subqueries(tree, view) if tree.find(exp.CTE, exp.Subquery) else tree


def _merge_subqueries(tree: exp.Query, view: View) -> exp.Expr:
    """Fold the CTEs and subqueries that only choose rows and columns into the SELECT that reads them."""
    merged = tree.copy()
    schema: dict[str, dict[str, object]] = {}
    for reference in find_table_references(merged):
        if not (table := view.lookup_table(reference.db, reference.name)):
            return tree
        reference.set("db", exp.to_identifier(table.schema))
        reference.set("catalog", None)
        schema.setdefault(table.schema, {})[table.name] = {column.name: "UNKNOWN" for column in table.columns}
    try:
        dialect = view.warehouse.dialect.name
        return merge_subqueries(qualify(merged, dialect=dialect, schema=dict(schema), quote_identifiers=False))
    except (SqlglotError, RecursionError):
        return tree


def _read_select(select: exp.Select, view: View, *, is_intermediate: bool) -> Iterator[Use]:
    outputs = [output for output in select.selects if output.find(exp.AggFunc)]
    readings = list_row_readings(select, view) if outputs else []
    groups = _list_groups(select) if readings else []
    for output in outputs:
        alias = "" if is_intermediate or output.alias.lower().startswith("_col") else slugify(output.alias)
        value = strip_presentation(output.unalias())
        for rows in readings:
            with suppress(Unanswerable):
                yield _read_use(value, alias, groups, rows, is_intermediate=is_intermediate)
                break


def _list_groups(select: exp.Select) -> list[exp.Expr]:
    """List what a SELECT groups by, whether by position, by alias or in full."""
    group = select.args.get("group")
    shown = [output.unalias() for output in select.selects if not output.find(exp.AggFunc)]
    terms = [*shown, *group.iter_expressions()] if group else []
    return [term for term in terms if any(column.table for column in term.find_all(exp.Column))]


def _read_use(value: exp.Expr, alias: str, groups: list[exp.Expr], rows: Rows, *, is_intermediate: bool) -> Use:
    """Raises `Unanswerable` unless the aggregate is a safe one over the rows of the base table."""
    restrictions = split_off_period(rows)
    grouped = [column for term in groups for column in term.find_all(exp.Column) if column.table in rows.tables]
    times = [column for column in grouped if find_time_attribute(column, rows)]
    spans_periods = not restrictions.is_one_moment and not any(term in times for term in groups)
    _require_safe(value, alias, rows, spans_periods=spans_periods)

    time = restrictions.time or next(iter(times), None) or _find_required_time(restrictions.conditions, rows)
    nodes = [*restrictions.conditions, *(require_presence(restrictions.time, rows) if restrictions.time else [])]
    nodes += list(_iter_join_conditions(rows, nodes, [*grouped, *([time] if time else [])]))
    translated = normalize_counts(rows.translate(value), rows.entity.key)
    steps: list[Relationship] = []
    for other in rows.tables:
        with suppress(Unanswerable):
            steps += rows.find_path(other)
    return Use(
        entity=rows.entity.name,
        sql=translated.sql(rows.view.warehouse.dialect.name, comments=False),
        signature=make_signature(strip_scale(translated), rows.entity.name),
        alias=alias,
        conditions=frozenset(read_condition(node, rows) for node in nodes),
        time=_name_time(time, rows) if time else "",
        new_times=_list_new_times(time, rows) if time else (),
        dimensions=tuple(sorted({(rows.entities[c.table].name, c.name) for c in grouped if c not in times})),
        entities=frozenset(entity.name for entity in rows.entities.values()),
        steps=tuple(steps),
        is_intermediate=is_intermediate,
    )


def _require_safe(value: exp.Expr, alias: str, rows: Rows, *, spans_periods: bool) -> None:
    aggregates = list(value.find_all(exp.AggFunc))
    is_plain = not value.find(exp.Window, exp.Query, exp.Parameter, exp.Placeholder) and all(
        column.table in rows.tables and column.find_ancestor(exp.AggFunc, exp.Filter)
        for column in value.find_all(exp.Column)
    )
    if not is_plain or not _is_arithmetic(value) or _has_period(value, rows) or _claims_other_rows(value, alias, rows):
        raise Unanswerable("It is not a plain aggregate.")
    table = rows.tables[rows.base]
    for aggregate in aggregates:
        if _is_repeated(aggregate, rows) or not is_safe_aggregate(aggregate, rows.table_of, rows.view):
            raise Unanswerable("It takes in repeated rows, or values that do not add up.")
        if adds_up_snapshots(aggregate, rows.entity, table, spans_periods=spans_periods):
            raise Unanswerable("It adds up snapshots.")


def _is_arithmetic(value: exp.Expr) -> bool:
    """Return whether an output is a number that is computed from aggregates, unlike a label or formatted text."""
    value = strip_presentation(value)
    if isinstance(value, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_arithmetic(value.left) and _is_arithmetic(value.right)
    return isinstance(value, exp.AggFunc | exp.Filter) or value.is_number


def _has_period(value: exp.Expr, rows: Rows) -> bool:
    """Return whether an aggregate itself picks rows by comparing their time with a date."""
    for test in value.find_all(exp.Predicate):
        columns = list(test.find_all(exp.Column))
        if not isinstance(test, exp.Is) and len(columns) == 1 and find_time_attribute(columns[0], rows):
            return True
    return False


def _claims_other_rows(value: exp.Expr, alias: str, rows: Rows) -> bool:
    """Return whether a count is named after a table whose rows the join repeats, as `COUNT(*) AS orders` may be."""
    words = set(name_to_phrase(alias)) - COUNT_WORDS
    if not isinstance(value, exp.Count) or isinstance(value.this, exp.Distinct):
        return False
    return any(words == set(infer_row_noun(table)) for name, table in rows.tables.items() if name != rows.base)


def _is_repeated(aggregate: exp.AggFunc, rows: Rows) -> bool:
    """Return whether an aggregate takes in a value of a joined table once for each row of the base."""
    columns = list(aggregate.find_all(exp.Column))
    is_own = bool(columns) and all(column.table == rows.base for column in columns)
    if rows.base in rows.optional and (not is_own or aggregate.find(exp.Coalesce, exp.Is) or _has_default(aggregate)):
        return True  # It also takes in the rows that the LEFT JOIN adds.
    if isinstance(aggregate.this, exp.Distinct):
        return False
    if columns and all(column.table != rows.base for column in columns):
        return True
    for column in list_value_columns(aggregate):
        product = column.find_ancestor(exp.Mul, exp.Div, exp.DateDiff, exp.TimestampDiff, exp.AggFunc)
        is_combined = product is not None and product is not aggregate
        partners = list_value_columns(product) if product and is_combined else [column]
        if all(partner.table != rows.base for partner in [column, *partners]):
            return True
    return False


def _has_default(aggregate: exp.AggFunc) -> bool:
    """Return whether an aggregate has an ELSE that changes its result."""
    defaults = [node.args.get("default") or node.args.get("false") for node in aggregate.find_all(exp.Case, exp.If)]
    neutral = [None, exp.null(), *([exp.convert(0)] if isinstance(aggregate, exp.Sum) else [])]
    return any(default not in neutral for default in defaults)


def _find_required_time(conditions: list[exp.Expr], rows: Rows) -> exp.Column | None:
    """Return a time that the rows must have, since that dates them: churned accounts go by `churned_on`."""
    columns = (column for node in conditions for column in node.find_all(exp.Column) if is_presence_test(node))
    return next((column for column in columns if find_time_attribute(column, rows)), None)


def _iter_join_conditions(rows: Rows, conditions: list[exp.Expr], shown: list[exp.Column]) -> Iterator[exp.Expr]:
    """Yield a condition for each inner join that leaves out rows, unless it only serves a grouping or the period.

    The model's joins keep the rows without a match, which would pass a test such as `ended_on IS NULL`.
    """

    def list_routes(columns: Iterable[exp.Column | None]) -> set[str]:
        return {alias for column in columns if column for alias in rows.routes[column.table]}

    tested = list_routes(column for node in conditions for column in node.find_all(exp.Column))
    required = list_routes(
        node.find(exp.Column) if is_presence_test(node) else find_null_rejected_column(_strip_negation(node))
        for node in conditions
    )
    required |= list_routes(node for node in map(_strip_negation, conditions) if isinstance(node, exp.Column))
    needless = required | (list_routes(shown) - tested) | rows.optional
    for alias, route in rows.routes.items():
        if not route or alias in needless:
            continue
        source = (rows.base, *route)[-2]
        column, target_column = next(iter(rows.pairs[source, alias].items()))
        profile = rows.tables[source].profiles.get(column)
        step = rows.find_path(alias)[-1]
        is_confirmed = any(step == known for _, known in rows.view.list_modelled_joins(rows.tables[source].label))
        if not is_confirmed or not profile or profile.estimated_fill < 1:
            yield make_not_null_test(exp.column(target_column, alias))


def _strip_negation(condition: exp.Expr) -> exp.Expr:
    return condition.this if isinstance(condition, exp.Not) else condition


def _list_new_times(column: exp.Column, rows: Rows) -> tuple[tuple[str, str], ...]:
    entity = rows.entities[column.table]
    return () if find_time_attribute(column, rows) in entity.attributes else ((entity.name, column.name),)


def _name_time(column: exp.Column, rows: Rows) -> str:
    attribute = find_time_attribute(column, rows)
    assert attribute
    return ".".join([*rows.list_qualifiers(column.table), attribute.name])
