"""Read graph.db. Rows are read on demand, so opening even a large graph is instant."""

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
from kg.store.damage import REBUILD_ADVICE, StoreConnection
from kg.store.graph_format import GRAPH_FORMAT, TABLE_TRAITS_DTYPE
from kg.store.policy_mask import PolicyMask

_ELEMENT_CLASSES: dict[str, type[Entity | Metric | Filter]] = {cls.kind: cls for cls in (Entity, Metric, Filter)}
_CACHED_LOOKUPS = 4096
_CACHED_POLICIES = 64


class StoredElement(NamedTuple):
    """An element of the semantic model, with the names of the tables and columns that it reads."""

    element: Entity | Metric | Filter
    tables: list[str]
    columns: list[str]


class IndexedValue(NamedTuple):
    """A value in the warehouse that the value index holds under some key."""

    table: str
    source: str
    """The column or expression that has the value."""
    value: Value
    is_synonym: bool
    """Whether the key is only a synonym of the value."""


class GraphReader:
    """One build of the graph, with no policy applied. `View` applies the policy.

    The file stays open, so swapping in a new build does not disturb a question in progress.
    """

    def __init__(self, path: Path) -> None:
        self._db = StoreConnection(path, REBUILD_ADVICE, "immutable=1", check_same_thread=False)
        self._lock = threading.Lock()
        self._vectors: dict[str, tuple[list[Any], np.ndarray]] = {}
        self._value_keys: dict[int, list[str]] = {}
        # The caches belong to the instance, so that they are freed with it.
        self.find_table_id = lru_cache(_CACHED_LOOKUPS)(self._find_table_id)
        self.load_table = lru_cache(_CACHED_LOOKUPS)(self._load_table)
        self.find_element = lru_cache(_CACHED_LOOKUPS)(self._find_element)
        self.get_mask = lru_cache(_CACHED_POLICIES)(self._make_mask)

    def __del__(self) -> None:
        self._db.close()

    def is_usable(self, warehouse_identity: str) -> bool:
        """Return whether the file is readable, is in the current format, and was built from this warehouse."""
        try:
            return self._query("SELECT format, warehouse FROM about") == [(GRAPH_FORMAT, warehouse_identity)]
        except sqlite3.DatabaseError:
            return False

    def list_gaps(self) -> list[str]:
        """Return the build's remarks on what it had to skip. They may name any table."""
        return self._query_column("SELECT remark FROM gaps ORDER BY rowid")

    # Tables and joins

    @cached_property
    def table_names(self) -> list[str]:
        """The label of each table, indexed by table id."""
        return self._query_column("SELECT label FROM tables ORDER BY id")

    @cached_property
    def table_traits(self) -> np.ndarray:
        """A `TABLE_TRAITS_DTYPE` record for each table id."""
        return np.frombuffer(self._query_value("SELECT rows FROM traits"), dtype=TABLE_TRAITS_DTYPE)

    @cached_property
    def all_tables_visible(self) -> np.ndarray:
        """The visibility flags for a policy that hides nothing."""
        return np.ones(len(self.table_traits), dtype=bool)

    def _make_mask(self, policy: Policy) -> PolicyMask:
        return PolicyMask(policy, self._query("SELECT schema, name FROM tables ORDER BY id"), self.load_table)

    def _find_table_id(self, qualified_name: str) -> int | None:
        rows = self._query("SELECT id FROM tables WHERE key = ?", qualified_name.lower())
        return rows[0][0] if rows else None

    def _load_table(self, table_id: int) -> KnownTable:
        fields = json.loads(self._query_value("SELECT json FROM details WHERE id = ?", table_id))
        return KnownTable.from_json(fields, deprecated=bool(self.table_traits["deprecated"][table_id]))

    def list_joins(self, label: str) -> list[Join]:
        """Return a table's joins, the most used first."""
        rows = self._query("SELECT * FROM joins WHERE a = ?1 OR b = ?1 ORDER BY uses DESC, rowid", label)
        joins = []
        for left, right, pairs_json, declared, uses in rows:
            pairs = tuple(tuple(pair) for pair in json.loads(pairs_json))
            joins.append(Join(Link(left, right, pairs), declared=bool(declared), uses=uses))
        return joins

    @cached_property
    def mart_pairs(self) -> list[tuple[int, int]]:
        """The id of each raw or staging table, with that of each of its marts."""
        return self._query("SELECT source, mart FROM marts")

    def list_neighbours(self, table_id: int) -> list[tuple[int, float, str]]:
        """Return the id, the weight and the reason for each table that is related to this one."""
        return self._query_json_list("SELECT json FROM neighbours WHERE id = ?", table_id)

    # Clusters and usage

    @cached_property
    def has_only_synthetic_history(self) -> bool:
        """Whether the clusters come from a synthetic query history."""
        return bool(self._query_value("SELECT personas FROM about"))

    def list_cluster_mates(self, table_id: int) -> list[int]:
        """Return the ids of the other tables that share a cluster with this one."""
        query = "SELECT DISTINCT b.member FROM members a JOIN members b USING (cluster) WHERE a.member = ?"
        return [mate_id for mate_id in self._query_column(query, table_id) if mate_id != table_id]

    def list_cluster_members(self, cluster: int) -> list[int]:
        return self._query_column("SELECT member FROM members WHERE cluster = ?", cluster)

    def list_user_tables(self, login: str) -> list[int]:
        """Return the ids of the tables that a person usually reads."""
        return self._query_json_list("SELECT json FROM habits WHERE user = ?", login)

    def list_user_clusters(self, login: str) -> list[tuple[int, float]]:
        """Return a person's clusters with how much they read each, the most read first."""
        return self._query("SELECT cluster, reads FROM readers WHERE user = ? ORDER BY rowid", login)

    # Examples and jargon

    @cached_property
    def real_example_count(self) -> int:
        """The number of real examples. Their ids come before those of the examples made from templates."""
        return int(self._query_value("SELECT real_examples FROM about"))

    def load_example(self, example_id: int) -> Example:
        return Example(**json.loads(self._query_value("SELECT json FROM examples WHERE id = ?", example_id)))

    def list_examples(self) -> list[Example]:
        return [Example(**json.loads(text)) for text in self._query_column("SELECT json FROM examples")]

    def list_aggregate_queries(self, limit: int) -> list[tuple[str, list[str]]]:
        """Return the real past queries that have an aggregate, with who ran each. Those of most people come first."""
        rows = self._query("SELECT sql, logins FROM aggregate_queries ORDER BY people DESC, sql LIMIT ?", limit)
        return [(sql, json.loads(logins)) for sql, logins in rows]

    def is_withdrawn(self, sql: str) -> bool:
        """Return whether the build found that this verified query no longer works."""
        return bool(self._query("SELECT 1 FROM withdrawn WHERE sql = ?", sql))

    def find_mined_jargon(self, words: Iterable[str]) -> list[JargonTerm]:
        """Return the mined terms that start with one of these words."""
        query = "SELECT term, meaning, label, place FROM jargon WHERE word = ? LIMIT 1000"
        return [JargonTerm(*row) for word in dict.fromkeys(words) for row in self._query(query, word)]

    # Search indexes

    def score_terms(self, kind: str, weights: Mapping[str, float]) -> np.ndarray:
        """Return the lexical score of each of the "tables", "groups", "examples" or "metrics" for weighted terms."""
        query = "SELECT ids, scores FROM postings WHERE kind = ? AND term = ?"
        scores = np.zeros(self._index_sizes[kind], dtype=np.float32)
        for term, weight in weights.items():
            for ids, term_scores in self._query(query, kind, term):
                scores[np.frombuffer(ids, np.int32)] += weight * np.frombuffer(term_scores, np.float32)
        return scores

    def compute_similarities(self, kind: str, vector: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """Return the keys of the embedded "tables", "examples" or "values", and the cosine of each with `vector`."""
        if kind not in self._vectors:
            [(keys_json, matrix_bytes)] = self._query("SELECT keys, matrix FROM vectors WHERE kind = ?", kind)
            matrix = np.frombuffer(matrix_bytes, np.float16).astype(np.float32).reshape(-1, len(vector))
            self._vectors[kind] = (json.loads(keys_json), matrix)
        keys, matrix = self._vectors[kind]
        return keys, matrix @ vector

    @cached_property
    def _index_sizes(self) -> dict[str, int]:
        return {
            "tables": len(self.table_traits),
            "groups": int(self.table_traits["group"].max(initial=0)) + 1,
            "examples": self._query_value("SELECT count(*) FROM examples"),
            "metrics": len(self.governed_elements),
        }

    # The semantic model

    @cached_property
    def governed_elements(self) -> list[tuple[str, str]]:
        """The kind and name of the team's own metrics and filters, in the order of `score_terms("metrics", ...)`."""
        return self._query("SELECT kind, name FROM governed ORDER BY id")

    def _find_element(self, kind: str, name: str) -> StoredElement | None:
        rows = self._query("SELECT json, tables, columns FROM parts WHERE name = ? AND kind = ?", name, kind)
        if not rows:
            return None
        element_json, tables_json, columns_json = rows[0]
        element = _ELEMENT_CLASSES[kind].model_validate_json(element_json)
        return StoredElement(element, tables=json.loads(tables_json), columns=json.loads(columns_json))

    def find_semantic_names(self, kind: str, phrase: tuple[str, ...]) -> list[str]:
        """Return the names of the elements of one kind that have this normalized phrase as a name or a synonym."""
        query = "SELECT DISTINCT name FROM phrases WHERE phrase = ? AND kind = ?"
        return self._query_column(query, " ".join(phrase), kind)

    @cached_property
    def semantic_words(self) -> frozenset[str]:
        """Every word in the names of the semantic model, whatever a policy hides."""
        return frozenset(" ".join(self._query_column("SELECT DISTINCT phrase FROM phrases")).split())

    def list_join_steps(self, entity: str) -> list[Relationship]:
        """Return the relationships that can be followed from an entity without repeating its rows."""
        query = "SELECT json FROM relationships WHERE source = ?1 OR target = ?1 AND reversible"
        relationships = [Relationship.model_validate_json(text) for text in self._query_column(query, entity)]
        return [
            step for relationship in relationships for step in relationship.list_join_steps() if step.source == entity
        ]

    def list_entity_names(self, table: str) -> list[str]:
        query = "SELECT name FROM parts WHERE kind = ? AND tables = ?"
        return self._query_column(query, Entity.kind, json.dumps([table]))

    def list_governed_metrics(self, table: str) -> list[str]:
        """Return the names of the team's own metrics that read a table."""
        query = (
            "SELECT name FROM governed JOIN parts USING (kind, name), json_each(tables) WHERE kind = ? AND value = ?"
        )
        return self._query_column(query, Metric.kind, table)

    def list_inferred_metrics(self, table: str) -> list[str]:
        """Return the names of the inferred metrics that read this table and no other."""
        query = "SELECT name FROM parts WHERE kind = ? AND tables = ? AND name NOT IN (SELECT name FROM governed)"
        return self._query_column(query, Metric.kind, json.dumps([table]))

    def load_model_spec(self) -> ModelSpec:
        """Load the whole semantic model, both what the team declared and what the build inferred."""
        element_rows = self._query("SELECT kind, json FROM parts")
        elements = [_ELEMENT_CLASSES[kind].model_validate_json(text) for kind, text in element_rows]
        relationships = self._query_column("SELECT json FROM relationships")
        return ModelSpec(
            entities=[element for element in elements if isinstance(element, Entity)],
            relationships=[Relationship.model_validate_json(text) for text in relationships],
            metrics=[element for element in elements if isinstance(element, Metric)],
            filters=[element for element in elements if isinstance(element, Filter)],
        )

    # The value index

    def find_values(self, key: str) -> list[IndexedValue]:
        """Return the values that are indexed under a key from `normalize_value`."""
        query = (
            "SELECT label, source, value, flag, synonym FROM value_index JOIN value_sources ON id = place WHERE key = ?"
        )
        return [
            IndexedValue(table, source, bool(value) if is_boolean else value, bool(is_synonym))
            for table, source, value, is_boolean, is_synonym in self._query(query, key)
        ]

    def has_all_values(self, table: str, source: str) -> bool:
        """Return whether the index holds every value that a column or expression had at the last build."""
        return bool(self._query("SELECT 1 FROM value_sources WHERE label = ? AND source = ? AND whole", table, source))

    def list_value_keys(self, length: int) -> list[str]:
        """Return all keys of one length. A misspelling is at most two letters longer or shorter than its key."""
        if length not in self._value_keys:
            rows = self._query("SELECT keys FROM value_keys WHERE length = ?", length)
            self._value_keys[length] = rows[0][0].split("\n") if rows else []
        return self._value_keys[length]

    # SQLite access

    def _query(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, parameters).fetchall()

    def _query_column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._query(query, *parameters)]

    def _query_value(self, query: str, *parameters: object) -> Any:
        return self._query(query, *parameters)[0][0]

    def _query_json_list(self, query: str, *parameters: object) -> list[Any]:
        """Return the items of the JSON list that a query selects, or none if it selects no row."""
        return [item for text in self._query_column(query, *parameters) for item in json.loads(text)]
