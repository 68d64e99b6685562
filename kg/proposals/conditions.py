"""Sorts the conditions of a query into its period, and those that may belong to the definition of a metric."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from kg.proposals.expressions import make_signature, normalize_condition
from kg.proposals.rows import Rows
from kg.proposals.safety import is_identifier
from kg.schema.heuristics import is_named_like_period
from kg.schema.pii import is_personal
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute
from kg.text.tokens import name_to_phrase, normalize_phrase, slugify

MAX_CATEGORIES = 50
"""A column with more values than this names single things, not kinds of things."""

_STATE_WORDS = set(normalize_phrase("status state stage outcome result is has flag current deleted active test"))
_CYCLIC_PART = re.compile(r"\b(dow|isodow|day_?of_?week\w*|dayname|weekday|hour)\b|%[wuaAH]", re.IGNORECASE)
_NOW = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime)
_COMPARISONS = (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)

Kind = Literal["exclusion", "state", "value", "lookup"]
"""An exclusion leaves some rows out, and a state keeps those of a status, a flag or a threshold. A value picks one of
a few categories, and a lookup picks single things, such as a customer."""


@dataclass(frozen=True, order=True)
class Condition:
    """A condition that a query puts on the rows that it aggregates."""

    sql: str
    """As a metric's `where` has it."""
    signature: str = field(compare=False)
    kind: Kind = field(compare=False)
    words: str = field(compare=False)
    """What it says, as part of a name."""
    owner: str = field(compare=False)
    """The entity on which it could be a named filter, if there is one."""
    own_sql: str = field(compare=False)
    """As that filter would have it."""
    has_parameter: bool = field(compare=False, default=False)


@dataclass(frozen=True)
class Restrictions:
    """The conditions of one SELECT, apart from its period."""

    conditions: list[exp.Expr]
    time: exp.Column | None
    """The column that the period is on."""
    is_one_moment: bool
    """Whether it reads the rows of one date, as a query on a snapshot does."""


def split_off_period(rows: Rows) -> Restrictions:
    """Take the period out of a SELECT's conditions. Raises `Unanswerable` if the rest means nothing without it."""
    kept = []
    bounds: defaultdict[exp.Column, list[exp.Expr]] = defaultdict(list)
    for condition in map(normalize_condition, rows.conditions):
        if column := _find_bounded_time(condition, rows):
            bounds[column].append(condition)
        elif condition.find(exp.Column):
            kept.append(condition)
        elif condition not in (exp.true(), exp.convert(1).eq(1)):
            raise Unanswerable("A condition does not depend on the rows.")
    for column in [column for column, found in bounds.items() if _is_state(column, found, rows)]:
        kept += bounds.pop(column)
    times = [column for column in bounds if find_time_attribute(column, rows)]
    if len(times) > 1 or any(_cannot_be_kept(condition, rows) for condition in kept):
        raise Unanswerable("The conditions hold only for one period, or read another query.")
    is_one_moment = any(
        isinstance(bound, exp.EQ) and isinstance(bound.this, exp.Column) for found in bounds.values() for bound in found
    )
    if any(bound.find(exp.Query) for found in bounds.values() for bound in found if isinstance(bound, exp.EQ)):
        raise Unanswerable("It reads only the latest rows.")
    return Restrictions(kept, times[0] if times else None, is_one_moment)


def find_time_attribute(column: exp.Column, rows: Rows) -> Attribute | None:
    """Return the time attribute that a column is. For a time that its entity lacks, return one marked as inferred."""
    if column.table not in rows.tables:
        return None
    entity, table = rows.entities[column.table], rows.table_of(column)
    for attribute in entity.attributes:
        if attribute.type == "time" and rows.view.semantic_model.find_column(entity, attribute) == column.name:
            return attribute
    stored = table.find_column(column.name)
    if stored and table.get_column_kind(stored) == "time":
        return Attribute(name=column.name, type="time", inferred=True)
    return None


def require_presence(column: exp.Column, rows: Rows) -> list[exp.Expr]:
    """Return the condition that a period on a column implies: tickets resolved in May are resolved tickets."""
    profile = rows.table_of(column).profiles.get(column.name)
    attribute = find_time_attribute(column, rows)
    is_default = attribute and attribute.name == rows.entities[column.table].time
    return [make_not_null_test(column.copy())] if profile and profile.estimated_fill < 1 and not is_default else []


def is_presence_test(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Not) and any(
        condition == make_not_null_test(column.copy()) for column in condition.find_all(exp.Column)
    )


def read_condition(node: exp.Expr, rows: Rows) -> Condition:
    dialect = rows.view.warehouse.dialect.name
    aliases = sorted({column.table for column in node.find_all(exp.Column)})
    has_owner = len(aliases) == 1 and len(rows.list_qualifiers(aliases[0])) <= 1
    translated = rows.translate(node)
    return Condition(
        sql=translated.sql(dialect, comments=False),
        signature=make_signature(translated, rows.entity.name),
        kind=_classify(node, rows),
        words=_put_in_words(node, rows),
        owner=rows.entities[aliases[0]].name if has_owner else "",
        own_sql=rows.translate(node, qualifies=False).sql(dialect, comments=False),
        has_parameter=bool(node.find(exp.Parameter, exp.Placeholder)),
    )


def _find_bounded_time(condition: exp.Expr, rows: Rows) -> exp.Column | None:
    """Return the time, or the column of years or months, that a condition compares with given dates."""
    columns = {
        node for node in condition.walk(prune=lambda node: isinstance(node, exp.Query)) if isinstance(node, exp.Column)
    }
    if not isinstance(condition, (*_COMPARISONS, exp.Like)) or len(columns) != 1:
        return None
    column = columns.pop()
    if column.table not in rows.tables or _CYCLIC_PART.search(condition.this.sql()):
        return None
    words = set(name_to_phrase(column.name)) - {"fiscal", "calendar", *name_to_phrase(rows.table_of(column).name)}
    is_numbered_period = bool(words) and all(map(is_named_like_period, words))
    return column if is_numbered_period or find_time_attribute(column, rows) else None


def _is_state(column: exp.Column, bounds: list[exp.Expr], rows: Rows) -> bool:
    """Return whether the only bound on a time says how things stand, as `due_on < CURRENT_DATE` does."""
    attribute = find_time_attribute(column, rows)
    if len(bounds) > 1 or not attribute or attribute.name == rows.entities[column.table].time:
        return False
    bound = bounds[0]
    is_in_future = isinstance(bound, exp.GT | exp.GTE) and isinstance(bound.expression, _NOW)
    return is_in_future or isinstance(bound, exp.LT | exp.LTE)


def _cannot_be_kept(condition: exp.Expr, rows: Rows) -> bool:
    """Return whether a condition has a subquery, an unknown column or a fixed date."""
    columns = list(condition.find_all(exp.Column))
    if condition.find(exp.Query) or any(column.table not in rows.tables for column in columns):
        return True
    has_date = any(re.match(r"\d{4}", literal.name) for literal in condition.find_all(exp.Literal))
    return has_date and any(find_time_attribute(column, rows) for column in columns)


def _classify(node: exp.Expr, rows: Rows) -> Kind:
    if isinstance(node, exp.Or):
        kinds = {_classify(normalize_condition(part), rows) for part in node.flatten()}
        order: tuple[Kind, ...] = ("lookup", "value", "exclusion", "state")
        return next(kind for kind in order if kind in kinds)
    column = node.find(exp.Column)
    if not column:
        return "state"
    words = set(name_to_phrase(column.name))
    is_unset = isinstance(node, exp.Is) or (isinstance(node, exp.EQ) and node.expression == exp.convert(0))
    if is_unset and words & {"deleted", "test", "voided", "archived"}:
        return "exclusion"
    if isinstance(node, exp.NEQ) or (isinstance(node, exp.Not) and not isinstance(node.this, exp.Is)):
        return "exclusion"
    if not isinstance(node, exp.EQ | exp.In | exp.Like | exp.ILike) or words & _STATE_WORDS:
        return "state"
    table = rows.table_of(column)
    stored, profile = table.find_column(column.name), table.profiles.get(column.name)
    has_many_values = bool(profile and profile.estimated_distinct > MAX_CATEGORIES)
    names_things = is_identifier(table, column.name, rows.view) or bool(stored and is_personal(table, stored))
    return "lookup" if has_many_values or names_things else "value"


def _put_in_words(node: exp.Expr, rows: Rows) -> str:
    is_negated = isinstance(node, exp.Not | exp.NEQ)
    inner = node.this.unnest() if isinstance(node, exp.Not) else node
    column = inner.find(exp.Column)
    subject = re.sub(r"^is_|_(at|on|date|id)$", "", slugify(column.name)) if column else ""
    literals = [slugify(literal.name) for literal in inner.find_all(exp.Literal, bfs=False)][:3]
    if isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null):
        is_negated = not is_negated
        if column and column.table != rows.base and rows.entities[column.table].noun != subject:
            return f"{'not_' if is_negated else ''}{subject}_{rows.entities[column.table].noun}"
    elif isinstance(inner, exp.GT | exp.GTE | exp.LT | exp.LTE):
        side = {"gt": "over", "gte": "from", "lt": "under", "lte": "up_to"}[inner.key]
        subject = "_".join([subject, side, *(literals or ["now"])])
    elif literals:
        are_words = all(literal[:1].isalpha() for literal in literals)
        subject = "_or_".join(literals) if are_words else "_".join([subject, *literals])
    return f"not_{subject}" if is_negated else subject
