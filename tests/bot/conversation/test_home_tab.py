"""The welcome and the Home tab. U2 is a steward."""

import pytest

from agents.core.question import Question
from agents.subtasks.starter_questions import suggest_starter_questions
from bot.app.service import Service
from bot.app.settings import Settings
from tests.fakes.block_kit import visible_text
from tests.fakes.replies import route, worded
from tests.fixtures import company


@pytest.fixture
def bot_settings():
    return {"stewards": ["U2"]}


@pytest.mark.parametrize("warehouse", ["sample", "drafted", "narrow"])
def test_every_question_on_offer_is_answered_without_a_model(warehouse, request, serve, jsonl, tmp_path):
    if warehouse == "narrow":
        service = company.teach(
            serve(company.SCRIPT, policies={"a": company.NARROW | {"ways": ["terminal"]}}), jsonl, tmp_path
        )
    else:
        service = Service(Settings()) if warehouse == "sample" else request.getfixturevalue("service")
    offered = suggest_starter_questions(service.open_view(), service.calendar(), 6)
    assert len(offered) >= 2
    assert {service.answer(Question(question)).status for question in offered} == {"answered"}


def test_a_column_that_is_mostly_empty_is_not_offered_as_a_dimension(serve):
    rows = ", ".join(
        f"({at}, nullif('{['', '', '', '', 'red', 'blue'][at % 6]}', ''), '{'SM'[at % 2]}')" for at in range(60)
    )
    service = serve(
        f"CREATE TABLE hats (id INTEGER PRIMARY KEY, colour TEXT, size TEXT); INSERT INTO hats VALUES {rows};"
    )
    [offered] = suggest_starter_questions(service.open_view(), service.calendar(), 6)
    assert ("size" in offered, "colour" in offered) == (True, False)


def test_a_first_visit_is_welcomed_once_and_a_first_question_offers_it(bot, slack):
    for _ in range(2):
        slack.open_app("messages")
    welcome = slack.wait_reply(None)
    assert (welcome["channel"], "how many orders" in visible_text(welcome)) == ("DU1", True)
    slack.click(welcome, "Ask")
    assert "Finance One asked" in visible_text(slack.wait_reply(welcome["ts"]))
    assert len(slack.replies(None)) == 1

    first = slack.wait_reply(slack.say("how many orders", user="U2", channel="DU2"))
    slack.click(first, "What can I ask?", user="U2")
    assert "Your recent questions\nhow many orders" in visible_text(slack.wait_reply(first["thread_ts"]))
    assert "Your recent" not in visible_text(slack.wait_reply(slack.say("<@UBOT> Hi! What can I ask?", user="U2")))


def test_home_shows_ones_own_questions_and_schedules(bot, slack):
    slack.command("/define", "whale = spends a lot")
    thread = slack.say("<@UBOT> how many products")
    slack.wait_reply(thread)
    slack.say("send this daily", thread=thread)
    slack.wait_reply(thread)
    slack.open_app()
    shown = visible_text(slack.wait_home())
    assert all(
        part in shown for part in ("whale: spends a lot", "Your recent questions\nProduct count", "every day at 09:00")
    )
    assert "For stewards" not in shown
    slack.click_at_home("every day at")
    assert "Your schedules" not in visible_text(slack.wait_home())
    assert slack.wait_reply(None)["text"].startswith("Stopped.")
    slack.click_at_home("how many orders")
    answer = slack.wait_reply(None)
    assert (answer["channel"], answer["text"]) == ("DU1", "Orders: 4")
    slack.open_app(user="UGUEST")
    assert "full members" in visible_text(slack.wait_home("UGUEST"))


def test_a_steward_fixes_each_kind_of_problem_from_home(bot, slack, api, jsonl):
    broken = {"question": "the oldest", "sql": "SELECT min(gone) FROM orders", "verified_by": "ana"}
    bot.knowledge_base.import_files([jsonl("old", broken)])
    bot.build(describes=False)
    api.script(route(), worded("No.", outcome="cannot_answer"))
    slack.wait_reply(slack.say("<@UBOT> orders of whales"))
    slack.click(slack.wait_reply(slack.say("<@UBOT> how many products")), "Wrong")
    slack.wait_view()
    slack.open_app(user="U2")
    assert "requests 2, people 1, model calls 2, tokens 240" in visible_text(slack.wait_home("U2"))
    for beside, inputs, title in [
        ("“whales”", {"meaning": "total over 50"}, "Unknown terms"),
        ("“orders of whales”", {"sql": "SELECT count(*) FROM orders WHERE total > 50"}, "Unanswered"),
        ("“how many products”", {"sql": "SELECT count(*) FROM products WHERE price > 5"}, "Marked wrong"),
        ("“the oldest”", {"sql": "SELECT min(placed_on) FROM orders"}, "to check again"),
    ]:
        assert title in visible_text(slack.homes["U2"][-1])
        slack.click_at_home(beside, user="U2")
        assert "errors" not in (slack.submit(slack.wait_view(), inputs, user="U2") or {})
        assert title not in visible_text(slack.wait_home("U2"))
    slack.click_at_home("product_count gives another figure", user="U2")
    assert "Nothing needs attention" in visible_text(slack.wait_home("U2"))
    assert "Verified by Support One" in visible_text(slack.wait_reply(slack.say("<@UBOT> orders of whales")))
