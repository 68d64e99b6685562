from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.conversation.parse_recurrence import (
    can_only_be_schedule,
    describe_recurrence,
    find_ambiguous_hour,
    parse_recurrence,
)
from bot.store.schedules import Recurrence, ScheduleStore
from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.fakes.messages_api import say
from tests.fakes.replies import written
from tests.fixtures import shop, store
from tests.fixtures.clock import take_over_clock

NO_SLOTS = say({"intent": "write", "question": "", "reply": "", "request": None, "unplaced": [], "assumptions": []})


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("every monday at 9", "every Monday at 09:00"),
        ("at 5:30pm on mondays and thurs", "every Monday and Thursday at 17:30"),
        ("every weekday at 12 a.m.", "every weekday at 00:00"),
        ("monday 9am", "every Monday at 09:00"),
        ("mon-fri at 9", "every weekday at 09:00"),
        ("monday to friday, 17:30", "every weekday at 17:30"),
        ("fri - sun @ 8", "every Friday and Saturday and Sunday at 08:00"),
        ("every evening at 6", "every day at 18:00"),
        ("on day 3 of each month at 09:00", "on day 3 of each month at 09:00"),
        ("on the last day of each month", "on the last day of each month at 09:00"),
        ("every morning", "every day at 09:00"),
        ("daily at noon", "every day at 12:00"),
        ("every week on friday at 17.15", "every Friday at 17:15"),
        ("on the 3rd of each month", "on day 3 of each month at 09:00"),
        ("monthly on the last", "on the last day of each month at 09:00"),
        *(
            (said, None)
            for said in ["every other monday", "every 2 days", "every hour", "every monday at 25", "at 9", ""]
        ),
        *(
            (said, None)
            for said in ["on the 31st of each month", "every monday at 9 est", "daily at 9 and 17", "mondays to #sales"]
        ),
    ],
)
def test_a_time_is_read_whole_or_not_at_all(said, meant):
    timing = parse_recurrence(said, "UTC")
    assert (timing and describe_recurrence(timing)) == (meant and f"{meant} (UTC)")


@pytest.mark.parametrize("said", ["every morning at 6", "daily at 05:30", "daily at 5pm", "daily at 9", "daily"])
def test_a_plain_hour_is_not_asked_about(said):
    assert find_ambiguous_hour(said) is None


@pytest.mark.parametrize(
    ("said", "is_schedule"),
    [
        *((said, True) for said in ["every weekday at 17:30", "every weekday at 5pm", "on the 1st of each month"]),
        *((said, True) for said in ["monday 9am", "mon-fri at 9", "every monday", "every other monday at 9"]),
        *((said, False) for said in ["by day", "daily", "every month", "on monday", "mondays", "each weekday"]),
        *((said, False) for said in ["mon-fri", "last month", "on monday at 9", "at 9", "monday morning"]),
        *((said, False) for said in ["every order at 9am", "the last month", "first day of the month"]),
    ],
)
def test_a_follow_up_is_not_taken_for_a_schedule(said, is_schedule):
    assert can_only_be_schedule(said) == is_schedule


@settings(max_examples=12)
@given(
    st.sampled_from(["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]),
    st.integers(0, 3),
    st.sampled_from([0, 30]),
)
def test_a_daily_schedule_is_due_once_on_each_day_of_a_year(zone, hour, minute):
    timing = Recurrence(list(range(7)), 0, hour, minute, zone)
    moment = datetime(2026, 1, 1, 12, tzinfo=UTC)
    days = []
    for _ in range(365):
        moment = timing.find_next_run(moment)
        days.append(moment.astimezone(ZoneInfo(zone)).date())
    assert days == [days[0] + timedelta(days=at) for at in range(365)]


@pytest.fixture
def bot_settings(tmp_path):
    (tmp_path / "store").mkdir()
    policies = {"all": {"users": ["*"], "channels": ["*"]}}
    url = shop.create(tmp_path / "store", script=store.SCRIPT)
    return {"warehouse": url, "sources": [store.write(tmp_path)], "policies": policies}


@pytest.fixture
def at(bot, monkeypatch):
    move_to = take_over_clock(bot, monkeypatch)
    move_to(2, 7)
    return move_to


def schedule(slack, question="revenue last month", when="send this every Monday at 9", **who):
    thread = slack.say(f"<@UBOT> {question}", **who)
    slack.wait_reply(thread)
    slack.say(when, thread=thread, **who)
    return slack.wait_reply(thread)


def test_an_answer_is_posted_again_in_the_askers_zone_with_its_period_moved_along(bot, slack, api, at):
    slack.users["U1"]["tz"] = "America/New_York"
    assert "every Monday at 09:00 (America/New_York), starting Monday 12 February" in schedule(slack)["text"]
    at(2, 12, 13, 59)
    assert slack.replies(None) == []
    at(2, 12, 14)
    at(2, 12, 14, 1)
    at(3, 6)  # Down for three Mondays.
    assert [reply["text"] for reply in slack.replies(None)] == [
        "Revenue, last month (Jan 2024): 10.50",
        "Revenue, last month (Feb 2024): 60",
    ]
    assert api.requests == []
    slack.say("by band", thread=slack.replies(None)[1]["ts"])
    assert "AC/DC is highest at 40" in slack.wait_reply(slack.replies(None)[1]["ts"])["text"]


def test_sql_with_fixed_dates_says_that_it_will_not_move(bot, slack, key, api, at):
    api.script(NO_SLOTS, *written("SELECT count(*) AS n FROM bands WHERE '2024-01-01' > '2023'"))
    assert "fixed dates, which will not move" in visible_text(schedule(slack, "which figure matters"))


def test_the_csv_of_a_change_is_its_breakdown(bot, slack):
    answer = slack.wait_reply(slack.say("<@UBOT> why did revenue change by band in February 2024"))
    slack.click(answer, "Get CSV")
    assert slack.wait_file()["content"].decode("utf-8-sig").startswith("band,before,now,contribution,")


def test_a_crash_between_handing_over_and_moving_on_posts_once(bot, slack, at, monkeypatch):
    schedule(slack)
    with monkeypatch.context() as patch:
        patch.setattr(ScheduleStore, "advance", lambda *_: None)
        at(2, 12, 9)
    at(2, 12, 9, 1)
    assert len(slack.replies(None)) == 1
    assert [schedule.due for schedule in ScheduleStore(bot.team_db, "slack").list_by_user("U1")] == [
        datetime(2024, 2, 19, 9, tzinfo=UTC)
    ]


def test_the_policy_that_holds_then_decides(bot, slack, at):
    schedule(slack)
    bot.settings.policies["all"].tables = ["bands"]
    at(2, 12, 9)
    bot.settings.policies["all"].users = []
    at(2, 19, 9)
    hidden, closed = map(visible_text, slack.replies(None))
    assert ("10.50" in hidden, "no metric" in hidden, "no longer has access" in closed) == (False, True, True)


def test_schedules_are_listed_and_stopped_by_their_owner(bot, slack, at):
    confirmed = schedule(slack)
    listed = slack.wait_reply(slack.say("<@UBOT> list schedules", user="U2"))
    assert "“Revenue, last month”, every Monday at 09:00 (UTC)" in visible_text(listed)
    slack.click(listed, "Stop", user="U2")
    wait_until(lambda: slack.ephemerals)
    assert "Only the person" in visible_text(slack.ephemerals[0])
    slack.say("stop sending this", thread=confirmed["thread_ts"])
    assert slack.wait_reply(confirmed["thread_ts"])["text"].startswith("Stopped.")
    at(2, 12, 9)
    assert slack.replies(None) == []


def test_what_cannot_be_scheduled_says_why(bot, slack, api, at):
    api.script(NO_SLOTS, *written("SELECT count(*) AS n FROM sales WHERE sold_at >= '2024-01-29'"))
    assert "fixed dates for “last week”" in schedule(slack, "odd sales last week")["text"]
    assert "could not read that time" in schedule(slack, when="send this every other Monday")["text"]
    assert "“at 5:30” in the morning or" in schedule(slack, when="send this every Friday at 5:30")["text"]
    assert "Nothing was scheduled" in slack.wait_reply(slack.say("<@UBOT> send this daily"))["text"]
    assert ScheduleStore(bot.team_db, "slack").list_by_user("U1") == []
