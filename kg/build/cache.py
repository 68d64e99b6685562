"""The cache that one build leaves in graph.db for the next, so that only what changed is computed again."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

Cached = TypeVar("Cached")
CacheKind = Literal["description", "probe", "query", "shape", "vector"]

PERMANENT_KINDS = ("description", "shape")
"""These survive a full build and a change of format: descriptions cost money, and shapes reveal schema drift."""


class BuildCache:
    """JSON values or bytes, by kind and key.

    Reads come from the previous build's entries. Those that this build reads or writes are passed on to the next
    build, and the rest are dropped.
    """

    def __init__(self, old_graph: Path | None, format_number: int, full: bool = False) -> None:
        """Load the entries of `old_graph`. If that file is missing or damaged, the cache starts empty."""
        self._previous: dict[str, dict[str, str | bytes]] = {}
        self._current: dict[tuple[str, str], str | bytes] = {}
        if not old_graph:
            return
        uri = f"{old_graph.resolve().as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
            keep_all = not full and db.execute("SELECT format FROM about").fetchone() == (format_number,)
            for kind, key, value in db.execute("SELECT kind, key, value FROM memo"):
                if keep_all or kind in PERMANENT_KINDS:
                    self._previous.setdefault(kind, {})[key] = value

    def get(self, kind: CacheKind, key: str) -> Any:
        """Return the previous build's value, or None if it has none. Reading a value keeps it for the next build."""
        stored = self._previous.get(kind, {}).get(key)
        if stored is None:
            return None
        self._current[kind, key] = stored
        return stored if isinstance(stored, bytes) else json.loads(stored)

    def put(self, kind: CacheKind, key: str, value: object) -> None:
        """Store a value for the next build."""
        self._current[kind, key] = value if isinstance(value, bytes) else json.dumps(value, default=str)

    def get_or_compute(self, kind: CacheKind, key: str, compute: Callable[[], Cached | None]) -> Cached | None:
        """Return the cached value, or compute and store it.

        `compute` returns None when it fails. That is not stored, so the next build tries again.
        """
        value: Cached | None = self.get(kind, key)
        if value is None:
            value = compute()
            if value is not None:
                self.put(kind, key, value)
        return value

    def read_previous(self, kind: CacheKind) -> dict[str, Any]:
        """Return all the previous build's JSON values of one kind, without keeping them for the next build."""
        return {key: json.loads(value) for key, value in self._previous.get(kind, {}).items()}

    def iter_rows(self) -> Iterator[tuple[str, str, str | bytes]]:
        """Iterate over the kind, key and value of each entry that the next build is to have."""
        return ((kind, key, value) for (kind, key), value in self._current.items())
