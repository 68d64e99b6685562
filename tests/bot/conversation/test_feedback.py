"""Wrong, Verify, Ask the data team, and locks, over a real socket."""

from datetime import timedelta

import pytest

from agents.core.question import Question
from kg.search.examples import search_examples
from tests.fakes.block_kit import pings, visible_text
from tests.fakes.messages_api import text_of
from tests.fakes.replies import repair, route, written

COUNT = "SELECT count(*) AS orders FROM orders"
REAL = COUNT + " WHERE NOT is_test"


@pytest.fixture
def bot_settings():
    """U2 is a steward through the group S1."""
    return {"stewards": ["S1"], "data_channel": "C7"}


def generated(slack, api, question, sql=COUNT):
    api.script(route(), *written(sql))
    thread = slack.say(f"<@UBOT> {question}")
    return thread, slack.wait_reply(thread)


def test_wrong_asks_what_was_wrong_and_tries_again(bot, slack, api):
    thread, answer = generated(slack, api, "orders placed")
    slack.click(answer, "Wrong")
    api.script(route(question="orders placed, without tests"), *written(REAL))
    assert slack.submit(slack.wait_view(), {"comment": "it has test orders"}) is None
    assert visible_text(slack.wait_reply(thread)).startswith("Orders: 3")
    assert "was wrong: it has test orders" in text_of(api.requests[3])
    assert [(row["verdict"], row["comment"]) for row in bot.knowledge_base.team_store.db["feedback"].rows] == [
        ("wrong", "it has test orders")
    ]


def test_wrong_on_a_fix_tries_again_in_private(bot, slack, api):
    clicked = slack.click(slack.command("/fix", COUNT).wait_response(), "Wrong")
    api.script(repair(REAL))
    slack.submit(slack.wait_view(), {"comment": "too high"})
    assert REAL in visible_text(clicked.wait_response())


def test_a_steward_corrects_and_verifies_and_it_counts_at_once(bot, slack, api, askwell):
    thread, answer = generated(slack, api, "orders placed")
    slack.click(answer, "Verify", user="U2")
    form = slack.wait_view()
    assert "no column tst" in visible_text(slack.submit_and_wait(form, {"sql": COUNT + " WHERE NOT tst"}, "U2"))
    assert "Only a steward" in slack.submit(form, {"sql": REAL}, user="U1")["errors"]["question"]
    frozen = {"question": "orders last month", "sql": COUNT + " WHERE placed_on >= '2024-02-01'"}
    assert "fixed dates" in visible_text(slack.submit_and_wait(form, frozen, "U2"))
    assert "Orders: 3" in visible_text(slack.submit_and_wait(form, {"sql": REAL}, "U2"))
    assert slack.wait_reply(thread)["text"].endswith("Here is the answer as of today. Orders: 3")
    again = visible_text(slack.wait_reply(slack.say("<@UBOT> Orders placed?")))
    assert (again.startswith("Orders: 3"), "Verified by Support One" in again) == (True, True)
    assert search_examples("orders placed by week", bot.open_view(), 1)[0].sql == REAL
    assert "question: orders placed" in askwell("export").stdout


def test_a_steward_who_closes_the_form_gets_its_outcome_and_their_sql(bot, slack, api):
    slack.click(generated(slack, api, "orders placed")[1], "Verify", user="U2")
    slack.submit(slack.wait_view(), {"sql": COUNT + " WHERE NOT tst"}, user="U2", then_close=True)
    told = slack.wait_reply(None)
    assert (told["channel"], "was not verified" in told["text"], "NOT tst" in visible_text(told)) == ("DU2", True, True)


def test_a_verified_last_month_stays_relative(bot, slack, tmp_path, monkeypatch):
    model = "entities: [{name: orders, table: orders, time: placed_on, attributes: [{name: placed_on, type: time}]}]\n"
    (tmp_path / "m.yml").write_text(model + "metrics: [{name: takings, entity: orders, sql: SUM(total)}]")
    bot.knowledge_base.import_files([tmp_path / "m.yml"])
    bot.knowledge_base.build()
    calendar = bot.calendar()
    march = calendar.now.replace(year=2024, month=3, day=15)
    monkeypatch.setattr(bot, "calendar", lambda: type(calendar)(march))
    slack.click(slack.wait_reply(slack.say("<@UBOT> takings last month")), "Verify", user="U2")
    slack.submit_and_wait(slack.wait_view(), {"question": "our haul last month"}, "U2")
    answers = [bot.answer(Question("our haul last month"))]
    march += timedelta(days=30)
    answers.append(bot.answer(Question("our haul last month")))
    assert [(answer.trust, answer.result.rows) for answer in answers] == [("verified", [[90]]), ("verified", [[900]])]


def test_ask_the_data_team_posts_the_question_and_the_attempt(bot, slack, api):
    _, answer = generated(slack, api, "orders &lt;!here&gt;")
    slack.click(answer, "Ask the data team")
    post = slack.wait_reply(None)
    assert (post["channel"], pings(post)) == ("C7", [])
    assert visible_text(post).splitlines() == [
        "Finance One asks: orders <!here>",
        "Open the thread",
        "My attempt: Orders: 4",
        COUNT,
    ]


def test_only_a_steward_locks_or_changes_what_is_locked(bot, slack):
    def define(text, user, channel="C1"):
        return visible_text(slack.command("/define", text, user=user, channel=channel).ack)

    define("whale = big", "U1")
    assert "Only a steward" in define("lock whale", "U1")
    assert define("lock whale", "U2").startswith("Locked whale: big")
    assert all("is locked" in define(text, "U1", "C2") for text in ("whale = small", "remove whale"))
    assert "Locked." in define("whale", "U1")
    assert define("whale = huge", "U2").startswith("Defined")
    assert "is locked" in define("whale = small", "U1")
    define("unlock whale", "U2")
    assert define("whale = small", "U1").startswith("Defined")
