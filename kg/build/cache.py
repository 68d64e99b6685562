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

    It starts with the previous build's entries. Those that this build reads or writes are passed on to the next
    build, and the rest are dropped.
    """

    def __init__(self, old_graph: Path | None, format_number: int, full: bool = False) -> None:
        """Load the entries of `old_graph`. If that file is missing or damaged, the cache starts empty."""
        self._previous: dict[str, dict[str, str | bytes]] = {}
        self._set_aside: dict[tuple[str, str], str | bytes] = {}
        """The probes that a full build must run again, and may still fall back on."""
        self._current: dict[tuple[str, str], str | bytes] = {}
        self._fallbacks: dict[tuple[str, str], str | bytes] = {}
        if not old_graph:
            return
        uri = f"{old_graph.resolve().as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
            is_same_format = db.execute("SELECT format FROM about").fetchone() == (format_number,)
            for kind, key, value in db.execute("SELECT kind, key, value FROM memo"):
                if (is_same_format and not full) or kind in PERMANENT_KINDS:
                    self._previous.setdefault(kind, {})[key] = value
                elif is_same_format and kind == "probe":
                    self._set_aside[kind, key] = value

    def get(self, kind: CacheKind, key: str) -> Any:
        """Return this or the previous build's value, or None. Reading a value keeps it for the next build."""
        stored = self._current.get((kind, key), self._previous.get(kind, {}).get(key))
        if stored is None:
            return None
        self._current[kind, key] = stored
        return stored if isinstance(stored, bytes) else json.loads(stored)

    def get_last_known(self, kind: CacheKind, key: str) -> Any:
        """Like `get`, but also in a full build. It is for a value that could not be computed again."""
        value = self.get(kind, key)
        if value is None and (stored := self._set_aside.get((kind, key))):
            self._fallbacks[kind, key] = stored
            return json.loads(stored)
        return value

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
        return ((kind, key, value) for (kind, key), value in (self._fallbacks | self._current).items())
