"""SQLite. Each thread keeps its connection while the file stays the same, as opening one reads the whole schema."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlglot.tokenizer_core import TokenType

from data.catalog import Column, ForeignKey, SchemaFilter, Table
from data.dialects import DIALECTS
from data.engines.base_file import FileEngine
from data.engines.deadline import Deadline
from data.errors import QueryError, WarehouseUnreachable
from data.results import Result, make_result
from data.sql.parsing import tokenize

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_DIRECT_ONLY = 0x80000
"""The flag that SQLite puts on functions with side effects, such as load_extension."""


class SqliteEngine(FileEngine):
    dialect = DIALECTS["sqlite"]
    log_suffix = "-wal"
    database = ""

    def __init__(self, path: Path, zone: ZoneInfo) -> None:
        super().__init__(path, zone)
        self._local = threading.local()

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        db = self._kept_connection()
        db.set_progress_handler(None, 0)
        db.set_authorizer(None)  # It would refuse the pragmas that describe a table.
        try:
            listed = db.execute(
                "SELECT name, type FROM sqlite_master "
                "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
            ).fetchall()
            return [_describe(db, name, kind == "view") for name, kind in listed if "main" in schemas]
        finally:
            db.set_authorizer(_authorize)

    def pure_functions(self) -> frozenset[str]:
        with closing(sqlite3.connect(":memory:")) as db:
            rows = db.execute("SELECT name FROM pragma_function_list WHERE NOT flags & ?", [_DIRECT_ONLY])
            return frozenset({name for (name,) in rows} - {"optimize", "sqlite_log"} | {"json_each", "json_tree"})

    def explain(self, sql: str, seconds: float) -> None:
        with self._session(Deadline(seconds)) as cursor:
            cursor.execute("EXPLAIN " + _strict_names(sql))

    def run(self, sql: str, seconds: float, cap: int, stop: threading.Event | None = None) -> Result:
        with self._session(Deadline(seconds, stop)) as cursor:
            cursor.execute("EXPLAIN " + _strict_names(sql))
            cursor.execute(sql)
            return make_result([column[0] for column in cursor.description or []], cursor.fetchmany(cap + 1), cap)

    def fetch_distinct_rows(self, sql: str, seconds: float) -> set[tuple[object, ...]]:
        """Every row as it is stored, of any read that SQLite accepts. It serves to score a benchmark."""
        with self._session(Deadline(seconds)) as cursor:
            return set(cursor.execute(sql))

    def _connect(self) -> sqlite3.Connection:
        try:
            db = sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, cached_statements=0)
            db.execute("SELECT 1 FROM sqlite_master LIMIT 1")
        except sqlite3.Error as error:
            raise WarehouseUnreachable(
                f"The warehouse {self._path.name} cannot be opened: {error}. Check ASKWELL_WAREHOUSE."
            ) from error
        db.text_factory = lambda raw: raw.decode(errors="replace")
        return db

    def _kept_connection(self) -> sqlite3.Connection:
        version = self.version()
        if getattr(self._local, "version", None) != version:
            db = self._connect()
            for name, spelling in (("current_date", "%Y-%m-%d"), ("current_timestamp", "%Y-%m-%d %H:%M:%S")):
                db.create_function(name, 0, partial(self._clock, spelling), deterministic=True)
            db.execute("PRAGMA query_only = ON")
            db.set_authorizer(_authorize)
            self._local.db, self._local.version = db, version
        kept: sqlite3.Connection = self._local.db
        return kept

    def _clock(self, spelling: str) -> str:
        return datetime.now(self._zone).strftime(spelling)

    @contextmanager
    def _session(self, limit: Deadline) -> Iterator[sqlite3.Cursor]:
        db = self._kept_connection()
        limit.check()
        db.set_progress_handler(limit.is_reached, 10_000)
        with closing(db.cursor()) as cursor:  # An unfinished statement would hold a lock against the loader.
            try:
                yield cursor
            except (sqlite3.Error, ValueError) as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
                    raise limit.error() from error
                raise QueryError(f"SQLite says: {error}") from error


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    # Opening a virtual table such as json_each asks to update sqlite_master, and never does.
    opens_virtual_table = (action, name) in {
        (sqlite3.SQLITE_UPDATE, "sqlite_master"),
        (sqlite3.SQLITE_PRAGMA, "data_version"),
    }
    return sqlite3.SQLITE_OK if action in _READING or opens_virtual_table else sqlite3.SQLITE_DENY


def _strict_names(sql: str) -> str:
    """Requote "names" in backticks: SQLite reads an unknown "name" as a string, and refuses a `name`."""
    for token in reversed(tokenize(sql, SqliteEngine.dialect) if '"' in sql else []):
        if token.token_type == TokenType.IDENTIFIER and sql[token.start] == '"':
            sql = "`".join([sql[: token.start], token.text.replace("`", "``"), sql[token.end + 1 :]])
    return sql


def _describe(db: sqlite3.Connection, name: str, is_view: bool) -> Table:
    table = Table("main", name, name, is_view)
    with suppress(sqlite3.OperationalError):  # A view over a dropped table, or a missing extension.
        listed = db.execute("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", [name])
        table.columns = [Column(column, kind) for column, kind in listed]
        table.primary_key = _primary_key(db, name)
        links = db.execute(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [name]
        ).fetchall()
        for (_, target), parts in groupby(links, lambda link: link[:2]):
            _, _, columns, references = zip(*parts, strict=True)
            named = list(references) if all(references) else _primary_key(db, target)
            table.foreign_keys.append(ForeignKey(list(columns), "main", target, named))
    return table


def _primary_key(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])]
