"""Imported files and their rows."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kg.semantic.spec import ModelSpec
from kg.store.team_db import TeamStore, timestamp_now

_LATEST_VERIFIED = (
    "SELECT * FROM verified WHERE request = '' AND id IN (SELECT max(id) FROM verified GROUP BY question)"
)
HELPFUL = """SELECT sql, question, login AS user, time, '' AS verified_by FROM turns
    WHERE status = 'answered' AND sql <> ''
    AND id IN (SELECT turn FROM feedback GROUP BY turn HAVING sum(verdict <> 'helpful') = 0)"""
KINDS = ("descriptions", "jargon", "queries", "facts", "models")


@dataclass(frozen=True)
class Source:
    path: Path
    rows: dict[str, list[dict[str, str]]]
    """By kind."""
    model: ModelSpec | None = None


@dataclass(frozen=True)
class PastQuery:
    sql: str
    question: str = ""
    user: str = ""
    time: str = ""
    verified_by: str = ""
    request: str = ""
    """Of a verified governed answer, as JSON. It is compiled at each run, so that "last month" moves on."""


def fact(table: str, kind: str, value: object) -> dict[str, str]:
    """A row of `facts`: one statement about a table."""
    return {"table": table, "kind": kind, "value": json.dumps(value)}


class SourceStore:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def replace(self, sources: list[Source], from_settings: bool = False) -> None:
        """Store each file's rows in place of those it had, all or nothing.

        With `from_settings`, the files that settings no longer name are dropped.
        """
        db = self._store.db
        with db.atomic():
            kept = [self._replace(source, from_settings) for source in sources]
            if from_settings:
                for (number,) in db.execute("SELECT id FROM sources WHERE from_settings").fetchall():
                    if number not in kept:
                        db.table("sources").delete(number)

    def list_descriptions(self) -> list[tuple[str, str, str]]:
        query = 'SELECT "table", "column", description FROM descriptions ORDER BY source, rowid'
        return self._store.db.execute(query).fetchall()

    def list_facts(self) -> list[tuple[str, str, Any]]:
        rows = self._store.db.execute('SELECT "table", kind, value FROM facts ORDER BY kind, source, rowid')
        return [(table, kind, json.loads(value)) for table, kind, value in rows]

    def load_model_spec(self, without: Collection[Path] = ()) -> ModelSpec:
        """The team's semantic model, from all its files."""
        rows = self._store.db.execute("SELECT path, json FROM models JOIN sources ON id = source ORDER BY id")
        return sum(
            (ModelSpec.model_validate_json(text) for path, text in rows if Path(path) not in without), ModelSpec()
        )

    def last_model_import_time(self) -> str:
        """When a person last imported any of the model."""
        [(time,)] = self._store.db.execute("SELECT max(time) FROM models JOIN sources ON id = source").fetchall()
        return time or ""

    def iter_past_queries(self) -> Iterator[PastQuery]:
        """Imported queries, and the bot's own that someone found helpful and nobody wrong."""
        rows = self._store.db.execute(
            f"""SELECT sql, question, user, time, verified_by FROM queries
            UNION ALL SELECT sql, question, user, time, verified_by FROM ({_LATEST_VERIFIED})
            UNION ALL {HELPFUL}"""
        )
        return (PastQuery(*row) for row in rows)

    def list_verified(self) -> list[PastQuery]:
        """Verified queries, newest first. An imported one without a time has that of its import."""
        rows = self._store.db.execute(
            """SELECT sql, question, user, coalesce(nullif(q.time, ''), s.time), verified_by, '', q.rowid
            FROM queries q JOIN sources s ON id = source WHERE verified_by <> '' AND question <> ''
            UNION ALL SELECT sql, question, user, time, verified_by, request, id FROM verified
            ORDER BY 4 DESC, 7"""
        )
        return [PastQuery(*row[:6]) for row in rows]

    def add_verified(self, query: PastQuery) -> None:
        self._store.db.table("verified").insert(asdict(query))

    def list_verified_in_chat(self) -> list[PastQuery]:
        """Each question's latest, where it has SQL of its own."""
        rows = self._store.db.execute(f"SELECT sql, question, user, time, verified_by FROM ({_LATEST_VERIFIED})")
        return [PastQuery(*row) for row in rows]

    def _replace(self, source: Source, from_settings: bool) -> int:
        db = self._store.db
        # A build rereads the files in settings; that is no fresh word from a person, so their time stays.
        [(number,)] = db.execute(
            "INSERT INTO sources (path, from_settings, time) VALUES (:path, :automatic, :time) "
            "ON CONFLICT (path) DO UPDATE SET time = iif(:automatic, time, :time) RETURNING id",
            {"path": str(source.path), "automatic": from_settings, "time": timestamp_now()},
        ).fetchall()
        for kind in KINDS:
            db.table(kind).delete_where("source = ?", [number])
        for kind, rows in (
            source.rows | {"models": [{"json": source.model.to_json()}] if source.model else []}
        ).items():
            names = [column.name for column in db.table(kind).columns[1:]]
            values = ([number, *(row.get(name, "") for name in names)] for row in rows)
            db.conn.executemany(f"INSERT INTO {kind} VALUES (?{', ?' * len(names)})", values)
        return int(number)
