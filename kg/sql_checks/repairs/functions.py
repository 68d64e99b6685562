"""Repairs of calls to functions that the warehouse does not have."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rapidfuzz.distance import OSA
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects.foreign import MISREAD_TIME_TEST, Translation, list_foreign_functions
from data.errors import QueryError, QueryTimeout
from data.sql.guard import SYNTAX_FUNCTIONS
from data.sql.parsing import parse, tokenize
from data.sql.quoting import make_column_ref, make_table_ref
from kg.schema.issues import Issue
from kg.schema.name_resolution import ColumnOrigin, NameResolver
from kg.sql_checks.repairs.edit import MIN_NAME_LENGTH, Edit, find_only_similar_name
from kg.sql_checks.translate_functions import translate_call
from kg.view import View

PROBE_SECONDS = 5
_NEVER_BEFORE_A_BUILT_IN = (TokenType.DOT, TokenType.ALIAS, TokenType.WITH, TokenType.RECURSIVE)
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)


class _Call(NamedTuple):
    """A word followed by brackets, as it stands in the query's text."""

    name: Token
    arguments: list[slice]
    end: int


def correct_functions(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each unknown function that is another engine's, or a misspelling of just one known function."""
    dialect = view.warehouse.dialect
    known_functions = view.warehouse.allowed_functions
    for call in _find_calls(sql, tokenize(sql, dialect)):
        name = call.name.text.lower()
        if name in known_functions and name not in SYNTAX_FUNCTIONS:
            continue
        for translation, text in translate_call(name, [sql[span] for span in call.arguments], dialect):
            if not dialect.has_dynamic_typing or _holds_for_times_as_text(translation, call, sql, view):
                yield Edit(call.name.start, call.end, text, f"this is how {dialect.title} writes it")
        if call.name.token_type != TokenType.VAR or name in known_functions:
            continue
        similar_name = find_only_similar_name(name, known_functions)
        if similar_name and _is_misspelling(name, similar_name):
            replacement = similar_name.upper() if call.name.text.isupper() else similar_name
            yield Edit(call.name.start, call.name.end + 1, replacement, "a mistyped function")


def explain_foreign_function(issue: Issue, view: View) -> Issue:
    """Reword an error about another engine's function, so that it suggests no function that only looks similar."""
    name = issue.message.partition(" ")[0].strip("`")
    if issue.code != "unknown_function" or name.lower() not in list_foreign_functions():
        return issue
    message = (
        f"`{name}` is not among the functions allowed on this warehouse, and I have no translation of this call that "
        f"is sure to give the same result. Write it with {view.warehouse.dialect.title}'s own functions."
    )
    return replace(issue, message=message)


def _is_misspelling(typed: str, known: str) -> bool:
    """Return whether a name is a slip for a known function, and not a function of its own.

    Variants of a function differ in their first or last letter, as MROUND and ROUND or COUNTD and COUNT do.
    """
    if len(typed) < MIN_NAME_LENGTH or OSA.distance(typed, known) > 1 or typed in list_foreign_functions():
        return False
    has_other_end = typed[1:] in (known, known[1:]) or typed[:-1] in (known, known[:-1])
    has_doubled_end = typed in (known[0] + known, known + known[-1])
    return has_doubled_end or not has_other_end


def _find_calls(sql: str, tokens: list[Token]) -> Iterator[_Call]:
    for index in range(1, len(tokens) - 1):
        name = tokens[index]
        is_call = sql[name.start].isalpha() and tokens[index + 1].token_type == TokenType.L_PAREN
        may_be_built_in = tokens[index - 1].token_type not in _NEVER_BEFORE_A_BUILT_IN
        if is_call and may_be_built_in and (call := _read_call(tokens, index)):
            yield call


def _read_call(tokens: list[Token], name_index: int) -> _Call | None:
    """Read a call's arguments. Return None if its bracket is never closed."""
    arguments: list[slice] = []
    first = name_index + 2
    depth = 0
    for index in range(first, len(tokens)):
        kind = tokens[index].token_type
        if depth == 0 and kind in (TokenType.COMMA, TokenType.R_PAREN):
            if index > first or arguments or kind == TokenType.COMMA:
                arguments.append(slice(tokens[first].start, tokens[index - 1].end + 1))
            if kind == TokenType.R_PAREN:
                return _Call(tokens[name_index], arguments, tokens[index].end + 1)
            first = index + 1
        elif kind in _OPENING:
            depth += 1
        elif kind in _CLOSING:
            depth -= 1
    return None


def _holds_for_times_as_text(translation: Translation, call: _Call, sql: str, view: View) -> bool:
    """Return whether a translation is right on an engine that has no type for times, and so never refuses one."""
    if translation.returns_time:  # Subtracting 7 from such a date gives its year less 7.
        kinds = {token.token_type for token in tokenize(sql, view.warehouse.dialect)}
        return kinds.isdisjoint((TokenType.PLUS, TokenType.DASH))
    if translation.time_argument is None:
        return True
    span = call.arguments[translation.time_argument]
    value = parse(f"({sql[span]})", view.warehouse.dialect).unnest()
    if isinstance(value, exp.CurrentDate | exp.CurrentTimestamp):
        return True
    if isinstance(value, exp.Min | exp.Max | exp.Date) and not value.expressions:
        value = value.this
    if not isinstance(value, exp.Column):
        return False
    resolver = NameResolver(view.warehouse.parse(sql), view.lookup_table)
    for scope, column in resolver.iter_columns():
        if span.start <= column.this.meta.get("start", -1) < span.stop:
            origin = resolver.find_origin(scope, column)
            return origin is not None and _stores_only_plain_times(origin, view)
    return False


def _stores_only_plain_times(origin: ColumnOrigin, view: View) -> bool:
    """Return whether a probe shows that date functions read each of a column's values as it is written."""
    dialect = view.warehouse.dialect
    table = view.find_table(origin.table)
    if not table:
        return False
    condition = MISREAD_TIME_TEST.format(make_column_ref(origin.column, dialect).sql(dialect.name))
    probe = f"SELECT 1 FROM {make_table_ref(table, dialect).sql(dialect.name)} WHERE {condition} LIMIT 1"
    try:
        return not view.run(probe, seconds=PROBE_SECONDS).rows
    except (QueryError, QueryTimeout):
        return False
