"""A metric over two fact tables, one of which has two join paths to the dimension that they share."""

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from tests.fixtures import shop, store

# The last item was bought by someone other than its order's buyer.
SCRIPT = """
CREATE TABLE buyers (id INTEGER PRIMARY KEY, region TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer_id INTEGER, amount INTEGER);
CREATE TABLE items (id INTEGER PRIMARY KEY, order_id INTEGER, buyer_id INTEGER, cost INTEGER);
INSERT INTO buyers VALUES (1, 'East'), (2, 'West');
INSERT INTO orders VALUES (1, 1, 100), (2, 2, 200);
INSERT INTO items VALUES (1, 1, 1, 10), (2, 2, 2, 50), (3, 1, 2, 5);
"""
MODEL = """
entities:
  - {name: buyers, table: buyers, key: id, attributes: [{name: region}]}
  - {name: orders, table: orders, key: id}
  - {name: items, table: items, key: id}
relationships:
  - {name: buyer, from: orders, to: buyers, columns: {buyer_id: id}}
  - {name: ROLE, from: items, to: buyers, columns: {buyer_id: id}}
  - {name: order, from: items, to: orders, columns: {order_id: id}}
metrics:
  - {name: revenue, entity: orders, sql: SUM(amount)}
  - {name: expense, entity: items, sql: SUM(cost)}
  - {name: profit, formula: revenue - expense}
  - {name: gain, formula: -expense + revenue}
"""
BY_OWN_BUYER = [["West", 145], ["East", 90]]
BY_ORDERS_BUYER = [["West", 150], ["East", 85]]


def serve(folder, role):
    service = Service(Settings(warehouse=shop.create(folder, script=SCRIPT), home=folder))
    service.knowledge_base.import_files([store.write(folder, MODEL.replace("ROLE", role))])
    return service


@pytest.mark.parametrize("metric", ["profit", "gain"])
def test_the_relationship_that_both_have_is_used(metric, tmp_path):
    service = serve(tmp_path, "buyer")
    for dimension in ("region", "buyer region"):
        answer = service.answer(Question(f"{metric} by {dimension}"))
        assert (answer.trust, answer.result.rows) == ("governed", BY_OWN_BUYER)
    assert service.answer(Question(f"{metric} where region is East")).result.rows == [[90]]


def test_without_a_common_relationship_each_path_is_offered_and_works(tmp_path):
    service = serve(tmp_path, "recipient")
    answer = service.answer(Question("gain by region"))
    assert answer.status == "clarify"
    assert [suggestion.question for suggestion in answer.suggestions] == [
        "Gain by recipient region",
        "Gain by order buyer region",
    ]
    answers = [
        service.answer(Question(suggestion.question, intent="write", metric_question=suggestion.query))
        for suggestion in answer.suggestions
    ]
    assert [answer.result.rows for answer in answers] == [BY_OWN_BUYER, BY_ORDERS_BUYER]
