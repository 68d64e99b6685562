"""Policies in Slack, where a place has an audience. U2 is in the group S1."""

import pytest

from bot.app.service import Service
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import say
from tests.fakes.replies import written
from tests.fixtures import company, servers, shop
from tests.fixtures.company import NARROW, leaks

POLICIES = {
    "everyone": NARROW | {"users": ["*"], "channels": ["*"]},
    "people team": {"groups": ["S1"], "channels": ["G1"]},
    "partners": {"users": ["UGUEST"], "channels": ["CPARTNER"], "tables": ["desks"]},
}


@pytest.fixture
def bot_settings(tmp_path):
    (tmp_path / "company").mkdir()
    return {
        "warehouse": shop.create(tmp_path / "company", script=company.SCRIPT),
        "policies": POLICIES,
        "data_channel": "CDATA",
    }


@pytest.fixture
def ask(bot, slack, jsonl, tmp_path):
    """With no model. Returns the reply in the thread, and what went to the asker's DM."""
    company.teach(bot, jsonl, tmp_path).build(describes=False)
    bot.llm = None

    def ask(text, **who):
        before = len(slack.replies(None))
        reply = slack.wait_reply(slack.say(f"<@UBOT> {text}", **who))
        return reply, slack.replies(None)[before:]

    return ask


def test_both_the_askers_and_the_channels_policy_hold(ask):
    assert visible_text(ask("payroll cost", user="U2", channel="G1")[0]).startswith("Payroll cost (all time): 166,665")
    assert visible_text(ask("payroll cost", user="U2", channel="D1")[0]).startswith("Payroll cost (all time): 166,665")
    for channel in ("G1", "C1", "D2"):
        reply, direct = ask("payroll cost", user="U1", channel=channel)
        assert (leaks(visible_text(reply)), direct) == ([], [])


@pytest.mark.parametrize(
    "question", ["payroll cost", "Staff pay by dept", "SELECT * FROM staff", "how many layoff plans"]
)
def test_what_only_the_asker_may_see_goes_to_their_dm(ask, slack, question):
    reply, [direct] = ask(question, user="U2")
    assert (leaks(visible_text(reply)), "direct message" in visible_text(reply)) == ([], True)
    assert (direct["channel"], bool(leaks(visible_text(direct)))) == ("DU2", True)
    assert leaks(str(slack.statuses(reply["thread_ts"]))) == []


def test_what_the_channel_may_see_stays_there_and_offers_nothing_more(ask):
    reply, direct = ask("headcount", user="U2")
    assert (visible_text(reply).splitlines()[0], leaks(str(reply)), direct) == ("Headcount (all time): 2", [], [])


def test_a_dm_answer_can_be_followed_up_in_its_own_thread(ask, slack):
    [direct] = ask("payroll cost", user="U2")[1]
    slack.say("by dept", user="U2", channel="DU2", thread=direct["ts"])
    assert "Legal is highest at 88,888" in visible_text(slack.wait_reply(direct["ts"]))


def test_a_generated_answer_for_the_channel_is_written_from_the_channels_view(ask, bot, api, slack):
    bot.llm = Service(bot.settings).llm
    routed = say({"intent": "write", "question": "", "reply": "", "request": None, "unplaced": [], "assumptions": []})
    count = "SELECT count(*) AS n FROM staff"
    api.script(routed, *written(count, assumptions=["Not only Zirconium."]), routed, *written(count))
    reply, direct = ask("staff whatever their pay", user="U2")
    assert (visible_text(reply)[:4], leaks(str(reply)), direct) == ("N: 2", [], [])
    assert [bool(leaks(str(request["messages"]))) for request in api.requests[1::3]] == [True, False]


def test_guests_outsiders_and_shared_channels_get_only_what_a_policy_names(ask, slack):
    slack.shared.add("CPARTNER")
    assert "full members" in visible_text(ask("how many desks", user="UOUT", channel="CPARTNER")[0])
    assert "full members" in visible_text(slack.command("/fix", "SELECT 1", user="UOUT").wait_response())
    assert "Desk count: 1" in visible_text(ask("how many desks", user="UGUEST", channel="CPARTNER")[0])
    assert "Headcount (all time): 2" not in visible_text(ask("headcount", user="UGUEST")[0])
    assert "only full members" in slack.command("/define", "a = b", user="UGUEST").ack["text"]
    reply, [direct] = ask("how many desks", channel="CSHARED")
    assert ("outside" in visible_text(reply), "Desk count: 1" in visible_text(direct)) == (True, True)


@pytest.mark.parametrize(
    ("method", "cause"),
    [("users.info", "who you are"), ("conversations.info", "who reads")],
)
def test_what_slack_cannot_tell_is_refused(ask, slack, method, cause):
    for _ in range(3):
        slack.fail_next(method)
    assert cause in visible_text(ask("headcount")[0])


def test_another_persons_buttons_open_nothing_more(ask, slack):
    answer = ask("payroll cost", user="U2", channel="G1")[0]
    for count, label in enumerate(("Explain", "Helpful", "Wrong", "Ask the data team"), 1):
        slack.click(answer, label, user="U1")
        wait_until(lambda count=count: len(slack.ephemerals) == count)
    assert all("may not see here" in visible_text(message) for message in slack.ephemerals)
    slack.click(answer, "By dept", user="U1")
    assert leaks(visible_text(slack.wait_reply(answer["thread_ts"])), company.SECRET_VALUES) == []


def test_the_data_teams_channel_gets_no_more_than_it_may_see(ask, slack):
    for count, (question, user) in enumerate(
        [("what does pay_band mean?", "U2"), ("payroll cost", "U2"), ("headcount", "U1")], 1
    ):
        slack.click(ask(question, user=user, channel=f"D{count}")[0], "Ask the data team", user=user)
        wait_until(lambda count=count: len(slack.ephemerals) == count)
    assert "Write to them yourself" in visible_text(slack.ephemerals[1])
    withheld, passed = map(visible_text, slack.replies(None))
    assert (leaks(withheld), "Headcount (all time): 2" in passed) == (["pay_band"], True)


def test_a_private_answer_outlasts_an_outage_and_a_closed_dm_is_told(ask, slack):
    for _ in range(2):
        slack.fail_next("conversations.open")
    assert "166,665" in ask("payroll cost", user="U2")[1][0]["text"]
    slack.fail_next("chat.postMessage", "cannot_dm_bot")
    assert "cannot message you" in visible_text(ask("payroll cost", user="U2")[0])


def test_a_button_in_a_channel_that_was_shared_since_posts_nothing_there(ask, slack, monkeypatch):
    monkeypatch.setattr("bot.slack.directory.CACHE_SECONDS", 1e-6)
    answer = ask("headcount")[0]
    slack.shared.add("C1")
    slack.click(answer, "By dept")
    assert "direct message" in visible_text(slack.wait_reply(answer["thread_ts"]))


class TestAUrlOfItsOwn:
    @pytest.fixture
    def bot_settings(self, tmp_path):
        urls = {}
        for name, script in {
            "whole": company.SCRIPT,
            "part": f"{company.SCRIPT} DELETE FROM staff WHERE id = 2",
        }.items():
            (tmp_path / name).mkdir()
            urls[name] = shop.create(tmp_path / name, script=script)
        design = {"warehouse": urls["part"], "groups": ["S1"], "channels": ["G1"]}
        return {"warehouse": urls["whole"], "policies": {"all": {"users": ["*"], "channels": ["*"]}, "design": design}}

    def test_rows_values_and_profiles_come_through_it(self, ask):
        assert "Headcount (all time): 2" in visible_text(ask("headcount")[0])
        assert "Did you mean" in visible_text(ask("headcount for Legl")[0])
        for who in ({"channel": "G1"}, {"user": "U2", "channel": "D1"}):
            assert "Headcount (all time): 1" in visible_text(ask("headcount", **who)[0])
            assert "Legal" not in str(ask("headcount for Legl", **who)[0])
        reply, [direct] = ask("headcount", user="U2")
        assert ("Headcount" in visible_text(reply), "Headcount (all time): 1" in visible_text(direct)) == (False, True)


class TestRowSecurity:
    @pytest.fixture
    def bot_settings(self, tmp_path):
        url = servers.create_warehouse("postgres", tmp_path, company.SCRIPT)
        own = servers.create_postgres_role(url, "SELECT (id, dept, hired_on) ON staff")
        servers.execute(url, "ALTER TABLE staff ENABLE ROW LEVEL SECURITY", "CREATE POLICY p ON staff USING (id = 1)")
        return {
            "warehouse": url,
            "policies": {"all": {"users": ["*"], "channels": ["*"]}, "a": {"warehouse": own, "channels": ["G1"]}},
        }

    def test_the_logins_grants_and_row_security_hold(self, ask):
        assert "Headcount (all time): 2" in visible_text(ask("headcount")[0])
        assert ask("headcount by dept", channel="G1")[0]["text"] == "Headcount by dept (all time): Design: 1"
        said = [
            ask(text, channel="G1")[0]
            for text in ("which tables hold layoffs?", "headcount for Legl", "SELECT * FROM staff")
        ]
        assert leaks(str(said), [*company.SECRETS, "legal"]) == []
