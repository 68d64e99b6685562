"""Another engine's function call, in this engine's spelling."""

from collections.abc import Collection

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from data import guard
from data.errors import QueryError
from data.parsing import parse

_OTHERS = ("postgres", "mysql", "tsql", "snowflake", "bigquery", "duckdb", "sqlite")
_PARTS: dict[type[exp.Expr], str] = {exp.Year: "%Y", exp.Month: "%m", exp.Day: "%d"}
# Engines differ on these in their arguments' order, or in what NULLs and part units give.
_UNSETTLED = (exp.DateDiff, exp.TimestampDiff, exp.DateAdd, exp.Concat, exp.Greatest, exp.Least)


def translated(call: str, dialect: str, known: Collection[str]) -> str | None:
    """Only if every dialect that knows the function means the same by it."""
    spellings = set()
    for other in _OTHERS:
        try:
            tree = parse(call, other)
            if isinstance(tree, exp.Anonymous):
                continue
            if isinstance(tree, _UNSETTLED):
                return None
            text = _for(tree, dialect).sql(dialect, unsupported_level=ErrorLevel.RAISE)
            faults = guard.faults(parse(text, dialect), text, known)
        except (QueryError, SqlglotError):
            continue
        if not any(call.lower().startswith(str(fault).split("`")[1].lower()) for fault in faults if "`" in str(fault)):
            spellings.add(text)
    return min(spellings, key=len) if len({_bare(text, dialect) for text in spellings}) == 1 else None


def _for(tree: exp.Expr, dialect: str) -> exp.Expr:
    """sqlglot has no SQLite spelling for the parts of a date."""
    if dialect != "sqlite" or type(tree) not in _PARTS:
        return tree
    value = tree.this.this if isinstance(tree.this, exp.TsOrDsToDate) else tree.this
    return exp.cast(exp.Anonymous(this="strftime", expressions=[exp.convert(_PARTS[type(tree)]), value]), "int")


def _bare(text: str, dialect: str) -> str:
    """Some dialects add a cast that changes nothing."""
    tree: exp.Expr = parse(text, dialect).transform(
        lambda it: it.this if isinstance(it, exp.Cast) and it.parent else it
    )
    return tree.sql()
