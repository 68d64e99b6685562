"""What the readers of files need to know about the warehouse, the store and the settings."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from data.dialects import Dialect
from data.warehouse import Warehouse
from kg.schema.tables import Catalog
from kg.store.sources import SourceStore


@dataclass(frozen=True)
class ImportContext:
    """The facts that are the same for every file of one import."""

    dialect: Dialect
    database: str = ""
    """The warehouse's database or catalog, if the engine names one."""
    max_file_bytes: float = math.inf
    stored_jargon: Collection[tuple[str, str]] = ()
    """The terms and meanings imported before. A file may repeat one even if it is over the limits."""
    load_catalog: Callable[[], Catalog] = lambda: Catalog([], "")
    """Lists the warehouse's tables, for a reader that has to resolve names."""

    @classmethod
    def load(cls, warehouse: Warehouse, sources: SourceStore, max_file_bytes: float) -> "ImportContext":
        def load_catalog() -> Catalog:
            return Catalog(warehouse.list_tables(), warehouse.default_schema)

        return cls(warehouse.dialect, warehouse.database, max_file_bytes, set(sources.list_jargon()), load_catalog)

    def find_other_databases(self, names: Iterable[str | None], preferred: Iterable[str | None] = ()) -> set[str]:
        """Return those of a file's database names that do not stand for the warehouse.

        A file may have been made on a copy with another name. If none is the warehouse's name, the commonest of
        `preferred`, or else of all, stands for it.
        """
        named = [name for name in names if name]
        counts = Counter(_fold_name(name) for name in named)
        own = _fold_name(self.database)
        if counts and own not in counts:
            preferred_counts = Counter(_fold_name(name) for name in preferred if name)
            [(own, _)] = (preferred_counts or counts).most_common(1)
        return {name for name in named if _fold_name(name) != own}


def describe_other_databases(names: Collection[str]) -> list[str]:
    """Return a remark on the databases whose tables were left out, as a list of one or none."""
    return [f"not carried over: the tables of other databases ({', '.join(sorted(names))})"] if names else []


def _fold_name(name: str) -> str:
    return name.strip('"`').lower()
