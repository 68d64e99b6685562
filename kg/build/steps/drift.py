"""How the warehouse changed since the last build, and which verified queries that broke."""

from collections.abc import Iterable

from data.errors import QueryError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.build.cache import BuildCache
from kg.schema.tables import KnownTable
from kg.store.sources import PastQuery


def schema_drift(tables: list[KnownTable], memo: BuildCache) -> dict[str, list[str]]:
    """Names, by what happened to them. A first build has none."""
    before, added, changed = memo.earlier("shape"), [], []
    for table in tables:
        columns = {column.name: column.type for column in table.columns}
        memo.put("shape", table.label, columns)
        if (old := before.get(table.label)) is None:
            added.append(table.label)
        else:
            changed += [f"{table.label}.{name}" for name, kind in old.items() if columns.get(name) != kind]
    gone = sorted(before.keys() - {table.label for table in tables})
    return {"New tables:": added, "Tables gone:": gone, "Columns gone or of another type:": changed} if before else {}


def broken_queries(verified: Iterable[PastQuery], warehouse: Warehouse) -> dict[PastQuery, str]:
    """The verified queries that no longer validate, each with the reason."""
    broken = {}
    for query in verified:
        try:
            warehouse.validate(query.sql, Policy())
        except QueryError as error:
            broken[query] = str(error)
    return broken
