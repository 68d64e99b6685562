"""All that people taught, as rows that another home can take in with their authors and times."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from kg.store.glossary import make_term_key
from kg.store.sources import HELPFUL, KINDS
from kg.store.team_db import TeamStore
from kg.text.hashing import digest

Row = tuple[str, dict[str, Any]]
"""A table of team.db, and one of its rows. A source's rows follow it."""

TABLES = ("sources", *KINDS, "definitions", "verified")
_OWN_COLUMNS = ("id", "source", "from_settings")


def taught_rows(store: TeamStore, without: Collection[Path]) -> Iterator[Row]:
    db = store.db
    with db.atomic():
        for source in db.query("SELECT * FROM sources ORDER BY id"):
            if Path(source["path"]) not in without:
                yield "sources", _portable(source)
                for kind in KINDS:
                    rows = db.table(kind).rows_where("source = ?", [source["id"]], order_by="rowid")
                    yield from ((kind, _portable(row)) for row in rows)
        if helpful := list(db.query(HELPFUL)):
            yield "sources", {"path": f"helpful answers {digest(helpful)}", "time": max(it["time"] for it in helpful)}
            yield from (("queries", row) for row in helpful)
        for table in ("definitions", "verified"):
            yield from ((table, _portable(row)) for row in db.table(table).rows_where(order_by="id"))


def restore(store: TeamStore, rows: Iterable[Row]) -> int:
    """How many rows were new. A file, a term or a verified query that this home knows stays as it is here."""
    db, source, added = store.db, None, 0
    with db.atomic():
        columns = {table: db.table(table).columns_dict.keys() - set(_OWN_COLUMNS) for table in TABLES}
        terms = {make_term_key(*row) for row in db.execute('SELECT term, "table" FROM definitions')}
        verified = set(db.execute("SELECT question, time FROM verified"))
        for table, row in rows:
            if row.keys() != columns.get(table):
                raise ValueError(f"a row of “{table}” has other fields than askwell export writes. Export again.")
            if table == "sources":
                source = store.insert(table, row | {"from_settings": False}, ignore=True)
            elif table in KINDS:
                added += bool(source and store.insert(table, row | {"source": source}))
            elif table == "definitions":
                added += bool(make_term_key(row["term"], row["table"]) not in terms and store.insert(table, row))
            else:
                added += bool((row["question"], row["time"]) not in verified and store.insert(table, row))
    return added


def _portable(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in _OWN_COLUMNS}
