"""Reads what a writer of SQL would otherwise probe for: the form of times, undeclared keys and lookup tables' rows.

All of it serves prompts only, so what cannot be read in time is left out.
"""

import math
import re
from functools import partial

from sqlglot import exp

from data.catalog import Column
from data.results import to_json
from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.build.samples import is_large, iter_samples
from kg.schema.heuristics import is_named_like_period, is_named_like_time
from kg.schema.keys import build_duplicate_query, is_named_like_key
from kg.schema.pii import is_people_table, is_personal
from kg.schema.tables import KnownTable, classify_column
from kg.schema.time_shapes import find_grain, read_iso_times, read_text_times
from kg.semantic.model import SemanticModel
from kg.semantic.spec import Entity
from kg.text.tokens import split_words

MAX_DISTINCT_TIMES = 10_000
"""A column with more has only `SAMPLED_TIMES` of them read."""
SAMPLED_TIMES = 500
MAX_KEY_COLUMNS = 4
MAX_LOOKUP_ROWS = 25
MAX_LOOKUP_COLUMNS = 8
_POSITION_WORDS = frozenset({"no", "nr", "num", "number", "seq", "sequence", "line", "index", "position", "version"})
_STARTS_LIKE_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d")


def read_row_shapes(tables: list[KnownTable], entities: list[Entity], model: SemanticModel, probes: Probes) -> None:
    """Add to the profiles of tables whose values have been indexed. `entities` are the team's own."""
    personal = {
        (entity.table, model.find_column(entity, attribute))
        for entity in entities
        for attribute in entity.attributes
        if attribute.personal
    }

    def read(table: KnownTable) -> None:
        columns = [
            column
            for column in table.columns
            if column.name in table.profiles
            and not is_personal(table, column)
            and (table.label, column.name) not in personal
        ]
        for column in columns:
            if _may_hold_times(table, column):
                _read_time_shape(table, column, probes)
        _read_lookup_rows(table, columns, probes)
        table.observed_key = _find_composite_key(table, probes)

    probes.lanes.take_turns([table for table in tables if table.profiles], read)


def _may_hold_times(table: KnownTable, column: Column) -> bool:
    profile = table.profiles[column.name]
    if not profile.estimated_fill or profile.kind not in ("time", "text"):
        return False
    if profile.kind == "time" or is_named_like_time(column.name) or is_named_like_period(column.name):
        return True
    return bool(profile.top) and all(_STARTS_LIKE_DATE.match(text) for text in profile.top)


def _read_time_shape(table: KnownTable, column: Column, probes: Probes) -> None:
    profile = table.profiles[column.name]
    value = make_column_ref(column.name, probes.dialect)
    rows = probes.build_select(table, value)
    if is_large(table):
        sample = next(iter_samples(table, [value.copy()], probes.dialect))
        rows = exp.select(value.copy()).from_(sample.subquery("sampled"))
    rows = rows.where(make_not_null_test(value.copy()))
    has_few = profile.estimated_distinct <= MAX_DISTINCT_TIMES
    query = rows.distinct().limit(MAX_DISTINCT_TIMES + 1) if has_few else rows.limit(SAMPLED_TIMES)
    is_text = probes.dialect.has_dynamic_typing or classify_column(column) == "text"

    def describe() -> list[str] | None:
        result = probes.fetch(query, MAX_DISTINCT_TIMES)
        if not result:
            return None
        texts = {str(cell) for [cell] in result.rows} - {""}
        time_format, times = read_text_times(texts) if is_text else ("", [])
        if profile.kind == "time":
            times = times or read_iso_times(texts)
        grain = find_grain(times) if times else ""
        saw_enough = grain == "moment" or (has_few and not result.truncated)
        return [time_format, grain if saw_enough else ""]

    profile.time_format, profile.time_grain = probes.reader.read_current(query, describe) or ("", "")


def _read_lookup_rows(table: KnownTable, columns: list[Column], probes: Probes) -> None:
    """Keep the rows of a small table that names things. Of its text, only what the value index accepted is read."""
    if not 0 < (table.rows or 0) <= MAX_LOOKUP_ROWS or is_people_table(table):
        return
    profiles = {column.name: table.profiles[column.name] for column in columns}
    shown = {name: profile for name, profile in profiles.items() if profile.top or profile.kind in ("number", "flag")}
    has_names = any(profile.top and profile.is_unique for profile in shown.values())
    if not has_names or not 2 <= len(shown) <= MAX_LOOKUP_COLUMNS:
        return
    query = probes.build_select(table, *(make_column_ref(name, probes.dialect) for name in shown))
    query = query.order_by("1").limit(MAX_LOOKUP_ROWS + 1)

    def fetch() -> list[list[str]] | None:
        result = probes.fetch(query, MAX_LOOKUP_ROWS)
        return [[to_json(cell) for cell in row] for row in result.rows] if result and not result.truncated else None

    rows = probes.reader.read_current(query, fetch) or []
    for index, profile in enumerate(shown.values()):
        profile.cells = [row[index] for row in rows]


def _may_identify(name: str) -> bool:
    """Return whether a number's name is that of a key, a period or a position, and not of an amount."""
    is_position = not _POSITION_WORDS.isdisjoint(split_words(name)[-1:])
    return is_position or is_named_like_key(name) or is_named_like_period(name)


def _find_composite_key(table: KnownTable, probes: Probes) -> list[str]:
    """Return the fewest leading columns that tell the rows apart, in a table that has no simpler key."""
    if table.primary_key or is_large(table) or (table.rows or 0) <= MAX_LOOKUP_ROWS:
        return []
    key: list[str] = []
    for column in table.columns[:MAX_KEY_COLUMNS]:
        profile = table.profiles.get(column.name)
        if not profile or profile.is_unique or profile.filled != table.rows:
            return []
        if profile.kind == "number" and not _may_identify(column.name):
            return []
        key.append(column.name)
        if math.prod(table.profiles[name].estimated_distinct for name in key) >= (table.rows or 0):
            query = build_duplicate_query(table, key, probes.dialect)
            if probes.reader.read_current(query, partial(probes.reader.fetch_first_row, query)) == []:
                return key
    return []
