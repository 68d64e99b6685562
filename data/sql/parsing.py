"""Parse SQL text into sqlglot trees, within size limits that keep parsing fast."""

import logging

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.errors import QueryError

ROW_ID_NAMES = ("rowid", "oid", "_rowid_")
"""Pseudo-columns that a table may have although the catalog does not list them."""
MAX_CHARACTERS = 100_000
MAX_TOKENS = 10_000
MAX_NESTING = 30
MAX_JOINS_WITHOUT_CONDITION = 8
"""Each consecutive join without ON or USING doubles sqlglot's parsing time."""
_ERROR_CONTEXT_CHARACTERS = 25

# sqlglot logs a warning for each statement that it cannot model. The guard reports those itself.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


def tokenize(sql: str, dialect: Dialect) -> list[Token]:
    """Split SQL into tokens. Raises `QueryError` if it is too long or malformed."""
    return _tokenize(sql, dialect.name)


def parse(sql: str, dialect: Dialect) -> exp.Expr:
    """Parse exactly one statement. Raises `QueryError` for none, several, a syntax error or an oversized query."""
    tokens = tokenize(sql, dialect)
    _check_complexity(tokens)
    dialect.check_tokens(sql, tokens)
    try:
        trees = sqlglot.Dialect.get_or_raise(dialect.name).parser().parse(tokens, sql)
    except Exception as error:  # On malformed input, sqlglot raises more than its own error types.
        if isinstance(error.__cause__ or error, RecursionError):
            raise _too_complex_error("is nested too deeply") from error
        raise QueryError(_describe_syntax_error(error), "syntax") from error
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if not statements:
        raise QueryError("There is no query here. Send one SELECT statement.", "empty")
    if len(statements) > 1:
        raise QueryError(f"There are {len(statements)} statements here. Send one at a time.", "not_read_only")
    return statements[0]


def list_scopes(tree: exp.Expr) -> list[Scope]:
    """Return the scope of every SELECT, innermost first."""
    try:
        scopes = traverse_scope(tree)
        for scope in scopes:
            _ = scope.selected_sources  # It is computed lazily, and can raise.
    except (SqlglotError, RecursionError) as error:
        raise QueryError(f"The query's structure cannot be read: {error}", "syntax") from error
    return scopes


def find_table_references(tree: exp.Expr) -> list[exp.Table]:
    """Return the references to stored tables in a query, leaving out CTEs and table functions.

    The name in `x IN name` is included, as a new node without a parent: SQLite reads it as a table, although DuckDB
    reads it as a list column. So is the view in `SEMANTIC_VIEW(…)`.
    """
    tables = [table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
    for membership in tree.find_all(exp.In):
        field = membership.args.get("field")
        if isinstance(field, exp.Column) and not _is_visible_cte(field.name, field):
            schema = exp.to_identifier(field.table) if field.table else None
            tables.append(exp.Table(this=field.this.copy(), db=schema))
    return [
        table for table in tables if table.db or is_in_semantic_view(table) or not _is_visible_cte(table.name, table)
    ]


def is_in_semantic_view(node: exp.Expr) -> bool:
    """Return whether a name is that of the view in `SEMANTIC_VIEW(…)`, or of one of its metrics or dimensions.

    The catalog lists none of these, so only the engine can tell whether they exist.
    """
    return isinstance(node.find_ancestor(exp.SemanticView, exp.Query), exp.SemanticView)


def _tokenize(sql: str, dialect_name: str) -> list[Token]:
    if len(sql) > MAX_CHARACTERS:
        raise _too_complex_error(f"is longer than {MAX_CHARACTERS:,} characters")
    try:
        sql.encode()
        return sqlglot.Dialect.get_or_raise(dialect_name).tokenize(sql)
    except UnicodeEncodeError as error:
        raise QueryError("The query contains bytes that are not text. Save it as UTF-8.", "syntax") from error
    except SqlglotError as error:
        raise QueryError("The query has a quote or comment that is never closed.", "syntax") from error


def _is_visible_cte(name: str, reference: exp.Expr) -> bool:
    """Return whether a CTE of this name is visible from `reference`. Within a WITH, only earlier CTEs are."""
    node = reference
    while parent := node.parent:
        visible: list[exp.Expr] = []
        with_clause = parent.args.get("with_")
        if isinstance(parent, exp.With) and isinstance(node, exp.CTE):
            visible = parent.expressions[: node.index or 0]
            if parent.args.get("recursive") and _is_in_recursive_branch(reference, node.this.unnest()):
                visible.append(node)
        elif with_clause and with_clause is not node:
            visible = with_clause.expressions
        if any(cte.alias.lower() == name.lower() for cte in visible):
            return True
        node = parent
    return False


def _is_in_recursive_branch(reference: exp.Expr, cte_body: exp.Expr) -> bool:
    """Return whether `reference` is in the last branch of a CTE's UNION, the only one that may refer to the CTE."""
    return isinstance(cte_body, exp.Union) and any(node is reference for node in cte_body.expression.walk())


def _check_complexity(tokens: list[Token]) -> None:
    """Raise `QueryError` for a query that would take too long to parse."""
    if len(tokens) > MAX_TOKENS:
        raise _too_complex_error(f"has more than {MAX_TOKENS:,} words and symbols")
    open_joins = [0]  # For each open bracket, the joins that have no condition yet.
    previous_kind = None
    for token in tokens:
        kind = token.token_type
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET):
            open_joins.append(0)
        elif kind in (TokenType.R_PAREN, TokenType.R_BRACKET) and len(open_joins) > 1:
            open_joins.pop()
        elif kind == TokenType.JOIN and previous_kind != TokenType.CROSS:
            open_joins[-1] += 1
        elif kind in (TokenType.ON, TokenType.USING):
            open_joins[-1] = max(0, open_joins[-1] - 1)
        elif kind == TokenType.SELECT:
            open_joins[-1] = 0
        if len(open_joins) > MAX_NESTING:
            raise _too_complex_error(f"nests brackets more than {MAX_NESTING} deep")
        if sum(open_joins) > MAX_JOINS_WITHOUT_CONDITION:
            raise _too_complex_error(f"has more than {MAX_JOINS_WITHOUT_CONDITION} joins without a condition")
        previous_kind = kind


def _too_complex_error(reason: str) -> QueryError:
    return QueryError(f"The query {reason}. Split it into smaller ones.", "too_complex")


def _describe_syntax_error(error: Exception) -> str:
    if not isinstance(error, ParseError) or not error.errors:
        return "The query has a syntax error."
    first = error.errors[0]
    excerpt = f"{first['start_context'][-_ERROR_CONTEXT_CHARACTERS:]}{first['highlight']}".strip()
    return f"Syntax error at line {first['line']}, column {first['col']}, near `{excerpt}`."
