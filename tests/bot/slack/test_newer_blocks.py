"""One message holds an answer. Where Slack lacks its blocks, the plainer ones are posted, once."""

import logging

import pytest

from bot.conversation.transport import TransientPostError
from bot.slack.transport import SlackTransport
from tests.fakes.block_kit import NEWER_BLOCKS, list_controls, visible_text
from tests.fakes.loopback import wait_until
from tests.fixtures import shop, store
from tests.fixtures.clock import wait_until_idle

NATIVE = "<@UBOT> revenue by band"
DRAWN = "<@UBOT> revenue by day from 2024-01-30 to 2024-04-01"


@pytest.fixture
def bot_settings(tmp_path):
    (tmp_path / "store").mkdir()
    url = shop.create(tmp_path / "store", script=store.SCRIPT)
    return {"warehouse": url, "sources": [store.write(tmp_path)], "stewards": ["U2"]}


def ask(bot, slack, question):
    thread = slack.say(question)
    wait_until_idle(bot)
    return slack.replies(thread)


def by_type(message):
    return {block["type"]: block for block in message["blocks"]}


def test_one_message_holds_the_chart_the_rows_and_the_folded_sql(bot, slack):
    [answer] = ask(bot, slack, NATIVE)
    blocks = by_type(answer)
    [series] = blocks["data_visualization"]["chart"]["series"]
    assert [(point["label"], point["value"]) for point in series["data"][:2]] == [
        ("AC/DC", 130.5),
        ("Rock And Roll", 20),
    ]
    assert blocks["data_table"]["rows"][1][1] == {"type": "raw_number", "value": 130.5, "text": "130.50"}
    assert (blocks["container"]["default_collapsed"], "FROM sales" in visible_text(answer)) == (True, True)
    assert [label for label, _ in list_controls([blocks["actions"]])] == ["Get CSV", "Define a term", "Verify"]
    assert slack.files == []


def test_the_menu_and_the_thumbs_act_for_whoever_may(bot, slack):
    [answer] = ask(bot, slack, NATIVE)
    slack.click(answer, "Verify", user="U1")
    wait_until(lambda: slack.ephemerals)
    assert "Only a steward" in visible_text(slack.ephemerals[0])
    slack.click(answer, "Verify", user="U2")
    assert slack.wait_view()["callback_id"] == "verify"
    slack.click(answer, "Wrong")
    assert slack.wait_view()["callback_id"] == "wrong"
    assert "FROM sales" in visible_text(slack.shortcut("Fix this SQL", answer).wait_response())


@pytest.mark.parametrize(("tries", "is_within"), [(1, True), (9, False)])
def test_a_drawn_chart_is_within_the_message_once_slack_has_it(bot, slack, monkeypatch, tries, is_within):
    monkeypatch.setattr("bot.slack.newer_blocks.PICTURE_DELAYS", (0.01, 0.01))
    slack.tries_until_picture_is_ready = tries
    [answer] = ask(bot, slack, DRAWN)
    assert ("image" in by_type(answer), len(slack.files)) == (is_within, 0 if is_within else 1)
    assert "container" in by_type(ask(bot, slack, NATIVE)[0])


def test_refused_blocks_are_replaced_remembered_and_logged_once(bot, slack, caplog):
    slack.lacking_blocks = set(NEWER_BLOCKS)
    with caplog.at_level(logging.WARNING):
        answers = [ask(bot, slack, question) for question in (NATIVE, DRAWN, "<@UBOT> revenue")]
    for [answer] in answers:
        assert by_type(answer).keys().isdisjoint([*NEWER_BLOCKS, "image"])
        assert "rich_text_preformatted" in str(answer["blocks"])
    assert (slack.block_refusals, caplog.text.count("newer blocks"), len(slack.files)) == (1, 1, 2)
    slack.click(answers[0][0], "Helpful")
    wait_until(lambda: slack.ephemerals)


def test_a_fallback_that_is_cut_off_is_finished_without_doubling(bot, slack, monkeypatch):
    slack.lacking_blocks = {"data_table"}
    post = SlackTransport.post
    failures = [TransientPostError("lost")]

    def post_then_fail(self, *arguments):
        ts = post(self, *arguments)
        if failures:
            raise failures.pop()
        return ts

    monkeypatch.setattr(SlackTransport, "post", post_then_fail)
    assert (len(ask(bot, slack, NATIVE)), len(slack.files), failures) == (1, 1, [])
