"""The listeners, in this process, over a real socket."""

import threading

import pytest
from slack_bolt import BoltRequest

from bot.slack.text import restore_typed_text
from tests.fakes.block_kit import pings, visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import fail, text_of
from tests.fakes.replies import route, worded, written
from tests.fakes.scripted_explorer import Crew, move

COUNT = "SELECT count(*) AS orders FROM orders"
VERIFIED = "<@UBOT> how many orders?"


def requests_of(bot):
    return [(row["kind"], row["state"]) for row in bot.knowledge_base.team_store.db["inbox"].rows]


def test_the_manifest_and_the_listeners_agree(bot, manifest):
    def is_heard(body):
        body = {"team_id": "T1", "user_id": "U1", "channel_id": "C1", "text": "x", "response_url": ""} | body
        return bot.app.dispatch(BoltRequest(body=body, mode="socket_mode")).status == 200

    events = {name.partition(".")[0] for name in manifest["settings"]["event_subscriptions"]["bot_events"]}
    commands = {command["command"] for command in manifest["features"]["slash_commands"]}
    assert (events, commands) == (
        {"agent_session_stopped", "app_home_opened", "app_mention", "message"},
        {"/define", "/fix"},
    )
    assert all(
        is_heard({"type": "event_callback", "event": {"type": name, "user": "U1", "bot_id": "B9"}}) for name in events
    )
    assert all(is_heard({"command": name, "text": "" if name == "/fix" else "x"}) for name in commands)
    assert not is_heard({"command": "/other"})


def test_what_is_not_for_the_bot_is_acked_and_not_recorded(bot, slack):
    chat = slack.say("lunch?")
    slack.say("yes", thread=chat)
    slack.say(VERIFIED, bot_id="B9")
    slack.say("joined", channel="D1", subtype="channel_join")
    assert requests_of(bot) == []


def test_a_mention_amid_talk_is_read_with_it(bot, slack, api):
    thread = slack.say("Sales in Canada look low.", user="U2")
    api.script(route(question="Were sales in Canada low in 2023?"), *written(COUNT + " WHERE placed_on > '2023'"))
    slack.say("<@UBOT> true for 2023?", thread=thread)
    assert "Read as: Were sales in Canada low in 2023?" in visible_text(slack.wait_reply(thread))
    assert '{"from": "U2", "text": "Sales in Canada look low."}' in text_of(api.requests[0])


def test_a_dm_follow_up_needs_no_thread(bot, slack, api):
    slack.wait_reply(slack.say("how many orders?", channel="D1"))
    api.script(route(question="how many real orders?"), *written(COUNT + " WHERE NOT is_test"))
    assert visible_text(slack.wait_reply(slack.say("only real ones", channel="D1"))).startswith("Orders: 3")
    assert COUNT in text_of(api.requests[0])


def test_a_reading_is_chosen_by_button(bot, slack, api):
    readings = [("All", "count all orders"), ("Real ones", "count orders that are no tests")]
    api.script(route(), worded("With tests?", outcome="clarify", suggestions=readings), *written(COUNT))
    thread = slack.say("<@UBOT> order count")
    slack.click(slack.wait_reply(thread), "Real ones")
    slack.wait_reply(thread)
    assert all(part in text_of(api.requests[-1]) for part in ("With tests?", "<question>\ncount orders that are no"))


def test_acks_do_not_wait_for_busy_workers(bot, slack, api):
    release = threading.Event()
    api.script(*[lambda _: release.wait(30) and route("other")] * 6)
    threads = [slack.say(f"<@UBOT> hello {number}") for number in range(6)]
    wait_until(lambda: len(api.requests) == 2)
    assert "Defined" in visible_text(slack.command("/define", "busy: working").ack)
    assert sorted(requests_of(bot)) == [("ask", "waiting")] * 4 + [("ask", "working")] * 2
    release.set()
    assert all(slack.wait_reply(thread) for thread in threads)


def test_a_person_is_matched_to_a_login_by_email_or_by_the_map(bot, slack):
    bot.settings.logins["U2"] = "svc_support"
    for user in ("U1", "U2"):
        slack.wait_reply(slack.say(VERIFIED, user=user))
    assert bot.build_search_profile("stranger", "C1").people == ("svc_support", "finance_1@example.com")


def test_feedback_is_stored(bot, slack):
    answer = slack.wait_reply(slack.say(VERIFIED))
    assert "Verified by ana" in visible_text(answer)
    slack.click(answer, "Helpful")
    slack.click(answer, "Wrong", user="U2")
    slack.wait_view()
    wait_until(lambda: slack.ephemerals)
    votes = {row["user"]: row["verdict"] for row in bot.knowledge_base.team_store.db["feedback"].rows}
    assert votes == {"U1": "helpful", "U2": "wrong"}


def test_a_term_is_defined_edited_looked_up_and_removed(bot, slack):
    slack.command("/define", "")
    form = slack.wait_view()
    assert slack.submit(form, {"term": "?", "meaning": "x"})["errors"].keys() == {"term"}
    assert "Defined whale" in visible_text(slack.submit(form, {"term": "whale", "meaning": "spends <!here>"})["view"])
    shown = slack.command("/define", "Whales", user="U2").ack
    assert ("From Finance One" in visible_text(shown), pings(shown)) == (True, [])
    slack.click(shown, "Edit", user="U2")
    slack.submit(slack.wait_view(), {"meaning": "spends over 500"}, user="U2")
    assert "Removed" in visible_text(slack.click(shown, "Remove").wait_response())
    history = visible_text(slack.command("/define", "whale").ack)
    assert all(part in history for part in ("Finance One removed it", "Support One said", "spends <!here>"))
    assert "You typed:\nwhale =" in visible_text(slack.command("/define", "whale =").ack)
    slack.command("/define", "whale means big")
    assert "Removed" in visible_text(slack.command("/define", "remove whale").ack)
    slack.click(slack.wait_reply(slack.say(VERIFIED)), "Define a term")
    assert slack.wait_view()["callback_id"] == "define"


def test_faults_of_slack_do_not_lose_the_answer(bot, slack):
    slack.fail_next("agents.sessions.setStatus", "internal_error")
    slack.fail_next("chat.postMessage", "ratelimited", status=429, retry_after=0)
    assert slack.wait_reply(slack.say(VERIFIED))["blocks"]
    for _ in ("newer blocks", "basic blocks"):
        slack.fail_next("chat.postMessage", "invalid_blocks")
    plain = slack.wait_reply(slack.say(VERIFIED))
    assert (plain.get("blocks"), COUNT in plain["text"]) == (None, True)


def test_faults_behind_the_bot_reach_the_thread_in_words(bot, slack, api, tmp_path, monkeypatch):
    def reply_to(text):
        return visible_text(slack.wait_reply(slack.say(text)))

    assert "no text" in reply_to("<@UBOT>")
    assert "Paste the query" in slack.command("/fix", "").ack["text"]
    api.script(fail(429, retry_after=3600))
    assert "rate limit" in reply_to("<@UBOT> something new")
    (tmp_path / "shop.sqlite").unlink()
    assert "Check ASKWELL_WAREHOUSE" in reply_to(VERIFIED)
    monkeypatch.setattr(bot, "open_view", lambda *_: 1 / 0)
    assert reply_to(VERIFIED).startswith("Something went wrong on my side.")


def test_a_failing_model_does_not_butt_into_peoples_talk(bot, slack, api):
    thread = slack.say(VERIFIED)
    slack.wait_reply(thread)
    api.script(fail(400))
    slack.say("so few", user="U2", thread=thread)
    wait_until(lambda: api.requests and requests_of(bot) == [("ask", "done")])
    assert len(slack.replies(thread)) == 1


@pytest.mark.parametrize(
    ("delivered", "typed"),
    [
        ("<@UBOT>: a &lt;&gt; b &amp;&amp; c &amp;lt; d", "a <> b && c &lt; d"),
        ("<http://orders.id|orders.id> = <mailto:a@example.com|a@example.com>", "orders.id = a@example.com"),
        (
            "ask <@U2|bo> in <#C1|sales>, <!here>, <https://example.com>",
            "ask @bo in #sales, @here, https://example.com",
        ),
        ("a < 10 and a <> 5 and a > 1", "a < 10 and a <> 5 and a > 1"),
        ("&lt;@UBOT&gt;", "<@UBOT>"),
    ],
)
def test_delivered_text_is_read_as_typed(delivered, typed):
    assert restore_typed_text(delivered, "UBOT") == typed


@pytest.mark.parametrize("bot_settings", [{"deep_candidates": 1}])
def test_digging_deeper_shows_its_checks_and_can_be_stopped(bot, slack, api, monkeypatch):
    monkeypatch.setattr("bot.conversation.progress.REDRAW_SECONDS", 0)
    probing = threading.Event()
    stopped = threading.Event()
    found = [{"claim": "1 order is a test.", "probe": 1}]
    api.script(route(), *written(COUNT))
    thread = slack.say("<@UBOT> order count")
    first = slack.wait_reply(thread)
    moves = [move("sql", f"{COUNT} WHERE NOT is_test", verified=found)]
    Crew(api, [*moves, lambda _: probing.set() or (stopped.wait(30) and move("explore", probes=[COUNT]))])
    slack.click(first, "Dig deeper")
    progress = slack.wait_reply(thread)
    assert probing.wait(30)
    assert "Checking the rows of orders" in visible_text(progress)
    for count, user in enumerate(("U2", "U1"), 1):
        slack.click(progress, "Stop", user=user)
        wait_until(lambda count=count: len(slack.ephemerals) == count)
    assert [visible_text(message)[:8] for message in slack.ephemerals] == ["Only the", "Stopping"]
    stopped.set()
    answer = visible_text(slack.wait_reply(thread))
    assert all(part in answer for part in ("Orders: 3", "I was stopped", "Checked in the data\n1 order is a test."))
    assert (visible_text(progress), "Dig deeper" in answer) == ("Stopped digging.", False)


def test_the_shortcut_fixes_the_sql_of_any_message(bot, slack):
    typed = {"text": "why does this fail? ```SELECT count(*) FROM orders WHERE totl &gt; 20```", "ts": "1.1"}
    assert "WHERE total > 20" in visible_text(slack.shortcut("Fix this SQL", typed, channel="CABSENT").wait_response())
    own = slack.wait_reply(slack.say(VERIFIED))
    assert "runs as it is" in visible_text(slack.shortcut("Fix this SQL", own).wait_response())
    assert "no SQL" in visible_text(slack.shortcut("Fix this SQL", {"text": "lunch?"}).wait_response())


def test_long_sql_folds_away_and_can_be_edited_and_run(bot, slack, api):
    long = "SELECT count(*) AS n\nFROM orders\nWHERE id > 0\n" + "  AND total <> 12345\n" * 200 + "  AND total > 0"
    api.script(route(), *written(long))
    thread = slack.say("<@UBOT> some count")
    answer = slack.wait_reply(thread)
    assert "only the start of the query" in visible_text(answer)
    slack.click(answer, "Edit SQL")
    form = slack.wait_view()
    assert "\n".join(block["element"]["initial_value"] for block in form["blocks"]) == long
    assert "only reads" in slack.submit(form, {"sql": "DELETE FROM orders WHERE id > 0"})["errors"]["sql"]
    slack.submit(form, {"sql1": "AND total > 20"})
    edited = visible_text(slack.wait_reply(thread))
    assert (edited[:4], "The SQL as edited" in edited, "Generated" in edited) == ("N: 3", True, False)


@pytest.mark.parametrize("bot_settings", [{"row_cap": 2, "csv_rows": 3}])
def test_the_csv_goes_beyond_the_preview_up_to_its_stated_cap(bot, slack):
    answer = slack.command("/fix", "SELECT id FROM orders ORDER BY 1").wait_response()
    assert "direct message" in visible_text(slack.click(answer, "Get CSV").wait_response())
    file = slack.wait_file()
    assert (file["channel"], file["content"].decode("utf-8-sig").split()) == ("DU1", ["id", "1", "2", "3"])
    assert file["title"].startswith("The first 3 rows (the limit")


def test_a_chart_follows_its_answer_once(bot, slack):
    slack.lacking_blocks = {"data_visualization"}
    slack.fail_next("files.completeUploadExternal", status=500, takes_effect=True)
    thread = slack.say("<@UBOT> how many customers by country")
    file = slack.wait_file()
    wait_until(lambda: requests_of(bot) == [("ask", "done")])
    assert (file["thread_ts"], file["content"][1:4], file["title"]) == (
        thread,
        b"PNG",
        "Bar chart: Customer count by country",
    )
    assert (len(slack.files), len(slack.replies(thread))) == (1, 1)
