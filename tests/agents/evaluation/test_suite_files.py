"""Files of a benchmark that were edited or saved again."""

import json

import pytest

from agents.evaluation.load_suite import load_suite
from agents.evaluation.predictions import read_predictions
from agents.evaluation.spider import _read_gold_columns
from agents.evaluation.suite import Case
from data.errors import SetupError


@pytest.mark.parametrize("space", ["\t", "    ", "\N{NO-BREAK SPACE}"])
def test_a_prediction_is_split_from_its_database_at_any_kind_of_space(tmp_path, space):
    path = tmp_path / "predictions.json"
    path.write_text(json.dumps({"0": f"SELECT 1{space}----- bird -----{space}shop"}))
    assert read_predictions(path, [Case("a", "q", "", database="shop")]) == {"a": "SELECT 1"}
    with pytest.raises(SetupError, match="is for shop"):
        read_predictions(path, [Case("a", "q", "", database="zoo")])


@pytest.mark.parametrize("text", ["city,total\nParis\nRome,30", "Totals\ncity,total\nRome,30"])
def test_a_gold_result_with_uneven_rows_is_refused(tmp_path, text):
    (tmp_path / "gold.csv").write_text(text)
    with pytest.raises(SetupError, match="row 2 does not have as many cells"):
        _read_gold_columns(tmp_path / "gold.csv", [])


def test_an_empty_question_is_refused(tmp_path):
    (tmp_path / "dev.json").write_text(json.dumps([{"db_id": "shop", "question": "", "SQL": "SELECT 1"}]))
    with pytest.raises(SetupError, match="0: question: "):
        load_suite(tmp_path, 1)
