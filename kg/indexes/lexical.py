"""BM25F over weighted fields, stored as one posting list a term."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kg.indexes.tables import KnownTable
from kg.indexes.usage import Example
from kg.semantic.spec import Part
from kg.words import terms

K1, B = 6.0, 0.9
Fields = Sequence[tuple[float, list[str]]]
"""A document: each field's weight and terms."""


def table_fields(table: KnownTable) -> Fields:
    return [
        (8.0, terms(table.name)),
        (4.0, terms(table.schema) if table.label != table.name else []),
        (1.0, terms(" ".join(column.name for column in table.columns))),
        (1.0, terms(table.description)),
        (0.3, terms(" ".join(column.description for column in table.columns))),
    ]


def example_fields(example: Example) -> Fields:
    return [(4.0, terms(example.question)), (0.3, terms(example.sql))]


def metric_fields(part: Part) -> Fields:
    return [(8.0, terms(part.name)), (8.0, terms(" ".join(part.synonyms))), (1.0, terms(part.description))]


def postings(documents: Sequence[Fields]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Per term: the documents that hold it, and what it adds to each one's score."""
    lengths = np.array([[len(field) for _, field in document] for document in documents], dtype=float)
    if not len(lengths):
        return
    usual = np.maximum(lengths.sum(axis=0) / np.maximum((lengths > 0).sum(axis=0), 1), 1)
    frequencies: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for number, (document, norms) in enumerate(zip(documents, (1 - B + B * lengths / usual).tolist(), strict=True)):
        for (weight, field), norm in zip(document, norms, strict=True):
            for term, count in Counter(field).items():
                frequencies[term][number] += weight * count / norm
    for term, found in frequencies.items():
        rarity = math.log(1 + (len(documents) - len(found) + 0.5) / (len(found) + 0.5))
        frequency = np.fromiter(found.values(), np.float32)
        yield term, np.fromiter(found, np.int32), (rarity * frequency / (K1 + frequency)).astype(np.float32)
