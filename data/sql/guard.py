"""The read-only guard. It lets through only what it knows to be a pure read."""

from collections.abc import Collection, Iterator

from rapidfuzz import fuzz, process
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.errors import QueryError, not_read_only_error

SYNTAX_FUNCTIONS = frozenset(
    {"all", "any", "array", "coalesce", "columns", "cube", "grouping", "grouping_id", "ifnull", "list", "map"}
    | {"date", "nullif", "percentile_cont", "percentile_disc", "rollup", "row", "some", "try", "unpack"}
)
"""Names that are written like calls but belong to the grammar, so that no engine lists them among its functions."""

_READ_STATEMENTS = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Pivot)
_SHOW_TOKENS = (TokenType.SHOW, TokenType.DESC, TokenType.DESCRIBE, TokenType.SUMMARIZE)
_MIN_SUGGESTION_SCORE = 80
"""How similar, out of 100, an allowed function's name must be to an unknown one to be suggested."""


def require_read_only(tree: exp.Expr) -> None:
    """Raise `QueryError` unless the statement, and every statement inside it, only selects."""
    nested = [node.this for node in tree.find_all(exp.CTE, exp.Subquery, exp.Exists)]
    nested_only_read = all(isinstance(statement, (*_READ_STATEMENTS, exp.Table)) for statement in nested)
    if not isinstance(tree, _READ_STATEMENTS) or not nested_only_read:
        raise not_read_only_error("this is not a plain SELECT")
    if any(clause.args.get("udfs") for clause in tree.find_all(exp.With)):
        raise not_read_only_error("this query defines a function")
    for select in tree.find_all(exp.Select, exp.SetOperation):
        if select.args.get("into"):
            raise not_read_only_error("SELECT INTO creates a table")
        if select.args.get("locks"):
            raise not_read_only_error("this query locks rows")


def find_violations(tree: exp.Expr, sql: str, allowed_functions: Collection[str]) -> Iterator[QueryError]:
    """Yield an error for each unknown function, file and parameter in a SELECT. `tree` must be parsed from `sql`."""
    for node in tree.walk():
        if isinstance(node, exp.Func):
            name = node.name if isinstance(node, exp.Anonymous) else _get_source_word(node, sql).strip('"`[]')
            if name and name.lower() not in allowed_functions:
                yield _unknown_function_error(name, allowed_functions)
        elif isinstance(node, exp.Table) and node.this and _is_file_path(_get_source_word(node.this, sql)):
            yield not_read_only_error("this query reads a file")
        elif isinstance(node, exp.Placeholder | exp.Parameter):
            yield QueryError("The query has a parameter. Write its value into the SQL.", "parameter")


def refuse_short_forms(tokens: list[Token], dialect: Dialect) -> None:
    """Raise `QueryError` for `TABLE name`, and for `(SHOW name)` and the like where the engine accepts them.

    In brackets, sqlglot parses these statements as a column with an alias, so their table would go unchecked.
    """
    for previous, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_table_statement = (
            token.token_type == TokenType.TABLE
            and previous.token_type not in (TokenType.DOT, TokenType.ALIAS)  # After these, it is only a name.
            and following.token_type != TokenType.L_PAREN
        )
        is_show_subquery = (
            dialect.allows_show_as_subquery
            and previous.token_type == TokenType.L_PAREN
            and token.token_type in _SHOW_TOKENS
        )
        if is_table_statement or is_show_subquery:
            raise QueryError(
                f"askwell cannot check the short form {token.text.upper()} name. Write SELECT * FROM name.", "syntax"
            )


def _unknown_function_error(name: str, allowed_functions: Collection[str]) -> QueryError:
    closest = process.extractOne(
        name.lower(), list(allowed_functions), scorer=fuzz.ratio, score_cutoff=_MIN_SUGGESTION_SCORE
    )
    advice = f"Did you mean `{closest[0]}`? If not," if closest else "Check the spelling, or"
    return QueryError(
        f"`{name}` is not a function known to be read-only on this warehouse. {advice} add it to "
        "ASKWELL_ALLOWED_FUNCTIONS if it is safe.",
        "unknown_function",
    )


def _get_source_word(node: exp.Expr, sql: str) -> str:
    """Return a node's first word as it is written in `sql`. It is empty for operators and keyword forms."""
    if "start" not in node.meta:
        return ""
    return sql[node.meta["start"] : node.meta["end"] + 1]


def _is_file_path(word: str) -> bool:
    return word.startswith("'") and ("." in word or "/" in word)
