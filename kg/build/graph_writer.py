"""Writes the contents of a build to graph.db.

`kg/store/graph_reader.py` reads the file. Any change to what is stored here needs a new `GRAPH_FORMAT`.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from kg.build.cache import BuildCache
from kg.build.model_lineage import Lineage
from kg.build.steps.bm25 import index_examples, index_metrics, index_tables
from kg.build.steps.clusters import Clusters
from kg.build.steps.neighbours import Neighbours
from kg.build.steps.values import ValueIndex, ValueSource
from kg.build.steps.vectors import Vectors
from kg.schema.records import Example, JargonTerm, Join
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec, SpecElement, Value
from kg.store.graph_format import GRAPH_FORMAT, TABLE_TRAITS_DTYPE
from kg.text.tokens import name_to_phrase, normalize_phrase, normalize_value

_Row = Sequence[object]


@dataclass(frozen=True)
class GraphContents:
    """Everything that a build computed, ready to be written."""

    warehouse: str
    """The identity of the warehouse that the graph describes."""
    tables: list[KnownTable]
    groups: list[int]
    """The group of each table, in the order of `tables`."""
    neighbours: Neighbours
    joins: list[Join]
    clusters: Clusters
    habits: dict[str, list[int]]
    """By login: the ids of the tables that the person reads repeatedly."""
    examples: list[Example]
    """The real examples, followed by the synthetic ones."""
    model: ModelSpec
    lineage: dict[tuple[str, str], Lineage]
    """What each element of the model reads, by the element's kind and name."""
    values: ValueIndex
    jargon: list[JargonTerm]
    withdrawn: set[str]
    """The SQL of the verified queries that no longer validate."""
    vectors: dict[str, Vectors]
    gaps: list[str]
    """One line for each kind of thing that the build had to skip."""
    aggregate_queries: dict[str, list[str]] = field(default_factory=dict)
    """By the SQL of each real past query that has an aggregate: the logins of those who ran it."""

    @property
    def real_example_count(self) -> int:
        return sum(1 for example in self.examples if not example.synthetic)


def write_graph(path: Path, contents: GraphContents, cache: BuildCache) -> None:
    """Write the graph to a new file in one transaction, together with the cache for the next build."""
    with Database(path) as db, db.atomic():
        about = (GRAPH_FORMAT, contents.warehouse, contents.clusters.synthetic, contents.real_example_count)
        _create_table(db, "about", "format, warehouse, personas, real_examples", [about])
        _create_table(db, "memo", "kind, key, value", cache.iter_rows())
        _create_table(db, "gaps", "remark", ((remark,) for remark in contents.gaps))
        _write_tables(db, contents)
        _write_joins(db, contents)
        _write_clusters(db, contents)
        _write_examples(db, contents)
        _write_model(db, contents)
        _write_search_indexes(db, contents)
        _write_jargon(db, contents.jargon)
        _write_values(db, contents.values)


def _write_tables(db: Database, contents: GraphContents) -> None:
    tables = contents.tables
    names = (
        (table.id, table.schema, table.name, table.label, f"{table.schema}.{table.name}".lower()) for table in tables
    )
    _create_table(db, "tables", "id INTEGER PRIMARY KEY, schema, name, label, key", names, indexed=["key"])

    traits = [
        (group, table.representative_id, table.queries, table.deprecated, table.certified)
        for table, group in zip(tables, contents.groups, strict=True)
    ]
    _create_table(db, "traits", "rows", [(np.array(traits, dtype=TABLE_TRAITS_DTYPE).tobytes(),)])

    ids_by_label = {table.label: table.id for table in tables}
    marts = ((table.id, ids_by_label[label]) for table in tables for label in table.marts)
    _create_table(db, "marts", "source, mart", marts)

    details = ((table.id, table.to_json()) for table in tables)
    _create_table(db, "details", "id INTEGER PRIMARY KEY, json", details)


def _write_joins(db: Database, contents: GraphContents) -> None:
    joins = (
        (join.link.left, join.link.right, json.dumps(join.link.pairs), join.declared, join.uses)
        for join in contents.joins
    )
    _create_table(db, "joins", "a, b, pairs, declared, uses", joins, indexed=["a", "b"])

    neighbour_rows = (
        (table_id, json.dumps([(other_id, weight, reason) for other_id, (weight, reason) in neighbours.items()]))
        for table_id, neighbours in contents.neighbours.items()
    )
    _create_table(db, "neighbours", "id INTEGER PRIMARY KEY, json", neighbour_rows)


def _write_clusters(db: Database, contents: GraphContents) -> None:
    habits = ((user, json.dumps(table_ids)) for user, table_ids in contents.habits.items())
    _create_table(db, "habits", "user, json", habits, indexed=["user"])

    clusters = contents.clusters
    members = ((cluster, table_id) for cluster, table_ids in enumerate(clusters.tables) for table_id in table_ids)
    _create_table(db, "members", "cluster, member", members, indexed=["cluster", "member"])

    readers = ((user, cluster, reads) for user, favourites in clusters.users.items() for cluster, reads in favourites)
    _create_table(db, "readers", "user, cluster, reads", readers, indexed=["user"])


def _write_examples(db: Database, contents: GraphContents) -> None:
    examples = ((example_id, json.dumps(asdict(example))) for example_id, example in enumerate(contents.examples))
    _create_table(db, "examples", "id INTEGER PRIMARY KEY, json", examples)
    aggregates = ((sql, len(logins), json.dumps(logins)) for sql, logins in contents.aggregate_queries.items())
    _create_table(db, "aggregate_queries", "sql, people, logins", aggregates)
    _create_table(db, "withdrawn", "sql", ((sql,) for sql in contents.withdrawn), indexed=["sql"])


def _write_model(db: Database, contents: GraphContents) -> None:
    def make_row(element: Entity | Metric | Filter) -> _Row:
        tables, columns = contents.lineage[element.kind, element.name]
        return element.kind, element.name, _dump_json(element), json.dumps(tables), json.dumps(columns)

    elements = (make_row(element) for element in contents.model.iter_named_elements())
    _create_table(db, "parts", "kind, name, json, tables, columns", elements, indexed=["name", "tables"])

    relationships = (
        (relationship.source, relationship.target, relationship.cardinality != "many_to_one", _dump_json(relationship))
        for relationship in contents.model.relationships
    )
    _create_table(db, "relationships", "source, target, reversible, json", relationships, indexed=["source", "target"])
    _create_table(db, "phrases", "phrase, kind, name", _iter_phrases(contents.model), indexed=["phrase"])


def _dump_json(element: SpecElement) -> str:
    return element.model_dump_json(by_alias=True, exclude_defaults=True)


def _iter_phrases(spec: ModelSpec) -> Iterator[_Row]:
    """Yield each phrase by which a question can name an element or an attribute, with its kind and name."""
    for element in _list_visible_elements(spec):
        phrases = {name_to_phrase(element.name), *(normalize_phrase(synonym) for synonym in element.synonyms)}
        for phrase in phrases:
            yield " ".join(phrase), element.kind, element.name
    for entity in spec.entities:
        for attribute in entity.attributes:
            kind = "number" if attribute.type == "number" else attribute.kind
            if kind == "number" or not attribute.inferred:
                yield " ".join(name_to_phrase(attribute.name)), kind, f"{entity.name}.{attribute.name}"


def _list_visible_elements(spec: ModelSpec) -> list[Entity | Metric | Filter]:
    """List the entities, metrics and filters, apart from hidden metrics."""
    return [element for element in spec.iter_named_elements() if not (isinstance(element, Metric) and element.hidden)]


def _write_search_indexes(db: Database, contents: GraphContents) -> None:
    governed = [
        element
        for element in _list_visible_elements(contents.model)
        if isinstance(element, Metric | Filter) and not element.inferred
    ]
    governed_rows = ((element_id, element.kind, element.name) for element_id, element in enumerate(governed))
    _create_table(db, "governed", "id INTEGER PRIMARY KEY, kind, name", governed_rows)

    postings = chain(
        index_tables(contents.tables, contents.groups), index_examples(contents.examples), index_metrics(governed)
    )
    posting_rows = ((kind, term, ids.tobytes(), scores.tobytes()) for kind, term, ids, scores in postings if len(ids))
    _create_table(db, "postings", "kind, term, ids, scores", posting_rows, indexed=["term"])

    vector_rows = (
        (kind, json.dumps(vectors.keys), vectors.matrix.tobytes()) for kind, vectors in contents.vectors.items()
    )
    _create_table(db, "vectors", "kind, keys, matrix", vector_rows)


def _write_jargon(db: Database, jargon: list[JargonTerm]) -> None:
    """Write the jargon, indexed by the first word of each term."""
    rows = (
        (normalize_phrase(entry.term)[0], entry.term, entry.meaning, entry.table, entry.found_in) for entry in jargon
    )
    _create_table(db, "jargon", "word, term, meaning, label, place", rows, indexed=["word"])


def _write_values(db: Database, values: ValueIndex) -> None:
    """Write the values and their synonyms under normalized keys, and list the keys by length for fuzzy matching."""
    sources = dict.fromkeys([*values.by_source, *(synonym.source for synonym in values.synonyms)])
    source_ids = {source: source_id for source_id, source in enumerate(sources)}
    keys_by_length: dict[int, set[str]] = defaultdict(set)

    def iter_rows(entries: Iterable[tuple[str, ValueSource, Value]], *, are_synonyms: bool) -> Iterator[_Row]:
        for text, source, value in entries:
            if key := normalize_value(text):
                keys_by_length[len(key)].add(key)
                # SQLite stores a boolean as a number, so a separate column says that it was one.
                yield key, source_ids[source], value, isinstance(value, bool), are_synonyms

    stored = ((str(value), source, value) for source, found in values.by_source.items() for value in found)
    rows = chain(iter_rows(stored, are_synonyms=False), iter_rows(values.synonyms, are_synonyms=True))
    _create_table(db, "value_index", "key, place, value, flag, synonym", rows, indexed=["key"])

    whole = values.by_source.keys() - values.carried_over
    source_rows = ((source_id, source.table, source.name, source in whole) for source, source_id in source_ids.items())
    _create_table(db, "value_sources", "id INTEGER PRIMARY KEY, label, source, whole", source_rows, indexed=["label"])

    key_rows = ((length, "\n".join(sorted(keys))) for length, keys in keys_by_length.items())
    _create_table(db, "value_keys", "length INTEGER PRIMARY KEY, keys", key_rows)


def _create_table(db: Database, name: str, columns: str, rows: Iterable[_Row], indexed: Sequence[str] = ()) -> None:
    """Create a table, fill it with the rows, and then add an index on each of the `indexed` columns."""
    db.execute(f"CREATE TABLE {name} ({columns})")
    table = db.table(name)
    placeholders = ", ".join("?" for _ in table.columns)
    db.conn.executemany(f"INSERT INTO {name} VALUES ({placeholders})", rows)
    for column in indexed:
        table.create_index([column])
