"""Detects how the warehouse's schema changed since the last build, and which verified queries that broke."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kg.build.cache import BuildCache
from kg.build.row_reader import RowReader
from kg.schema.tables import KnownTable
from kg.store.queries import PastQuery


@dataclass
class SchemaDrift:
    """The labels of what changed between two builds."""

    new_tables: list[str] = field(default_factory=list)
    removed_tables: list[str] = field(default_factory=list)
    changed_columns: list[str] = field(default_factory=list)
    """The columns that were removed or changed type, as `table.column`."""


def detect_schema_drift(tables: list[KnownTable], cache: BuildCache) -> SchemaDrift:
    """Compare the tables with those of the last build, and record them for the next. A first build has no drift."""
    previous_types = cache.read_previous("shape")
    drift = SchemaDrift(removed_tables=sorted(previous_types.keys() - {table.label for table in tables}))
    for table in tables:
        types = {column.name: column.type for column in table.columns}
        cache.put("shape", table.label, types)
        if table.label not in previous_types:
            drift.new_tables.append(table.label)
            continue
        for name, previous_type in previous_types[table.label].items():
            if types.get(name) != previous_type:
                drift.changed_columns.append(f"{table.label}.{name}")
    return drift if previous_types else SchemaDrift()


def find_broken_queries(verified: Iterable[PastQuery], reader: RowReader) -> dict[PastQuery, str]:
    """Return the verified queries that no longer validate, each with the error of its first broken section."""
    return {query: error for query in verified if (error := next(filter(None, map(reader.plan, query.all_sql)), None))}
