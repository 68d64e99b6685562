"""What a follow-up edits, in a named thread and in Slack."""

import json
from dataclasses import replace

import pytest

from agents.core.question import Question
from agents.subtasks.thanks import THANKS_REPLY
from bot.conversation.named_threads import ask_in_thread
from tests.fakes.block_kit import visible_text

REVENUE_SQL = "SELECT sum(cents) / 100.0 AS revenue FROM sales"
ORDERS_MODEL = """
entities: [{name: orders, table: orders, time: placed_on, attributes: [{name: placed_on, type: time}]}]
metrics: [{name: takings, entity: orders, sql: SUM(total)}]
"""


def converse(service, *texts, name="t", principal=None):
    principal = principal or service.identify_local_user()
    return [ask_in_thread(service, Question(text), principal, name).answer for text in texts][-1]


def verify(service, jsonl, question, sql):
    service.knowledge_base.import_files([jsonl("verified", {"question": question, "sql": sql, "verified_by": "ana"})])


@pytest.mark.parametrize(
    "between", ["thanks!", "great, thank you 🙏", "qwerty", "help", "which tables hold bands?", ""]
)
def test_a_message_without_a_query_does_not_end_a_thread(own_store, between):
    answer = converse(own_store(), "revenue in February 2024", between, "by size")
    assert answer.result.rows == [["large", 40], ["small", 20]]


@pytest.mark.parametrize("text", ["thanks", "ok cool", ":+1:", "Perfect, that's what I needed", "thanks, off to lunch"])
def test_thanks_get_a_brief_reply(governed, text):
    answer = governed.answer(Question(text))
    assert (answer.summary, answer.intent, answer.suggestions) == (THANKS_REPLY, "other", [])


def test_thanks_before_a_request_do_not_swallow_it(own_store):
    service = own_store()
    assert converse(service, "revenue", "thanks! and in February 2024").result.rows == [[60]]
    assert converse(service, "thanks, nps last week").status == "declined"


def test_threads_are_apart_by_name_and_interface(own_store):
    service = own_store()
    converse(service, "revenue in February 2024")
    assert converse(service, "by size", name="other").status == "declined"
    assert converse(service, "by size", name="").status == "declined"
    assert converse(service, "by size", principal=service.identify_local_user("mcp")).status == "declined"


def test_a_thread_does_not_outlive_the_access_to_it(own_store):
    service = own_store(
        policies={
            "all": {"ways": ["terminal"], "tables": ["*"]},
            "few": {"ways": ["mcp"], "tables": ["returns"]},
        }
    )
    wide = service.identify_local_user()
    scope = service.identify_local_user("mcp").scope
    converse(service, "returns", "revenue", principal=wide)
    assert (
        converse(service, "by month", principal=replace(wide, scope=scope, audience_scope=scope)).status == "declined"
    )


@pytest.mark.parametrize(("where", "rows"), [(" WHERE status <> 9", [[60]]), ("", None)])
def test_a_verified_answer_is_edited_only_if_the_metric_gives_its_figures(own_store, jsonl, where, rows):
    service = own_store()
    verify(service, jsonl, "what is our revenue", REVENUE_SQL + where)
    assert converse(service, "returns", "what is our revenue", name="after").trust == "verified"
    answer = converse(service, "in February 2024", name="after")
    assert (answer.result and answer.result.rows) == rows


def test_a_stewards_correction_is_not_edited_around(own_store, jsonl):
    service = own_store()
    verify(service, jsonl, "how many sales", "SELECT count(*) AS sales FROM sales WHERE status = 1")
    answer = converse(service, "revenue in February 2024", "how many sales")
    assert (answer.trust, answer.result.rows) == ("verified", [[4]])


@pytest.mark.parametrize("follow_up", ["by size", "why?"])
def test_a_later_sql_answer_hides_an_older_query(own_store, follow_up):
    answer = converse(own_store(), "revenue in February 2024", "SELECT count(*) FROM bands", follow_up)
    assert (answer.status, answer.result) == ("declined", None)


def test_with_a_key_thanks_and_edits_cost_no_call(key, api, own_store):
    service = own_store()
    assert converse(service, "revenue in February 2024", "thanks", "by size").result.rows[0] == ["large", 40]
    assert api.requests == []


def test_the_command_keeps_a_thread_between_runs_and_within_a_batch(own_store, askwell, monkeypatch):
    settings = own_store().settings
    monkeypatch.setenv("ASKWELL_WAREHOUSE", settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(settings.home))
    askwell("ask", "--thread", "7", "revenue in February 2024")
    lines = [
        {"question": "returns", "thread": "b"},
        {"question": "in March 2024", "thread": 7},
        {"question": "in March 2024", "thread": "b"},
        {"question": "in March 2024", "thread": None},
        {"question": "odd \ud800 text", "thread": "\ud800"},
        {"question": "revenue", "thread": ["b"]},
    ]
    output = askwell("ask", "--batch", stdin="\n".join(map(json.dumps, lines))).stdout
    *replies, not_text, refused = map(json.loads, output.splitlines())
    assert [reply["rows"] for reply in replies] == [[[12]], [[80]], [[12]], []]
    assert "not valid text" in not_text["error"]
    assert "`thread` must be" in refused["error"]


@pytest.fixture
def takings(bot, tmp_path):
    (tmp_path / "m.yml").write_text(ORDERS_MODEL)
    bot.knowledge_base.import_files([tmp_path / "m.yml"])
    bot.knowledge_base.build()
    bot.llm = None


def test_in_a_channel_thanks_and_talk_get_no_reply_and_end_nothing(takings, slack):
    thread = slack.say("<@UBOT> takings in 2024")
    slack.wait_reply(thread)
    slack.say("thanks!", thread=thread)
    slack.say("looks about right to me", user="U2", thread=thread)
    slack.say("and by month", thread=thread)
    assert "by month" in visible_text(slack.wait_reply(thread))


def test_a_reply_to_a_colleague_is_no_follow_up(takings, slack):
    thread = slack.say("<@UBOT> takings in 2024")
    slack.wait_reply(thread)
    slack.say("which period do you need for the deck?", user="U2", thread=thread)
    slack.say("February", thread=thread)
    slack.say("<@UBOT> thanks", thread=thread)
    assert visible_text(slack.wait_reply(thread)).startswith(THANKS_REPLY)


def test_a_dm_remembers_its_query_past_many_other_messages(takings, slack):
    for text in ("takings in 2024", "qwerty", "thanks", "asdf", "zxcv", "uiop", "by month"):
        reply = visible_text(slack.wait_reply(slack.say(text, channel="D1")))
        assert "API_KEY" not in reply
    assert "by month" in reply
