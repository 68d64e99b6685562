"""The order of the steps, and how one passes a question to the next."""

from agents.core.question import MetricQuestion, Question
from kg.semantic.query import Condition, MetricQuery


def press(service, text, **fields):
    return service.answer(Question(text, intent="write", metric_question=MetricQuestion(MetricQuery(**fields))))


def test_a_buttons_query_is_answered_even_where_the_grammar_could_not_say_it(governed):
    conditions = [Condition(dimension="cents", operator=">", values=[3000])]
    answer = press(governed, "Words that the grammar does not know", metrics=["revenue"], conditions=conditions)
    assert (answer.trust, answer.result.rows) == ("governed", [[120]])


def test_a_verified_query_outranks_a_buttons_query(own_store, jsonl):
    service = own_store()
    verified = {"question": "Revenue", "sql": "SELECT 7 AS revenue", "verified_by": "ana"}
    service.knowledge_base.import_files([jsonl("verified", verified)])
    answer = press(service, "Revenue", metrics=["revenue"])
    assert (answer.trust, answer.result.rows) == ("verified", [[7]])


def test_a_step_that_passes_leaves_its_reason_to_the_last_one(governed):
    answer = press(governed, "Profit", metrics=["profit"])
    [reason] = [line.partition(" passed: ")[2] for line in answer.trace if line.startswith("use_button_query")]
    assert (answer.status, answer.result) == ("declined", None)
    assert "profit" in reason
    assert reason in answer.summary
