"""Trace a value to the rows that it belongs to, and build a probe that tells those rows apart after the joins."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from data.sql.quoting import make_identifier
from kg.schema.name_resolution import Relation
from kg.sql_checks.rules.context import SelectInspection, find_from_item
from kg.sql_checks.rules.lineage import Branch, list_value_columns


class Step(NamedTuple):
    """A SELECT that takes a value from one of its relations."""

    select: SelectInspection
    alias: str
    columns: list[exp.Column]
    """The columns of that relation that the value is made of."""
    values: list[exp.Expr]
    """The expressions that this SELECT makes of those columns."""
    branch: Branch | None
    """What this SELECT is to the step before it. None for the first step."""

    @property
    def relation(self) -> Relation:
        return self.select.relations[self.alias]

    @property
    def may_repeat_rows(self) -> bool:
        return len(self.select.relations) > 1


def trace_rows(select: SelectInspection, values: list[exp.Expr], branch: Branch | None = None) -> Iterator[list[Step]]:
    """Yield the steps from a SELECT down to the relation that has one row for each of these values.

    The path ends at a table, at a SELECT that aggregates the value, or at one that computes it from several relations.
    It is empty if that is this SELECT. Each branch of a UNION ALL gives a path of its own.
    """
    columns = [column for value in values for column in list_value_columns(value)]
    aliases = {select.find_alias(column) for column in columns}
    if len(aliases) != 1 or not aliases <= select.relations.keys():
        yield []
        return
    step = Step(select, aliases.pop(), columns, values, branch)
    names = dict.fromkeys(column.name.lower() for column in columns)
    branches = select.query.lineage.list_branches(step.relation)
    if not branches:
        yield [step]
    for inner_branch in branches:
        inner = SelectInspection(select.query, inner_branch.scope)
        outputs = [inner_branch.outputs[name] for name in names if name in inner_branch.outputs]
        if len(outputs) < len(names) or not _can_carry_key(inner, outputs, inner_branch):
            yield [step]
        elif any(list_value_columns(output) for output in outputs):  # A constant or a flag only counts joined rows.
            yield from ([step, *rest] for rest in trace_rows(inner, outputs, inner_branch))


def build_keyed_probe(path: Sequence[Step], output: exp.Expr) -> tuple[exp.Select, list[exp.Expr]] | None:
    """Build a probe of the first step's rows, and the columns in it that identify a row of the last step's relation."""
    inner = None
    key: list[exp.Expr] = []
    for depth, step in reversed(list(enumerate(path))):
        select = step.select.node.copy() if step.branch else step.select.build_probe([output])
        source = find_from_item(select, step.alias)
        if not source:
            return None
        if inner:
            _replace_source(source, inner)
        else:
            key = _ensure_row_key(source, step)
        if step.branch:
            key = _carry_key(select, key, step.branch, depth)
        inner = select
    return (inner, key) if inner else None


def _can_carry_key(select: SelectInspection, values: list[exp.Expr], branch: Branch) -> bool:
    """Return whether a SELECT passes these values on row by row, and keeps its meaning with a further output."""
    node = select.node
    if any(value.find(exp.AggFunc, exp.Window) for value in values) or (branch.is_renamed and node.is_star):
        return False
    if not select.group_by and not node.args.get("distinct"):
        return not select.aggregates and not node.args.get("group")
    depends_on_groups = any(node.args.get(clause) for clause in ("having", "qualify", "limit"))
    return not depends_on_groups and not any(select.find_all(exp.Window, exp.Rollup, exp.Cube, exp.GroupingSets))


def _carry_key(select: exp.Select, key: list[exp.Expr], branch: Branch, depth: int) -> list[exp.Expr]:
    """Add a key to the outputs of a SELECT, and return the columns that it then has for the next SELECT."""
    if branch.is_renamed:
        outputs = zip(select.expressions, branch.outputs, strict=False)
        select.set("expressions", [exp.alias_(output.unalias(), name or "askwell_unnamed") for output, name in outputs])
    names = [f"askwell_key_{depth}_{position}" for position in range(len(key))]
    select.select(*(column.as_(name) for column, name in zip(key, names, strict=True)), copy=False)
    group = select.args.get("group")
    if group and not group.args.get("all"):
        select.group_by(*key, copy=False)
    return [exp.column(name) for name in names]


def _ensure_row_key(source: exp.Expr, step: Step) -> list[exp.Expr]:
    """Return columns that tell the rows of a FROM item apart. If it has none, replace it by one that numbers them."""
    query = step.select.query
    dialect = query.dialect
    table = query.lineage.find_table(step.relation)
    names = table.confirmed_primary_key if table else []
    if table and not names and dialect.row_id and not table.is_view and not query.view.get_hidden_columns(table.label):
        names = [dialect.row_id]
    if names:
        return [exp.Column(this=make_identifier(name, dialect), table=_copy_alias(source)) for name in names]
    unjoined = source.copy()
    unjoined.set("joins", None)
    any_order = exp.Order(expressions=[exp.convert(1) + 0])  # One engine needs an order, and another refuses a bare 1.
    row_number = exp.Window(this=exp.RowNumber(), order=any_order)
    _replace_source(source, exp.select("*", row_number.as_("askwell_row")).from_(unjoined))
    return [exp.column("askwell_row")]


def _replace_source(source: exp.Expr, query: exp.Select) -> None:
    """Put a query in the place of a FROM item, under the same alias."""
    alias = _copy_alias(source)
    for column in source.parent_select.find_all(exp.Column) if source.parent_select else ():
        if column.db and column.table.lower() == alias.name.lower():  # A subquery has no schema.
            column.set("db", None)
            column.set("catalog", None)
    source.replace(exp.Subquery(this=query, alias=exp.TableAlias(this=alias), joins=source.args.get("joins")))


def _copy_alias(source: exp.Expr) -> exp.Expr:
    name: exp.Expr = source.args["alias"].this if source.alias else source.this
    return name.copy() if isinstance(name, exp.Identifier) else exp.to_identifier("askwell_source")
