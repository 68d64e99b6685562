"""The tables for a question. Each signal gives a vector over all tables, and their weighted sum ranks them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kg.schema.tables import KnownTable
from kg.search.definitions import find_definitions, find_mined_definitions
from kg.search.examples import score_examples
from kg.search.personalization import find_familiar_tables
from kg.search.scoring import scale_to_max, select_top_indices, weigh_terms
from kg.search.values import find_mentioned_values
from kg.text.tokens import STOP_WORDS, extract_terms, split_words, stem
from kg.view import View

LEADERS = 3
"""How many of the best tables pass score on to their neighbours and cluster mates."""
CROWDING = 0.1
"""A table in a large group has more chances to match by luck."""
DEPRECATED_SHARE, CERTIFIED_SHARE = 0.4, 1.1


@dataclass(frozen=True)
class Weights:
    """What each signal adds, where the best match of words scores 1. docs/evaluation.md has each one's gain."""

    jargon: float = 0.6
    values: float = 0.5
    meaning: float = 0.25
    group: float = 1.0
    examples: float = 0.5
    neighbours: float = 0.3
    cluster_mates: float = 0.05
    own_clusters: float = 0.5
    popularity: float = 0.03


WEIGHTS = Weights()


@dataclass(frozen=True)
class TableHit:
    table: KnownTable
    reason: str


def search_tables(question: str, view: View, limit: int, weights: Weights = WEIGHTS) -> list[TableHit]:
    """The tables that something ties to the question, best first. A family of shards is one of them."""
    search = _Search(question, view, weights)
    heads = [view.table_by_id(number) for number in select_top_indices(search.scores(), limit)]
    return [TableHit(_shard_for(question, it, view), _why(it, question, search.reasons.get(it.id, ""))) for it in heads]


def find_candidate_tables(question: str, view: View, limit: int) -> list[TableHit]:
    """Search's tables, filled up with the most used: a model can bridge words that search cannot."""
    hits = search_tables(question, view, limit)
    rest = (view.graph.table_traits["queries"] + 1.0) * _searchable(view)
    rest[[hit.table.representative_id for hit in hits]] = 0
    return hits + [
        TableHit(_shard_for("", view.table_by_id(it), view), "") for it in select_top_indices(rest, limit - len(hits))
    ]


class _Search:
    def __init__(self, question: str, view: View, weights: Weights) -> None:
        self._question, self._view, self._graph, self._weights = question, view, view.graph, weights
        self._traits, self._searchable = view.graph.table_traits, _searchable(view)
        self.reasons: dict[int, str] = {}

    def scores(self) -> np.ndarray:
        weights, traits, asked = self._weights, self._traits, weigh_terms(self._question)
        crowding = np.bincount(traits["group"], self._searchable)[traits["group"]].clip(1) ** -CROWDING
        own = scale_to_max(self._view.score_tables(asked) * crowding * self._searchable)
        own = (
            own + weights.jargon * self._jargon() + weights.values * self._values() + weights.meaning * self._meaning()
        )
        history = weights.examples * self._examples()
        if not (own.any() or history.any()):
            return self._zeros()
        # The asker's own tables come first among those that fit, and one outside them can still win.
        familiar, groups = weights.own_clusters * self._familiar(), traits["group"]
        own = scale_to_max(own * (1 + familiar))
        at_home = 1 + weights.own_clusters * scale_to_max(np.bincount(groups, familiar))
        total = (
            own
            + history * (1 + familiar)
            + weights.group * scale_to_max(self._graph.score_terms("groups", asked) * at_home)[groups]
        )
        total += weights.popularity * scale_to_max(np.log1p(traits["queries"])) * (total > 0)
        total *= np.where(traits["deprecated"], DEPRECATED_SHARE, np.where(traits["certified"], CERTIFIED_SHARE, 1))
        total += self._passed_on(own, select_top_indices(total * self._searchable, LEADERS))
        for number in self._heads(
            word.strip("`?,.;:!()") for word in self._question.split() if re.search(r"\w[_.]\w", word)
        ):
            total[number] += 2  # Spelled out, so surely meant.
        return np.asarray(total * self._searchable)

    def _jargon(self) -> np.ndarray:
        found = self._zeros()
        for definition in find_definitions(self._question, self._view)[:LEADERS]:
            gains = scale_to_max(self._view.score_tables(weigh_terms(definition.meaning)) * self._searchable)
            found += gains
            self._explain(select_top_indices(gains, 1), f"fits the definition of “{definition.term}”")
        for mined in find_mined_definitions(self._question, self._view):
            self._explain(self._heads([mined.table]), f"explains “{mined.term}”")
        return found

    def _values(self) -> np.ndarray:
        found = self._zeros()
        for said, matches in find_mentioned_values(self._question, self._view).items():
            holders = {number: match for match in matches if match.is_certain for number in self._heads([match.table])}
            for number, match in holders.items():
                found[number] = max(found[number], 1 / len(holders))
                self._explain([number], f"holds “{match.values[0] if self._view.shares_values else said}”")
        return found

    def _meaning(self) -> np.ndarray:
        """By embeddings: 0 for a table that is no nearer than most, and 1 for the nearest."""
        found = self._zeros()
        if self._view.embed and self._question.strip() and len(found):
            numbers, cosines = self._graph.compute_similarities("tables", self._view.embed([self._question])[0])
            found[numbers] = np.maximum(cosines - np.median(cosines), 0)
            self._explain(select_top_indices(found * self._searchable, LEADERS), "is near in meaning")
        return scale_to_max(found * self._searchable)

    def _examples(self) -> np.ndarray:
        found = self._zeros()
        for example, likeness in score_examples(self._question, self._view):
            # A query without a question only repeats its tables' own words.
            numbers = self._heads(example.tables) if example.question and not example.synthetic else []
            found[numbers] += likeness**2
            if likeness >= 0.5:
                self._explain(numbers, f"was used for “{example.question}”")
        return scale_to_max(found)

    def _familiar(self) -> np.ndarray:
        found, asker = self._zeros(), self._view.search_profile
        found[[*find_familiar_tables(asker, self._graph), *self._heads(asker.tables)]] = 1
        return found

    def _passed_on(self, own: np.ndarray, leaders: list[int]) -> np.ndarray:
        """A bridge table matches no word, but is a neighbour of the tables that do."""
        joined, clustered = self._zeros(), self._zeros()
        for leader in (leader for leader in leaders if own[leader]):
            label = _shard_for("", self._view.table_by_id(leader), self._view).label
            for number, weight, reason in self._graph.list_neighbours(leader):
                joined[number] += own[leader] * weight
                self._explain([number], f"{reason} {label}")
            mates = self._graph.list_cluster_mates(leader)
            clustered[mates] = np.maximum(clustered[mates], own[leader])
            if not self._graph.has_only_synthetic_history:
                self._explain(mates, f"is read by the people who read {label}")
        return np.asarray(self._weights.neighbours * np.sqrt(joined) + self._weights.cluster_mates * clustered)

    def _heads(self, labels: Iterable[str]) -> list[int]:
        return [int(self._traits["family"][it]) for it in map(self._view.find_table_id, labels) if it is not None]

    def _explain(self, numbers: list[int], reason: str) -> None:
        self.reasons = dict.fromkeys(numbers, reason) | self.reasons

    def _zeros(self) -> np.ndarray:
        return np.zeros(len(self._traits))


def _searchable(view: View) -> np.ndarray:
    """The tables that stand for themselves or for shards, of which the asker may see at least one."""
    found = np.zeros(len(view.visible_tables), dtype=bool)
    found[view.graph.table_traits["family"][view.visible_tables]] = True
    return found


def _shard_for(question: str, head: KnownTable, view: View) -> KnownTable:
    """The newest shard whose name has a year that the question names, or else the newest."""
    years = re.findall(r"\b\d{4}\b", question)
    shards = head.shards[::-1]
    named = [label for label in shards if any(year in label for year in years)]
    return next(filter(None, map(view.find_table, [*named, *shards])), head)


def _why(table: KnownTable, question: str, reason: str) -> str:
    asked = {stem(word): word for word in split_words(question) if word not in STOP_WORDS and not word.isdigit()}

    def matching(text: str) -> str:
        return ", ".join(f"“{asked[term]}”" for term in dict.fromkeys(extract_terms(text)) if term in asked)

    columns = [column.name for column in table.columns if matching(column.name)]
    notes = [table.description or table.generated, *(column.description for column in table.columns)]
    described = not columns and matching(" ".join(notes))
    parts = [
        table.deprecated and "deprecated",
        table.certified and "certified",
        matching(table.label) and f"its name matches {matching(table.label)}",
        columns and f"has {', '.join(columns[:3])}",
        described and f"its descriptions mention {described}",
        reason,
        table.shards and f"one of {len(table.shards):,} shards",
    ]
    text = "; ".join(str(part) for part in parts if part) or "stands beside tables that match"
    return text[0].upper() + text[1:]
