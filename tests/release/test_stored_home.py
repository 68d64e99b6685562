"""All that a team stored with the first release still works."""

import csv
import io
import json
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.block_kit import visible_text
from tests.fakes.loopback import wait_until
from tests.release.driver import (
    MEMBER,
    MESSAGES,
    STEWARD,
    StoredSlack,
    Team,
    buttons_in,
    figures_in,
    inputs_of,
    next_item,
    stay_clear_of_midnight,
    stored_answer,
)

pytestmark = pytest.mark.xdist_group("stored_home")

REVENUE = "SELECT sum(total) FROM orders WHERE NOT is_test"
LAST_MONTH = "date(placed_on, 'start of month') = date('now', 'start of month', '-1 months')"
MONTH_BEFORE = "date(placed_on, 'start of month') = date('now', 'start of month', '-2 months')"
COMPARISON = f"{REVENUE} AND {LAST_MONTH} UNION {REVENUE} AND {MONTH_BEFORE}"
HOME_MARKET = f"{REVENUE} AND region = 'North' AND {LAST_MONTH}"
LARGEST_REFUND = "SELECT max(amount) FROM refunds"
LATE_REFUNDS = "SELECT sum(amount) FROM refunds WHERE reason = 'late'"
CHANNEL_MEANINGS = {"C1": "ordered this month", "C2": "wrote to support this month"}


@pytest.fixture(scope="module")
def slack():
    stay_clear_of_midnight()
    with StoredSlack() as workspace:
        yield workspace
    assert workspace.refused == []


@pytest.fixture(scope="module")
def team(slack, tmp_path_factory):
    """The restored home, once its bot has answered what was waiting."""
    restored = Team(tmp_path_factory.mktemp("team"))
    restored.restore(slack.url)
    with ExitStack() as running:

        def restart():
            running.close()
            running.enter_context(restored.bot(slack))

        restored.restart_bot = restart
        restart()
        wait_until(restored.is_idle)
        yield restored


@pytest.fixture(scope="module", params=["home", "export", "export of the home"])
def taught(request, team, tmp_path_factory):
    """The restored home, or an empty one that took in the old export or a new one."""
    if request.param == "home":
        return team
    fresh = Team(tmp_path_factory.mktemp("fresh"))
    if request.param == "export of the home":
        (fresh.folder / "export.yml").write_text(team.run("export").stdout, "utf-8")
    assert fresh.run("import", fresh.folder / "export.yml").exit_code == 0
    return fresh


def press(slack, message, label, user=MEMBER):
    """The reply in the message's thread."""
    return next_item(lambda: slack.replies(message["thread_ts"]), lambda: slack.click(message, label, user))


def open_form(slack, message, label, user=MEMBER):
    slack.click(message, label, user)
    return slack.wait_view()


def fill_in(slack, form, *texts, user=MEMBER):
    ack = slack.submit(form, dict(zip(inputs_of(form), texts, strict=True)), user)
    assert "errors" not in (ack or {})


def csv_figures(file):
    rows = csv.reader(io.StringIO(file["content"].decode("utf-8-sig")))
    return {int(row[-1]) for row in list(rows)[1:]}


# What people taught


@pytest.mark.parametrize(
    ("question", "trust", "sql"),
    [
        ("turnover in Nordics last month", "governed", HOME_MARKET),
        ("how did the home market do last month", "verified", HOME_MARKET),
        ("what did lateness cost us", "verified", LATE_REFUNDS),
        ("what is the largest refund", "verified", LARGEST_REFUND),
    ],
    ids=["semantic model", "verified with a moving period", "verified with corrected SQL", "imported as verified"],
)
def test_a_question_keeps_its_figure_and_its_trust(taught, question, trust, sql):
    answer = taught.json("ask", question)
    assert answer["trust"] == trust
    assert {value for row in answer["rows"] for value in row} == taught.figures(sql)


def test_a_changed_definition_keeps_its_history_and_its_authors(taught):
    shown = taught.run("define", "whale").stdout
    assert shown.index("spent over 9000") < shown.index("spent over 5000")
    assert "Finance One" in shown
    assert "data_team" in shown
    assert "spent over 9000" in taught.json("ask", "what does whale mean")["text"]


def test_a_removed_definition_stays_removed_and_keeps_its_history(taught):
    shown = taught.run("define", "dormant")
    assert shown.exit_code == 1
    assert "no order in a year" in shown.stdout


@pytest.mark.parametrize("channel", CHANNEL_MEANINGS)
def test_each_channel_keeps_its_own_meaning(taught, channel):
    text = taught.json("ask", "what does active mean", "--channel", channel)["text"]
    assert [meaning for meaning in CHANNEL_MEANINGS.values() if meaning in text] == [CHANNEL_MEANINGS[channel]]


def test_a_table_keeps_its_note(taught):
    assert "leave out visits by staff" in taught.run("define", "main.visits").stdout


@pytest.mark.parametrize(
    ("words", "table"),
    [("goodwill", "refunds"), ("clawback", "refunds"), ("footfall", "visits"), ("went back to buyers", "refunds")],
    ids=["description", "jargon", "past query", "helpful answer"],
)
def test_search_still_knows_what_was_taught(taught, words, table):
    assert taught.json("find", words)["tables"][0]["name"] == table


def test_a_table_stays_deprecated(taught):
    issues = taught.json("check", "SELECT total FROM old_orders")["issues"]
    assert "deprecated_table" in [issue["code"] for issue in issues]


def test_a_locked_definition_yields_only_to_a_steward(team, slack):
    slack.command("/define", "churn = whatever a member says", MEMBER)
    assert "whatever a member says" not in team.run("define", "churn").stdout
    slack.command("/define", "churn = whatever a steward says", STEWARD)
    assert "whatever a steward says" in team.run("define", "churn").stdout


def test_a_new_definition_counts_at_once_without_a_rebuild(team, slack):
    graph = team.graph_version()
    slack.command("/define", "minnow = a customer who spent under 1357")
    assert 1357 in figures_in(slack.wait_reply(slack.say("<@UBOT> what does minnow mean?")))
    assert team.graph_version() == graph


def test_feedback_is_kept_with_its_reason(team):
    assert {(4, MEMBER, "helpful", ""), (5, MEMBER, "wrong", "It counts broken goods too")} <= set(team.feedback())


def test_the_audit_log_is_kept(team):
    entries = team.json_lines("audit", "--days", 36500, "--user", MEMBER)
    [entry] = [entry for entry in entries if entry["text"] == "what went back to buyers"]
    assert entry["model_calls"] == 2
    assert "SELECT sum(amount) AS refunded FROM refunds" in [statement["sql"] for statement in entry["statements"]]


def test_importing_an_old_file_again_replaces_its_rows(tmp_path):
    team = Team(tmp_path)
    team.restore()
    jargon = tmp_path / "imports" / "jargon.csv"
    jargon.write_text("term,meaning\nrebate,money off a later order\n")
    assert team.run("import", jargon).exit_code == 0
    assert team.run("define", "rebate").exit_code == 0
    assert team.run("define", "clawback").exit_code == 1


# The settings file


@pytest.mark.parametrize("sql", ["SELECT amount FROM salaries", "SELECT email FROM customers"])
def test_the_policy_for_the_terminal_still_hides_data(team, sql):
    assert team.json("check", "SELECT country FROM customers")["valid"]
    assert not team.json("check", sql)["valid"]


def test_the_policy_of_a_group_opens_a_table_to_its_people_alone(team, slack):
    salaries = team.figures("SELECT amount FROM salaries")
    steward_sees = slack.command("/fix", "SELECT max(amount) FROM salaries", STEWARD).wait_response()
    member_sees = slack.command("/fix", "SELECT max(amount) FROM salaries", MEMBER).wait_response()
    assert salaries <= figures_in(steward_sees)
    assert not salaries & figures_in(member_sees)


def test_the_home_refuses_to_start_without_its_policies(tmp_path):
    team = Team(tmp_path)
    team.restore()
    settings = tmp_path / "askwell.toml"
    settings.write_text(settings.read_text().partition("[policies")[0])
    assert team.run("audit").exit_code == 2


# Requests that were waiting


@pytest.mark.parametrize(
    ("kind", "sql"),
    [
        ("ask", f"{REVENUE} AND {LAST_MONTH}"),
        ("overheard", f"{REVENUE} AND region = 'North'"),
        ("click", LARGEST_REFUND),
        ("dig", "SELECT min(amount) FROM refunds"),
        ("scan", "SELECT sum(total) FROM orders WHERE is_test"),
        ("sql", "SELECT sum(total) FROM old_orders"),
    ],
    ids=["ask", "overheard", "click", "dig", "scan", "sql"],
)
def test_a_waiting_request_is_answered_once(team, slack, kind, sql):
    [reply] = slack.replies(MESSAGES["waiting"][kind])
    assert team.figures(sql) <= figures_in(reply)


def test_a_waiting_csv_is_sent_once(team, slack):
    [file] = [file for file in slack.files if file["thread_ts"] == MESSAGES["waiting"]["csv"]]
    assert csv_figures(file) == team.figures("SELECT sum(amount) FROM refunds GROUP BY reason")


def test_a_waiting_fix_is_answered_once(team, slack):
    [response] = slack.responses_to_stored_fix
    assert team.figures("SELECT sum(amount) FROM refunds") <= figures_in(response)


def test_a_stored_reply_is_posted_as_it_was_worked_out(team, slack):
    [reply] = slack.replies(MESSAGES["waiting"]["unposted"])
    [revenue] = team.figures(REVENUE)
    assert revenue + 500_000 in figures_in(reply)


def test_a_stored_reply_that_slack_already_has_is_not_posted_again(team, slack):
    assert slack.replies(MESSAGES["waiting"]["posted"]) == []


# Old threads and their buttons


def test_a_follow_up_builds_on_the_answer_in_an_old_thread(team, slack):
    [thread] = [message["ts"] for message in MESSAGES["channel"] if message["text"].endswith("in North last month")]
    reply = next_item(lambda: slack.replies(thread), lambda: slack.say("by day", thread=thread))
    assert figures_in(reply) & team.figures("SELECT total FROM orders") == team.figures(HOME_MARKET)
    assert team.latest_trust(thread) == "governed"


@pytest.mark.parametrize(
    ("answer", "label", "trust", "sql"),
    [
        ("by region", "By month", "governed", f"{REVENUE} GROUP BY region, date(placed_on, 'start of month')"),
        ("last month", "Compare with before", "governed", COMPARISON),
        ("last month", "By day", "governed", f"{REVENUE} AND {LAST_MONTH} GROUP BY placed_on"),
        ("last month", "By region", "governed", f"{REVENUE} AND {LAST_MONTH} GROUP BY region"),
        ("generated", "Largest refund", "verified", LARGEST_REFUND),
        ("expensive", "Run it anyway", "generated", "SELECT sum(total) FROM orders"),
        # With no model, digging deeper ends at the query that has been verified since.
        ("verified later", "Dig deeper", "verified", LATE_REFUNDS),
    ],
    ids=["by month", "compare", "by day", "by region", "suggested question", "run it anyway", "dig deeper"],
)
def test_an_old_button_brings_the_right_figures(team, slack, answer, label, trust, sql):
    message = stored_answer(answer)
    assert team.figures(sql) <= figures_in(press(slack, message, label))
    assert team.latest_trust(message["thread_ts"]) == trust


def stored_message_with(label):
    labelled = (
        message for message in MESSAGES["channel"] for button in buttons_in(message) if button["text"]["text"] == label
    )
    return next(labelled)


def test_why_did_it_change_breaks_the_change_down(team, slack):
    reply = press(slack, stored_message_with("Why did it change?"), "Why did it change?")
    assert team.figures(f"{REVENUE} AND {LAST_MONTH} GROUP BY region") <= figures_in(reply)


def test_show_sql_opens_the_stored_query(team, slack):
    form = open_form(slack, stored_message_with("Show SQL"), "Show SQL")
    assert "orders.total" in json.dumps(form)


def test_edit_sql_runs_the_edited_query(team, slack):
    message = stored_answer("generated")
    form = open_form(slack, message, "Edit SQL")
    [sql] = inputs_of(form).values()
    assert sql == "SELECT sum(amount) AS refunded FROM refunds"
    edited = f"{sql} WHERE reason = 'broken'"
    reply = next_item(lambda: slack.replies(message["thread_ts"]), lambda: fill_in(slack, form, edited))
    assert team.figures(edited) <= figures_in(reply)


def test_get_csv_sends_the_rows(team, slack):
    file = next_item(
        lambda: [file for file in slack.files if file["name"].endswith(".csv")],
        lambda: slack.click(stored_answer("by region"), "Get CSV"),
    )
    assert csv_figures(file) == team.figures(f"{REVENUE} GROUP BY region")


def test_explain_gives_the_stored_explanation(team, slack):
    assert "Adds up every refund." in visible_text(press(slack, stored_answer("generated"), "Explain"))


def test_helpful_rates_the_old_answer(team, slack):
    next_item(lambda: slack.ephemerals, lambda: slack.click(stored_answer("by region"), "Helpful", STEWARD))
    assert (1, STEWARD, "helpful", "") in team.feedback()


def test_wrong_rates_the_old_answer_with_a_reason(team, slack):
    fill_in(slack, open_form(slack, stored_answer("last month"), "Wrong"), "It has no tax")
    assert (2, MEMBER, "wrong", "It has no tax") in team.feedback()


def test_verify_saves_the_old_answer_with_its_period_moving_on(team, slack):
    message = stored_answer("last month")
    form = open_form(slack, message, "Verify", STEWARD)
    _, sql = inputs_of(form).values()
    next_item(
        lambda: slack.replies(message["thread_ts"]),
        lambda: fill_in(slack, form, "how was trade last month", sql, user=STEWARD),
    )
    answer = team.json("ask", "how was trade last month")
    assert answer["trust"] == "verified"
    assert set(answer["rows"][0]) == team.figures(f"{REVENUE} AND {LAST_MONTH}")


def test_ask_the_data_team_passes_the_old_question_on(team, slack):
    next_item(lambda: slack.ephemerals, lambda: slack.click(stored_answer("generated"), "Ask the data team"))
    assert "what went back to buyers" in visible_text(slack.posts_in("CDATA")[-1])


def test_stop_on_an_old_exploration_gets_a_private_reply(team, slack):
    message = stored_answer("progress")
    reply = next_item(lambda: slack.ephemerals, lambda: slack.click(message, "Stop"))
    assert reply["thread_ts"] == message["thread_ts"]


def test_define_a_term_saves_a_definition(team, slack):
    fill_in(slack, open_form(slack, stored_answer("generated"), "Define a term"), "regular", "orders each month")
    assert "orders each month" in team.run("define", "regular").stdout


def test_define_it_opens_the_form_for_its_term(team, slack):
    form = open_form(slack, MESSAGES["private"]["unknown term"], "Define it")
    assert "basket" in inputs_of(form).values()


def test_a_definition_is_edited_and_removed_by_its_old_buttons(team, slack):
    message = MESSAGES["private"]["definition"]
    assert "an order with a voucher" in inputs_of(open_form(slack, message, "Edit")).values()
    slack.click(message, "Remove").wait_response()
    assert team.run("define", "promo", "--channel", "C1").exit_code == 1


def test_ask_on_the_old_home_tab_answers_in_a_direct_message(team, slack):
    reply = next_item(lambda: slack.posts_in(f"D{STEWARD}"), lambda: slack.click_on_stored_home_tab("home market"))
    assert team.figures(HOME_MARKET) <= figures_in(reply)


def test_repair_on_the_old_home_tab_fixes_a_verified_query(team, slack):
    slack.click_on_stored_home_tab("what did postage cost")
    fill_in(slack, slack.wait_view(), "what did postage cost", "SELECT 19 * count(*) FROM refunds", user=STEWARD)
    assert team.json("ask", "what did postage cost")["rows"] == [[57]]


# Schedules come last, as the bot looks for those that are due only every few seconds.


@pytest.fixture(scope="module")
def next_runs(team):
    """Each schedule's next run, once all have caught up."""

    def due_times():
        return {number: datetime.fromisoformat(due) for number, due in team.schedules().items()}

    wait_until(lambda: min(due_times().values()) > datetime.now(UTC) and team.is_idle())
    return due_times()


@pytest.mark.usefixtures("next_runs")
@pytest.mark.parametrize(
    ("sql", "trust", "runs"),
    [
        (COMPARISON, "governed", 1),
        (f"SELECT max(total) FROM orders WHERE {LAST_MONTH}", "generated", 1),
        (f"{REVENUE} AND region = 'South'", "governed", 2),
    ],
    ids=["comparison", "plain SQL", "with an earlier run waiting in the inbox"],
)
def test_a_schedule_that_fell_due_posts_todays_figures_once(team, slack, sql, trust, runs):
    posts = [post for post in slack.posts_in("C1") if team.figures(sql) <= figures_in(post)]
    assert [team.latest_trust(post["ts"]) for post in posts] == [trust] * runs


def test_schedules_keep_their_days_their_hour_and_their_zone(next_runs):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)  # 09:00 in Tokyo.
    days = [midnight + timedelta(days=ahead) for ahead in range(1, 32)]
    assert next_runs == {
        1: next(day for day in days if day.weekday() == 0),
        2: next(day for day in days if day.day == 1),
        3: days[0],
    }


@pytest.mark.usefixtures("next_runs")
def test_the_old_stop_button_stops_its_own_schedule(team, slack):
    next_item(lambda: slack.ephemerals, lambda: slack.click(stored_answer("sql schedule"), "Stop this schedule"))
    assert team.schedules().keys() == {1, 3}


@pytest.mark.usefixtures("next_runs")
def test_nothing_is_answered_again_after_a_restart_or_a_repeated_event(team, slack):
    wait_until(team.is_idle)
    posted = len(slack.history["C1"])
    team.restart_bot()
    slack.redeliver_stored(MESSAGES["channel"][0])
    slack.wait_reply(slack.say("<@UBOT> revenue", channel="C2"))
    wait_until(team.is_idle)
    assert len(slack.history["C1"]) == posted
    assert len(slack.responses_to_stored_fix) == 1
