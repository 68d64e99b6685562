"""The read-only guard: it passes what it knows to be a pure read, and nothing else."""

from collections.abc import Collection, Iterator

from rapidfuzz import fuzz, process
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.errors import QueryError

_READS = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Pivot)
_SHOWS = (TokenType.SHOW, TokenType.DESC, TokenType.DESCRIBE, TokenType.SUMMARIZE)

# Spelled like calls, but part of the grammar, so no engine lists them among its functions.
SYNTAX_FUNCTIONS = frozenset(
    {"all", "any", "array", "coalesce", "columns", "cube", "grouping", "grouping_id", "ifnull", "list", "map"}
    | {"date", "nullif", "percentile_cont", "percentile_disc", "rollup", "row", "some", "try", "unpack"}
)


def require_read_only(tree: exp.Expr) -> None:
    """Refuse a statement unless it, and every statement inside it, only selects."""
    bodies = [node.this for node in tree.find_all(exp.CTE, exp.Subquery, exp.Exists)]
    if not isinstance(tree, _READS) or not all(isinstance(body, (*_READS, exp.Table)) for body in bodies):
        raise not_read_only_error("this is not a plain SELECT")
    if any(clause.args.get("udfs") for clause in tree.find_all(exp.With)):
        raise not_read_only_error("this query defines a function")
    for select in tree.find_all(exp.Select, exp.SetOperation):
        if select.args.get("into"):
            raise not_read_only_error("SELECT INTO creates a table")
        if select.args.get("locks"):
            raise not_read_only_error("this query locks rows")


def find_violations(tree: exp.Expr, sql: str, functions: Collection[str]) -> Iterator[QueryError]:
    """What else keeps a SELECT from running: calls outside `functions`, files and parameters."""
    for node in tree.walk():
        if isinstance(node, exp.Func):
            name = node.name if isinstance(node, exp.Anonymous) else _as_typed(node, sql).strip('"`[]')
            if name and name.lower() not in functions:
                near = process.extractOne(name.lower(), list(functions), scorer=fuzz.ratio, score_cutoff=80)
                advice = f"Did you mean `{near[0]}`? If not," if near else "Check the spelling, or"
                yield QueryError(
                    f"`{name}` is not a function known to be read-only on this warehouse. {advice} name it in "
                    "ASKWELL_ALLOWED_FUNCTIONS if it is safe.",
                    "unknown_function",
                )
        elif isinstance(node, exp.Table) and node.this and _names_file(_as_typed(node.this, sql)):
            yield not_read_only_error("this query reads a file")
        elif isinstance(node, exp.Placeholder | exp.Parameter):
            yield QueryError("The query has a parameter. Write its value into the SQL.", "parameter")


def refuse_short_forms(tokens: list[Token], dialect: Dialect) -> None:
    """In brackets, sqlglot takes these statements for a column and its alias, so their table would go unchecked."""
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_name = before.token_type in (TokenType.DOT, TokenType.ALIAS)
        is_table = token.token_type == TokenType.TABLE and not is_name and after.token_type != TokenType.L_PAREN
        if is_table or (
            dialect.allows_show_as_subquery and before.token_type == TokenType.L_PAREN and token.token_type in _SHOWS
        ):
            raise QueryError(
                f"askwell cannot check the short form {token.text.upper()} name. Write SELECT * FROM name.", "syntax"
            )


def _as_typed(node: exp.Expr, sql: str) -> str:
    """A node's first word as it stands in the text. Operators and keyword forms have none."""
    return sql[node.meta["start"] : node.meta["end"] + 1] if "start" in node.meta else ""


def _names_file(name: str) -> bool:
    return name.startswith("'") and any(mark in name for mark in "./")


def not_read_only_error(reason: str) -> QueryError:
    return QueryError(f"askwell only reads the warehouse, and {reason}. Send one SELECT.", "not_read_only")
