"""Alerts and schedules, as people set, get and stop them in a chat."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import pytest

from bot.app.settings import Settings
from bot.conversation.delivery import Delivery
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Overheard
from data.errors import WarehouseUnreachable
from kg.text.periods import Calendar
from tests.fakes.chat import Team
from tests.fixtures import shop, store

BELOW = "tell me if daily revenue drops below 3,000"
MODEL = """
entities:
  - name: sales
    table: sales
    key: id
    time: sold_on
    attributes: [{name: sold_on, type: time}, {name: city}]
metrics:
  - {name: revenue, entity: sales, sql: SUM(amount), unit: USD}
  - {name: orders, entity: sales, sql: COUNT(*)}
"""
FIRST_DAY = date(2024, 3, 14)
"""A Thursday. The shop takes 2,000 a day in each of two cities, but on 10 and 11 February only 500 in Brooklyn."""


class Shop(Team):
    def __init__(self, folder, monkeypatch):
        self.now = datetime.combine(FIRST_DAY, datetime.min.time(), UTC) + timedelta(hours=12)
        monkeypatch.setattr("bot.app.factories.make_calendar", lambda _settings: Calendar(self.now))
        url = shop.create(
            folder, script="CREATE TABLE sales (id INTEGER PRIMARY KEY, sold_on DATE, city TEXT, amount INTEGER);"
        )
        self.path = url.removeprefix("sqlite:///")
        for age in range(120, 0, -1):
            day = FIRST_DAY - timedelta(days=age)
            self.sell(day, 500 if day in (date(2024, 2, 10), date(2024, 2, 11)) else 2000)
        policies = {"all": {"users": ["*"], "channels": ["*"]}}
        super().__init__(
            Settings(warehouse=url, home=folder / "home", workers=1, stewards=["U0"], policies=policies), monkeypatch
        )
        self.service.knowledge_base.import_files([store.write(folder, MODEL)])

    def sell(self, day, brooklyn):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(
                "INSERT INTO sales VALUES (NULL, ?1, 'Brooklyn', ?2), (NULL, ?1, 'Queens', 2000)", [str(day), brooklyn]
            )

    def wait(self, hours):
        """Let time pass, and return what was posted."""
        before = len(self.shown)
        self.now += timedelta(hours=hours)
        self._do(lambda: self.dispatcher.enqueue_due_schedules(self.now))
        return self.shown[before:]

    def end_day(self, brooklyn=2000):
        self.sell(self.now.date(), brooklyn)
        return self.wait(24)

    def count_schedules(self):
        return self.service.team_db.db["schedules"].count


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = Shop(tmp_path, monkeypatch)
    yield team
    team.close()


def test_an_alert_posts_once_when_it_begins_and_once_when_it_ends(team):
    confirmed = team.ask(BELOW).text
    for part in [
        "daily revenue: below $3,000.00",
        "09:00 (UTC)",
        "by direct message",
        "fired once, most recently for Saturday 10 Feb 2024",
        "2 of the 90 whole days",
        "does not hold now: for Wednesday 13 Mar 2024 it was $4,000.00",
    ]:
        assert part in confirmed
    assert team.end_day() == []
    [began] = team.end_day(400)
    assert began.channel == "@Ana"
    assert "is below $3,000.00. For Friday 15 Mar 2024 it was $2,400.00" in began.text
    assert "Brooklyn contributed most: -$1,600.00" in began.text
    team.restart()
    assert team.end_day(300) == []
    [ended] = team.end_day(1000)
    assert "no longer below $3,000.00. For Sunday 17 Mar 2024 it was $3,000.00" in ended.text
    assert team.end_day() == []
    assert team.ask("stop this alert", after=began).text.startswith("Stopped")
    assert team.end_day(0) == []


def test_a_condition_that_held_all_along_has_not_fired(team):
    confirmed = team.ask("tell me if daily orders are above 1").text
    assert "not have fired anew" in confirmed
    assert "It holds now" in confirmed
    assert team.end_day() == []


def test_a_check_that_is_cut_off_finds_the_same_news_again(team, monkeypatch):
    team.ask(BELOW)
    save = Delivery._save

    def fail_once(*_):
        monkeypatch.setattr(Delivery, "_save", save)
        raise sqlite3.OperationalError("cut off")

    monkeypatch.setattr(Delivery, "_save", fail_once)
    assert len(team.end_day(400)) == 1
    assert team.end_day(400) == []


def test_late_data_is_told_once_and_judged_when_it_arrives(team):
    team.ask("alert this channel when daily revenue is under $3k")
    [late] = team.wait(24)
    assert (late.channel, "The data is late" in late.text) == ("C1", True)
    assert "daily revenue: below $3,000.00" in late.text
    assert team.wait(1) + team.wait(23) == []
    team.sell(FIRST_DAY, 100)
    team.sell(FIRST_DAY + timedelta(days=1), 2000)
    began, ended = team.wait(1)
    assert "14 Mar 2024 it was $2,100.00" in began.text
    assert "15 Mar 2024 it was $4,000.00" in ended.text


def test_only_a_whole_week_is_judged_and_this_is_the_threads_figure(team):
    answer = team.ask("revenue in Brooklyn last week")
    confirmed = team.ask("tell me if this falls by more than 20%", after=answer).text
    assert "weekly revenue where city is Brooklyn: a fall of more than 20% from the week before" in confirmed
    assert team.end_day(0) + team.end_day(0) + team.end_day() == []
    [began] = team.end_day()
    assert "week of 11 Mar 2024 it was $10,000.00, against $14,000.00 a week before (-28.6%)" in began.text


def test_an_unusual_day_is_told(team):
    team.ask("alert this channel when revenue is unusually high")
    assert team.end_day(100) == []
    [began] = team.end_day(9000)
    assert "$11,000.00" in began.text


def test_an_outage_is_retried_quietly_and_a_lost_table_is_told_once(team, monkeypatch):
    team.ask("alert this channel if daily revenue drops below 3,000")

    def fail(*_, **__):
        raise WarehouseUnreachable("Down.")

    with monkeypatch.context() as patch:
        patch.setattr("kg.view.View.run", fail)
        assert team.end_day(400) + team.wait(1) == []
    assert ["$2,400.00" in post.text for post in team.wait(1)] == [True]

    team.settings.policies["all"].tables = ["other"]
    [told] = team.end_day()
    assert (told.channel, "no longer open to its channel" in told.text) == ("@Ana", True)
    assert team.end_day() == []
    team.settings.policies["all"].tables = None
    assert ["Alert ended" in post.text for post in team.end_day()] == [True]


def test_figures_that_a_channel_may_not_see_go_by_direct_message(team):
    team.settings.policies["all"].channels = []
    assert "No data is open" in team.ask("alert this channel if revenue drops below 3,000").text
    assert "$" not in team.ask(BELOW).text
    assert (team.shown[-2].channel, "$4,000.00" in team.shown[-2].text) == ("@Ana", True)
    assert "revenue" not in team.ask("list alerts").text


def test_an_alert_follows_a_changed_term(team):
    team.command("/define", "downtown = Queens")
    assert "city is Queens" in team.ask("tell me if downtown revenue drops below 1000").text
    team.command("/define", "downtown = Brooklyn")
    [began] = team.end_day(400)
    assert "city is Brooklyn" in began.text
    assert "$400.00" in began.text


def test_an_alert_follows_a_stewards_correction(team):
    with closing(sqlite3.connect(team.path)) as db, db:  # Each day with rows takes a query of its own.
        db.execute("DELETE FROM sales WHERE sold_on < '2024-03-10'")
    form = team.press(team.ask("revenue yesterday"), "Verify", "Dana")
    team.submit(form, "Dana", sql=form.inputs["sql"].replace("amount)", "amount) * 0.5"))
    assert "it was $2,000.00" in team.ask("tell me if daily revenue drops below 1,500").text
    [began] = team.end_day(400)
    assert "it was $1,200.00" in began.text


def test_alerts_are_listed_stopped_limited_and_not_made_twice(team, monkeypatch):
    confirmed = team.ask("alert this channel if daily revenue drops below 3,000")
    assert "set already" in team.ask("notify us when revenue is under 3k a day", user="Bo").text
    team.ask("let me know when weekly orders in Brooklyn go above 500")
    assert "Your alerts" in team.open_home("Ana").text
    assert len(team.ask("list alerts").list_buttons()) == 2
    monkeypatch.setattr("bot.conversation.schedules.MAX_SCHEDULES_PER_PERSON", 2)
    assert "the limit" in team.ask(BELOW).text
    assert "Only the person" in team.press(confirmed, "Stop this alert", "Bo").text
    assert "Stopped" in team.press(confirmed, "Stop this alert", "Dana").text
    assert "Stopped" in team.ask("cancel my orders alert").text
    assert team.count_schedules() == 0


def test_what_is_not_understood_sets_nothing(team):
    for text, reply in [
        ("tell me if revenue drops", "could not read that condition"),
        ("tell me if revenue drops below 3,000 for three days in a row", "could not read"),
        ("tell me if revenue by city drops below 3,000", "one figure"),
        ("tell me if revenue in any city drops below 3,000", "one figure"),
        ("tell me if revenue drops below 3,000 for every city", "one figure"),
        ("tell me if revenue goes above 3,000 this month", "cannot have the period"),
        ("tell me if revenue drops below €3,000", "do not convert"),
        ("tell me if revenue drops below 20%", "not kept as a percentage"),
        ("tell me if this drops below 5", "must be an answer"),
        ("alert #sales if revenue drops below 5", "the channel in which you ask"),
    ]:
        assert reply in team.ask(text).text
    assert "alert" not in team.ask("tell me if revenue is above 3,000 this month").text
    assert team.count_schedules() == 0


def test_a_time_alone_schedules_the_threads_answer_once(team):
    answer = team.ask("revenue last month")
    for follow_up in ["daily", "every month"]:
        team.ask(follow_up, after=team.ask("revenue last month"))
    overheard = Job("C1", make_ts(), answer.thread, "Bo", Overheard("Monday 9am"))
    assert team._do(lambda: team.dispatcher.workers.accept(overheard)) is None
    assert team.count_schedules() == 0
    assert "every weekday at 09:00" in team.ask("Mon-Fri at 9", after=answer).text
    other = team.ask("how much revenue in the previous month?", user="Bo")
    assert "already" in team.ask("send this every weekday at 9am", user="Bo", after=other).text
    assert "I will post" in team.ask("Mon-Fri at 9", after=team.ask("revenue in February 2024")).text
    assert team.count_schedules() == 2


def test_an_alert_follows_a_correction_that_reads_the_clock(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "FIRST_DAY", datetime.now(UTC).date())
    with closing(Shop(tmp_path, monkeypatch)) as team:
        with closing(sqlite3.connect(team.path)) as db, db:
            db.execute("DELETE FROM sales WHERE sold_on < DATE('now', '-4 days')")
        form = team.press(team.ask("revenue yesterday"), "Verify", "Dana")
        sql = "SELECT SUM(amount) * 0.5 AS revenue FROM sales WHERE sold_on = DATE('now', '-1 day')"
        team.submit(form, "Dana", sql=sql)
        assert "It holds now" in team.ask(BELOW).text
        assert "$2,000.00, against $2,000.00" in team.ask("tell me if daily revenue falls by 20%").text


def test_days_that_the_filter_leaves_out_are_not_judged(team):
    confirmed = team.ask("tell me if revenue drops below 3,000 on weekdays").text
    assert "none of the 64 whole days" in confirmed
    assert "same day a week before" in team.ask("tell me if revenue on weekdays falls by 20%").text
    assert team.end_day() + team.end_day() + team.end_day() + team.wait(24) + team.end_day() == []


def test_the_trial_says_that_a_beginning_before_its_days_is_not_counted(team):
    for day in (14, 15):
        team.sell(date(2023, 12, day), -5000)
    confirmed = team.ask(BELOW).text
    assert "fired once" in confirmed
    assert "3 of the 90 whole days that I could judge, from Friday 15 Dec 2023" in confirmed
    assert "had begun earlier" in confirmed


def test_a_noun_of_rows_means_their_count(team):
    assert "daily orders where city is Queens: above 1" in team.ask("ping me if sales in Queens go over 1").text
    team.sell(FIRST_DAY, 2000)
    assert ["it was 2" in post.text for post in team.end_day()] == [True]


def test_a_question_with_a_time_is_answered_and_scheduled(team):
    assert "every Monday at 09:00" in team.ask("send revenue last week every Monday at 9").text
    assert "$28,000.00" in team.shown[-2].text
    assert "every Monday at 09:00" in team.ask("send me the key metrics every Monday at 9").text
    assert "Nothing was scheduled" in team.ask("send me the weather every Monday at 9").text
    assert "send this every Monday at 9" in team.ask("send me a weekly digest").text
    team.ask("send me revenue for every month")
    assert team.count_schedules() == 2
    posted = " ".join(post.text for post in team.wait(24 * 4))
    assert "11 to 17 Mar 2024" in posted
    assert "Key metrics" in posted
