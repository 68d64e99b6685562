"""Tables, examples and category values as dense vectors."""

from dataclasses import dataclass

import numpy as np

from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.build.steps.values import Values
from kg.schema.records import Example
from kg.schema.tables import KnownTable
from kg.text.embeddings import BATCH_SIZE, Embedder
from kg.text.hashing import digest
from kg.text.tokens import normalize_value, split_words

MAX_VALUES, MAX_VALUES_A_COLUMN = 20_000, 500


@dataclass(frozen=True)
class Vectors:
    keys: list[int] | list[str]
    """Per row: a table's or an example's number, or a value's key."""
    matrix: np.ndarray


def embed_all(
    tables: list[KnownTable],
    examples: list[Example],
    values: Values,
    embed: Embedder,
    memo: BuildCache,
    progress: ProgressCallback,
) -> dict[str, Vectors]:
    categories = (str(it) for found in values.stored.values() if len(found) <= MAX_VALUES_A_COLUMN for it in found)
    by_key = dict(
        list({normalize_value(text): text for text in categories if any(map(str.isalpha, text))}.items())[:MAX_VALUES]
    )
    described = {table.id: _text_of(table) for table in tables if table.is_representative}
    asked = {at: it.question for at, it in enumerate(examples) if it.question and not it.synthetic}

    def matrix(texts: list[str], title: str) -> np.ndarray:
        rows = {text: memo.get("vector", digest(embed.name, text)) for text in texts}
        missing = sorted((text for text, row in rows.items() if row is None), key=len)
        for start in track_progress(range(0, len(missing), BATCH_SIZE), f"Embedding {title}, in batches", progress):
            batch = missing[start : start + BATCH_SIZE]
            for text, row in zip(batch, embed(batch), strict=True):
                rows[text] = row.astype(np.float16).tobytes()
                memo.put("vector", digest(embed.name, text), rows[text])
        return np.array([np.frombuffer(rows[text], np.float16) for text in texts])

    return {
        "tables": Vectors(list(described), matrix(list(described.values()), "tables")),
        "examples": Vectors(list(asked), matrix(list(asked.values()), "examples")),
        "values": Vectors(list(by_key), matrix(list(by_key.values()), "values")),
    }


def _text_of(table: KnownTable) -> str:
    columns = ", ".join(" ".join(split_words(column.name)) for column in table.columns[:40])
    return f"{' '.join(split_words(table.label))}. {table.description or table.generated} {columns}"
