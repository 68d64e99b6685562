"""Translate a call of another engine's function into the warehouse's own SQL.

sqlglot does the translating, but only for the functions listed here. What it makes of other functions changes from one
release to the next, and often runs but gives a different result: TRY_CAST becomes a CAST that turns text into 0.
"""

from collections.abc import Collection, Container
from itertools import pairwise

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.parsing import parse, parse_foreign, tokenize

_FOREIGN_DIALECTS = ("postgres", "mysql", "tsql", "snowflake", "bigquery", "duckdb", "sqlite")
"""sqlglot's names for the dialects that a call may be written in."""
_KEYWORD_FUNCTIONS = ("cast", "extract", "trim")
"""These are part of SQL's grammar, so an engine may not list them among its functions."""

# Before adding a function, check that its translation gives the same result, also for NULLs, and that it is a single
# operand, which needs no brackets. Engines disagree about DATEDIFF, DATEADD, CONCAT, GREATEST and LEAST, for example:
# in the order of the arguments, or in what NULLs and partial units give.
TRANSLATABLE_FUNCTIONS: dict[str, Container[int]] = {
    # Conditions and NULLs
    "decode": range(3, 100),
    "div0": [2],
    "if": [3],
    "iff": [3],
    "iif": [3],
    "nullifzero": [1],
    "nvl": [2],
    "nvl2": [3],
    "safe_divide": [2],
    "zeroifnull": [1],
    # Text
    "btrim": [1, 2],
    "char_length": [1],
    "character_length": [1],
    "charindex": [2],
    "chr": [1],
    "editdistance": [2],
    "ends_with": [2],
    "endswith": [2],
    "instr": [2],
    "lcase": [1],
    "len": [1],
    "locate": [2],
    "position": [1],  # As in position('a' IN name).
    "starts_with": [2],
    "startswith": [2],
    "strpos": [2],
    "ucase": [1],
    # Dates and times
    "curdate": [0],
    "date_format": [2],
    "day": [1],
    "eomonth": [1],
    "format_date": [2],
    "from_unixtime": [1],
    "getdate": [0],
    "month": [1],
    "now": [0],
    "parse_date": [2],
    "str_to_date": [2],
    "strftime": [2],
    "strptime": [2],
    "sysdate": [0],
    "sysdatetime": [0],
    "timestamp_trunc": [2],
    "to_date": [1, 2],
    "today": [0],
    "year": [1],
    # Numbers and conversions
    "square": [1],
    "to_char": [1, 2],
    "to_double": [1],
    "to_number": [1],
    "to_varchar": [1],
    "try_to_number": [1],
    # Aggregates
    "any_value": [1],
    "bool_and": [1],
    "bool_or": [1],
    "booland_agg": [1],
    "boolor_agg": [1],
    "count_big": [1],
    "count_if": [1],
    "countif": [1],
    "group_concat": [1, 2],
    "listagg": [2],  # Without a separator, engines use different ones.
    "logical_and": [1],
    "logical_or": [1],
    "median": [1],
    "stdev": [1],
    "string_agg": [2],
}
"""Each function that is translated, with the numbers of arguments that it may have."""


def translate_call(call: str, dialect: Dialect, known_functions: Collection[str]) -> str | None:
    """Return a function call in the warehouse's SQL, or None if there is no certain translation.

    It is certain only if every dialect that has the function means the same by it. A call that has another unknown
    function among its arguments is not translated until that one has been repaired.
    """
    tokens = tokenize(call, dialect)
    name = tokens[0].text.lower()
    if _count_arguments(tokens) not in TRANSLATABLE_FUNCTIONS.get(name, []):
        return None
    for inner_name in _list_called_functions(tokens[1:]):
        if inner_name not in known_functions and inner_name not in _KEYWORD_FUNCTIONS:
            return None

    translations = set()
    for source_dialect in _FOREIGN_DIALECTS:
        translation = _translate_from(source_dialect, call, dialect)
        # sqlglot leaves a call as it is if the target has no equivalent.
        if translation and name not in _list_called_functions(tokenize(translation, dialect)):
            translations.add(translation)
    meanings = {_strip_inner_casts(translation, dialect) for translation in translations}
    if len(meanings) != 1:
        return None
    return min(sorted(translations), key=len)


def _translate_from(source_dialect: str, call: str, target: Dialect) -> str | None:
    """Read a call as one dialect's, and write it for the target. Return None if either cannot express it."""
    try:
        tree = parse_foreign(call, source_dialect)
        if isinstance(tree, exp.Anonymous):
            return None
        translation = target.adapt_foreign_call(tree).sql(target.name, unsupported_level=ErrorLevel.RAISE)
        parse(translation, target)  # sqlglot can write SQL that it cannot read back.
    except (QueryError, SqlglotError):
        return None
    return translation


def _count_arguments(call_tokens: list[Token]) -> int:
    _name, _opening, *inner_tokens, _closing = call_tokens
    if not inner_tokens:
        return 0
    count = 1
    depth = 0
    for token in inner_tokens:
        if token.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
            depth += 1
        elif token.token_type in (TokenType.R_PAREN, TokenType.R_BRACKET):
            depth -= 1
        elif token.token_type == TokenType.COMMA and depth == 0:
            count += 1
    return count


def _list_called_functions(tokens: list[Token]) -> list[str]:
    """Return the lower-case names of the functions that these tokens call."""
    return [
        token.text.lower()
        for token, following in pairwise(tokens)
        if token.token_type == TokenType.VAR and following.token_type == TokenType.L_PAREN
    ]


def _strip_inner_casts(sql: str, dialect: Dialect) -> str:
    """Return a call without the casts inside it, because some dialects add a cast that changes nothing."""

    def unwrap(node: exp.Expr) -> exp.Expr:
        is_inner_cast = isinstance(node, exp.Cast) and node.parent
        return node.this if is_inner_cast else node

    tree: exp.Expr = parse(sql, dialect).transform(unwrap)
    return tree.sql()
