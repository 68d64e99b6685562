"""Writing graph.db."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from kg.build.cache import BuildCache
from kg.build.steps import bm25
from kg.build.steps.clusters import Clusters
from kg.build.steps.neighbours import Neighbours
from kg.build.steps.values import Values
from kg.build.steps.vectors import Vectors
from kg.schema.records import Example, JargonTerm, Join
from kg.schema.tables import KnownTable
from kg.semantic.spec import Filter, Metric, ModelSpec, SpecElement
from kg.store.graph_format import GRAPH_FORMAT, TABLE_TRAITS_DTYPE
from kg.text.tokens import name_to_phrase, normalize_phrase, normalize_value


@dataclass(frozen=True)
class GraphContents:
    warehouse: str
    tables: list[KnownTable]
    groups: list[int]
    neighbours: Neighbours
    joins: list[Join]
    clusters: Clusters
    habits: dict[str, list[int]]
    examples: list[Example]
    model: ModelSpec
    reads: dict[tuple[str, str], tuple[list[str], list[str]]]
    """The tables and the names of the columns behind each part of the model, by its kind and name."""
    values: Values
    jargon: list[JargonTerm]
    withdrawn: set[str]
    """The SQL of verified queries that no longer validate."""
    vectors: dict[str, Vectors]


def write_graph(path: Path, contents: GraphContents, memo: BuildCache) -> None:
    shown = [it for it in contents.model.iter_named_elements() if not (isinstance(it, Metric) and it.hidden)]
    governed = [it for it in shown if isinstance(it, Metric | Filter) and not it.inferred]
    indexes = chain(
        bm25.table_postings(contents.tables, contents.groups),
        bm25.example_postings(contents.examples),
        bm25.metric_postings(governed),
    )
    postings = ((kind, term, ids.tobytes(), scores.tobytes()) for kind, term, ids, scores in indexes if len(ids))
    phrases = (
        (" ".join(name), it.kind, it.name)
        for it in shown
        for name in {name_to_phrase(it.name), *map(normalize_phrase, it.synonyms)}
    )
    numbers = (
        (" ".join(name_to_phrase(it.name)), "number", f"{entity.name}.{it.name}")
        for entity in contents.model.entities
        for it in entity.attributes
        if it.type == "number"
    )
    with Database(path) as db, db.atomic():
        real_examples = sum(not example.synthetic for example in contents.examples)
        about = (GRAPH_FORMAT, contents.warehouse, contents.clusters.synthetic, real_examples)
        _fill(db, "about (format, warehouse, personas, real_examples)", [about])
        _fill(db, "postings (kind, term, ids, scores)", postings, "term")
        _fill(db, "phrases (phrase, kind, name)", chain(phrases, numbers), "phrase")
        _fill(
            db,
            "governed (id INTEGER PRIMARY KEY, kind, name)",
            ((at, it.kind, it.name) for at, it in enumerate(governed)),
        )
        _fill(db, "memo (kind, key, value)", memo.rows())
        _fill(db, "withdrawn (sql)", zip(contents.withdrawn, strict=True), "sql")
        jargon = ((normalize_phrase(it.term)[0], *astuple(it)) for it in contents.jargon)
        _fill(db, "jargon (word, term, meaning, label, place)", jargon, "word")
        vectors = ((kind, json.dumps(it.keys), it.matrix.tobytes()) for kind, it in contents.vectors.items())
        _fill(db, "vectors (kind, keys, matrix)", vectors)
        _write_tables(db, contents)
        _write_usage(db, contents)
        _write_model(db, contents)
        _write_values(db, contents.values)


def _write_tables(db: Database, contents: GraphContents) -> None:
    rows = ((it.id, it.schema, it.name, it.label, f"{it.schema}.{it.name}".lower()) for it in contents.tables)
    _fill(db, "tables (id INTEGER PRIMARY KEY, schema, name, label, key)", rows, "key")
    traits = [
        (group, it.representative_id, it.queries, it.deprecated, it.certified)
        for it, group in zip(contents.tables, contents.groups, strict=True)
    ]
    _fill(db, "traits (rows)", [(np.array(traits, dtype=TABLE_TRAITS_DTYPE).tobytes(),)])
    _fill(
        db, "details (id INTEGER PRIMARY KEY, json)", ((it.id, json.dumps(it, default=vars)) for it in contents.tables)
    )


def _write_usage(db: Database, contents: GraphContents) -> None:
    joins = ((it.link.left, it.link.right, json.dumps(it.link.pairs), it.declared, it.uses) for it in contents.joins)
    _fill(db, "joins (a, b, pairs, declared, uses)", joins, "a", "b")
    neighbours = (
        (table, json.dumps([(other, *it) for other, it in found.items()]))
        for table, found in contents.neighbours.items()
    )
    _fill(db, "neighbours (id INTEGER PRIMARY KEY, json)", neighbours)
    _fill(db, "habits (user, json)", ((user, json.dumps(it)) for user, it in contents.habits.items()), "user")
    members = ((at, table) for at, cluster in enumerate(contents.clusters.tables) for table in cluster)
    _fill(db, "members (cluster, member)", members, "cluster", "member")
    readers = ((user, *entry) for user, clusters in contents.clusters.users.items() for entry in clusters)
    _fill(db, "readers (user, cluster, reads)", readers, "user")
    _fill(db, "examples (id INTEGER PRIMARY KEY, json)", enumerate(json.dumps(asdict(it)) for it in contents.examples))


def _write_model(db: Database, contents: GraphContents) -> None:
    def as_json(part: SpecElement) -> str:
        return part.model_dump_json(by_alias=True, exclude_defaults=True)

    parts = (
        (it.kind, it.name, as_json(it), *map(json.dumps, contents.reads[it.kind, it.name]))
        for it in contents.model.iter_named_elements()
    )
    _fill(db, "parts (kind, name, json, tables, columns)", parts, "name")
    links = (
        (it.source, it.target, it.cardinality != "many_to_one", as_json(it)) for it in contents.model.relationships
    )
    _fill(db, "relationships (source, target, reversible, json)", links, "source", "target")


def _write_values(db: Database, values: Values) -> None:
    places = {
        place: at for at, place in enumerate(dict.fromkeys([*values.stored, *(it[1:3] for it in values.synonyms)]))
    }
    by_length: dict[int, set[str]] = defaultdict(set)

    def rows() -> Iterator[tuple[object, ...]]:
        stored = ((str(value), place, value, False) for place, found in values.stored.items() for value in found)
        synonyms = ((word, (table, source), value, True) for word, table, source, value in values.synonyms)
        for group in (stored, synonyms):
            for text, place, value, is_synonym in group:
                if key := normalize_value(text):
                    by_length[len(key)].add(key)
                    yield key, places[place], value, isinstance(value, bool), is_synonym

    _fill(db, "value_index (key, place, value, flag, synonym)", rows(), "key")
    sources = ((at, *place, place in values.stored) for place, at in places.items())
    _fill(db, "value_sources (id INTEGER PRIMARY KEY, label, source, whole)", sources, "label")
    _fill(
        db,
        "value_keys (length INTEGER PRIMARY KEY, keys)",
        ((n, "\n".join(sorted(keys))) for n, keys in by_length.items()),
    )


def _fill(db: Database, definition: str, rows: Iterable[Sequence[object]], *indexes: str) -> None:
    db.execute(f"CREATE TABLE {definition}")
    table = db.table(definition.partition(" ")[0])
    db.conn.executemany(f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})", rows)
    for column in indexes:
        table.create_index([column])
