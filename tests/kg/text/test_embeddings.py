"""With a real model. EMBEDDING_MODEL names it, and the `embeddings` extra must be installed."""

import os
import shutil

import pytest

from agents.core.question import Question
from data.errors import SetupError
from kg.search.examples import search_examples
from kg.search.tables import search_tables
from kg.search.values import match_value
from kg.text.embeddings import Embedder

MODEL = os.environ.get("EMBEDDING_MODEL")
needs_model = pytest.mark.skipif(not MODEL, reason="EMBEDDING_MODEL is not set")
SCRIPT = """
CREATE TABLE vehicles (id INTEGER PRIMARY KEY, kind TEXT);
CREATE TABLE physicians (id INTEGER PRIMARY KEY);
CREATE TABLE invoices (id INTEGER PRIMARY KEY, amount REAL);
INSERT INTO vehicles VALUES (1, 'Bicycle'), (2, 'Automobile'), (3, 'Boat');
"""


@needs_model
def test_tables_examples_and_values_are_found_by_meaning(serve, jsonl, monkeypatch):
    service = serve(SCRIPT, embeddings=MODEL)
    service.knowledge_base.import_files(
        [jsonl("log", {"question": "unpaid invoices", "sql": "SELECT * FROM invoices"})]
    )
    view = service.open_view()
    assert [search_tables(it, view, 1)[0].table.label for it in ("doctors", "cars")] == ["physicians", "vehicles"]
    assert search_examples("overdue bills", view, 1)[0].question == "unpaid invoices"
    assert [(it.values, it.is_certain) for it in match_value("bike", view)] == [(("Bicycle",), False)]
    assert match_value("volcano", view) == []
    asked = service.answer(Question("how many bike vehicles"))
    assert (asked.status, asked.suggestions[0].question) == ("clarify", "Vehicle count where kind is Bicycle")
    monkeypatch.setattr(Embedder, "__call__", lambda *_: pytest.fail("nothing changed, so nothing is embedded"))
    service.build()


@needs_model
def test_a_folder_gives_the_same_vectors(tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download(MODEL, name), tmp_path)
    alone, padded = Embedder(MODEL)(["orders"]), Embedder(str(tmp_path))(["orders", "a much longer text " * 99])
    assert alone[0] == pytest.approx(padded[0], abs=1e-4)


def test_a_model_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(SetupError, match="ASKWELL_EMBEDDINGS"):
        Embedder(str(tmp_path))(["orders"])
