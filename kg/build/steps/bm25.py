"""Builds the BM25F indexes for lexical search, as one posting list for each term.

A term is a word's stem, or the stems of two adjacent words. A document has several fields, each with its own weight.
"""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kg.schema.records import Example
from kg.schema.tables import KnownTable
from kg.semantic.spec import NamedElement
from kg.text.tokens import STOP_WORDS, extract_terms, make_bigrams, split_words, stem

K1 = 6.0
"""BM25's k1: the higher it is, the longer repeats of a term keep adding to the score."""
DOCUMENT_B = 0.9
"""BM25's b: how strongly a long field is discounted, from 0 to 1."""
GROUP_B = 1.0
"""The same, for the index in which a whole group of tables is one document."""
IDF_POWER = 1.5
"""Above 1, rare terms count for more than they do in plain BM25."""

MIN_COMPOUND_LENGTH = 6
MIN_PART_LENGTH = 3
MAX_PART_LENGTH = 20
PART_PENALTY = 10
"""Each part divides the likelihood of a split by this, so that splits into fewer parts win."""


class Posting(NamedTuple):
    """The documents of one index that contain a term."""

    kind: str
    """The name of the index: "tables", "groups", "examples" or "metrics"."""
    term: str
    document_ids: np.ndarray
    scores: np.ndarray
    """What the term adds to the score of each of those documents."""


@dataclass(frozen=True)
class _Field:
    """One field of every document in a corpus."""

    weight: float
    stems: Iterable[list[str]]
    """The field's stems, for each document."""
    is_shared: bool = False
    """Whether all the documents of a group have the same text here. It then counts once, whatever its length."""


def index_tables(tables: Sequence[KnownTable], groups: Sequence[int]) -> Iterator[Posting]:
    """Yield the postings of two indexes: one of tables, and one in which each group of tables is a single document."""
    searchable = [table for table in tables if table.is_representative]
    stem_name = _make_name_stemmer(searchable)

    def stem_schema(table: KnownTable) -> list[str]:
        is_in_default_schema = table.label == table.name
        return [] if is_in_default_schema else stem_name(table.schema)

    def stem_column_names(table: KnownTable) -> list[str]:
        return [term for column in table.columns for term in stem_name(column.name)]

    def stem_column_descriptions(table: KnownTable) -> list[str]:
        return extract_terms(" ".join(column.description for column in table.columns if column.description))

    corpus = _Corpus(
        _Field(weight=6, stems=(stem_name(table.name) for table in searchable)),
        _Field(weight=4, stems=(stem_schema(table) for table in searchable), is_shared=True),
        _Field(weight=1, stems=(stem_column_names(table) for table in searchable)),
        _Field(weight=1, stems=(extract_terms(table.description or table.generated) for table in searchable)),
        _Field(weight=0.2, stems=(stem_column_descriptions(table) for table in searchable)),
    )
    yield from corpus.iter_postings("tables", [table.id for table in searchable], DOCUMENT_B)
    yield from corpus.iter_postings("groups", [groups[table.id] for table in searchable], GROUP_B)


def index_examples(examples: Sequence[Example]) -> Iterator[Posting]:
    """Return the postings of the examples. A document's id is its position in `examples`."""
    corpus = _Corpus(
        _Field(weight=6, stems=(extract_terms(example.question) for example in examples)),
        _Field(weight=0.3, stems=(extract_terms(example.sql) for example in examples)),
    )
    return corpus.iter_postings("examples", range(len(examples)), DOCUMENT_B)


def index_metrics(elements: Sequence[NamedElement]) -> Iterator[Posting]:
    """Return the postings of the metrics and filters. A document's id is its position in `elements`."""
    corpus = _Corpus(
        _Field(weight=6, stems=(extract_terms(" ".join([element.name, *element.synonyms])) for element in elements)),
        _Field(weight=1, stems=(extract_terms(element.description) for element in elements)),
    )
    return corpus.iter_postings("metrics", range(len(elements)), DOCUMENT_B)


class _EncodedField(NamedTuple):
    """A field whose terms are numbered, laid out as the rows of a sparse matrix of documents by terms."""

    field: _Field
    term_ids: np.ndarray
    """The terms of all the documents, one document after another."""
    offsets: np.ndarray
    """Where each document starts in `term_ids`, and where the last one ends."""
    lengths: np.ndarray
    """The number of stems in each document."""


class _Corpus:
    """Documents that are tokenized once, and can then be indexed singly or in groups."""

    def __init__(self, *fields: _Field) -> None:
        self._term_ids: dict[str, int] = {}
        self._fields = [self._encode(field) for field in fields]

    def iter_postings(self, kind: str, document_ids: Iterable[int], b: float) -> Iterator[Posting]:
        """Yield a posting for each term. Documents that are given the same id are merged into one."""
        if not self._term_ids:
            return
        ids, merged_rows = np.unique(np.fromiter(document_ids, np.int32), return_inverse=True)
        frequencies = self._compute_frequencies(merged_rows, b)
        document_counts = np.diff(frequencies.indptr)
        idf = np.log1p((len(ids) - document_counts + 0.5) / (document_counts + 0.5)) ** IDF_POWER
        scores = (np.repeat(idf, document_counts) * frequencies.data / (K1 + frequencies.data)).astype(np.float32)
        documents = ids[frequencies.indices]
        offsets = frequencies.indptr.tolist()
        for term, term_id in self._term_ids.items():
            entries = slice(offsets[term_id], offsets[term_id + 1])
            yield Posting(kind, term, documents[entries], scores[entries])

    def _compute_frequencies(self, merged_rows: np.ndarray, b: float) -> Any:
        """Sum the fields' weighted, length-normalized term counts into a CSC matrix of merged documents by terms.

        `merged_rows` gives each document's row in that matrix.
        """
        from scipy.sparse import csr_array, diags_array

        size = len(merged_rows)
        merge = csr_array((np.ones(size, np.float32), (merged_rows, np.arange(size))))
        frequencies: Any = 0
        for field, term_ids, offsets, lengths in self._fields:
            counts = csr_array((np.ones(len(term_ids), np.float32), term_ids, offsets), (size, len(self._term_ids)))
            divisors = np.bincount(merged_rows) if field.is_shared else _compute_length_norms(merge @ lengths, b)
            frequencies = frequencies + diags_array((field.weight / divisors).astype(np.float32)) @ merge @ counts
        return frequencies.tocsc()

    def _encode(self, field: _Field) -> _EncodedField:
        term_ids = array("i")
        offsets = [0]
        lengths = []
        for stems in field.stems:
            terms = (*stems, *make_bigrams(stems))
            term_ids.extend(self._term_ids.setdefault(term, len(self._term_ids)) for term in terms)
            offsets.append(len(term_ids))
            lengths.append(len(stems))
        return _EncodedField(
            field, np.array(term_ids, np.int32), np.array(offsets, np.int32), np.array(lengths, np.float32)
        )


def _compute_length_norms(lengths: np.ndarray, b: float) -> np.ndarray:
    """Return BM25's length normalization for each document. Empty fields do not count towards the mean length."""
    mean_length = max(lengths.sum() / max((lengths > 0).sum(), 1), 1)
    norms: np.ndarray = 1 - b + b * lengths / mean_length + 1e-6  # Never zero, even for an empty field when b is 1.
    return norms


def _make_name_stemmer(tables: Sequence[KnownTable]) -> Callable[[str], list[str]]:
    """Make a cached function that returns the stems of a name.

    A compound such as `companyname` also gives the stems of its parts, if those are words elsewhere in the catalog.
    """
    split_cached = cache(split_words)
    tables_per_word: Counter[str] = Counter()
    for table in tables:
        texts = [table.name, table.schema, table.description]
        for column in table.columns:
            texts += [column.name, column.description]
        tables_per_word.update({word for text in texts for word in split_cached(text)})

    @cache
    def stem_word_and_parts(word: str) -> list[str]:
        parts = _split_compound(word, tables_per_word, len(tables))
        return [stem(part) for part in (word, *parts) if part not in STOP_WORDS]

    @cache
    def stem_name(name: str) -> list[str]:
        return [term for word in split_cached(name) for term in stem_word_and_parts(word)]

    return stem_name


def _split_compound(word: str, tables_per_word: Counter[str], table_count: int) -> tuple[str, ...]:
    """Return the most likely split of a word into shorter words of the catalog, or nothing if there is none."""
    if len(word) < MIN_COMPOUND_LENGTH or not word.isalpha():
        return ()
    # For each length of prefix that can be split: the log-likelihood and the parts of its best split.
    best_splits: dict[int, tuple[float, tuple[str, ...]]] = {0: (0, ())}
    for end in range(2, len(word) + 1):
        splits = []
        for start in range(max(0, end - MAX_PART_LENGTH), end - 1):
            if start not in best_splits:
                continue
            part = word[start:end]
            is_long_enough = len(part) >= MIN_PART_LENGTH or part == "id"
            if is_long_enough and part != word and part in tables_per_word:
                score, parts = best_splits[start]
                splits.append((score + math.log(tables_per_word[part] / table_count / PART_PENALTY), (*parts, part)))
        if splits:
            best_splits[end] = max(splits)
    if len(word) not in best_splits:
        return ()
    _, parts = best_splits[len(word)]
    return parts
