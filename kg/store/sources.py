"""Store what imported files contain."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kg.semantic.spec import ModelSpec
from kg.store.queries import QueryStore
from kg.store.team_db import TeamStore, timestamp_now

SOURCE_TABLES = ("descriptions", "jargon", "queries", "facts", "models", "instructions")
"""The tables of team.db whose rows belong to an imported file."""

SourceRow = dict[str, str]
RowsByTable = dict[str, list[SourceRow]]
"""Rows for some of the `SOURCE_TABLES`."""


@dataclass(frozen=True)
class Source:
    """The contents of one imported file."""

    path: Path
    rows: RowsByTable
    model: ModelSpec | None = None


def make_fact(table: str, kind: str, value: object) -> SourceRow:
    """Return a row for `facts`, which holds statements about a table, such as its owner or a unique key."""
    return {"table": table, "kind": kind, "value": json.dumps(value)}


@lru_cache(maxsize=256)
def _parse_model(text: str) -> ModelSpec:
    return ModelSpec.model_validate_json(text)


class SourceStore:
    """Reads and writes the imported files in team.db."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store
        self.queries = QueryStore(store)

    def replace(self, sources: list[Source], from_settings: bool = False) -> None:
        """Replace the stored rows of each file with its new ones, in one transaction.

        With `from_settings`, files that the settings no longer name are deleted too.
        """
        db = self._store.db
        with db.atomic():
            kept_ids = [self._replace_source(source, from_settings) for source in sources]
            if from_settings:
                for (source_id,) in db.execute("SELECT id FROM sources WHERE from_settings").fetchall():
                    if source_id not in kept_ids:
                        db.table("sources").delete(source_id)

    def list_descriptions(self) -> list[tuple[str, str, str]]:
        """Return (table, column, description) rows. The column is empty where the table itself is described."""
        query = 'SELECT "table", "column", description FROM descriptions ORDER BY source, rowid'
        return self._store.db.execute(query).fetchall()

    def list_jargon(self) -> list[tuple[str, str]]:
        """Return (term, meaning) rows."""
        return self._store.db.execute("SELECT term, meaning FROM jargon").fetchall()

    def list_facts(self) -> list[tuple[str, str, Any]]:
        """Return (table, kind, value) rows, as they were given to `make_fact`."""
        rows = self._store.db.execute('SELECT "table", kind, value FROM facts ORDER BY kind, source, rowid')
        return [(table, kind, json.loads(value)) for table, kind, value in rows]

    def load_model_spec(self, without: Collection[Path] = ()) -> ModelSpec:
        """Combine the team's semantic model from all its files, except those in `without`."""
        rows = self._store.db.execute("SELECT path, json FROM models JOIN sources ON id = source ORDER BY id")
        specs = [ModelSpec.model_validate_json(text) for path, text in rows if Path(path) not in without]
        return sum(specs, ModelSpec())

    def list_model_files(self) -> list[ModelSpec]:
        """Return the model in each imported file. They are cached and shared: copy one to change it."""
        return [_parse_model(text) for (text,) in self._store.db.execute("SELECT json FROM models ORDER BY source")]

    def last_model_import_time(self) -> str:
        """Return when a person last imported any part of the model, or "", which sorts before every timestamp."""
        [(time,)] = self._store.db.execute("SELECT max(time) FROM models JOIN sources ON id = source").fetchall()
        return time or ""

    def _replace_source(self, source: Source, from_settings: bool) -> int:
        """Replace one file's rows, and return the file's id."""
        db = self._store.db
        # Every build rereads the files in the settings. That is not a new import by a person, so their time is kept.
        [(source_id,)] = db.execute(
            "INSERT INTO sources (path, from_settings, time) VALUES (:path, :from_settings, :time) "
            "ON CONFLICT (path) DO UPDATE SET time = iif(:from_settings, time, :time) RETURNING id",
            {"path": str(source.path), "from_settings": from_settings, "time": timestamp_now()},
        ).fetchall()
        for table in SOURCE_TABLES:
            db.table(table).delete_where("source = ?", [source_id])
        for table, rows in source.rows.items():
            self._insert_rows(table, source_id, rows)
        if source.model:
            self._insert_rows("models", source_id, [{"json": source.model.to_json()}])
        return int(source_id)

    def _insert_rows(self, table: str, source_id: int, rows: list[SourceRow]) -> None:
        db = self._store.db
        _source_column, *columns = [column.name for column in db.table(table).columns]
        placeholders = ", ".join("?" for _ in columns)
        values = ([source_id, *(row.get(column, "") for column in columns)] for row in rows)
        db.conn.executemany(f"INSERT INTO {table} VALUES (?, {placeholders})", values)
