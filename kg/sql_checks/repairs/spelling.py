"""Repairs of real names that are written in a way that the engine does not take: in another case, or without quotes."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.sql.parsing import find_table_references, list_scopes, tokenize
from data.sql.quoting import make_identifier
from kg.sql_checks.repairs.edit import Edit
from kg.view import View

_BEFORE_A_TABLE = (TokenType.FROM, TokenType.JOIN)
_BEFORE_A_COLUMN = (TokenType.SELECT, TokenType.COMMA, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.WHERE)
_AFTER_A_COLUMN = (
    TokenType.FROM,
    TokenType.COMMA,
    TokenType.EQ,
    TokenType.ALIAS,
    TokenType.ORDER_BY,
    TokenType.ASC,
    TokenType.DESC,
    TokenType.LIMIT,
    TokenType.SEMICOLON,
    None,
)
_COMPARISONS = (TokenType.EQ, TokenType.NEQ, TokenType.LIKE)


def quote_reserved_names(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each table or column that has a reserved word as its name, or is in the quotes of a text."""
    dialect = view.warehouse.dialect
    tokens = tokenize(sql, dialect)
    reason = f"this is how {dialect.title} writes that name"
    column_names: dict[str, str] = {}
    for previous, token in pairwise(tokens):
        table = view.find_table(token.text) if previous.token_type in _BEFORE_A_TABLE else None
        if not table:
            continue
        column_names |= {column.name.lower(): column.name for column in table.columns}
        if _is_in_double_quotes(token, sql):
            yield _requote_all_names(sql, tokens, view)
        elif sql[token.start].isalpha() and _is_reserved(table.name, view):
            yield Edit(token.start, token.end + 1, make_identifier(table.name, dialect).sql(dialect.name), reason)
    for previous, token, following in zip(tokens, tokens[1:], [*tokens[2:], None], strict=False):
        name = column_names.get(token.text.lower())
        is_alone = previous.token_type in _BEFORE_A_COLUMN and (following and following.token_type) in _AFTER_A_COLUMN
        if name and is_alone and sql[token.start].isalpha() and _is_reserved(name, view):
            yield Edit(token.start, token.end + 1, make_identifier(name, dialect).sql(dialect.name), reason)


def correct_letter_case(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each table or alias that differs only in case from its real name, where that matters."""
    dialect = view.warehouse.dialect
    if not dialect.has_case_sensitive_tables:
        return
    tree = view.warehouse.parse(sql)
    corrections: list[tuple[exp.Expr, str]] = []
    for reference in find_table_references(tree):
        if table := view.lookup_table(reference.db, reference.name):
            corrections.append((reference.this, table.name))
    for scope in list_scopes(tree):
        aliases = {alias.lower(): alias for alias in scope.selected_sources}
        for column in scope.columns:
            if alias := aliases.get(column.table.lower()):
                corrections.append((column.args["table"], alias))
    for typed, name in corrections:
        if typed.name != name and typed.name.lower() == name.lower() and "start" in typed.meta:
            end = typed.meta["end"] + 1
            start = sql.rindex(typed.name, typed.meta["start"], end + 1)
            yield Edit(start, start + len(name), name, f"letter case matters in a table's name on {dialect.title}")


def _requote_all_names(sql: str, tokens: list[Token], view: View) -> Edit:
    """Requote a query whose table is in double quotes. All else in them is a name too, except a compared value."""
    dialect = view.warehouse.dialect
    requoted = sql
    for position in reversed(range(1, len(tokens))):
        token = tokens[position]
        if _is_in_double_quotes(token, sql) and not _is_compared_value(position, tokens):
            name = make_identifier(token.text, dialect).sql(dialect.name)
            requoted = requoted[: token.start] + name + requoted[token.end + 1 :]
    return Edit(0, len(sql), requoted, f"{dialect.title} reads those as text", "No double quotes around names")


def _is_in_double_quotes(token: Token, sql: str) -> bool:
    return token.token_type == TokenType.STRING and sql[token.start] == '"'


def _is_compared_value(position: int, tokens: list[Token]) -> bool:
    """Return whether a token follows `name =`, where the name is in no quotes, as in `status = "paid"`."""
    name, operator = tokens[max(position - 2, 0)], tokens[position - 1]
    is_qualifier = any(token.token_type == TokenType.DOT for token in tokens[position + 1 : position + 2])
    return name.token_type == TokenType.VAR and operator.token_type in _COMPARISONS and not is_qualifier


def _is_reserved(name: str, view: View) -> bool:
    """Return whether a name needs quotes in any letter case."""
    dialect = view.warehouse.dialect
    return dialect.needs_quotes(name.lower()) and dialect.needs_quotes(name.upper())
