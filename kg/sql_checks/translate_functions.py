"""Another engine's function call, in this engine's spelling."""

from collections.abc import Collection

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from data.dialects import Dialect
from data.errors import QueryError
from data.sql import guard
from data.sql.parsing import parse, parse_foreign

_OTHERS = ("postgres", "mysql", "tsql", "snowflake", "bigquery", "duckdb", "sqlite")
# Engines differ on these in their arguments' order, or in what NULLs and part units give.
_UNSETTLED = (exp.DateDiff, exp.TimestampDiff, exp.DateAdd, exp.Concat, exp.Greatest, exp.Least)


def translate_call(call: str, dialect: Dialect, known: Collection[str]) -> str | None:
    """Only if every dialect that knows the function means the same by it."""
    spellings = set()
    for other in _OTHERS:
        try:
            tree = parse_foreign(call, other)
            if isinstance(tree, exp.Anonymous):
                continue
            if isinstance(tree, _UNSETTLED):
                return None
            text = dialect.adapt_foreign_call(tree).sql(dialect.name, unsupported_level=ErrorLevel.RAISE)
            faults = guard.find_violations(parse(text, dialect), text, known)
        except (QueryError, SqlglotError):
            continue
        if not any(call.lower().startswith(str(fault).split("`")[1].lower()) for fault in faults if "`" in str(fault)):
            spellings.add(text)
    return min(spellings, key=len) if len({_bare(text, dialect) for text in spellings}) == 1 else None


def _bare(text: str, dialect: Dialect) -> str:
    """Some dialects add a cast that changes nothing."""
    tree: exp.Expr = parse(text, dialect).transform(
        lambda it: it.this if isinstance(it, exp.Cast) and it.parent else it
    )
    return tree.sql()
