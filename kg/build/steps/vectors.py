"""Embeds tables, examples and category values as dense vectors, for search by meaning."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.build.steps.values import ValueIndex
from kg.schema.records import Example
from kg.schema.tables import KnownTable
from kg.text.embeddings import BATCH_SIZE, Embedder
from kg.text.hashing import digest
from kg.text.tokens import normalize_value, split_words

MAX_VALUES = 20_000
MAX_VALUES_PER_COLUMN = 500
"""A column with more values than this is not a category, and none of them is embedded."""
MAX_COLUMNS_PER_TABLE = 40


@dataclass(frozen=True)
class Vectors:
    """The embeddings of one kind of thing, as the rows of a float16 matrix."""

    keys: list[int | str]
    """For each row: the id of a table or an example, or the normalized text of a value."""
    matrix: np.ndarray


def embed_graph(
    tables: list[KnownTable],
    examples: list[Example],
    values: ValueIndex,
    embedder: Embedder,
    cache: BuildCache,
    progress: ProgressCallback,
) -> dict[str, Vectors]:
    """Return the vectors of the "tables", the "examples" and the "values". Only new texts are sent to the embedder."""

    def embed(kind: str, texts: dict[int, str] | dict[str, str]) -> Vectors:
        matrix = _embed_texts(list(texts.values()), embedder, cache, f"Embedding {kind}, in batches", progress)
        return Vectors(list(texts), matrix)

    table_texts = {table.id: _make_table_text(table) for table in tables if table.is_representative}
    questions = {
        example_id: example.question
        for example_id, example in enumerate(examples)
        if example.question and not example.synthetic
    }
    return {
        "tables": embed("tables", table_texts),
        "examples": embed("examples", questions),
        "values": embed("values", _choose_values(values)),
    }


def _make_table_text(table: KnownTable) -> str:
    name = " ".join(split_words(table.label))
    columns = ", ".join(" ".join(split_words(column.name)) for column in table.columns[:MAX_COLUMNS_PER_TABLE])
    return f"{name}. {table.description or table.generated} {columns}"


def _choose_values(index: ValueIndex) -> dict[str, str]:
    """Choose the category values that have letters in them, and return their texts by normalized text."""
    texts_by_key = {}
    for values in index.by_source.values():
        if len(values) > MAX_VALUES_PER_COLUMN:
            continue
        for value in values:
            text = str(value)
            if any(character.isalpha() for character in text):
                texts_by_key[normalize_value(text)] = text
    return dict(islice(texts_by_key.items(), MAX_VALUES))


def _embed_texts(
    texts: list[str], embedder: Embedder, cache: BuildCache, title: str, progress: ProgressCallback
) -> np.ndarray:
    """Return a matrix with a row for each text, taking the rows from the cache where it has them."""
    rows = {text: cache.get("vector", digest(embedder.name, text)) for text in texts}
    # Texts of similar length are batched together, since a batch is padded to its longest.
    missing = sorted((text for text, row in rows.items() if row is None), key=len)
    for start in track_progress(range(0, len(missing), BATCH_SIZE), title, progress):
        batch = missing[start : start + BATCH_SIZE]
        for text, vector in zip(batch, embedder(batch), strict=True):
            rows[text] = vector.astype(np.float16).tobytes()
            cache.put("vector", digest(embedder.name, text), rows[text])
    return np.array([np.frombuffer(rows[text], np.float16) for text in texts])
