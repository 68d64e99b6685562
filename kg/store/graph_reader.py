"""Reading graph.db. It is read a row at a time, so opening it costs nothing."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data.policy import Policy
from kg.schema.records import Example, JargonTerm, Join, Link
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec, Relationship, Value
from kg.store.graph_format import GRAPH_FORMAT, TABLE_TRAITS_DTYPE
from kg.store.policy_mask import PolicyMask

_PARTS: dict[str, type[Entity | Metric | Filter]] = {kind.kind: kind for kind in (Entity, Metric, Filter)}


class StoredElement(NamedTuple):
    """A part of the semantic model, with the tables and the names of the columns that it reads."""

    element: Entity | Metric | Filter
    tables: list[str]
    columns: list[str]


class GraphReader:
    """One build. It holds its file open, so a swap does not disturb a question under way."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)
        self._lock = threading.Lock()
        self._vectors: dict[str, tuple[list[Any], np.ndarray]] = {}
        self._value_keys: dict[int, list[str]] = {}
        self.id_of = lru_cache(4096)(self._id_of)
        self.table = lru_cache(4096)(self._table)
        self.mask = lru_cache(64)(self._mask)
        self.find_element = lru_cache(4096)(self._part)

    def __del__(self) -> None:
        self._db.close()

    def is_for(self, warehouse: str) -> bool:
        try:
            return self._rows("SELECT format, warehouse FROM about") == [(GRAPH_FORMAT, warehouse)]
        except sqlite3.DatabaseError:
            return False

    @cached_property
    def table_names(self) -> list[str]:
        return [label for (label,) in self._rows("SELECT label FROM tables ORDER BY id")]

    @cached_property
    def table_traits(self) -> np.ndarray:
        return np.frombuffer(self._rows("SELECT rows FROM traits")[0][0], dtype=TABLE_TRAITS_DTYPE)

    @cached_property
    def everything(self) -> np.ndarray:
        return np.ones(len(self.table_traits), dtype=bool)

    def _mask(self, policy: Policy) -> PolicyMask:
        return PolicyMask(policy, self._rows("SELECT schema, name FROM tables ORDER BY id"), self.table)

    def _id_of(self, qualified_name: str) -> int | None:
        rows = self._rows("SELECT id FROM tables WHERE key = ?", qualified_name.lower())
        return rows[0][0] if rows else None

    def _table(self, number: int) -> KnownTable:
        return KnownTable.from_json(json.loads(self._rows("SELECT json FROM details WHERE id = ?", number)[0][0]))

    def list_joins(self, label: str) -> list[Join]:
        """A table's joins, the most used first."""
        rows = self._rows("SELECT * FROM joins WHERE a = ?1 OR b = ?1 ORDER BY uses DESC, rowid", label)
        return [
            Join(Link(a, b, tuple(map(tuple, json.loads(pairs)))), bool(declared), uses)
            for a, b, pairs, declared, uses in rows
        ]

    def list_cluster_mates(self, number: int) -> list[int]:
        query = "SELECT DISTINCT b.member FROM members a JOIN members b USING (cluster) WHERE a.member = ?"
        return [mate for (mate,) in self._rows(query, number) if mate != number]

    @cached_property
    def has_only_synthetic_history(self) -> bool:
        """Whether the clusters come from a made-up history."""
        return bool(self._rows("SELECT personas FROM about")[0][0])

    def list_cluster_members(self, cluster: int) -> list[int]:
        return [number for (number,) in self._rows("SELECT member FROM members WHERE cluster = ?", cluster)]

    def list_user_tables(self, login: str) -> list[int]:
        return [
            it for (text,) in self._rows("SELECT json FROM habits WHERE user = ?", login) for it in json.loads(text)
        ]

    def list_user_clusters(self, login: str) -> list[tuple[int, float]]:
        """A person's clusters with their reads of each, the most read first."""
        return self._rows("SELECT cluster, reads FROM readers WHERE user = ? ORDER BY rowid", login)

    def is_withdrawn(self, sql: str) -> bool:
        return bool(self._rows("SELECT 1 FROM withdrawn WHERE sql = ?", sql))

    def find_mined_jargon(self, words: Iterable[str]) -> list[JargonTerm]:
        """The jargon that starts with one of these words."""
        query = "SELECT term, meaning, label, place FROM jargon WHERE word = ? LIMIT 1000"
        return [JargonTerm(*row) for word in dict.fromkeys(words) for row in self._rows(query, word)]

    def compute_similarities(self, kind: str, vector: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """The keys of the embedded "tables", "examples" or "values", and each one's cosine with `vector`."""
        if kind not in self._vectors:
            [(keys, matrix)] = self._rows("SELECT keys, matrix FROM vectors WHERE kind = ?", kind)
            self._vectors[kind] = (
                json.loads(keys),
                np.frombuffer(matrix, np.float16).astype(np.float32).reshape(-1, len(vector)),
            )
        keys, matrix = self._vectors[kind]
        return keys, matrix @ vector

    def load_example(self, number: int) -> Example:
        return Example(**json.loads(self._rows("SELECT json FROM examples WHERE id = ?", number)[0][0]))

    def list_examples(self) -> list[Example]:
        return [Example(**json.loads(text)) for (text,) in self._rows("SELECT json FROM examples")]

    @cached_property
    def real_example_count(self) -> int:
        """How many examples come before those from templates."""
        return int(self._rows("SELECT real_examples FROM about")[0][0])

    def list_neighbours(self, number: int) -> list[tuple[int, float, str]]:
        return [
            it for (text,) in self._rows("SELECT json FROM neighbours WHERE id = ?", number) for it in json.loads(text)
        ]

    def score_terms(self, kind: str, weights: Mapping[str, float]) -> np.ndarray:
        """The lexical score of each of the "tables", "groups", "examples" or "metrics"."""
        scores = np.zeros(self._sizes[kind], dtype=np.float32)
        for term, weight in weights.items():
            for ids, gains in self._rows("SELECT ids, scores FROM postings WHERE kind = ? AND term = ?", kind, term):
                scores[np.frombuffer(ids, np.int32)] += weight * np.frombuffer(gains, np.float32)
        return scores

    def _part(self, kind: str, name: str) -> StoredElement | None:
        rows = self._rows("SELECT json, tables, columns FROM parts WHERE name = ? AND kind = ?", name, kind)
        return (
            StoredElement(_PARTS[kind].model_validate_json(rows[0][0]), *map(json.loads, rows[0][1:])) if rows else None
        )

    def find_semantic_names(self, kind: str, phrase: tuple[str, ...]) -> list[str]:
        query = "SELECT DISTINCT name FROM phrases WHERE phrase = ? AND kind = ?"
        return [name for (name,) in self._rows(query, " ".join(phrase), kind)]

    def steps(self, entity: str) -> list[Relationship]:
        rows = self._rows("SELECT json FROM relationships WHERE source = ?1 OR target = ?1 AND reversible", entity)
        steps = (step for (text,) in rows for step in Relationship.model_validate_json(text).list_join_steps())
        return [step for step in steps if step.source == entity]

    def list_governed_metrics(self, table: str) -> list[str]:
        query = (
            "SELECT name FROM governed JOIN parts USING (kind, name), json_each(tables) WHERE kind = ? AND value = ?"
        )
        return [name for (name,) in self._rows(query, Metric.kind, table)]

    def list_inferred_metrics(self, table: str) -> list[str]:
        query = "SELECT name FROM parts WHERE kind = ? AND tables = ? AND name NOT IN (SELECT name FROM governed)"
        return [name for (name,) in self._rows(query, Metric.kind, json.dumps([table]))]

    def load_model_spec(self) -> ModelSpec:
        parts = [_PARTS[kind].model_validate_json(text) for kind, text in self._rows("SELECT kind, json FROM parts")]
        return ModelSpec(
            entities=[part for part in parts if isinstance(part, Entity)],
            relationships=[
                Relationship.model_validate_json(it) for (it,) in self._rows("SELECT json FROM relationships")
            ],
            metrics=[part for part in parts if isinstance(part, Metric)],
            filters=[part for part in parts if isinstance(part, Filter)],
        )

    @cached_property
    def governed_elements(self) -> list[tuple[str, str]]:
        """The team's own metrics and filters, by kind and name, in the order of their scores."""
        return self._rows("SELECT kind, name FROM governed ORDER BY id")

    def find_values(self, key: str) -> list[tuple[str, str, Value, bool]]:
        """Each table and source with a value of this key, the value, and whether the key is only its synonym."""
        query = (
            "SELECT label, source, value, flag, synonym FROM value_index JOIN value_sources ON id = place WHERE key = ?"
        )
        rows = self._rows(query, key)
        return [(table, source, bool(it) if flag else it, bool(synonym)) for table, source, it, flag, synonym in rows]

    def has_all_values(self, table: str, source: str) -> bool:
        return bool(self._rows("SELECT 1 FROM value_sources WHERE label = ? AND source = ? AND whole", table, source))

    def list_value_keys(self, length: int) -> list[str]:
        """All keys of one length: a near miss is at most two letters longer or shorter."""
        if length not in self._value_keys:
            rows = self._rows("SELECT keys FROM value_keys WHERE length = ?", length)
            self._value_keys[length] = rows[0][0].split("\n") if rows else []
        return self._value_keys[length]

    @cached_property
    def _sizes(self) -> dict[str, int]:
        [(examples,)] = self._rows("SELECT count(*) FROM examples")
        return {
            "tables": len(self.table_traits),
            "groups": int(self.table_traits["group"].max(initial=0)) + 1,
            "examples": examples,
            "metrics": len(self.governed_elements),
        }

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()
