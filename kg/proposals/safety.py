"""Decides whether an aggregate stays right over any period and any grouping, as a metric must."""

from collections.abc import Callable

from sqlglot import exp

from kg.schema.heuristics import describe_snapshot_risk, find_aggregation_risk
from kg.schema.keys import is_named_like_key
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity
from kg.text.tokens import name_to_phrase, normalize_phrase
from kg.view import View

_CODE_ENDINGS = set(
    normalize_phrase(
        "code cd no nr num number status state type kind category priority level tier rank position sequence seq "
        "version year quarter month week zip zipcode postcode phone sku latitude longitude lat lon lng"
    )
)
_RATE_WORDS = set(
    normalize_phrase(
        "rate ratio pct percent percentage share avg average mean median per score rating risk probability index "
        "factor ctr cpc cpm roas roi aov arpu age temperature min max cumulative running rolling ytd mtd qtd"
    )
)
_LEVEL_WORDS = set(
    normalize_phrase(
        "active arr backlog balance closing follower hand headcount holding inventory lifetime mrr open outstanding "
        "stock subscriber unique distinct dau wau mau"
    )
)
_SNAPSHOT_WORDS = set(normalize_phrase("snapshot snap"))
_UNIT_WORDS = set(normalize_phrase("unit list seat"))
_PRICE_WORDS = set(normalize_phrase("price cost"))
_SALE_WORDS = set(normalize_phrase("item line sale"))
_QUANTITY_WORDS = set(normalize_phrase("quantity qty"))
_PASS_THROUGH = (exp.Paren, exp.Cast, exp.Round, exp.Abs, exp.Neg, exp.Nullif)

TableOf = Callable[[exp.Column], KnownTable]


def is_identifier(table: KnownTable, column: str, view: View) -> bool:
    """Return whether a column tells things apart, by its name, by being a key, or by being joined on."""
    if is_named_like_key(column) or column in table.primary_key:
        return True
    return any(column in join.link.get_columns(table.label) for join in view.list_joins(table.label))


def is_quantity(table: KnownTable, name: str, view: View) -> bool:
    """Return whether a column holds numbers that measure something, unlike an id or a code."""
    column = table.find_column(name)
    if not column or table.get_column_kind(column) not in ("number", "flag"):
        return False
    words = name_to_phrase(name)
    is_code = bool(words) and words[-1] in _CODE_ENDINGS and not name.lower().endswith(("years", "months", "weeks"))
    return not is_code and not is_identifier(table, name, view)


def is_rate(table: KnownTable, name: str) -> bool:
    """Return whether a column is named as a figure that does not add up: a rate, a score, or the price of one unit."""
    words = set(name_to_phrase(name))
    if words & _PRICE_WORDS and words & _UNIT_WORDS:
        return True
    has_quantity = any(_QUANTITY_WORDS.intersection(name_to_phrase(column.name)) for column in table.columns)
    is_timed = any(table.get_column_kind(column) == "time" for column in table.columns)
    lists_sales = is_timed or not _SALE_WORDS.isdisjoint(name_to_phrase(table.name)[1:])
    is_unit_price = "price" in words and (has_quantity or not lists_sales) and words.isdisjoint({"total", "extended"})
    return is_unit_price or bool(words & _RATE_WORDS)


def is_safe_aggregate(aggregate: exp.AggFunc, table_of: TableOf, view: View) -> bool:
    """Return whether an aggregate takes in only quantities and, if it is a sum, only those that add up."""
    if isinstance(aggregate, exp.Count | exp.CountIf):
        return True
    is_known = isinstance(aggregate, exp.Sum | exp.Avg | exp.Median | exp.Min | exp.Max)
    if not is_known or aggregate.find(exp.Distinct) or aggregate.expressions:
        return False
    values = list_value_columns(aggregate)
    if not all(is_quantity(table_of(column), column.name, view) for column in values if not _is_in_duration(column)):
        return False
    return not isinstance(aggregate, exp.Sum) or _adds_up(aggregate.this, table_of)


def adds_up_snapshots(aggregate: exp.AggFunc, entity: Entity, table: KnownTable, *, spans_periods: bool) -> bool:
    """Return whether a sum or a count may take in the same thing once for each period.

    Where only the table's shape suggests that, a query that itself adds up several periods shows that it may be done.
    """
    if not isinstance(aggregate, exp.Sum | exp.Count | exp.CountIf) or isinstance(aggregate.this, exp.Distinct):
        return False
    table_words = set(name_to_phrase(table.name))
    column_words = {word for column in table.columns for word in name_to_phrase(column.name)}
    if entity.is_snapshot or _SNAPSHOT_WORDS & (table_words | column_words):
        return True
    is_timed = any(table.get_column_kind(column) == "time" for column in table.columns)
    is_keyed_by_thing = len(entity.key) == 1 and all(
        attribute.type != "time" for attribute in entity.attributes if attribute.name == entity.key[0].lower()
    )
    is_periodic = find_aggregation_risk(table) == describe_snapshot_risk(table.label)
    if not is_periodic and (is_keyed_by_thing or not is_timed):
        return False
    words = table_words.union(*(name_to_phrase(column.name) for column in list_value_columns(aggregate)))
    return not spans_periods or bool(words & _LEVEL_WORDS)


def is_named_like_level(name: str) -> bool:
    """Return whether a name is one for how much there is at one moment, as `balance` is."""
    return not _LEVEL_WORDS.isdisjoint(name_to_phrase(name))


def list_value_columns(value: exp.Expr) -> list[exp.Column]:
    """List the columns that supply an expression's values, without those that only choose among rows."""
    nodes = value.walk(prune=lambda node: isinstance(node, exp.Predicate) or _is_test(node))
    return [node for node in nodes if isinstance(node, exp.Column) and not _is_test(node)]


def _is_test(node: exp.Expr) -> bool:
    return isinstance(node.parent, exp.If | exp.Case) and node.arg_key == "this"


def _is_in_duration(column: exp.Column) -> bool:
    """Return whether a column is an end of a length of time that is given as a number."""
    if isinstance(column.find_ancestor(exp.DateDiff, exp.TimestampDiff, exp.AggFunc), exp.DateDiff | exp.TimestampDiff):
        return True
    call, difference = column.find_ancestor(exp.Func), column.find_ancestor(exp.Sub)
    return bool(difference and len(list(difference.find_all(exp.Column))) == 2 and not isinstance(call, exp.AggFunc))


def _adds_up(value: exp.Expr, table_of: TableOf) -> bool:
    if isinstance(value, exp.Column):
        return not is_rate(table_of(value), value.name)
    if isinstance(value, _PASS_THROUGH):
        return _adds_up(value.this, table_of)
    if isinstance(value, exp.Mul):
        factors = [factor for factor in (value.left, value.right) if factor.find(exp.Column)]
        return not factors or any(_adds_up(factor, table_of) for factor in factors)
    if isinstance(value, exp.Div):  # An amount over an exchange rate is an amount, but over another amount a rate.
        is_converted = not value.right.find(exp.Column) or not _adds_up(value.right, table_of)
        return is_converted and _adds_up(value.left, table_of)
    if isinstance(value, exp.Add | exp.Sub | exp.Coalesce | exp.Case | exp.If | exp.Greatest | exp.Least):
        return all(_adds_up(part, table_of) for part in value.iter_expressions() if not _is_test(part))
    return isinstance(value, exp.Literal | exp.Null | exp.Predicate | exp.DateDiff | exp.TimestampDiff)
