"""The router, finder, fixer and Q&A."""

import pytest

from agents.core.question import Question, ThreadMessage
from agents.pipeline.routing import ABOUT_ASKWELL
from agents.pipeline.state import NotAddressedToBot
from bot.app import definitions
from tests.fakes.messages_api import call, fail, text_of
from tests.fakes.replies import qa, ranking, repair, route

ANSWERED = (ThreadMessage("U1", "how many orders"), ThreadMessage("askwell", "Orders: 4", by_bot=True))


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("how many orders last week", "write"),
        ("select the best customers from Germany", "write"),
        ("with what frequency do customers from Brazil order", "write"),
        ("Which table has ticket kinds?", "find"),
        ("where can I find prices", "find"),
        ("SELECT totl FROM orders", "fix"),
        ("why does this fail: select count(*) from order", "fix"),
        ("```selct 1```", "fix"),
        ("what does whale mean?", "qa"),
        ("what are whales", "qa"),
        ("describe the orders table", "qa"),
        ("what is orders.total", "qa"),
        ("hello!", "other"),
        ("thanks", "other"),
        ("what can you do?", "other"),
    ],
)
def test_rules_route_without_a_key(service, text, intent):
    definitions.save_definition("whale", "spends a lot", "Bo", "", service.open_view())
    assert service.answer(Question(text)).intent == intent


@pytest.mark.parametrize(
    ("text", "asker", "earlier"),
    [
        ("by week?", "U2", ANSWERED),
        ("that looks low to me", "U1", ANSWERED),
        ("why?", "U1", (*ANSWERED, ThreadMessage("U2", "hm"))),
    ],
)
def test_without_a_key_peoples_talk_is_left_alone(service, text, asker, earlier):
    with pytest.raises(NotAddressedToBot):
        service.answer(Question(text, asker, earlier, overheard=True))
    assert service.answer(Question("by week", "U1", ANSWERED, overheard=True)).status == "declined"


@pytest.mark.parametrize(
    ("reply", "text"), [("I only help with data.", "I only help with data."), ("It is 42.", ABOUT_ASKWELL)]
)
def test_what_is_no_data_question_is_declined(keyed, api, reply, text):
    api.script(route("other", reply=reply))
    answer = keyed.answer(Question("what is the meaning of life?"))
    assert (answer.status, answer.intent, answer.summary) == ("declined", "other", text)


@pytest.mark.parametrize(("text", "cause"), [(" \n", "no text"), ("why " * 6000, "23,999 characters")])
def test_an_empty_or_huge_message_costs_no_call(keyed, text, cause):
    answer = keyed.answer(Question(text))
    assert (answer.status, cause in answer.summary) == ("declined", True)


def test_the_finder_gives_real_tables_with_why(keyed, api):
    api.script(route("find"), ranking("tickets", "invented", "CUSTOMERS"))
    answer = keyed.answer(Question("where are complaints?"))
    assert [(table.name, table.why) for table in answer.found] == [
        ("tickets", "Holds tickets."),
        ("customers", "Holds CUSTOMERS."),
    ]


def test_the_finder_falls_back_on_search(keyed, api):
    api.script(fail(400))
    answer = keyed.answer(Question("tickets", intent="find"))
    assert (answer.tables[0], answer.issues[0].code) == ("tickets", "model_unavailable")


def test_the_fixer_returns_only_what_ran(keyed, api):
    mended = "SELECT sum(total) FROM orders"
    api.script(call("run_sql", sql=mended), repair("SELECT sum(totals) FROM orders"), repair(mended))
    answer = keyed.answer(Question("SELECT sum(amount) FROM orders\nError: no such column: amount", intent="fix"))
    assert (answer.sql, answer.result.rows) == (mended, [[1000]])
    assert answer.changes == ["Line 1: `amount` → `total`"]
    assert '"remark">\nError: no such column: amount' in text_of(api.requests[0])
    assert "no column `totals`" in text_of(api.requests[2])


@pytest.mark.parametrize("replies", [[repair("")], [repair("SELECT nope")] * 3, [fail(400)]])
def test_an_unsure_fixer_gives_the_faults_and_no_sql(keyed, api, replies):
    api.script(*replies)
    answer = keyed.answer(Question("SELECT a, b FROM orders", intent="fix"))
    assert (answer.sql, [issue.code for issue in answer.issues]) == (None, ["unknown_column"] * 2)


@pytest.mark.parametrize(
    ("typed", "status", "sql"),
    [
        ("SELECT id FROM orders", "answered", "SELECT id FROM orders"),
        (
            "SELECT id FROM tickets WHERE kind = ‘drop off’",
            "answered",
            "SELECT id FROM tickets WHERE kind = 'drop off'",
        ),
        ("DELETE FROM orders", "declined", None),
        ("INSERT INTO orders\nSELECT * FROM orders", "declined", None),
    ],
)
def test_what_the_fixer_settles_without_a_call(keyed, typed, status, sql):
    answer = keyed.answer(Question(typed, intent="fix"))
    assert (answer.status, answer.sql) == (status, sql)


def test_qa_answers_without_tools_when_it_can(keyed, api):
    definitions.save_definition("whale", "spends over 500", "Bo", "", keyed.open_view())
    api.script(qa("A whale spends over 500.", definitions_used=["whale"]))
    answer = keyed.answer(Question("who counts as a whale?", intent="qa"))
    assert (answer.usage.model_calls, answer.issues, answer.definitions[0].author) == (1, [], "Bo")


def test_qa_shows_its_query_and_drops_numbers_without_a_source(keyed, api):
    sql = "SELECT max(total) FROM orders"
    api.script(call("run_sql", sql=sql), qa("Totals reach 900. They average 31.4.", sql))
    answer = keyed.answer(Question("what range do totals have?", intent="qa"))
    assert (answer.sql, answer.result.rows, answer.trust) == (sql, [[900]], "generated")
    assert answer.summary == "Totals reach 900. I left out a figure here that no query gave."
