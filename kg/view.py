"""The graph and the warehouse as one asker sees them. What the policy hides is absent."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from sqlglot import exp

from data.errors import QueryError
from data.policy import Policy
from data.results import Result
from data.sql.parsing import find_table_references, tokenize
from data.warehouse import QueryContext, Warehouse
from kg.schema.records import Join, SearchProfile
from kg.schema.tables import KnownTable
from kg.semantic.model import ElementT, SemanticModel
from kg.semantic.spec import Entity, Relationship
from kg.store.glossary import Definition, Glossary
from kg.store.graph_reader import GraphReader
from kg.store.policy_mask import PolicyMask
from kg.store.sources import PastQuery, SourceStore
from kg.text.embeddings import Embedder
from kg.text.normalize import make_fingerprints
from kg.text.tokens import normalize_phrase, slugify

WITHHELD_MEANING = "(This is defined with data that is not available here, so it cannot be applied.)"


@dataclass(frozen=True)
class View:
    graph: GraphReader
    warehouse: Warehouse
    glossary: Glossary
    sources: SourceStore
    policy: Policy
    search_profile: SearchProfile
    embed: Embedder | None = None
    query_context: QueryContext = field(default_factory=QueryContext)
    shares_values: bool = True
    """Whether a model may be shown what rows hold."""
    held_out: PastQuery | None = None
    """A query that is being tested, so that neither it nor its question may be looked up."""

    def is_held_out(self, question: str, sql: str) -> bool:
        held, dialect = self.held_out, self.warehouse.dialect
        return bool(
            held and make_fingerprints(held.question, held.sql, dialect) & make_fingerprints(question, sql, dialect)
        )

    def list_definitions(self) -> list[Definition]:
        """Those in force for the asker's channel."""
        return self.filter_definitions(self.glossary.list_current(self.search_profile.channel))

    def filter_definitions(self, entries: Iterable[Definition]) -> list[Definition]:
        """Without those about what is hidden. A term that rests on it stays, so that nobody guesses its meaning."""
        mask, known = self._mask, [it for it in entries if not it.table or self.can_read_tables(it.table)]
        if not mask:
            return known
        return [
            replace(it, meaning=WITHHELD_MEANING) if mask.conceals(it.meaning) else it
            for it in known
            if not mask.conceals(it.term) and not mask.hides_table(it.term)
        ]

    @property
    def visible_tables(self) -> np.ndarray:
        return self._mask.visible if self._mask else self.graph.everything

    @cached_property
    def semantic_model(self) -> SemanticModel:
        return SemanticModel(self._part, self._steps, self.find_table, self.warehouse.dialect)

    def find_semantic_names(self, kind: type[ElementT], text: str) -> list[str]:
        """The model's parts that have `text` as a name or a synonym."""
        return [
            name
            for name in self.graph.find_semantic_names(kind.kind, normalize_phrase(text))
            if self._part(kind.kind, name)
        ]

    def list_table_names(self) -> list[str]:
        return list(compress(self.graph.table_names, self.visible_tables))

    def table_by_id(self, number: int) -> KnownTable:
        return self._mask.table(number) if self._mask else self.graph.table(number)

    def lookup_table(self, schema: str, name: str) -> KnownTable | None:
        number = self._id(f"{schema or self.warehouse.default_schema}.{name}")
        return None if number is None else self.table_by_id(number)

    def find_table_id(self, label: str) -> int | None:
        """The table that people or the model call `label`: with or without its schema, in any case."""
        bare = self._id(f"{self.warehouse.default_schema}.{label}")
        return self._id(label) if bare is None else bare

    def find_table(self, label: str) -> KnownTable | None:
        number = self.find_table_id(label)
        if number is None:
            number = self.find_table_id(label.replace('"', "").replace("`", ""))
        return None if number is None else self.table_by_id(number)

    def find_referenced_tables(self, tree: exp.Expr) -> list[KnownTable]:
        found = (self.lookup_table(table.db, table.name) for table in find_table_references(tree))
        return list({table.id: table for table in found if table}.values())

    def list_joins(self, label: str) -> list[Join]:
        ends = ((join, (join.link.left, join.link.right)) for join in self.graph.list_joins(label))
        return [
            join for join, both in ends if all(self.can_read_columns([it], join.link.get_columns(it)) for it in both)
        ]

    def score_tables(self, weights: Mapping[str, float]) -> np.ndarray:
        """Each table's lexical score, to which hidden columns add nothing."""
        mask = self._mask
        if not mask or not mask.hidden_columns:
            return self.graph.score_terms("tables", weights)
        total = np.zeros(len(self.visible_tables), dtype=np.float32)
        for term, weight in weights.items():
            scores = self.graph.score_terms("tables", {term: weight})
            partly_hidden = mask.hidden_columns.keys() & np.flatnonzero(scores).tolist()
            scores[[number for number in partly_hidden if term not in mask.terms_of(number)]] = 0
            total += scores
        return total

    def can_read_tables(self, *labels: str) -> bool:
        return all(self.find_table_id(label) is not None for label in labels)

    def get_hidden_columns(self, label: str) -> set[str]:
        number = self.find_table_id(label)
        return self._mask.hidden_columns.get(number, set()) if self._mask and number is not None else set()

    def can_read_columns(self, labels: list[str], names: Iterable[str]) -> bool:
        """Whether the tables are visible, and none of them hides a column of one of these names."""
        hidden = set().union(*map(self.get_hidden_columns, labels))
        return self.can_read_tables(*labels) and not (hidden and any(name.lower() in hidden for name in names))

    def can_read_sql(self, labels: list[str], sql: str) -> bool:
        """The same for every word of a query or an expression, and for the names that its comments spell out."""
        if not self._mask:
            return self.can_read_tables(*labels)
        try:
            tokens = tokenize(sql, self.warehouse.dialect)
        except QueryError:
            return False
        comments = " ".join(comment for token in tokens for comment in token.comments)
        return self.can_read_columns(labels, (token.text for token in tokens)) and not self._mask.conceals(comments)

    def can_show_sql(self, sql: str) -> bool:
        """Whether someone else's query names nothing hidden, and means the same without it. Raises `QueryError`."""
        tree = self.warehouse.parse(sql)
        if not self._mask:
            return True
        labels = [
            f"{it.db or self.warehouse.default_schema}.{it.name}" for it in find_table_references(tree) if it.parent
        ]
        compares_whole_rows = any(
            it.args.get("distinct") and it.is_star for it in tree.find_all(exp.Select, exp.SetOperation)
        )
        return self.can_read_sql(labels, sql) and not (
            compares_whole_rows and any(map(self.get_hidden_columns, labels))
        )

    def shows_at_least(self, other: "View") -> bool:
        """Whether all that the other view shows is shown here too."""
        if self.graph is not other.graph:
            return False
        return not self._mask or self._mask.covers(self.graph.mask(other.policy))

    def validate(self, sql: str) -> None:
        self.warehouse.validate(sql, self.policy, self._visit)

    def run(self, sql: str, row_cap: int | None = None, seconds: float = math.inf, may_scan: bool = False) -> Result:
        return self.warehouse.run(sql, self.policy, row_cap, seconds, self._visit, may_scan)

    @cached_property
    def _visit(self) -> QueryContext:
        def unmasked(schema: str, name: str) -> KnownTable | None:
            table = self.lookup_table(schema, name)
            return self.graph.table(table.id) if table else None

        return replace(self.query_context, find_table=unmasked)

    @cached_property
    def _mask(self) -> PolicyMask | None:
        return self.graph.mask(self.policy) if self.policy.clauses else None

    def _part(self, kind: str, name: str) -> object:
        found = self.graph.find_element(kind, name)
        if not found or not self.can_read_columns(found.tables, found.columns):
            return None
        part = found.element
        if self._mask and self._mask.conceals(part.description):
            part = part.model_copy(update={"description": ""})
        return self._narrowed(part) if isinstance(part, Entity) and self.get_hidden_columns(part.table) else part

    def _narrowed(self, entity: Entity) -> Entity:
        hidden = set(map(slugify, self.get_hidden_columns(entity.table)))
        kept = [
            it
            for it in entity.attributes
            if (self.can_read_sql([entity.table], it.sql) if it.sql else it.name not in hidden)
        ]
        names = {attribute.name for attribute in kept}
        return entity.model_copy(
            update={
                "attributes": kept,
                "key": entity.key if self.can_read_columns([entity.table], entity.key) else [],
                "label": entity.label if names.issuperset(entity.label) else [],
                "time": entity.time if entity.time in names else None,
            }
        )

    def _steps(self, entity: str) -> list[Relationship]:
        def is_open(name: str, columns: Iterable[str]) -> bool:
            found = self.graph.find_element(Entity.kind, name)
            return bool(found and self.can_read_columns(found.tables, columns))

        steps = self.graph.steps(entity)
        if not self._mask:
            return steps
        return [it for it in steps if is_open(it.source, it.columns) and is_open(it.target, it.columns.values())]

    def _id(self, qualified_name: str) -> int | None:
        number = self.graph.id_of(qualified_name)
        return number if number is not None and self.visible_tables[number] else None
