"""What each column really holds: its kind, how full and varied it is, and its range."""

from sqlglot import exp

from data.catalog import Column
from data.dialects import Dialect
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.schema.pii import is_personal
from kg.schema.tables import ColumnProfile, KnownTable, classify_column
from kg.text.tokens import split_words

COLUMNS_AT_ONCE = 40
_TIME_WORDS = {"date", "at", "on", "time", "timestamp", "ts", "day", "created", "updated"}


def profile(table: KnownTable, probes: Probes) -> None:
    """Fill in `rows` and `profiles`, as far as the budget and the table allow."""
    counted = probes.run(probes.select(table, exp.Count(this=exp.Star())))
    if not counted:
        return
    table.rows = int(str(counted.rows[0][0]))
    if table.primary_key and not probes.is_unique(table, table.primary_key):
        table.primary_key = []  # Some engines take a declared key on trust.
    columns = [column for column in table.columns if classify_column(column) != "other"] if table.rows else []
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        asked = {
            column.name: _questions(table, column, probes.dialect)
            for column in columns[start : start + COLUMNS_AT_ONCE]
        }
        result = probes.run(probes.select(table, *(it for questions in asked.values() for it in questions.values())))
        cells = iter(result.rows[0] if result else [])
        for column in columns[start : start + COLUMNS_AT_ONCE] if result else []:
            found = {name: next(cells) for name in asked[column.name]}
            kind = classify_column(column)
            if found.get("misfits"):
                kind = "text" if kind == "text" else "other"
            elif kind == "text" and "misfits" in found and found["filled"]:
                kind = "time"
            has_span = kind in ("time", "number") and found["filled"] and "low" in found
            span = [str(found[end])[: 10 if kind == "time" else None] for end in ("low", "high")] if has_span else []
            table.profiles[column.name] = ColumnProfile(
                kind, int(str(found["filled"])), int(str(found["distinct"])), span
            )


def _questions(table: KnownTable, column: Column, dialect: Dialect) -> dict[str, exp.Expr]:
    value, kind = make_column_ref(column.name, dialect), classify_column(column)
    if dialect.has_dynamic_typing and kind == "text" and _TIME_WORDS.intersection(split_words(column.name)):
        kind = "time"  # If every value bears it out.
    asked: dict[str, exp.Expr] = {
        "filled": exp.Count(this=value.copy()),
        "distinct": exp.Count(this=exp.Distinct(expressions=[value.copy()])),
    }
    if kind in ("time", "number") and not is_personal(table, column):
        asked |= {"low": exp.Min(this=value.copy()), "high": exp.Max(this=value.copy())}
    if dialect.has_dynamic_typing and kind in ("time", "number"):
        asked["misfits"] = exp.Sum(this=dialect.build_type_mismatch_test(value, kind))
    return asked
