"""SQL text to sqlglot trees, within limits that keep parsing quick."""

import logging

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.errors import QueryError

ROW_ID_NAMES = ("rowid", "oid", "_rowid_")
MAX_CHARACTERS = 100_000
MAX_TOKENS = 10_000
MAX_NESTING = 30
MAX_LOOSE_JOINS = 8
"""Joins in a row without ON or USING: each one doubles sqlglot's parsing time."""

# sqlglot logs each statement that it cannot model; the guard reports those itself.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def tokenize(sql: str, dialect: Dialect) -> list[Token]:
    return _tokenize(sql, dialect.name)


def _tokenize(sql: str, dialect_name: str) -> list[Token]:
    if len(sql) > MAX_CHARACTERS:
        raise _too_large(f"is longer than {MAX_CHARACTERS:,} characters")
    try:
        sql.encode()
        return sqlglot.Dialect.get_or_raise(dialect_name).tokenize(sql)
    except UnicodeEncodeError as error:
        raise QueryError("The query holds bytes that are not text. Save it as UTF-8.", "syntax") from error
    except SqlglotError as error:
        raise QueryError("The query has a quote or comment that is never closed.", "syntax") from error


def parse(sql: str, dialect: Dialect) -> exp.Expr:
    """The tree of the one statement in `sql`."""
    return parse_foreign(sql, dialect.name)


def parse_foreign(sql: str, dialect_name: str) -> exp.Expr:
    """Parse one statement in any dialect that sqlglot knows, whether or not askwell supports the engine."""
    tokens = _tokenize(sql, dialect_name)
    _check_size(tokens)
    try:
        parsed = sqlglot.Dialect.get_or_raise(dialect_name).parser().parse(tokens, sql)
    except Exception as error:  # On malformed input sqlglot raises more than its own errors.
        if isinstance(error.__cause__ or error, RecursionError):
            raise _too_large("is nested too deeply") from error
        raise QueryError(_describe(error), "syntax") from error
    statements = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
    if not statements:
        raise QueryError("There is no query here. Send one SELECT statement.", "empty")
    if len(statements) > 1:
        raise QueryError(f"There are {len(statements)} statements here. Send one at a time.", "not_read_only")
    return statements[0]


def list_scopes(tree: exp.Expr) -> list[Scope]:
    """Every SELECT's scope, innermost first."""
    try:
        scopes = traverse_scope(tree)
        for scope in scopes:
            _ = scope.selected_sources
    except (SqlglotError, RecursionError) as error:
        raise QueryError(f"The query's structure cannot be read: {error}", "syntax") from error
    return scopes


def find_table_references(tree: exp.Expr) -> list[exp.Table]:
    """The stored tables that a query reads: no CTEs and no table functions."""
    tables = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    for membership in tree.find_all(exp.In):
        # SQLite reads `x IN name` as a table; DuckDB reads it as a list column.
        name = membership.args.get("field")
        if isinstance(name, exp.Column) and not _is_cte(name.name, name):
            tables.append(exp.Table(this=name.this.copy(), db=name.table and exp.to_identifier(name.table)))
    return [table for table in tables if table.db or not _is_cte(table.name, table)]


def _is_cte(name: str, place: exp.Expr) -> bool:
    """Whether a CTE of this name is visible at `place`. Within a WITH, only earlier CTEs are."""
    node: exp.Expr | None = place
    while node and (parent := node.parent):
        visible: list[exp.Expr] = []
        if isinstance(parent, exp.With) and isinstance(node, exp.CTE):
            recurs = parent.args.get("recursive") and _in_last_branch(place, node.this.unnest())
            visible = parent.expressions[: (node.index or 0) + bool(recurs)]
        elif (clause := parent.args.get("with_")) and clause is not node:
            visible = clause.expressions
        if any(cte.alias.lower() == name.lower() for cte in visible):
            return True
        node = parent
    return False


def _in_last_branch(place: exp.Expr, body: exp.Expr) -> bool:
    return isinstance(body, exp.Union) and any(node is place for node in body.expression.walk())


def _check_size(tokens: list[Token]) -> None:
    if len(tokens) > MAX_TOKENS:
        raise _too_large(f"has more than {MAX_TOKENS:,} words and signs")
    loose = [0]  # Joins still waiting for a condition, per open bracket.
    for before, token in zip([None, *tokens], tokens, strict=False):
        kind = token.token_type
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET):
            loose.append(0)
        elif kind in (TokenType.R_PAREN, TokenType.R_BRACKET) and len(loose) > 1:
            loose.pop()
        elif kind == TokenType.JOIN and not (before and before.token_type == TokenType.CROSS):
            loose[-1] += 1
        elif kind in (TokenType.ON, TokenType.USING):
            loose[-1] = max(0, loose[-1] - 1)
        elif kind == TokenType.SELECT:
            loose[-1] = 0
        if len(loose) > MAX_NESTING:
            raise _too_large(f"nests brackets more than {MAX_NESTING} deep")
        if sum(loose) > MAX_LOOSE_JOINS:
            raise _too_large(f"has more than {MAX_LOOSE_JOINS} joins without a condition")


def _too_large(reason: str) -> QueryError:
    return QueryError(f"The query {reason}. Split it into smaller ones.", "too_complex")


def _describe(error: Exception) -> str:
    if not isinstance(error, ParseError) or not error.errors:
        return "The query has a syntax error."
    fault = error.errors[0]
    near = f"{fault['start_context'][-25:]}{fault['highlight']}".strip()
    return f"Syntax error at line {fault['line']}, column {fault['col']}, near `{near}`."
