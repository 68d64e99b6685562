"""What one build hands to the next, so that only what changed is done again."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

Kept = TypeVar("Kept")

LASTING = ("description", "shape")
"""What a full build keeps too: descriptions cost money, and shapes show drift."""


class BuildCache:
    """JSON or bytes by kind and key. What a build does not ask for is forgotten."""

    def __init__(self, old_graph: Path | None, format_number: int, full: bool = False) -> None:
        self._old: dict[str, dict[str, str | bytes]] = {}
        self._new: dict[tuple[str, str], str | bytes] = {}
        if not old_graph:
            return
        uri = f"{old_graph.resolve().as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as db:
            is_alike = not full and db.execute("SELECT format FROM about").fetchone() == (format_number,)
            for kind, key, value in db.execute("SELECT kind, key, value FROM memo"):
                if is_alike or kind in LASTING:
                    self._old.setdefault(kind, {})[key] = value

    def get(self, kind: str, key: str) -> Any:
        if (value := self._old.get(kind, {}).get(key)) is None:
            return None
        self._new[kind, key] = value
        return value if isinstance(value, bytes) else json.loads(value)

    def put(self, kind: str, key: str, value: object) -> None:
        self._new[kind, key] = value if isinstance(value, bytes) else json.dumps(value, default=str)

    def remembered(self, kind: str, key: str, compute: Callable[[], Kept | None]) -> Kept | None:
        """None stands for a failure, which is tried again next time."""
        value: Kept | None = self.get(kind, key)
        if value is None and (value := compute()) is not None:
            self.put(kind, key, value)
        return value

    def earlier(self, kind: str) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self._old.get(kind, {}).items()}

    def rows(self) -> Iterator[tuple[str, str, str | bytes]]:
        return ((kind, key, value) for (kind, key), value in self._new.items())
