"""Tells text from names. Some engines read `"click"` as text and others as a column, so a paste may mean either."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.dialects import Dialect
from kg.schema.issues import Issue
from kg.schema.name_resolution import NameResolver
from kg.schema.tables import KnownTable
from kg.sql_checks.repairs.edit import Edit
from kg.view import View

TEXT_REASON = "text takes single quotes"

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Like, exp.ILike)
_NEVER_OF_TEXT = (exp.Group, exp.Ordered, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.Mul, exp.Div, exp.Sub, exp.Window)


class QuotedText:
    """What the columns of one query, or the words that parse as columns, were meant to be."""

    def __init__(self, sql: str, view: View) -> None:
        self.resolver = NameResolver(view.warehouse.parse(sql), view.lookup_table)
        self._sql = sql
        self._view = view

    def is_double_quoted(self, column: exp.Column) -> bool:
        start = column.this.meta.get("start")
        return not column.table and start is not None and self._sql[start] == '"'

    def may_be_text(self, scope: Scope, column: exp.Column) -> bool:
        """Return whether an unknown column stands where text would make sense, so that it may not be a typo."""
        if column.table:
            return False
        other = _find_compared_value(column)
        if self.is_double_quoted(column):
            is_compared_with_literal = other is not None and not other.find(exp.Column)
            is_number = self._find_kind(scope, other) == "number"
            return not (isinstance(column.parent, _NEVER_OF_TEXT) or is_compared_with_literal or is_number)
        is_left_side = isinstance(column.parent, exp.Predicate) and column.arg_key == "this"
        return not is_left_side and self._find_kind(scope, other) == "text" and not column.find_ancestor(exp.Join)

    def is_text(self, scope: Scope, column: exp.Column, *, resembles_a_column: bool) -> bool:
        """Return whether an unknown column in double quotes can only have been meant as text."""
        if not self.is_double_quoted(column):
            return False
        if self.is_stored_value(scope, column):
            return True
        if resembles_a_column:
            return False
        if isinstance(column.parent, exp.Func) and column.name.startswith("%"):  # A time format.
            return True
        other = _find_compared_value(column)
        if other is None or column.arg_key == "this" or self._find_kind(scope, other) == "number":
            return False
        # Where double quotes also mark names, as they may in a join, this may be a column that does not exist.
        return not column.find_ancestor(exp.Join) and not any(
            self.is_double_quoted(name) and self.resolver.may_exist(name_scope, name)
            for name_scope, name in self.resolver.iter_columns()
        )

    def is_stored_value(self, scope: Scope, column: exp.Column) -> bool:
        """Return whether the column's name is a known value of the column that it is compared with."""
        stored = self._find_stored_column(scope, _find_compared_value(column))
        if not stored:
            return False
        table, name = stored
        profile = table.profiles.get(name)
        return profile is not None and column.name in (*profile.values, *profile.top)

    def iter_columns_in_place_of_text(self) -> Iterator[tuple[Scope, exp.Column]]:
        """Yield each real column that is in double quotes, and stands where text would make sense too."""
        for scope, column in self.resolver.iter_columns():
            is_left_side = isinstance(column.parent, exp.Predicate) and column.arg_key == "this"
            is_quoted_column = self.is_double_quoted(column) and self.resolver.may_exist(scope, column)
            is_value = _find_compared_value(column) is not None or column.arg_key in ("true", "default")
            if is_quoted_column and is_value and not is_left_side and self.may_be_text(scope, column):
                yield scope, column

    def _find_kind(self, scope: Scope, value: exp.Expr | None) -> str | None:
        stored = self._find_stored_column(scope, value)
        if not stored:
            return None
        table, name = stored
        column = table.find_column(name)
        return table.get_column_kind(column) if column else None

    def _find_stored_column(self, scope: Scope, value: exp.Expr | None) -> tuple[KnownTable, str] | None:
        while isinstance(value, exp.Lower | exp.Upper | exp.Trim | exp.Paren):
            value = value.this
        origin = self.resolver.find_origin(scope, value) if isinstance(value, exp.Column) else None
        table = self._view.find_table(origin.table) if origin else None
        return (table, origin.column) if table and origin else None


def quote_as_text(column: exp.Column, dialect: Dialect) -> Edit:
    """Return the edit that puts a word in single quotes, in place of double ones."""
    position = column.this.meta
    return Edit(position["start"], position["end"] + 1, exp.convert(column.name).sql(dialect.name), TEXT_REASON)


def quote_stored_values(sql: str, view: View) -> list[Edit]:
    """Return an edit for each quoted column whose name is a stored value of the column that it is compared with."""
    query = QuotedText(sql, view)
    columns = [
        column for scope, column in query.iter_columns_in_place_of_text() if query.is_stored_value(scope, column)
    ]
    return sorted((quote_as_text(column, view.warehouse.dialect) for column in columns), key=lambda edit: edit.start)


def warn_of_text_read_as_column(sql: str, view: View, *, quotes_text: bool) -> Iterator[Issue]:
    """Yield a warning for each word in double quotes that the engine reads as a column, but that may be text.

    `quotes_text` says that the query's author is known to put text in double quotes.
    """
    query = QuotedText(sql, view)
    for scope, column in query.iter_columns_in_place_of_text():
        if quotes_text or query.is_stored_value(scope, column):
            message = f'`"{column.name}"` is read as the column of that name. If it is text, put it in single quotes.'
            yield Issue("warning", "quoted_column", message)


def _find_compared_value(column: exp.Column) -> exp.Expr | None:
    """Return what a column is compared with by an operator, IN, BETWEEN or a simple CASE."""
    parent = column.parent
    other: exp.Expr | None = None
    if isinstance(parent, _COMPARISONS):
        other = parent.expression if column.arg_key == "this" else parent.this
    elif isinstance(parent, exp.In) and column.arg_key == "this":
        other = next(iter(parent.expressions), None)
    elif isinstance(parent, exp.In | exp.Between):
        other = parent.args["low"] if column.arg_key == "this" else parent.this
    elif isinstance(parent, exp.If) and column.arg_key == "this" and isinstance(parent.parent, exp.Case):
        other = parent.parent.this
    return other
