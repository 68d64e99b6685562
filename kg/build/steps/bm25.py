"""BM25F over weighted fields, stored as one posting list a term. A term is a stem, or two that stand side by side."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from kg.schema.records import Example
from kg.schema.tables import KnownTable
from kg.semantic.spec import NamedElement
from kg.text.tokens import STOP_WORDS, extract_terms, make_bigrams, split_words, stem

K1, RARITY_POWER = 6.0, 1.5
TABLE_B, GROUP_B = 0.9, 1.0
MIN_GLUED, MAX_PART = 6, 20

Posting = tuple[str, str, np.ndarray, np.ndarray]
"""An index's name, a term, the documents that hold it, and what it adds to each one's score."""


@dataclass(frozen=True)
class Field:
    weight: float
    texts: Iterable[list[str]]
    """Its stems, for each document."""
    is_shared: bool = False
    """The same text in all of a group's documents, so it counts once and whatever its length."""


def table_postings(tables: Sequence[KnownTable], groups: Sequence[int]) -> Iterator[Posting]:
    """An index of tables, and one in which each group of tables is a single document."""
    searched = [table for table in tables if table.is_representative]
    stems = _name_reader(searched)

    def notes(table: KnownTable) -> str:
        return " ".join(column.description for column in table.columns if column.description)

    fields = [
        Field(6, (stems(table.name) for table in searched)),
        Field(4, (stems(table.schema) if table.label != table.name else [] for table in searched), is_shared=True),
        Field(1, ([it for column in table.columns for it in stems(column.name)] for table in searched)),
        Field(1, (extract_terms(table.description or table.generated) for table in searched)),
        Field(0.2, (extract_terms(notes(table)) for table in searched)),
    ]
    counted = _Counted(fields)
    yield from counted.postings("tables", [table.id for table in searched], TABLE_B)
    yield from counted.postings("groups", [groups[table.id] for table in searched], GROUP_B)


def example_postings(examples: Sequence[Example]) -> Iterator[Posting]:
    fields = [
        Field(6, (extract_terms(it.question) for it in examples)),
        Field(0.3, (extract_terms(it.sql) for it in examples)),
    ]
    return _Counted(fields).postings("examples", range(len(examples)), TABLE_B)


def metric_postings(parts: Sequence[NamedElement]) -> Iterator[Posting]:
    names = (extract_terms(" ".join([part.name, *part.synonyms])) for part in parts)
    fields = [Field(6, names), Field(1, (extract_terms(part.description) for part in parts))]
    return _Counted(fields).postings("metrics", range(len(parts)), TABLE_B)


class _Counted:
    def __init__(self, fields: list[Field]) -> None:
        self._terms: dict[str, int] = {}
        self._fields = [(field, *self._count(field.texts)) for field in fields]

    def postings(self, kind: str, numbers: Iterable[int], b: float) -> Iterator[Posting]:
        """Documents with the same number are merged into one."""
        from scipy.sparse import csr_array, diags_array

        if not self._terms:
            return
        ids, places = np.unique(np.fromiter(numbers, np.int32), return_inverse=True)
        merge = csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
        total: Any = 0
        for field, found, ends, lengths in self._fields:
            counts = csr_array((np.ones(len(found), np.float32), found, ends), (len(places), len(self._terms)))
            length = merge @ lengths
            usual = max(length.sum() / max((length > 0).sum(), 1), 1)
            norm = np.bincount(places) if field.is_shared else 1 - b + b * length / usual + 1e-6
            total = total + diags_array((field.weight / norm).astype(np.float32)) @ merge @ counts
        total = total.tocsc()
        holders = np.diff(total.indptr)
        rarity = np.log1p((len(ids) - holders + 0.5) / (holders + 0.5)) ** RARITY_POWER
        scores = (np.repeat(rarity, holders) * total.data / (K1 + total.data)).astype(np.float32)
        documents, bounds = ids[total.indices], total.indptr.tolist()
        for term, at in self._terms.items():
            yield kind, term, documents[bounds[at] : bounds[at + 1]], scores[bounds[at] : bounds[at + 1]]

    def _count(self, texts: Iterable[list[str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found, ends, lengths = array("i"), [0], []
        for stems in texts:
            found.extend(self._terms.setdefault(term, len(self._terms)) for term in (*stems, *make_bigrams(stems)))
            ends.append(len(found))
            lengths.append(len(stems))
        return np.array(found, np.int32), np.array(ends, np.int32), np.array(lengths, np.float32)


def _name_reader(tables: Sequence[KnownTable]) -> Callable[[str], list[str]]:
    """Gives a name's stems. A glued word such as `companyname` also gives the catalog's words that make it up."""
    words_of = cache(split_words)
    holders: Counter[str] = Counter()
    for table in tables:
        names = [
            table.name,
            table.schema,
            table.description,
            *(text for it in table.columns for text in (it.name, it.description)),
        ]
        holders.update({word for name in names for word in words_of(name)})

    @cache
    def parts(word: str) -> tuple[str, ...]:
        best: dict[int, tuple[float, tuple[str, ...]]] = {0: (0, ())}
        for end in range(2, len(word) + 1) if len(word) >= MIN_GLUED and word.isalpha() else ():
            ways = [
                (best[start][0] + math.log(holders[part] / len(tables) / 10), (*best[start][1], part))
                for start in range(max(0, end - MAX_PART), end - 1)
                if start in best
                and (part := word[start:end]) != word
                and part in holders
                and (len(part) > 2 or part == "id")
            ]
            if ways:
                best[end] = max(ways)
        return best.get(len(word), (0, ()))[1]

    @cache
    def stems(name: str) -> list[str]:
        return [stem(it) for word in words_of(name) for it in (word, *parts(word)) if it not in STOP_WORDS]

    return stems
