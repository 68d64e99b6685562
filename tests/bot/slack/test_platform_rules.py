"""Private replies, snippets, edits, links and double clicks, as Slack treats them. U2 is no steward."""

import json
import threading

import pytest

from bot.slack.snippets import may_send_token
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import text_of
from tests.fakes.replies import route, written

COUNT = "SELECT count(*) AS orders FROM orders"
VERIFIED = "<@UBOT> how many orders?"
BROKEN = "SELECT count(*)\r\nFROM orders WHERE totl > 20 -- café"


@pytest.fixture
def bot_settings():
    return {"stewards": ["U1"], "data_channel": "CDATA"}


def wait_idle(bot):
    wait_until(lambda: not bot.team_db.db["inbox"].count_where("state <> 'done'"))


def test_a_click_on_a_top_level_message_is_answered_where_it_can_be_seen(bot, slack):
    in_thread = slack.wait_reply(slack.say(VERIFIED, user="U2"))
    slack.wait_reply(slack.say(VERIFIED, user="U2", channel="CSHARED"))
    [top_level] = slack.replies(None)
    for count, message in enumerate((top_level, in_thread), 1):
        slack.click(message, "Helpful", user="U2")
        wait_until(lambda count=count: len(slack.ephemerals) == count, 10)
    places = [(message["channel"], message.get("thread_ts")) for message in slack.ephemerals]
    assert places == [("DU2", None), ("C1", in_thread["thread_ts"])]


def test_a_snippet_is_read_or_the_reply_says_why_not(bot, slack, manifest):
    def reply_to(content, **fields):
        return visible_text(slack.wait_reply(slack.say("", user="U2", channel="D2", **slack.attach(content, **fields))))

    bot.llm = None
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        assert "totl → total" in reply_to(BROKEN.encode(encoding))
    message = {"text": "why does this fail?", **slack.attach(BROKEN.encode())}
    assert "totl → total" in visible_text(slack.shortcut("Fix this SQL", message, user="U2").wait_response())
    assert "over 50 KB" in reply_to(b"SELECT 1 " * 6000)
    assert "is not text" in reply_to(b"\x89PNG\0")
    manifest["oauth_config"]["scopes"]["bot"].remove("files:read")
    assert "lacks the files:read scope" in reply_to(BROKEN.encode())


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://files.slack.com/files-pri/T1-F1/q.sql", True),
        ("https://gateway.example/files-pri/T1-F1/q.sql", True),
        ("http://files.slack.com/q.sql", False),
        ("https://gateway.example:8443/q.sql", False),
        ("https://files.slack.com.example/q.sql", False),
        ("https://files.slack.com@drive.example/q.sql", False),
        ("", False),
    ],
)
def test_the_token_goes_only_to_slack(url, is_allowed):
    assert may_send_token(url, "https://gateway.example/api/") == is_allowed


def test_an_edited_question_is_answered_once_and_without_its_old_wording(bot, slack, api):
    thread = slack.say("how many orders?", user="U2")
    slack.edit(thread, VERIFIED)
    slack.wait_reply(thread)
    slack.edit(thread, VERIFIED)
    api.script(route(), *written("SELECT count(*) AS n FROM customers"))
    slack.edit(thread, "<@UBOT> and buyers?")
    assert "FROM customers" in json.dumps(slack.wait_reply(thread))
    wait_idle(bot)
    assert len(slack.replies(thread)) == 2
    assert "how many orders?" not in text_of(api.requests[0])


def test_an_edit_replaces_a_question_that_still_waits(bot, slack, api):
    release = threading.Event()
    api.script(lambda _: release.wait(30) and route("other"), route(question="how many orders?"))
    slack.say("hm", user="U2", channel="D2")
    waiting = slack.say("how many odrers?", user="U2", channel="D2")
    slack.edit(waiting, "how many orders?", channel="D2")
    release.set()
    wait_idle(bot)
    assert ["Verified" in visible_text(reply) for reply in slack.replies(waiting)] == [True]


def test_a_double_click_escalates_once_with_a_link_and_explains_once(bot, slack):
    thread = slack.say(VERIFIED, user="U2")
    answer = slack.wait_reply(thread)
    for _ in range(2):
        slack.click(answer, "Ask the data team", user="U2")
    for user in ("U2", "U2", "U1"):
        slack.click(answer, "Explain", user=user)
    bot.dispatcher.buttons.background.shutdown()
    [escalation] = slack.replies(None)
    assert f"archives/C1/p{thread.replace('.', '')}" in json.dumps(escalation)
    assert (len(slack.ephemerals), len(slack.replies(thread))) == (1, 3)


def test_a_double_click_asks_once(bot, slack):
    thread = slack.say("<@UBOT> how many customers", user="U2")
    answer = slack.wait_reply(thread)
    for _ in range(2):
        slack.click(answer, "By country", user="U2")
    wait_idle(bot)
    assert len(slack.replies(thread)) == 2


def test_a_form_that_is_submitted_twice_is_acted_on_once(bot, slack, api):
    thread = slack.say(VERIFIED, user="U2")
    slack.click(slack.wait_reply(thread), "Wrong", user="U2")
    form = slack.wait_view()
    api.script(route(), *written(COUNT))
    for _ in range(2):
        slack.submit(form, {"comment": "too many"}, user="U2")
    wait_idle(bot)
    assert len(slack.replies(thread)) == 2
