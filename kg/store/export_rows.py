"""Copy what people taught askwell out of one team.db and into another, keeping authors and times."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from kg.store.glossary import make_term_key
from kg.store.queries import HELPFUL_ANSWERS_SQL
from kg.store.sections import decode_sections
from kg.store.sources import SOURCE_TABLES
from kg.store.team_db import TeamStore
from kg.text.hashing import digest

ExportRow = tuple[str, dict[str, Any]]
"""The name of a table in team.db, and one of its rows. The rows of an imported file follow its row in `sources`."""

_CHAT_TABLES = ("definitions", "verified")
_EXPORTED_TABLES = ("sources", *SOURCE_TABLES, *_CHAT_TABLES)
_LOCAL_COLUMNS = {"id", "source", "from_settings"}
"""Columns that mean nothing in another team.db."""


def iter_export_rows(store: TeamStore, without: Collection[Path]) -> Iterator[ExportRow]:
    """Yield the rows to export from one consistent snapshot, skipping the imported files in `without`."""
    db = store.db
    with db.atomic():
        for source in db.query("SELECT * FROM sources ORDER BY id"):
            if Path(source["path"]) in without:
                continue
            yield "sources", _drop_local_columns(source)
            for table in SOURCE_TABLES:
                for row in db.table(table).rows_where("source = ?", [source["id"]], order_by="rowid"):
                    yield table, _drop_local_columns(row)
        # Conversations are not exported, so helpful answers travel as if they were an imported query log.
        if helpful_answers := list(db.query(HELPFUL_ANSWERS_SQL)):
            latest_time = max(answer["time"] for answer in helpful_answers)
            yield "sources", {"path": f"helpful answers {digest(helpful_answers)}", "time": latest_time}
            for answer in helpful_answers:
                yield "queries", answer
        for table in _CHAT_TABLES:
            for row in db.table(table).rows_where(order_by="id"):
                if row.get("sections") == "":  # Without it, the row is one that format 1 holds.
                    del row["sections"]
                yield table, _drop_local_columns(row)


def restore_rows(store: TeamStore, rows: Iterable[ExportRow]) -> int:
    """Insert exported rows in one transaction, and return how many were new.

    A file, a term or a verified query that this team.db already has is left as it is.
    """
    db = store.db
    restored_count = 0
    new_source_id = None  # Set while the rows being read belong to a file that is new here.
    with db.atomic():
        expected_columns = {table: db.table(table).columns_dict.keys() - _LOCAL_COLUMNS for table in _EXPORTED_TABLES}
        known_terms = {make_term_key(*row) for row in db.execute('SELECT term, "table" FROM definitions')}
        known_verified = set(db.execute("SELECT question, time FROM verified"))
        for table, row in rows:
            if table == "verified":
                row = {"sections": ""} | row
                _require_readable_sections(row)
            if row.keys() != expected_columns.get(table):
                raise ValueError(f"a row of “{table}” does not have the fields that askwell exports. Export again.")
            if table == "sources":
                new_source_id = store.insert(table, row | {"from_settings": False}, ignore=True) or None
                continue
            if table in SOURCE_TABLES:
                is_new = new_source_id is not None
                row = row | {"source": new_source_id}
            elif table == "definitions":
                is_new = make_term_key(row["term"], row["table"]) not in known_terms
            else:
                is_new = (row["question"], row["time"]) not in known_verified
            if is_new:
                store.insert(table, row)
                restored_count += 1
    return restored_count


def _require_readable_sections(row: dict[str, Any]) -> None:
    try:
        for section in decode_sections(str(row["sections"])):
            _ = section.metric_query
    except ValueError as error:
        raise ValueError("a verified analysis has changed since it was exported. Export again.") from error


def _drop_local_columns(row: dict[str, Any]) -> dict[str, Any]:
    return {column: value for column, value in row.items() if column not in _LOCAL_COLUMNS}
