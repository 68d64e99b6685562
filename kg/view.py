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
from data.sql.parsing import table_references, tokenize
from data.warehouse import Visit, Warehouse
from kg.schema.records import Asker, Join
from kg.schema.tables import KnownTable
from kg.semantic.model import Model, Named
from kg.semantic.spec import Entity, Relationship
from kg.store.glossary import Definition, Glossary
from kg.store.graph_reader import Graph
from kg.store.policy_mask import Mask
from kg.store.sources import PastQuery, Sources
from kg.text.embeddings import Embedder
from kg.text.normalize import fingerprints
from kg.text.tokens import phrase, slug

WITHHELD = "(This is defined with data that is not available here, so it cannot be applied.)"


@dataclass(frozen=True)
class View:
    graph: Graph
    warehouse: Warehouse
    glossary: Glossary
    sources: Sources
    policy: Policy
    asker: Asker
    embed: Embedder | None = None
    visit: Visit = field(default_factory=Visit)
    shares_values: bool = True
    """Whether a model may be shown what rows hold."""
    held_out: PastQuery | None = None
    """A query that is being tested, so that neither it nor its question may be looked up."""

    def holds_out(self, question: str, sql: str) -> bool:
        held, dialect = self.held_out, self.warehouse.dialect
        return bool(held and fingerprints(held.question, held.sql, dialect) & fingerprints(question, sql, dialect))

    def definitions(self) -> list[Definition]:
        """Those in force for the asker's channel."""
        return self.screened(self.glossary.current(self.asker.channel))

    def screened(self, entries: Iterable[Definition]) -> list[Definition]:
        """Without those about what is hidden. A term that rests on it stays, so that nobody guesses its meaning."""
        mask, known = self._mask, [it for it in entries if not it.table or self.sees(it.table)]
        if not mask:
            return known
        return [
            replace(it, meaning=WITHHELD) if mask.conceals(it.meaning) else it
            for it in known
            if not mask.conceals(it.term) and not mask.hides_table(it.term)
        ]

    @property
    def visible(self) -> np.ndarray:
        return self._mask.visible if self._mask else self.graph.everything

    @cached_property
    def model(self) -> Model:
        return Model(self._part, self._steps, self.named, self.warehouse.dialect)

    def called(self, kind: type[Named], text: str) -> list[str]:
        """The model's parts that have `text` as a name or a synonym."""
        return [name for name in self.graph.called(kind.kind, phrase(text)) if self._part(kind.kind, name)]

    def labels(self) -> list[str]:
        return list(compress(self.graph.labels, self.visible))

    def numbered(self, number: int) -> KnownTable:
        return self._mask.table(number) if self._mask else self.graph.table(number)

    def table(self, schema: str, name: str) -> KnownTable | None:
        number = self._id(f"{schema or self.warehouse.default_schema}.{name}")
        return None if number is None else self.numbered(number)

    def id_of(self, label: str) -> int | None:
        """The table that people or the model call `label`: with or without its schema, in any case."""
        bare = self._id(f"{self.warehouse.default_schema}.{label}")
        return self._id(label) if bare is None else bare

    def named(self, label: str) -> KnownTable | None:
        number = self.id_of(label)
        if number is None:
            number = self.id_of(label.replace('"', "").replace("`", ""))
        return None if number is None else self.numbered(number)

    def tables_in(self, tree: exp.Expr) -> list[KnownTable]:
        found = (self.table(table.db, table.name) for table in table_references(tree))
        return list({table.id: table for table in found if table}.values())

    def joins(self, label: str) -> list[Join]:
        ends = ((join, (join.link.left, join.link.right)) for join in self.graph.joins(label))
        return [join for join, both in ends if all(self.sees_columns([it], join.link.columns_of(it)) for it in both)]

    def table_scores(self, weights: Mapping[str, float]) -> np.ndarray:
        """Each table's lexical score, to which hidden columns add nothing."""
        mask = self._mask
        if not mask or not mask.hidden_columns:
            return self.graph.scores("tables", weights)
        total = np.zeros(len(self.visible), dtype=np.float32)
        for term, weight in weights.items():
            scores = self.graph.scores("tables", {term: weight})
            partly_hidden = mask.hidden_columns.keys() & np.flatnonzero(scores).tolist()
            scores[[number for number in partly_hidden if term not in mask.terms_of(number)]] = 0
            total += scores
        return total

    def sees(self, *labels: str) -> bool:
        return all(self.id_of(label) is not None for label in labels)

    def hidden_columns(self, label: str) -> set[str]:
        number = self.id_of(label)
        return self._mask.hidden_columns.get(number, set()) if self._mask and number is not None else set()

    def sees_columns(self, labels: list[str], names: Iterable[str]) -> bool:
        """Whether the tables are visible, and none of them hides a column of one of these names."""
        hidden = set().union(*map(self.hidden_columns, labels))
        return self.sees(*labels) and not (hidden and any(name.lower() in hidden for name in names))

    def sees_sql(self, labels: list[str], sql: str) -> bool:
        """The same for every word of a query or an expression, and for the names that its comments spell out."""
        if not self._mask:
            return self.sees(*labels)
        try:
            tokens = tokenize(sql, self.warehouse.dialect)
        except QueryError:
            return False
        comments = " ".join(comment for token in tokens for comment in token.comments)
        return self.sees_columns(labels, (token.text for token in tokens)) and not self._mask.conceals(comments)

    def may_show(self, sql: str) -> bool:
        """Whether someone else's query names nothing hidden, and means the same without it. Raises `QueryError`."""
        tree = self.warehouse.parse(sql)
        if not self._mask:
            return True
        labels = [f"{it.db or self.warehouse.default_schema}.{it.name}" for it in table_references(tree) if it.parent]
        compares_whole_rows = any(
            it.args.get("distinct") and it.is_star for it in tree.find_all(exp.Select, exp.SetOperation)
        )
        return self.sees_sql(labels, sql) and not (compares_whole_rows and any(map(self.hidden_columns, labels)))

    def covers(self, other: "View") -> bool:
        """Whether all that the other view shows is shown here too."""
        if self.graph is not other.graph:
            return False
        return not self._mask or self._mask.covers(self.graph.mask(other.policy))

    def validate(self, sql: str) -> None:
        self.warehouse.validate(sql, self.policy, self._visit)

    def run(self, sql: str, row_cap: int | None = None, seconds: float = math.inf, may_scan: bool = False) -> Result:
        return self.warehouse.run(sql, self.policy, row_cap, seconds, self._visit, may_scan)

    @cached_property
    def _visit(self) -> Visit:
        def unmasked(schema: str, name: str) -> KnownTable | None:
            table = self.table(schema, name)
            return self.graph.table(table.id) if table else None

        return replace(self.visit, catalog=unmasked)

    @cached_property
    def _mask(self) -> Mask | None:
        return self.graph.mask(self.policy) if self.policy.clauses else None

    def _part(self, kind: str, name: str) -> object:
        found = self.graph.part(kind, name)
        if not found or not self.sees_columns(found.tables, found.columns):
            return None
        part = found.part
        if self._mask and self._mask.conceals(part.description):
            part = part.model_copy(update={"description": ""})
        return self._narrowed(part) if isinstance(part, Entity) and self.hidden_columns(part.table) else part

    def _narrowed(self, entity: Entity) -> Entity:
        hidden = set(map(slug, self.hidden_columns(entity.table)))
        kept = [
            it
            for it in entity.attributes
            if (self.sees_sql([entity.table], it.sql) if it.sql else it.name not in hidden)
        ]
        names = {attribute.name for attribute in kept}
        return entity.model_copy(
            update={
                "attributes": kept,
                "key": entity.key if self.sees_columns([entity.table], entity.key) else [],
                "label": entity.label if names.issuperset(entity.label) else [],
                "time": entity.time if entity.time in names else None,
            }
        )

    def _steps(self, entity: str) -> list[Relationship]:
        def is_open(name: str, columns: Iterable[str]) -> bool:
            found = self.graph.part(Entity.kind, name)
            return bool(found and self.sees_columns(found.tables, columns))

        steps = self.graph.steps(entity)
        if not self._mask:
            return steps
        return [it for it in steps if is_open(it.source, it.columns) and is_open(it.target, it.columns.values())]

    def _id(self, qualified_name: str) -> int | None:
        number = self.graph.id_of(qualified_name)
        return number if number is not None and self.visible[number] else None
