"""Rank the tables for a question.

Each signal gives a vector of scores, indexed by table id, and their weighted sum ranks the tables. A family of shards
is searched as one table, its representative. docs/search.md describes the signals.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kg.schema.layers import asks_for_raw_data
from kg.schema.tables import KnownTable
from kg.search.definitions import find_definitions, find_mined_definitions
from kg.search.examples import score_examples
from kg.search.personalization import find_familiar_tables
from kg.search.scoring import scale_to_max, select_top_indices, weigh_terms
from kg.search.values import find_mentioned_values
from kg.text.tokens import STOP_WORDS, extract_terms, split_words, stem
from kg.view import View

MAX_LEADERS = 3
"""How many of the best tables pass some of their score on to their neighbours and cluster mates."""
MAX_SCORED_DEFINITIONS = 3
GROUP_SIZE_EXPONENT = 0.1
"""Lowers the word score of a table in a large group, which has more chances to match by luck."""
DEPRECATED_FACTOR = 0.4
CERTIFIED_FACTOR = 1.1
BEHIND_MART_FACTOR = 0.6
"""For a raw or staging table, whose marts get its full score."""
SPELLED_OUT_BONUS = 2
"""For a table whose exact name, with an underscore or a dot, is in the question. It is certainly meant."""

# These limit only the reasons that are shown, and do not affect the scores.
MAX_EXPLAINED_BY_MEANING = 3
MIN_EXPLAINED_SIMILARITY = 0.5
MAX_EXPLAINED_COLUMNS = 3


@dataclass(frozen=True)
class Weights:
    """What each signal can add, where the best match of words scores 1. docs/evaluation.md has each one's gain."""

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
    """A table that was found for a question."""

    table: KnownTable
    reason: str
    """Why it fits, for the user. It is empty for a table that only fills up a list of candidates."""


def search_tables(question: str, view: View, limit: int, weights: Weights = WEIGHTS) -> list[TableHit]:
    """Return the tables that any signal ties to a question, best first. A family of shards gives one hit."""
    scorer = _TableScorer(question, view, weights)
    hits = []
    for table_id in select_top_indices(scorer.score(), limit):
        table = view.table_by_id(table_id)
        reason = _explain_hit(table, question, scorer.reasons.get(table.id))
        hits.append(TableHit(_pick_shard(table, view, question), reason))
    return hits


def find_candidate_tables(question: str, view: View, limit: int) -> list[TableHit]:
    """Return the search's tables, filled up to `limit` with the most used ones.

    An LLM that ranks the candidates can connect words that search cannot.
    """
    hits = search_tables(question, view, limit)
    popularity = (view.graph.table_traits["queries"] + 1.0) * _mark_searchable(view)
    popularity[[hit.table.representative_id for hit in hits]] = 0
    for table_id in select_top_indices(popularity, limit - len(hits)):
        hits.append(TableHit(_pick_shard(view.table_by_id(table_id), view), reason=""))
    return hits


class _TableScorer:
    """Scores all tables for one question, and keeps the first reason that a signal gives for each."""

    def __init__(self, question: str, view: View, weights: Weights) -> None:
        self._question = question
        self._terms = weigh_terms(question)
        self._view = view
        self._graph = view.graph
        self._weights = weights
        self._traits = view.graph.table_traits
        self._searchable = _mark_searchable(view)
        self.reasons: dict[int, str] = {}

    def score(self) -> np.ndarray:
        """Return each table's final score, which is 0 for a table that does not fit or is not searchable."""
        weights = self._weights
        content = (
            self._score_words()
            + weights.jargon * self._score_jargon()
            + weights.values * self._score_values()
            + weights.meaning * self._score_meaning()
        )
        history = weights.examples * self._score_examples()
        if not content.any() and not history.any():
            return self._make_zeros()

        # Familiarity multiplies, so the asker's own tables lead among those that fit, and another can still win.
        familiarity = weights.own_clusters * self._mark_familiar()
        content = scale_to_max(content * (1 + familiarity))
        total = content + history * (1 + familiarity) + weights.group * self._score_groups(familiarity)

        popularity = weights.popularity * scale_to_max(np.log1p(self._traits["queries"]))
        total += np.where(total > 0, popularity, 0)
        total *= self._compute_status_factors()
        leaders = select_top_indices(total * self._searchable, MAX_LEADERS)
        total += self._score_related_tables(leaders, content)
        total = self._put_marts_first(total)
        for table_id in self._find_spelled_out_tables():
            total[table_id] += SPELLED_OUT_BONUS
        return np.asarray(total * self._searchable)

    def _score_words(self) -> np.ndarray:
        """Score tables by the question's words in their names, columns and descriptions."""
        groups = self._traits["group"]
        group_sizes = np.bincount(groups, weights=self._searchable)[groups].clip(1)
        size_factors = group_sizes**-GROUP_SIZE_EXPONENT
        return scale_to_max(self._view.score_tables(self._terms) * size_factors * self._searchable)

    def _score_jargon(self) -> np.ndarray:
        """Score tables by the meanings of the question's jargon. Mined jargon gives only a reason, and no score."""
        scores = self._make_zeros()
        for definition in find_definitions(self._question, self._view)[:MAX_SCORED_DEFINITIONS]:
            gains = scale_to_max(self._view.score_tables(weigh_terms(definition.meaning)) * self._searchable)
            scores += gains
            self._add_reason(select_top_indices(gains, 1), f"fits the definition of “{definition.term}”")
        for mined in find_mined_definitions(self._question, self._view):
            self._add_reason(self._find_representatives([mined.table]), f"explains “{mined.term}”")
        return scores

    def _score_values(self) -> np.ndarray:
        """Score tables by the values that the question names. The more tables hold a value, the less it counts."""
        scores = self._make_zeros()
        for phrase, matches in find_mentioned_values(self._question, self._view).items():
            matches_by_table = {
                table_id: match
                for match in matches
                if match.is_certain
                for table_id in self._find_representatives([match.table])
            }
            for table_id, match in matches_by_table.items():
                scores[table_id] = max(scores[table_id], 1 / len(matches_by_table))
                shown_value = match.values[0] if self._view.shares_values else phrase
                self._add_reason([table_id], f"holds “{shown_value}”")
        return scores

    def _score_meaning(self) -> np.ndarray:
        """Score tables by embeddings: 0 for one that is no closer than the median table, and 1 for the closest."""
        scores = self._make_zeros()
        if self._view.embed and self._question.strip() and len(scores):
            table_ids, cosines = self._graph.compute_similarities("tables", self._view.embed([self._question])[0])
            scores[table_ids] = np.maximum(cosines - np.median(cosines), 0)
            scores *= self._searchable
            self._add_reason(select_top_indices(scores, MAX_EXPLAINED_BY_MEANING), "is close in meaning")
        return scale_to_max(scores)

    def _score_examples(self) -> np.ndarray:
        """Score tables by their use in past queries for similar questions."""
        scores = self._make_zeros()
        for example, similarity in score_examples(self._question, self._view):
            if example.synthetic or not example.question:  # It would only repeat its tables' own words.
                continue
            table_ids = self._find_representatives(example.tables)
            scores[table_ids] += similarity**2
            if similarity >= MIN_EXPLAINED_SIMILARITY:
                self._add_reason(table_ids, f"was used for “{example.question}”")
        return scale_to_max(scores)

    def _score_groups(self, familiarity: np.ndarray) -> np.ndarray:
        """Score each table by how well its whole group matches the question, favouring groups of familiar tables."""
        groups = self._traits["group"]
        group_familiarity = scale_to_max(np.bincount(groups, weights=familiarity))
        boosts = 1 + self._weights.own_clusters * group_familiarity
        group_scores = scale_to_max(self._graph.score_terms("groups", self._terms) * boosts)
        return np.asarray(group_scores[groups])

    def _score_related_tables(self, leaders: list[int], content: np.ndarray) -> np.ndarray:
        """Pass some of the leaders' content scores on to their neighbours and cluster mates.

        This finds bridge tables, which match no word but are joined to the tables that do.
        """
        neighbour_scores = self._make_zeros()
        mate_scores = self._make_zeros()
        for leader in leaders:
            if not content[leader]:
                continue
            label = _pick_shard(self._view.table_by_id(leader), self._view).label
            for table_id, strength, relationship in self._graph.list_neighbours(leader):
                neighbour_scores[table_id] += content[leader] * strength
                self._add_reason([table_id], f"{relationship} {label}")
            mates = self._graph.list_cluster_mates(leader)
            mate_scores[mates] = np.maximum(mate_scores[mates], content[leader])
            if not self._graph.has_only_synthetic_history:
                self._add_reason(mates, f"is read by the people who read {label}")
        weights = self._weights
        return np.asarray(weights.neighbours * np.sqrt(neighbour_scores) + weights.cluster_mates * mate_scores)

    def _put_marts_first(self, scores: np.ndarray) -> np.ndarray:
        """Give each mart at least the score of the tables behind it, and lower theirs, unless raw data is asked for."""
        if asks_for_raw_data(self._question):
            return scores
        adjusted = scores.copy()
        family = self._traits["family"]
        visible = self._view.visible_tables
        for source_id, mart_id in sorted(self._graph.mart_pairs, key=lambda pair: -scores[pair[0]]):
            if not scores[source_id] or not visible[source_id] or not visible[mart_id]:
                continue
            adjusted[source_id] = scores[source_id] * BEHIND_MART_FACTOR
            if scores[source_id] > adjusted[family[mart_id]]:
                adjusted[family[mart_id]] = scores[source_id]
                self.reasons[int(family[mart_id])] = f"is the mart for {self._graph.table_names[source_id]}"
        return adjusted

    def _mark_familiar(self) -> np.ndarray:
        """Return 1 for each table that the asker or the channel usually reads, and 0 for the others."""
        profile = self._view.search_profile
        marks = self._make_zeros()
        marks[find_familiar_tables(profile, self._graph)] = 1
        marks[self._find_representatives(profile.tables)] = 1
        return marks

    def _compute_status_factors(self) -> np.ndarray:
        """Return the factor for each table's status. A table that is deprecated gains nothing by being certified."""
        factors = np.where(self._traits["certified"], CERTIFIED_FACTOR, 1)
        return np.where(self._traits["deprecated"], DEPRECATED_FACTOR, factors)

    def _find_spelled_out_tables(self) -> list[int]:
        names = [word.strip("`?,.;:!()") for word in self._question.split() if re.search(r"\w[_.]\w", word)]
        return self._find_representatives(names)

    def _find_representatives(self, labels: Iterable[str]) -> list[int]:
        """Return the ids under which these tables are searched. Unknown and hidden tables are left out."""
        table_ids = [self._view.find_table_id(label) for label in labels]
        return [int(self._traits["family"][table_id]) for table_id in table_ids if table_id is not None]

    def _add_reason(self, table_ids: list[int], reason: str) -> None:
        for table_id in table_ids:
            self.reasons.setdefault(table_id, reason)

    def _make_zeros(self) -> np.ndarray:
        return np.zeros(len(self._traits))


def _mark_searchable(view: View) -> np.ndarray:
    """Return a mask of the visible plain tables, and of the representatives of families with a visible shard."""
    searchable = np.zeros(len(view.visible_tables), dtype=bool)
    searchable[view.graph.table_traits["family"][view.visible_tables]] = True
    return searchable


def _pick_shard(table: KnownTable, view: View, question: str = "") -> KnownTable:
    """Return the newest visible shard of a table, preferring one whose name has a year from the question.

    A table without shards is returned as it is, and so is a visible wildcard table.
    """
    if table.wildcard and view.can_read_tables(table.label):
        return table
    years = re.findall(r"\b\d{4}\b", question)
    newest_first = table.shards[::-1]
    of_those_years = [label for label in newest_first if any(year in label for year in years)]
    for label in [*of_those_years, *newest_first]:
        if shard := view.find_table(label):
            return shard
    return table


def _explain_hit(table: KnownTable, question: str, signal_reason: str | None) -> str:
    """Tell the user why a table was found. `signal_reason` comes from a signal other than the table's own words."""
    reasons = []
    if table.deprecated:
        reasons.append("deprecated")
    if table.certified:
        reasons.append("certified")
    reasons += _describe_word_matches(table, question)
    if signal_reason:
        reasons.append(signal_reason)
    if table.shards:
        reasons.append(f"{'reads' if table.wildcard else 'one of'} {len(table.shards):,} shards")
    text = "; ".join(reasons) or "is related to tables that match"
    return text[0].upper() + text[1:]


def _describe_word_matches(table: KnownTable, question: str) -> list[str]:
    """Say which words of a question are in a table's name, and in its columns or else its descriptions."""
    words_by_term = {
        stem(word): word for word in split_words(question) if word not in STOP_WORDS and not word.isdigit()
    }

    def quote_matching_words(text: str) -> list[str]:
        return [f"“{words_by_term[term]}”" for term in dict.fromkeys(extract_terms(text)) if term in words_by_term]

    reasons = []
    if in_name := quote_matching_words(table.label):
        reasons.append(f"its name matches {', '.join(in_name)}")
    if columns := [column.name for column in table.columns if quote_matching_words(column.name)]:
        reasons.append(f"has {', '.join(columns[:MAX_EXPLAINED_COLUMNS])}")
    else:
        descriptions = [table.description or table.generated, *(column.description for column in table.columns)]
        if in_descriptions := quote_matching_words(" ".join(descriptions)):
            reasons.append(f"its descriptions mention {', '.join(in_descriptions)}")
    return reasons
