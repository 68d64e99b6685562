"""graph.db: all that a build derives. It is read a row at a time, so opening it costs nothing."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sqlite_utils import Database

from data.policy import Policy
from kg.indexes import lexical
from kg.indexes.clusters import Clusters
from kg.indexes.joins import Join, Link
from kg.indexes.tables import KnownTable
from kg.indexes.usage import Example

FORMAT = 1
"""Raise it with any change to what is stored; a graph of another format is built again."""


@dataclass(frozen=True)
class Contents:
    warehouse: str
    tables: list[KnownTable]
    groups: list[int]
    """Per table: its schema or, in a warehouse of one schema, the set of tables that it joins to."""
    joins: list[Join]
    clusters: Clusters
    examples: list[Example]


def write(path: Path, contents: Contents) -> None:
    tables = contents.tables
    with Database(path) as db, db.atomic():

        def fill(definition: str, rows: Iterable[Sequence[object]], *indexes: str) -> None:
            db.execute(f"CREATE TABLE {definition}")
            table = db.table(definition.partition(" ")[0])
            db.conn.executemany(f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})", rows)
            for column in indexes:
                table.create_index([column])

        fill("about (format, warehouse)", [(FORMAT, contents.warehouse)])
        fill(
            "tables (id INTEGER PRIMARY KEY, schema, name, label, key, grouped, queries, deprecated)",
            (
                (
                    t.id,
                    t.schema,
                    t.name,
                    t.label,
                    f"{t.schema}.{t.name}".lower(),
                    group,
                    t.queries,
                    t.deprecated,
                )
                for t, group in zip(tables, contents.groups, strict=True)
            ),
            "key",
            "label",
        )
        fill("details (id INTEGER PRIMARY KEY, json)", ((t.id, json.dumps(t, default=vars)) for t in tables))
        fill(
            "joins (a, b, pairs, declared, uses)",
            ((j.link.left, j.link.right, json.dumps(j.link.pairs), j.declared, j.uses) for j in contents.joins),
            "a",
            "b",
        )
        members = ((at, table) for at, cluster in enumerate(contents.clusters.tables) for table in cluster)
        fill("members (cluster, member)", members, "cluster", "member")
        readers = ((user, at) for user, clusters in contents.clusters.users.items() for at in clusters)
        fill("readers (user, cluster)", readers, "user")
        fill(
            "examples (id INTEGER PRIMARY KEY, json)",
            enumerate(json.dumps(asdict(e)) for e in contents.examples),
        )
        documents = {
            "tables": [lexical.table_fields(table) for table in tables],
            "examples": [lexical.example_fields(example) for example in contents.examples],
        }
        fill(
            "postings (kind, term, ids, scores)",
            (
                (kind, term, ids.tobytes(), scores.tobytes())
                for kind, fields in documents.items()
                for term, ids, scores in lexical.postings(fields)
            ),
            "term",
        )


class Graph:
    """One build. It holds its file open, so a swap does not disturb a question under way."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
        self._lock = threading.Lock()
        self._visible: dict[Policy, np.ndarray] = {}

    def __del__(self) -> None:
        self._db.close()

    def is_for(self, warehouse: str) -> bool:
        try:
            return self._rows("SELECT format, warehouse FROM about") == [(FORMAT, warehouse)]
        except sqlite3.DatabaseError:
            return False

    @cached_property
    def labels(self) -> list[str]:
        return [label for (label,) in self._rows("SELECT label FROM tables ORDER BY id")]

    @cached_property
    def traits(self) -> np.ndarray:
        """Per table: `group`, `queries` and `deprecated`."""
        rows = self._rows("SELECT grouped, queries, deprecated FROM tables ORDER BY id")
        return np.array(rows, dtype=[("group", int), ("queries", int), ("deprecated", bool)])

    def visible(self, policy: Policy) -> np.ndarray:
        if policy not in self._visible:
            names = self._rows("SELECT schema, name FROM tables ORDER BY id")
            self._visible[policy] = np.array([policy.allows(*name) for name in names], dtype=bool)
        return self._visible[policy]

    def id_of(self, qualified_name: str) -> int | None:
        rows = self._rows("SELECT id FROM tables WHERE key = ?", qualified_name.lower())
        return rows[0][0] if rows else None

    def table(self, number: int) -> KnownTable:
        return KnownTable.from_json(json.loads(self._rows("SELECT json FROM details WHERE id = ?", number)[0][0]))

    def joins(self, label: str) -> list[Join]:
        """A table's joins, the most used first."""
        rows = self._rows("SELECT * FROM joins WHERE a = ?1 OR b = ?1 ORDER BY uses DESC, rowid", label)
        return [
            Join(Link(a, b, tuple(map(tuple, json.loads(pairs)))), bool(declared), uses)
            for a, b, pairs, declared, uses in rows
        ]

    def cluster_mates(self, number: int) -> list[int]:
        query = "SELECT DISTINCT b.member FROM members a JOIN members b USING (cluster) WHERE a.member = ?"
        return [mate for (mate,) in self._rows(query, number) if mate != number]

    def tables_of(self, login: str) -> list[int]:
        """The tables in a person's own clusters."""
        query = "SELECT DISTINCT member FROM readers JOIN members USING (cluster) WHERE user = ?"
        return [number for (number,) in self._rows(query, login.lower())]

    def example(self, number: int) -> Example:
        return Example(**json.loads(self._rows("SELECT json FROM examples WHERE id = ?", number)[0][0]))

    def scores(self, kind: str, terms: Iterable[str]) -> np.ndarray:
        """The lexical score of each of the "tables" or "examples"."""
        scores = np.zeros(self._sizes[kind], dtype=np.float32)
        for term in sorted(set(terms)):
            for ids, gains in self._rows("SELECT ids, scores FROM postings WHERE kind = ? AND term = ?", kind, term):
                scores[np.frombuffer(ids, np.int32)] += np.frombuffer(gains, np.float32)
        return scores

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return {"tables": len(self.labels), "examples": self._rows("SELECT count(*) FROM examples")[0][0]}

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()
