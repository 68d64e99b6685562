"""What a table's name and columns suggest about its rows."""

from kg.schema.tables import KnownTable, classify_column
from kg.text.tokens import name_to_phrase, slugify

_PREFIXES = {"dim", "fct", "fact", "stg", "raw", "tbl", "mart"}
# A column with one of these words marks rows that the team probably leaves out.
_ROW_MARKS = {"deleted", "test", "archived", "void", "voided", "duplicate", "latest", "snapshot"}
_TALLY_WORDS = {"num", "n", "total", "count", "new", "number", "of"}
_PERIOD_WORDS = {"day", "week", "month", "quarter", "year", "period"}
_HISTORY_COLUMNS = {"is_current", "valid_to", "valid_from", "dbt_valid_to", "effective_to"}


def infer_row_noun(table: KnownTable) -> tuple[str, ...]:
    """What one row is called: `dim_customers` holds a customer."""
    name = name_to_phrase(table.name)
    return name[1:] if len(name) > 1 and name[0] in _PREFIXES else name


def find_aggregation_risk(table: KnownTable) -> str | None:
    """Why a plain count or sum of all the table's rows may not be what people mean."""
    if table.deprecated:
        return f"`{table.label}` is deprecated"
    if table.rows is None or table.shards:
        return f"`{table.label}` {'is one of several shards' if table.shards else 'was not profiled'}"
    for column in table.columns:
        name = name_to_phrase(column.name)
        marks_rows = _ROW_MARKS.intersection(name) and _ROW_MARKS.union(
            ("is", "at", "flag", "date", "fivetran")
        ) >= set(name)
        if marks_rows or slugify(column.name) in _HISTORY_COLUMNS:
            return f"`{table.label}.{column.name}` suggests that some rows should not count"
    return _doubt_about_grain(table)


def _doubt_about_grain(table: KnownTable) -> str | None:
    """Why a row may not be one of the things that the table is named for."""
    kinds = {
        column.name: table.profiles[column.name].kind if column.name in table.profiles else classify_column(column)
        for column in table.columns
    }
    noun, own_id, first = infer_row_noun(table), _own_id(table), table.columns[0].name
    for name in (name for name, kind in kinds.items() if kind == "number"):
        said = tuple(word for word in name_to_phrase(name) if word not in _TALLY_WORDS)
        if name_to_phrase(name) == ("count",) or (
            said and said == noun[-len(said) :] and name not in table.primary_key
        ):
            return f"`{table.label}.{name}` suggests that a row stands for many"
    if table.rows == 0 or (len(table.primary_key) == 1 and own_id in (None, *table.primary_key)):
        return None
    if own_id:
        return None if table.is_unique(own_id) else f"`{table.label}.{own_id}` is not known to be unique"
    is_dated = any(
        kinds.get(name) == "time" or _PERIOD_WORDS & set(name_to_phrase(name)) for name in table.primary_key or kinds
    )
    has_key = table.is_unique(first, filled=True) and kinds[first] != "time"
    return f"`{table.label}` may hold the same thing once for each period" if is_dated and not has_key else None


def _own_id(table: KnownTable) -> str | None:
    return next(
        (
            it.name
            for wanted in (("id",), (*infer_row_noun(table), "id"))
            for it in table.columns
            if name_to_phrase(it.name) == wanted
        ),
        None,
    )
