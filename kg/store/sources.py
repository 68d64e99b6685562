"""Store what imported files contain."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kg.semantic.merge import Layer, MergedModel, merge_models
from kg.semantic.parts import digest_model
from kg.semantic.problems import ModelProblem
from kg.semantic.spec import ModelSpec
from kg.store.queries import QueryStore
from kg.store.team_db import TeamStore, timestamp_now

ROW_COLUMNS = {
    "descriptions": ("table", "column", "description"),
    "jargon": ("term", "meaning", "channel"),
    "queries": ("sql", "question", "user", "time", "verified_by"),
    "facts": ("table", "kind", "value"),
    "instructions": ("text", "channel"),
}
"""The tables of team.db whose rows belong to a source, besides `models`."""

SourceRow = dict[str, str]
RowsByTable = dict[str, list[SourceRow]]
"""Rows for some of the tables in `ROW_COLUMNS`."""

MODEL = "model"
DBT_MANIFEST = "dbt manifest"
DBT_CATALOG = "dbt catalog"
DBT_SEMANTIC_MANIFEST = "dbt semantic manifest"
SAVED_IN_SLACK = "saved in Slack"
EXPORT_EDITS = "edits to the export"
HELPFUL_ANSWERS = "helpful answers"
"""The kinds of source, besides those named after a table. The last three are also the names of their sources."""
_LAYERS = {MODEL: Layer.WRITTEN, SAVED_IN_SLACK: Layer.SAVED, EXPORT_EDITS: Layer.EDITED}
_DETAILS = ("name", "kind", "project", "folder", "time", "model_time", "from_settings")


@dataclass(frozen=True)
class Source:
    """One imported file, or another origin of knowledge."""

    path: Path | None
    """Where it was last read on this machine, if it was."""
    rows: RowsByTable
    model: ModelSpec | None = None
    name: str = ""
    """Unique in one team.db, and the same on any machine."""
    kind: str = ""
    project: str = ""
    """For a dbt artifact, its project, if that is known."""
    folder: str = ""
    """The path of the folder that supplied it. After a restore, only a mark that the files of one folder share."""
    time: str = ""
    """When its contents last changed. Empty while they are not yet stored."""
    model_time: str = ""
    from_settings: bool = False
    stored_name: str = ""
    """The name of the stored source that this one is, or takes the place of."""

    @property
    def layer(self) -> Layer:
        return _LAYERS.get(self.kind, Layer.IMPORTED)

    @property
    def is_dbt(self) -> bool:
        return self.kind in (DBT_MANIFEST, DBT_CATALOG, DBT_SEMANTIC_MANIFEST)


def make_fact(table: str, kind: str, value: object) -> SourceRow:
    """Return a row for `facts`, which holds statements about a table, such as its owner or a unique key."""
    return {"table": table, "kind": kind, "value": json.dumps(value)}


def merge_sources(sources: Iterable[Source]) -> MergedModel:
    return merge_models((source.layer, source.model) for source in sources if source.model)


@lru_cache(maxsize=4)
def _merge_stored(models: tuple[tuple[str, str], ...]) -> MergedModel:
    return merge_sources(Source(None, {}, ModelSpec.model_validate_json(text), kind=kind) for kind, text in models)


class SourceStore:
    """Reads and writes the sources in team.db."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store
        self.queries = QueryStore(store)

    def list_sources(self) -> list[Source]:
        """Return the sources in the order of their first import, with their models but without their rows."""
        rows = self._store.db.query("SELECT * FROM sources LEFT JOIN models ON id = source ORDER BY id")
        return [
            Source(
                Path(row["path"]) if row["path"] else None,
                rows={},
                model=ModelSpec.model_validate_json(row["json"]) if row["json"] else None,
                stored_name=row["name"],
                **{column: row[column] for column in _DETAILS},
            )
            for row in rows
        ]

    def load_rows(self, name: str) -> RowsByTable:
        """Return a source's rows, for each table in which it has any."""
        rows_by_table = {}
        for table, columns in ROW_COLUMNS.items():
            query = f"SELECT t.* FROM {table} t WHERE source = (SELECT id FROM sources WHERE name = ?) ORDER BY rowid"
            if rows := [dict(zip(columns, row[1:], strict=True)) for row in self._store.db.execute(query, [name])]:
                rows_by_table[table] = rows
        return rows_by_table

    def list_verified_rows(self) -> list[SourceRow]:
        """Return the imported verified queries, oldest first. One without a time has that of its source."""
        query = """SELECT sql, question, verified_by, coalesce(nullif(q.time, ''), s.time) AS time
            FROM queries q JOIN sources s ON id = source WHERE verified_by <> '' ORDER BY 4"""
        return list(self._store.db.query(query))

    def replace(self, sources: Sequence[Source], removed: Collection[str] = ()) -> None:
        """Store sources and delete those named in `removed`, in one transaction.

        A source that has a time keeps it, and keeps its stored rows.
        """
        db = self._store.db
        now = timestamp_now()
        with db.atomic():
            old_digest = digest_model(self._merge().spec)
            old_time = self.last_model_import_time()
            for name in removed:
                db.execute("DELETE FROM sources WHERE name = ?", [name])
            ids = [self._write(source, source.time or now, has_new_rows=not source.time) for source in sources]
            is_changed = digest_model(self._merge().spec) != old_digest
            for source_id, source in zip(ids, sources, strict=True):
                if is_changed and source.model and not source.time and source.kind != SAVED_IN_SLACK:
                    db.execute("UPDATE sources SET model_time = ? WHERE id = ?", [now, source_id])
            if self.last_model_import_time() < old_time:
                db.execute("UPDATE sources SET model_time = ? WHERE id = (SELECT max(source) FROM models)", [old_time])

    def restore(self, sources: Iterable[Source]) -> None:
        """Store sources from an export, with the times that they have."""
        for source in sources:
            self._write(source, source.time, has_new_rows=True)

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

    def load_model_spec(self) -> ModelSpec:
        """Return the team's semantic model, merged from all its sources."""
        return self._merge().spec.model_copy(deep=True)

    def list_overlay_problems(self) -> list[ModelProblem]:
        """Return a problem for each overlay that the merged model lacks."""
        return list(self._merge().problems)

    def list_model_files(self) -> list[ModelSpec]:
        """Return the merged model as a list of one. It is cached and shared: copy it to change it."""
        return [self._merge().spec]

    def last_model_import_time(self) -> str:
        """Return when an import last changed the model, or "", which sorts before every timestamp."""
        [(time,)] = self._store.db.execute("SELECT max(model_time) FROM sources").fetchall()
        return time or ""

    def _merge(self) -> MergedModel:
        query = "SELECT kind, json FROM models JOIN sources ON id = source ORDER BY id"
        return _merge_stored(tuple(self._store.db.execute(query)))

    def _write(self, source: Source, time: str, has_new_rows: bool) -> int:
        """Insert or update one source, and return its id."""
        db = self._store.db
        details = {column: getattr(source, column) for column in _DETAILS}
        details |= {"path": str(source.path or ""), "time": time}
        if stored := db.execute("SELECT id FROM sources WHERE name = ?", [source.stored_name]).fetchone():
            source_id = int(stored[0])
            db.table("sources").update(source_id, details)
        else:
            source_id = self._store.insert("sources", details)
        db.execute("DELETE FROM models WHERE source = ?", [source_id])
        if source.model:
            db.execute("INSERT INTO models VALUES (?, ?)", [source_id, source.model.to_json()])
        if has_new_rows:
            for table, columns in ROW_COLUMNS.items():
                db.execute(f"DELETE FROM {table} WHERE source = ?", [source_id])
                rows = ([source_id, *(row.get(column, "") for column in columns)] for row in source.rows.get(table, []))
                db.conn.executemany(f"INSERT INTO {table} VALUES (?{', ?' * len(columns)})", rows)
        return source_id
