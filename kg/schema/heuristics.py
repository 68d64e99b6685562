"""Guesses about a table's rows, from its name, its columns and their profiles."""

from kg.schema.tables import KnownTable
from kg.text.tokens import name_to_phrase, slugify, split_words

_TABLE_PREFIXES = {"dim", "fct", "fact", "stg", "raw", "tbl", "mart"}
_EXCLUSION_WORDS = {"deleted", "test", "archived", "void", "voided", "duplicate", "latest", "snapshot"}
"""A column named with one of these words marks rows that the team probably leaves out."""
_MARKER_FILLER_WORDS = {"is", "at", "flag", "date", "fivetran"}
"""The other words that the name of such a column may have, as in `is_deleted`."""
_HISTORY_COLUMNS = {"is_current", "valid_to", "valid_from", "dbt_valid_to", "effective_to"}
_COUNT_WORDS = {"num", "n", "total", "count", "new", "number", "of"}
_TIME_WORDS = {"date", "at", "on", "time", "timestamp", "ts", "day", "created", "updated", "epoch"}
_PERIOD_WORDS = {"day", "week", "month", "quarter", "year", "period"}


def infer_row_noun(table: KnownTable) -> tuple[str, ...]:
    """Return the words for what one row is: a row of `dim_customers` is a customer."""
    words = name_to_phrase(table.name)
    if len(words) > 1 and words[0] in _TABLE_PREFIXES:
        return words[1:]
    return words


def is_named_like_time(column_name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(split_words(column_name))


def is_named_like_period(column_name: str) -> bool:
    return not _PERIOD_WORDS.isdisjoint(name_to_phrase(column_name))


def find_id_column(table: KnownTable) -> str | None:
    """Return the column that is named as the table's own id: `id`, or else `customer_id` in a table of customers."""
    for id_phrase in (("id",), (*infer_row_noun(table), "id")):
        for column in table.columns:
            if name_to_phrase(column.name) == id_phrase:
                return column.name
    return None


def find_aggregation_risk(table: KnownTable) -> str | None:
    """Return a reason why a plain count or sum over all of the table's rows may mislead, or None if there is none."""
    if table.deprecated:
        return f"`{table.label}` is deprecated"
    if table.wildcard:
        return f"`{table.label}` joins daily tables, each of which may repeat the rows of the day before"
    if table.shards:
        return f"`{table.label}` is one of several shards"
    if not table.is_profiled:
        return table.describe_skip() or f"`{table.label}` was not profiled"
    for column in table.columns:
        if _marks_excluded_rows(column.name):
            return f"`{table.label}.{column.name}` suggests that some rows should not count"
    if count_column := _find_count_column(table):
        return f"`{table.label}.{count_column}` suggests that the rows are already aggregated"
    return _find_duplicate_risk(table)


def describe_snapshot_risk(table_label: str) -> str:
    return f"`{table_label}` may hold the same thing once for each period"


def _marks_excluded_rows(column_name: str) -> bool:
    """Return whether a column is named like a marker of deleted, test or superseded rows."""
    significant_words = set(name_to_phrase(column_name)) - _MARKER_FILLER_WORDS
    if significant_words and significant_words <= _EXCLUSION_WORDS:
        return True
    return slugify(column_name) in _HISTORY_COLUMNS


def _find_count_column(table: KnownTable) -> str | None:
    """Find a number column that counts what the table is named for, such as `num_orders` in `daily_orders`."""
    noun = infer_row_noun(table)
    for column in table.columns:
        if table.get_column_kind(column) != "number":
            continue
        words = name_to_phrase(column.name)
        if words == ("count",):
            return column.name
        counted = tuple(word for word in words if word not in _COUNT_WORDS)
        if counted and counted == noun[-len(counted) :] and column.name not in table.primary_key:
            return column.name
    return None


def _find_duplicate_risk(table: KnownTable) -> str | None:
    """Return a reason why the same thing may have several rows, or None if there is none."""
    if table.rows == 0:
        return None
    id_column = find_id_column(table)
    if len(table.primary_key) == 1 and id_column in (None, table.primary_key[0]):
        return None
    if id_column:
        return None if table.is_presumed_unique(id_column) else f"`{table.label}.{id_column}` is not known to be unique"
    if _may_be_periodic_snapshot(table):
        return describe_snapshot_risk(table.label)
    return None


def _may_be_periodic_snapshot(table: KnownTable) -> bool:
    """Return whether a time or period may be part of what tells the rows of a table without an id apart."""
    kinds = {column.name: table.get_column_kind(column) for column in table.columns}
    first_column = table.columns[0].name
    if table.is_presumed_unique(first_column, filled=True) and kinds[first_column] != "time":
        return False
    possible_key = table.primary_key or list(kinds)
    return any(kinds.get(name) == "time" or is_named_like_period(name) for name in possible_key)
