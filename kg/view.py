"""The graph and the warehouse as one asker sees them. What the policy hides is absent."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from sqlglot import exp

from data.parsing import table_references
from data.policy import Policy
from data.results import Result
from data.warehouse import Warehouse
from kg.asker import Asker
from kg.embeddings import Embedder
from kg.graph.reader import Graph
from kg.indexes.joins import Join
from kg.indexes.tables import KnownTable
from kg.questions import fingerprints
from kg.semantic.model import Model, Named
from kg.team.glossary import Definition, Glossary
from kg.team.sources import PastQuery, Sources
from kg.words import phrase


@dataclass(frozen=True)
class View:
    graph: Graph
    warehouse: Warehouse
    glossary: Glossary
    sources: Sources
    policy: Policy
    asker: Asker
    embed: Embedder | None = None
    held_out: PastQuery | None = None
    """A query that is being tested, so that neither it nor its question may be looked up."""

    def holds_out(self, question: str, sql: str) -> bool:
        held, dialect = self.held_out, self.warehouse.dialect
        return bool(held and fingerprints(held.question, held.sql, dialect) & fingerprints(question, sql, dialect))

    def definitions(self) -> list[Definition]:
        """Those in force for the asker's channel."""
        return [it for it in self.glossary.current(self.asker.channel) if not it.table or self.sees(it.table)]

    @property
    def visible(self) -> np.ndarray:
        return self.graph.visible(self.policy)

    @cached_property
    def model(self) -> Model:
        return Model(self._part, self.graph.steps, self.named, self.warehouse.dialect)

    def called(self, kind: type[Named], text: str) -> list[str]:
        """The model's parts that have `text` as a name or a synonym."""
        return [name for name in self.graph.called(kind.kind, phrase(text)) if self._part(kind.kind, name)]

    def labels(self) -> list[str]:
        return list(compress(self.graph.labels, self.visible))

    def table(self, schema: str, name: str) -> KnownTable | None:
        number = self._id(f"{schema or self.warehouse.default_schema}.{name}")
        return None if number is None else self.graph.table(number)

    def id_of(self, label: str) -> int | None:
        """The table that people or the model call `label`: with or without its schema, in any case."""
        bare = self._id(f"{self.warehouse.default_schema}.{label}")
        return self._id(label) if bare is None else bare

    def named(self, label: str) -> KnownTable | None:
        number = self.id_of(label)
        if number is None:
            number = self.id_of(label.replace('"', "").replace("`", ""))
        return None if number is None else self.graph.table(number)

    def tables_in(self, tree: exp.Expr) -> list[KnownTable]:
        found = (self.table(table.db, table.name) for table in table_references(tree))
        return list({table.id: table for table in found if table}.values())

    def joins(self, label: str) -> list[Join]:
        return [join for join in self.graph.joins(label) if self.sees(join.link.left, join.link.right)]

    def sees(self, *labels: str) -> bool:
        return all(self.id_of(label) is not None for label in labels)

    def validate(self, sql: str) -> None:
        self.warehouse.validate(sql, self.policy)

    def run(self, sql: str, row_cap: int | None = None) -> Result:
        return self.warehouse.run(sql, self.policy, row_cap)

    def _part(self, kind: str, name: str) -> object:
        found = self.graph.part(kind, name)
        return found[0] if found and self.sees(*found[1]) else None

    def _id(self, qualified_name: str) -> int | None:
        number = self.graph.id_of(qualified_name)
        return number if number is not None and self.visible[number] else None
