"""Keep DuckDB's planner from copying CTEs without bound.

Under a LIMIT or NOT MATERIALIZED, the planner copies a CTE into each place that reads it. A chain of CTEs that each
read the one before twice then doubles at every step, and neither the memory limit nor an interrupt stops the planner.
Turning the inlining off is no cure: that holds for every query, and makes filters on ordinary CTEs far slower.
"""

import math
from collections import Counter

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects import Dialect
from data.sql.parsing import parse, tokenize

MAX_COPIES = 64


def materialize_repeated_ctes(sql: str, dialect: Dialect) -> str:
    """Mark the CTEs that are read more than once as MATERIALIZED, if inlining them could make too many copies."""
    if "with" not in sql.lower():
        return sql
    tree = parse(sql, dialect)
    reads = Counter(table.name.lower() for table in tree.find_all(exp.Table) if not table.db)
    repeated = [cte for cte in tree.find_all(exp.CTE) if reads[cte.alias.lower()] > 1]
    if math.prod(reads[cte.alias.lower()] for cte in repeated) <= MAX_COPIES:
        return sql

    tokens = tokenize(sql, dialect)
    name_positions = [cte.args["alias"].this.meta["start"] for cte in repeated]
    for position in sorted(name_positions, reverse=True):
        as_keyword = _find_next(tokens, TokenType.ALIAS, position)
        opening_bracket = _find_next(tokens, TokenType.L_PAREN, as_keyword.end)
        sql = f"{sql[: as_keyword.end + 1]} MATERIALIZED {sql[opening_bracket.start :]}"
    return sql


def _find_next(tokens: list[Token], kind: TokenType, position: int) -> Token:
    return next(token for token in tokens if token.token_type == kind and token.start > position)
