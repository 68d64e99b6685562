"""A key that the build could not check is not taken for unique: the answer that joins on it checks it."""

import pytest

from agents.core.question import Question
from agents.tools.metric_tools import MetricTools
from data.errors import QueryTimeout
from data.warehouse import Warehouse
from kg.semantic.query import MetricQuery, Unanswerable
from tests.fixtures import store

SCRIPT = """
CREATE TABLE shops (id INTEGER, region TEXT); INSERT INTO shops VALUES (1, 'North'), ({second_id}, 'North');
CREATE TABLE sales (shop_id INTEGER, cents INTEGER); INSERT INTO sales VALUES (1, 10);
"""
MODEL = """
entities:
  - {name: shops, table: shops, key: id, attributes: [{name: region}]}
  - {name: sales, table: sales}
relationships: [{name: shop, from: sales, to: shops, columns: {shop_id: id}}]
metrics: [{name: takings, entity: sales, sql: SUM(cents)}]
"""


@pytest.fixture
def unread(serve, tmp_path):
    def make(second_id):
        service = serve(SCRIPT.format(second_id=second_id), scan_seconds=0)
        service.knowledge_base.import_files([store.write(tmp_path, MODEL)])
        return service

    return make


def test_a_key_that_holds_gives_a_plain_answer(unread):
    answer = unread(2).answer(Question("takings by region"))
    assert (answer.result.rows, answer.issues) == ([["North", 10]], [])


def test_a_repeated_key_gives_no_figure_unless_the_question_needs_no_join(unread):
    service = unread(1)
    answer = service.answer(Question("takings by region"))
    assert (answer.result, "rows of `shops` share a value of id" in answer.text) == (None, True)
    assert service.answer(Question("takings")).result.rows == [[10]]
    tools = MetricTools(service.open_view(), service.calendar())
    with pytest.raises(Unanswerable, match="share a value of id"):
        tools.query_metrics(MetricQuery(metrics=["takings"], dimensions=["shops.region"]))


def test_a_key_that_still_cannot_be_checked_is_a_warning(unread, monkeypatch):
    service = unread(2)
    run = Warehouse.run

    def run_slowly(self, sql, *arguments, **options):
        if "repeats" in sql:
            raise QueryTimeout(10)
        return run(self, sql, *arguments, **options)

    monkeypatch.setattr(Warehouse, "run", run_slowly)
    answer = service.answer(Question("takings by region"))
    assert (answer.result.rows, [issue.code for issue in answer.issues]) == ([["North", 10]], ["unchecked_key"])
