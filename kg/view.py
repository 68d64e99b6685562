"""The graph and the warehouse as one asker sees them. Whatever the policy hides is absent."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np
from sqlglot import exp

from data.catalog import widen_wildcard
from data.errors import QueryError
from data.policy import Policy
from data.results import Bill, Result
from data.sql.parsing import find_table_references, parse, tokenize
from data.warehouse import QueryContext, Warehouse
from kg.schema.records import Join, Link, SearchProfile
from kg.schema.tables import KnownTable
from kg.semantic.conformance.features import Feature
from kg.semantic.model import ElementT, SemanticModel
from kg.semantic.spec import Entity, Filter, Metric, Relationship
from kg.store.conformance import Conformance
from kg.store.element_mask import drop_hidden_attributes, drop_hidden_descriptions
from kg.store.glossary import Definition, Glossary
from kg.store.graph_reader import GraphReader
from kg.store.hidden_history import LostColumns, withhold_new_columns
from kg.store.policy_mask import PolicyMask
from kg.store.queries import PastQuery
from kg.store.sources import SourceStore
from kg.text.embeddings import Embedder
from kg.text.normalize import make_fingerprints
from kg.text.tokens import normalize_phrase

WITHHELD_MEANING = "(This is defined with data that is not available here, so it cannot be applied.)"


@dataclass(frozen=True)
class View:
    """Everything that one asker may look up or run, filtered by their policy."""

    graph: GraphReader
    warehouse: Warehouse
    glossary: Glossary
    sources: SourceStore
    conformance: Conformance
    policy: Policy
    search_profile: SearchProfile
    embed: Embedder | None = None
    query_context: QueryContext = field(default_factory=QueryContext)
    shares_values: bool = True
    """Whether the LLM may be shown values from the warehouse."""
    held_out: PastQuery | None = None
    """The query being evaluated, if any. Neither it nor its question may be looked up."""
    lost_columns: Sequence[LostColumns] = ()
    """The hidden columns that this graph no longer has, whichever policy hid them."""

    @cached_property
    def _enforced_policy(self) -> Policy:
        """The policy, which also hides the columns that may be hidden ones under a new name."""
        return withhold_new_columns(self.policy, self.lost_columns)

    @cached_property
    def _mask(self) -> PolicyMask | None:
        """What the policy hides, or None if it has no restrictions."""
        return self.graph.get_mask(self._enforced_policy) if self.policy.clauses else None

    # Tables and joins

    @property
    def visible_tables(self) -> np.ndarray:
        """One flag for each table id."""
        return self._mask.visible_tables if self._mask else self.graph.all_tables_visible

    def list_table_names(self) -> list[str]:
        return list(compress(self.graph.table_names, self.visible_tables))

    def table_by_id(self, table_id: int) -> KnownTable:
        """Return a table without its hidden columns. The caller must know that the table itself is visible.

        A view has its `definition` only if that names nothing hidden.
        """
        table = self.graph.load_table(table_id)
        mask = self._mask
        if not mask or self.policy.allows_everything:
            return table
        if table_id not in mask.readable_definitions:
            sql = table.definition
            mask.readable_definitions[table_id] = bool(sql) and self._can_read_definition(sql, table)
        masked = mask.load_table(table_id)
        return replace(masked, definition=table.definition) if mask.readable_definitions[table_id] else masked

    def lookup_table(self, schema: str, name: str) -> KnownTable | None:
        """Return the table that SQL refers to by schema and name. An empty schema means the default one."""
        table_id = self._find_visible_id(f"{schema or self.warehouse.default_schema}.{widen_wildcard(name)}")
        return None if table_id is None else self.table_by_id(table_id)

    def find_table_id(self, label: str) -> int | None:
        """Return the id of the table called `label`, with or without its schema, in any letter case."""
        id_in_default_schema = self._find_visible_id(f"{self.warehouse.default_schema}.{label}")
        if id_in_default_schema is not None:
            return id_in_default_schema
        return self._find_visible_id(label)

    def find_table(self, label: str) -> KnownTable | None:
        """Return the table that a person or the LLM calls `label`, which may also be quoted."""
        table_id = self.find_table_id(label)
        if table_id is None:
            table_id = self.find_table_id(label.replace('"', "").replace("`", ""))
        return None if table_id is None else self.table_by_id(table_id)

    def find_referenced_tables(self, tree: exp.Expr) -> list[KnownTable]:
        """Return the visible tables that a query reads, each once."""
        tables = (self.lookup_table(reference.db, reference.name) for reference in find_table_references(tree))
        return list({table.id: table for table in tables if table}.values())

    def list_joins(self, label: str) -> list[Join]:
        """Return the joins of a table whose columns are visible on both sides, the most used first."""

        def is_visible(link: Link) -> bool:
            return all(self.can_read_columns([table], link.get_columns(table)) for table in (link.left, link.right))

        return [join for join in self.graph.list_joins(label) if is_visible(join.link)]

    def list_marts(self, table: KnownTable) -> list[str]:
        """Return the labels of the visible tables that are meant to be read in place of a raw or staging table."""
        return [label for label in table.marts if self.can_read_tables(label)]

    def list_source_tables(self, table: KnownTable) -> list[KnownTable]:
        """Return the visible tables that a table is built from, by lineage or else by name."""
        ids = [source for source, mart in self.graph.mart_pairs if mart == table.id]
        labels = table.built_from or [self.graph.table_names[table_id] for table_id in ids]
        return [source for label in labels if (source := self.find_table(label))]

    def find_defining_sql(self, table: KnownTable) -> str:
        """Return the SQL of a table's dbt model, or else of the view, if it names nothing hidden."""
        sql = self.graph.load_table(table.id).model_sql
        is_readable = not self._mask or self.policy.allows_everything or self._can_read_definition(sql, table)
        return sql if sql and is_readable else table.definition

    def score_tables(self, weights: Mapping[str, float]) -> np.ndarray:
        """Return each table's lexical score for weighted terms. Hidden columns add nothing to it."""
        mask = self._mask
        if not mask or not mask.hidden_columns:
            return self.graph.score_terms("tables", weights)
        total = np.zeros(len(self.visible_tables), dtype=np.float32)
        for term, weight in weights.items():
            scores = self.graph.score_terms("tables", {term: weight})
            partly_hidden_ids = mask.hidden_columns.keys() & np.flatnonzero(scores).tolist()
            for table_id in partly_hidden_ids:
                if term not in mask.extract_visible_terms(table_id):
                    scores[table_id] = 0
            total += scores
        return total

    def _find_visible_id(self, qualified_name: str) -> int | None:
        table_id = self.graph.find_table_id(qualified_name)
        return table_id if table_id is not None and self.visible_tables[table_id] else None

    # Permission checks

    def get_hidden_columns(self, label: str) -> set[str]:
        """Return the lower-case names of the columns that are hidden in a visible table."""
        table_id = self.find_table_id(label)
        if not self._mask or table_id is None:
            return set()
        return self._mask.hidden_columns.get(table_id, set())

    def can_read_tables(self, *labels: str) -> bool:
        return all(self.find_table_id(label) is not None for label in labels)

    def can_read_columns(self, labels: list[str], names: Iterable[str]) -> bool:
        """Return whether the tables are visible, and none of them hides a column with one of these names."""
        if not self.can_read_tables(*labels):
            return False
        hidden = {column for label in labels for column in self.get_hidden_columns(label)}
        return not hidden or hidden.isdisjoint(name.lower() for name in names)

    def can_read_sql(self, labels: list[str], sql: str) -> bool:
        """Return whether the tables are visible, and a query or expression on them names nothing hidden.

        Every token is treated as a possible column name, and identifiers in comments count too.
        """
        if not self._mask:
            return self.can_read_tables(*labels)
        try:
            tokens = tokenize(sql, self.warehouse.dialect)
        except QueryError:
            return False
        if not self.can_read_columns(labels, (token.text for token in tokens)):
            return False
        comments = " ".join(comment for token in tokens for comment in token.comments)
        return not self.mentions_hidden_name(comments, labels)

    def mentions_hidden_name(self, text: str, about: Iterable[str] = ()) -> bool:
        """Return whether a text names a hidden table or column. `about` has the labels of the tables it describes."""
        return self._mask is not None and self._mask.mentions_hidden_name(text, self._list_table_ids(about))

    def can_show_sql(self, sql: str) -> bool:
        """Return whether someone else's query names nothing hidden, and means the same without the hidden columns.

        Raises `QueryError` if the query cannot be parsed.
        """
        tree = self.warehouse.parse(sql)
        if not self._mask:
            return True
        labels = [
            f"{reference.db or self.warehouse.default_schema}.{widen_wildcard(reference.name)}"
            for reference in find_table_references(tree)
            if reference.parent
        ]
        if _compares_whole_rows(tree) and any(self.get_hidden_columns(label) for label in labels):
            return False
        return self.can_read_sql(labels, sql)

    def shows_at_least(self, other: "View") -> bool:
        """Return whether everything that `other` shows is visible here too."""
        if self.graph is not other.graph:
            return False
        return not self._mask or self._mask.shows_at_least(self.graph.get_mask(other._enforced_policy))

    def is_held_out(self, question: str, sql: str) -> bool:
        """Return whether a past query has the same question or the same SQL as the one being evaluated."""
        if not self.held_out:
            return False
        dialect = self.warehouse.dialect
        held_out_fingerprints = make_fingerprints(self.held_out.question, self.held_out.sql, dialect)
        return not held_out_fingerprints.isdisjoint(make_fingerprints(question, sql, dialect))

    def _list_table_ids(self, labels: Iterable[str]) -> list[int]:
        return [table_id for label in labels if label and (table_id := self.find_table_id(label)) is not None]

    def _can_read_definition(self, sql: str, table: KnownTable) -> bool:
        """Return whether a table's SQL reads only visible tables, and names no hidden column of them or of its own."""
        try:
            tree = parse(sql, self.warehouse.dialect)
        except QueryError:
            return False
        query = tree.expression if isinstance(tree, exp.Create) else tree
        if not isinstance(query, exp.Query) or not all(source.name for source in query.find_all(exp.Table)):
            return False  # It is not understood, or it reads from a function.
        labels = [table.label]
        for reference in find_table_references(query):
            # Engines differ on the schema of an unqualified name, so it must be readable in each that has it.
            schemas = [reference.db] if reference.db else [table.schema, self.warehouse.default_schema]
            names = [f"{schema}.{reference.name}" for schema in schemas]
            labels += [name for name in names if self.graph.find_table_id(name) is not None] or names
        return self.can_read_sql(labels, sql)

    # Definitions

    def list_definitions(self) -> list[Definition]:
        """Return the definitions that apply in the asker's channel."""
        return self.filter_definitions(self.glossary.list_current(self.search_profile.channel))

    def filter_definitions(self, entries: Iterable[Definition]) -> list[Definition]:
        """Drop the definitions of hidden tables and columns.

        A term whose meaning mentions something hidden is kept, with `WITHHELD_MEANING`, so that nobody guesses at it.
        """
        readable = [entry for entry in entries if not entry.table or self.can_read_tables(entry.table)]
        mask = self._mask
        if not mask:
            return readable
        return [
            replace(entry, meaning=WITHHELD_MEANING)
            if self.mentions_hidden_name(entry.meaning, [entry.table])
            else entry
            for entry in readable
            if not self.mentions_hidden_name(entry.term, [entry.table]) and not mask.hides_table(entry.term)
        ]

    # The semantic model

    @cached_property
    def semantic_model(self) -> SemanticModel:
        return SemanticModel(self._find_element, self._list_join_steps, self.find_table, self.warehouse.dialect)

    def find_semantic_names(self, kind: type[ElementT], text: str) -> list[str]:
        """Return the names of the visible elements of one kind that have `text` as a name or a synonym."""
        names = self.graph.find_semantic_names(kind.kind, normalize_phrase(text))
        return [name for name in names if self._find_element(kind.kind, name)]

    def list_entities(self, label: str) -> list[Entity]:
        """Return the visible entities whose rows are those of a table."""
        entities = (self.semantic_model.find(Entity, name) for name in self.graph.list_entity_names(label))
        return [entity for entity in entities if entity]

    def list_modelled_joins(self, label: str) -> list[tuple[Link, Relationship]]:
        """Return the semantic model's visible joins that lead from a row of a table to one row of another."""
        return [
            (Link(label, target.table, tuple(sorted(step.columns.items()))), step)
            for entity in self.list_entities(label)
            for step in self._list_join_steps(entity.name)
            if (target := self.semantic_model.find(Entity, step.target))
        ]

    def _find_element(self, kind: str, name: str) -> Entity | Metric | Filter | None:
        stored = self.graph.find_element(kind, name)
        if not stored or not self.can_read_columns(stored.tables, stored.columns):
            return None
        if not self._mask:
            return stored.element
        element = drop_hidden_descriptions(stored.element, partial(self.mentions_hidden_name, about=stored.tables))
        if isinstance(element, Entity) and (hidden := self.get_hidden_columns(element.table)):
            return drop_hidden_attributes(element, hidden, partial(self.can_read_sql, [element.table]))
        return element

    def _list_join_steps(self, entity_name: str) -> list[Relationship]:
        steps = self.graph.list_join_steps(entity_name)
        if not self._mask:
            return steps
        return [
            step
            for step in steps
            if self._can_read_entity_columns(step.source, step.columns.keys())
            and self._can_read_entity_columns(step.target, step.columns.values())
        ]

    def _can_read_entity_columns(self, entity_name: str, columns: Iterable[str]) -> bool:
        stored = self.graph.find_element(Entity.kind, entity_name)
        return stored is not None and self.can_read_columns(stored.tables, columns)

    # Running queries

    def validate(self, sql: str) -> None:
        """Check a query against the warehouse and the policy without running it."""
        self.warehouse.validate(sql, self._enforced_policy, self._context_with_catalog)

    def require_conformance(self, features: Iterable[Feature]) -> None:
        """Raise `WarehouseDiffers` if the warehouse gets one of a compiled query's features wrong."""
        self.conformance.require(features, self.query_context.cancel_event)

    def run(
        self,
        sql: str,
        row_cap: int | None = None,
        seconds: float = math.inf,
        may_scan: bool = False,
        bill: Bill | None = None,
    ) -> Result:
        """Run a query under the asker's policy."""
        return self.warehouse.run(
            sql, self._enforced_policy, row_cap, seconds, self._context_with_catalog, may_scan, bill
        )

    @cached_property
    def _context_with_catalog(self) -> QueryContext:
        """The query context with a table lookup. The policy rewrite needs all columns, including the hidden ones."""

        def find_unmasked_table(schema: str, name: str) -> KnownTable | None:
            table = self.lookup_table(schema, name)
            return self.graph.load_table(table.id) if table else None

        return replace(self.query_context, find_table=find_unmasked_table)


def _compares_whole_rows(tree: exp.Expr) -> bool:
    """Return whether a query applies DISTINCT to `*`, so that its rows depend on every column."""
    return any(query.args.get("distinct") and query.is_star for query in tree.find_all(exp.Select, exp.SetOperation))
