"""What a steward corrects, notes or takes back holds on every way to an answer."""

import json
import re
from contextlib import closing
from unittest.mock import Mock

import pytest

from kg.taught import matching
from tests.fakes.messages_api import say
from tests.fakes.replies import written
from tests.fixtures import store
from tests.fixtures.teaching import MODEL, set_day, start_team

NO_SLOTS = say({"intent": "write", "question": "", "reply": "", "request": None, "unplaced": [], "assumptions": []})
ASKED = "How much revenue did we make last month?"
PAID = "SELECT sum(cents) / 100.0 AS revenue FROM sales WHERE status = 1"


@pytest.fixture
def team(tmp_path, monkeypatch):
    team = start_team(tmp_path, monkeypatch)
    yield team
    team.close()


@pytest.fixture
def keyed_team(key, team):
    return team


def figure(shown):
    return shown.answer.trust, shown.answer.result and shown.answer.result.rows


def codes(shown):
    return [issue.code for issue in shown.answer.issues if issue.code not in ("stale_table", "sample_warehouse")]


def correct(team, shown, **inputs):
    """Leave out the gifted sales, as a steward would edit the form's own SQL."""
    form = team.press(shown, "Verify", "Dana")
    assert "<> 9" in form.inputs["sql"]
    outcome = team.submit(form, "Dana", sql=form.inputs["sql"].replace("<> 9", "= 1"), **inputs)
    assert "Dana verified" in outcome.text, outcome.text
    return outcome


def schedule(team, shown):
    assert "I will post" in team.ask("send this every Monday at 9", after=shown).text


def test_a_correction_holds_for_every_wording_and_reaches_the_asker_and_the_schedule(team, askwell, monkeypatch):
    wrong = team.ask(ASKED)
    assert figure(wrong) == ("governed", [[60]])
    schedule(team, wrong)
    team.complain(wrong, "gifts are not revenue")
    team.press(wrong, "Wrong")
    other = team.ask("turnover last month", user="Bo", channel="C2")
    team.complain(other, "too high", "Bo")
    form = team.press(team.open_home(), "Correct it", "Dana")
    assert (form.inputs["question"], "too high" in form.text) == ("turnover last month", True)
    assert "gifts are not revenue" in team.press(wrong, "Verify", "Dana").text

    before = len(team.shown)
    assert "€20" in correct(team, wrong).text
    told = [shown for shown in team.shown[before:] if "Dana has looked into" in shown.text]
    assert {(shown.thread, "€20" in shown.text) for shown in told} == {(wrong.thread, True), (other.thread, True)}
    team.restart()
    assert team.announce_corrections() is None
    assert "Marked wrong" not in team.open_home().text

    for wording in [ASKED, "Revenue, last month", "last month's turnover", "revenue in February 2024"]:
        assert figure(team.ask(wording)) == ("verified", [[20]])
    assert figure(team.ask("last month", after=team.ask("revenue"))) == ("verified", [[20]])
    assert json.loads(askwell("ask", "--json", "turnover last month").stdout)["rows"] == [[20]]
    assert list(map(figure, team.run_schedules())) == [("verified", [[20]])]
    set_day(monkeypatch, 4, 15)
    assert list(map(figure, [team.ask(ASKED), *team.run_schedules()])) == [("verified", [[80]])] * 2
    assert figure(team.ask("revenue in February 2024")) == ("verified", [[20]])
    assert team.ask("revenue in January 2024").answer.trust == "governed"


def test_other_answers_from_a_corrected_metric_warn_until_it_changes_or_a_steward_dismisses_that(team, tmp_path):
    correct(team, team.ask(ASKED))
    assert codes(team.ask("revenue by band")) == ["corrected_metric"]
    assert (codes(team.ask("net revenue")), codes(team.ask("sale count"))) == (["corrected_metric"], [])
    for model, expected in [(MODEL.replace("status <> 9", "status = 1"), []), (MODEL, ["corrected_metric"])]:
        team.service.knowledge_base.import_files([store.write(tmp_path, model)])
        team.service.build()
        assert codes(team.ask("revenue by band")) == expected
    team.press(team.open_home(), "Dismiss", "Dana", beside="gives another figure")
    assert codes(team.ask("revenue by band")) == []


def test_verified_sql_warns_once_its_metric_changes_to_another_figure(team, askwell, tmp_path):
    askwell("verify", "revenue", PAID.replace("= 1", "<> 9"))
    for model, expected in [(MODEL.replace("Money", "Cash"), []), (MODEL.replace("<> 9", "= 1"), ["newer_metric"])]:
        askwell("import", store.write(tmp_path, model))
        shown = team.ask("turnover")
        assert (figure(shown), codes(shown)) == (("verified", [[150.75]]), expected)


def test_a_correction_that_scales_a_share_is_shown_in_its_own_unit(team, askwell, tmp_path):
    askwell("import", store.write(tmp_path, MODEL.replace("name: RPS,", "name: RPS, unit: share,")))
    for sql in ["SELECT 0.25 AS rps FROM bands LIMIT 1", "SELECT 100.0 * count(*) / 8 AS rps FROM bands"]:
        askwell("verify", "RPS", sql)
        assert "25.0%" in team.ask("RPS").text


def test_a_follow_up_is_verified_under_its_whole_question_and_not_its_words(team):
    follow_up = team.ask("by band", after=team.ask("revenue"))
    form = team.press(follow_up, "Verify", "Dana")
    assert (form.inputs["question"], "follow-up: by band" in form.text) == ("Revenue by band", True)
    correct(team, follow_up)
    assert team.ask("turnover per band").answer.trust == "verified"
    assert team.ask("by band", after=team.ask("sale count")).answer.trust == "governed"


def test_a_question_that_the_steward_changed_does_not_take_the_askers_words_along(team):
    team.verify(team.ask("revenue"), question="return count", sql="SELECT count(*) + 1 AS n FROM returns")
    assert (figure(team.ask("return count")), team.ask("revenue").answer.trust) == (("verified", [[3]]), "governed")


def test_a_question_in_unknown_words_does_not_take_the_askers_words_along_either(team):
    outcome = team.verify(
        team.ask("sale count"), question="giveaways", sql="SELECT count(*) FROM sales WHERE status = 2"
    )
    assert "It does not answer “sale count”" in outcome.text
    assert (figure(team.ask("giveaways")), figure(team.ask("sale count"))) == (("verified", [[1]]), ("governed", [[5]]))


@pytest.mark.parametrize("asked", ["revenue", "revenue in January 2024"])
@pytest.mark.parametrize("question", ["revenue last month", "our haul last month"])
def test_a_metric_query_is_not_verified_for_another_period(team, asked, question):
    assert "The question is about last month" in team.verify(team.ask(asked), question=question).text


def test_a_named_month_that_is_verified_as_last_month_moves_on(team, monkeypatch):
    team.verify(team.ask("revenue in February 2024"), question="our haul last month")
    set_day(monkeypatch, 4, 15)
    assert figure(team.ask("our haul last month")) == ("verified", [[80]])


def test_a_month_without_its_year_moves_on(team, askwell, monkeypatch):
    askwell("verify", "revenue in February", f"{PAID} AND sold_at >= '2024-02-01' AND sold_at < '2024-03-01'")
    assert figure(team.ask("revenue in February")) == ("verified", [[20]])
    set_day(monkeypatch, 3, 15, year=2025)
    assert "2025-02-01" in team.ask("revenue in February").answer.sql


def test_an_answer_of_yesterday_is_corrected_with_yesterdays_dates(team, monkeypatch):
    set_day(monkeypatch, 3, 4)
    wrong = team.ask("sale count yesterday")
    team.service.team_db.write("UPDATE turns SET time = '2024-03-04T12:00:00.000000+00:00'")
    set_day(monkeypatch, 4, 2)
    correct(team, wrong)
    assert figure(team.ask("sale count yesterday")) == ("verified", [[1]])


def test_an_answer_from_before_a_term_changed_is_verified_with_the_new_meaning(team):
    team.command("/define", "home towns = Berlin, Marion")
    old = team.ask("revenue for home towns")
    team.command("/define", "home towns = São Paulo")
    team.verify(old)
    assert figure(team.ask("revenue for home towns")) == ("verified", [[40]])
    assert figure(team.ask("revenue for Berlin and Marion")) == ("governed", [[110.5]])


def test_someone_who_may_not_see_a_correction_is_warned_and_cannot_replace_it(tmp_path, monkeypatch):
    policies = {
        "all": {"users": ["*"], "channels": ["*"], "hidden_columns": ["sales.grade"]},
        "finance": {"groups": ["SFINANCE"], "channels": ["C9"], "ways": ["terminal"]},
    }
    with closing(start_team(tmp_path, monkeypatch, policies=policies)) as team:
        wrong = team.ask("revenue")
        team.complain(wrong, "too high")
        team.verify(team.ask("revenue", "Dana", "C9"), sql=f"{PAID} AND grade = 'A+'")
        [told] = [shown for shown in team.shown if "A steward has looked into" in shown.text]
        assert (told.thread, codes(told), "grade" in told.text) == (wrong.thread, ["corrected_metric"], False)
        assert "cannot replace it" in team.verify(wrong, "Ravi").text
        assert figure(team.ask("revenue", "Dana", "C9")) == ("verified", [[10.5]])


def test_rows_of_one_table_do_not_answer_a_question_about_another(team):
    assert team.ask("customers with a cancelled sale last month").answer.status == "declined"


def test_a_verification_is_flagged_and_taken_back_with_its_history(team, askwell):
    correct(team, team.ask(ASKED))
    verified = team.ask("turnover last month")
    schedule(team, verified)
    team.complain(verified, "still off")
    assert [codes(shown) for shown in [team.ask(ASKED), *team.run_schedules()]] == [["disputed"]] * 2
    assert "Verified, and flagged" in team.open_home().text
    team.press(team.open_home(), "Dismiss", "Dana", beside="flagged")
    assert codes(team.ask(ASKED)) == []

    assert "Only a steward" in team.press(verified, "Take back", "Ana").text
    assert "Ravi took back" in team.press(verified, "Take back", "Ravi").text
    assert "taken back already" in team.press(verified, "Take back", "Ravi").text
    assert list(map(figure, [team.ask(ASKED), *team.run_schedules()])) == [("governed", [[60]])] * 2
    history = askwell("verify", ASKED)
    assert history.exit_code == 1
    assert history.stdout.index("Taken back by Ravi") < history.stdout.index("Verified by Dana")


def test_taking_back_a_second_correction_does_not_bring_back_the_first(team, askwell):
    assert askwell("verify", "revenue", PAID).exit_code == 0
    assert askwell("verify", "turnover", f"{PAID} AND id < 3").exit_code == 0
    assert figure(team.ask("revenue")) == ("verified", [[30.5]])
    team.press(team.open_home(), "Take back", "Dana", beside="“turnover”: Verified by")
    assert figure(team.ask("revenue")) == ("governed", [[150.75]])
    assert askwell("verify", "revenue", "--remove").exit_code == 1


def test_a_query_from_the_terminal_reaches_whoever_waits_for_it(team, askwell):
    waiting = team.ask("what did the paying fans spend")
    assert askwell("verify", "What did the paying fans spend?", "-", stdin=PAID).exit_code == 0
    told = team.announce_corrections()
    assert (told.thread, figure(told)) == (waiting.thread, ("verified", [[110.75]]))
    assert "Unanswered" not in team.open_home().text


def test_sql_that_does_not_run_is_never_verified_and_stays_in_the_form(team, askwell):
    overflow = "SELECT sum(9223372036854775807 - id) AS n FROM sales"
    shown = team.ask("revenue")
    for sql, cause in [(overflow, "overflow"), ("SELECT nope FROM sales", "no column"), ("DELETE FROM sales", "reads")]:
        form = team.verify(shown, sql=sql)
        assert (cause in form.text, form.inputs["sql"]) == (True, sql)
        refused = askwell("verify", "revenue", sql)
        assert (refused.exit_code, "Nothing was verified" in refused.stderr) == (1, True)
    team.is_form_open = False
    team.verify(shown, sql=overflow)
    assert (team.shown[-1].channel, overflow in team.shown[-1].text) == ("@Dana", True)
    assert team.ask("revenue").answer.trust == "governed"


def test_a_warning_is_shown_before_the_query_is_verified(team):
    doubled = "SELECT sum(s.cents) AS cents FROM sales s JOIN returns r ON r.sale_id = s.id"
    form = team.verify(team.ask("revenue"), sql=doubled)
    assert ("⚠️" in form.text, "8,000" in form.text, form.view["submit"]["text"]) == (True, True, "Verify anyway")
    assert team.ask("revenue").answer.trust == "governed"
    assert "Not verified yet" in team.submit(form, "Dana", sql=f"{doubled} WHERE s.id > 0").text
    assert "Dana verified" in team.submit(form, "Dana").text


def test_a_marked_place_takes_other_values(team, askwell):
    sql = "SELECT count(*) AS n FROM sales s JOIN bands b ON b.id = s.band_id WHERE b.name = 'AC/DC'"
    assert askwell("verify", "gigs of {Queen}", sql).exit_code == 1
    assert askwell("verify", "gigs of {AC/DC}", sql).exit_code == 0
    other = team.ask("gigs of rock and roll")
    schedule(team, other)
    assert list(map(figure, [team.ask("gigs of AC/DC"), other, *team.run_schedules()])) == [
        ("verified", [[3]]),
        ("verified", [[2]]),
        ("verified", [[2]]),
    ]
    assert team.ask("gigs of Berlin").answer.status == "declined"


def test_a_new_meaning_reaches_schedules_buttons_and_verified_answers(team):
    team.command("/define", "home towns = Berlin, Marion")
    first = team.ask("revenue for home towns")
    team.verify(first)
    schedule(team, first)
    schedule(team, team.ask("in 2024", after=first))
    team.command("/define", "home towns = Berlin")
    assert (
        list(map(figure, [team.ask("revenue for home towns"), *team.run_schedules()])) == [("governed", [[30.5]])] * 3
    )
    by_month = team.press(first, next(b["text"]["text"] for b in first.list_buttons() if "By " in b["text"]["text"]))
    assert sum(row[-1] for row in by_month.answer.result.rows) == 30.5
    assert "the meaning of “home towns” has changed" in team.open_home().text

    team.command("/define", "home towns = wherever the band was born")
    assert [shown.answer.status for shown in team.run_schedules()] == ["declined"] * 2
    team.command("/define", "home towns = Berlin, Marion")
    assert list(map(figure, team.run_schedules())) == [("verified", [[110.5]]), ("governed", [[110.5]])]


def test_verified_sql_is_set_aside_when_an_imported_term_changes(team, askwell, jsonl):
    def teach(meaning):
        assert askwell("import", jsonl("terms", {"term": "freebies", "meaning": meaning})).exit_code == 0

    teach("sales that were given away")
    askwell("verify", "count the freebies", "SELECT count(*) FROM sales WHERE status = 2")
    teach("sales that were given away")
    assert team.ask("count the freebies").answer.trust == "verified"
    teach("sales that were given away or cancelled")
    declined = team.ask("count the freebies").answer
    assert (declined.status, "“freebies” has changed" in declined.text) == ("declined", True)


def test_the_model_rewrites_a_schedule_once_when_its_term_changes(keyed_team, api):
    team = keyed_team
    team.command("/define", "freebies = sales that were given away")
    api.script(NO_SLOTS, *written("SELECT count(*) AS n FROM sales WHERE status = 2"))
    schedule(team, team.ask("count the freebies"))
    assert figure(team.run_schedules()[0]) == ("generated", [[1]])
    team.command("/define", "freebies = sales that were given away or cancelled")
    api.script(*written("SELECT count(*) AS n FROM sales WHERE status <> 1"))
    assert [figure(team.run_schedules()[0]) for _ in range(2)] == [("generated", [[2]])] * 2


def test_every_answer_on_a_table_applies_its_note_or_says_that_it_did_not(team, askwell, tmp_path):
    earlier = team.ask("revenue")
    schedule(team, earlier)
    team.command("/define", "sales = exclude sales of status 2")
    assert askwell("import", tmp_path / "model.yml").exit_code == 0
    team.submit(team.press(earlier, "Edit SQL"), sql="SELECT count(*) FROM sales")
    edited = team.shown[-1]
    fixed = team.command("/fix", "SELECT count(*) FROM sales")
    for shown in [edited, fixed, team.ask("revenue"), *team.run_schedules()]:
        assert ("⚠️" in shown.text, "exclude sales of status 2" in shown.text) == (True, True)
        assert not [entry for entry in shown.answer.definitions if entry.table]
    following = team.command("/fix", "SELECT count(*) FROM sales WHERE status = 1")
    assert (codes(following), [entry.term for entry in following.answer.definitions]) == ([], ["sales"])


def test_a_note_that_the_model_claims_and_ignores_is_not_listed_as_applied(keyed_team, api):
    keyed_team.command("/define", "sales = exclude sales of status 2")
    api.script(NO_SLOTS, *written("SELECT count(*) AS n FROM sales", definitions_used=["sales"]))
    shown = keyed_team.ask("tally the gigs")
    assert (codes(shown), shown.answer.definitions) == (["note_not_applied"], [])


def test_a_note_is_replaced_unless_it_is_added(team, askwell):
    def notes():
        return [entry.meaning for entry in team.service.open_view().list_definitions() if entry.table]

    team.command("/define", "sales = one")
    team.command("/define", "sales = two")
    assert "It adds to" in team.command("/define", "add sales = three").text
    assert askwell("define", "--add", "sales", "four").exit_code == 0
    team.command("/define", "lock sales", "Dana")
    assert notes() == ["two", "three", "four"]
    assert team.command("/define", "sales").text.count("Also, ") == 2
    assert askwell("define", "--add", "churn", "gone").exit_code == 2
    assert "Defined add on" in team.command("/define", "add on = an extra").text
    askwell("define", "sales", "five")
    assert notes() == ["five"]


def test_the_csv_of_a_corrected_answer_is_not_sent(team):
    wrong = team.ask("revenue by band")
    correct(team, wrong)
    assert "Dana has corrected that answer" in team.press(wrong, "Get CSV").text


def test_the_list_groups_like_questions_and_is_paged_and_dismissed(team):
    for number in range(22):
        team.ask(f"what about zorb{number} every 10")
    for text in ["How are the whales doing?", "the whale, how is it doing", "whales doing"]:
        team.ask(text)
    home = team.open_home()
    assert "Unanswered (3 of 23)\n“whales doing”, asked 3 times" in home.text
    assert re.findall("“(\\w+)”, in", home.text) == ["zorb", "whales"]
    page = team.press(team.press(home, "Show all 23", "Dana"), "Next", "Dana")
    assert "Unanswered (21 to 23 of 23)" in page.text
    assert "Unanswered (21 to 22 of 22)" in team.press(page, "Dismiss", "Dana").text
    team.press(page, "Dismiss", "Ana")
    assert "Only a steward" in team.shown[-2].text
    assert "whales" not in team.press(team.open_home(), "Dismiss", "Dana").text.partition("For stewards")[2]
    team.ask("whales doing")
    assert "whales" in team.open_home().text.partition("For stewards")[2]


@pytest.mark.parametrize("text", ["/fix SELECT count(*) FROM sales", "what does turnover mean", "describe sales"])
def test_wrong_on_any_answer_reaches_the_stewards(team, text):
    shown = team.command("/fix", text[5:]) if text.startswith("/") else team.ask(text)
    team.complain(shown, "not so")
    assert "not so" in team.press(team.open_home(), "Read it", "Dana").text
    assert "Nothing needs attention" in team.press(team.open_home(), "Dismiss", "Dana").text


def test_instructions_reach_the_model_in_their_channel_only(keyed_team, api):
    team = keyed_team
    assert "Only a steward" in team.command("/define", "instruct use the marts").text
    assert "only the language model" in team.command("/define", "instruct use the marts", "Dana").text
    team.command("/define", "instruct here: answer in German", "Dana", "C2")
    assert "ASKWELL_WEEK_START" in team.command("/define", "instruct here weeks start on Sunday", "Dana", "C3").text

    def read_instructions(channel):
        api.script(NO_SLOTS, *written("SELECT count(*) AS n FROM bands"))
        team.ask("tally the gigs", channel=channel)
        system = json.dumps(api.requests[-1]["system"])
        return [text for text in ("use the marts", "answer in German") if text in system]

    assert (read_instructions("C1"), read_instructions("C2")) == (
        ["use the marts"],
        ["use the marts", "answer in German"],
    )
    team.press(team.command("/define", "instructions", "Dana"), "Remove", "Dana")
    assert read_instructions("C1") == []


def test_a_steward_saves_an_answer_or_a_proposal_as_a_metric(team, askwell, jsonl):
    gifts = "SELECT sum(cents) AS gift_cents FROM sales WHERE status = 2"
    team.submit(team.press(team.ask("revenue"), "Edit SQL"), sql=gifts)
    shown = team.shown[-1]
    assert "Only a steward" in team.press(shown, "Save as metric").text
    form = team.press(shown, "Save as metric", "Dana")
    assert "already uses" in team.submit(form, "Dana", name="revenue").text
    assert "4,000" in team.submit(form, "Dana", name="giveaways").text
    assert figure(team.ask("giveaways in February 2024")) == ("governed", [[4000]])

    largest = "SELECT max(cents) AS largest_return FROM returns"
    askwell("import", jsonl("log", *({"sql": largest, "user": user} for user in ("a", "b"))))
    team.submit(team.press(team.open_home(), "Save as metric", "Dana", beside="largest_return"), "Dana")
    assert figure(team.ask("largest return")) == ("governed", [[700]])


def test_only_a_few_of_many_imported_questions_are_parsed_to_match_another_wording(team, jsonl, monkeypatch):
    rows = [
        {
            "question": f"What was turnover in {year}?",
            "sql": f"SELECT {year} AS n FROM bands LIMIT 1",
            "verified_by": "Bo",
        }
        for year in range(1990, 2025)
    ]
    team.service.knowledge_base.import_files([jsonl("many", *rows)])
    parse = Mock(wraps=matching.parse_question)
    monkeypatch.setattr(matching, "parse_question", parse)
    assert figure(team.ask("revenue for 2020")) == ("verified", [[2020]])
    assert parse.call_count < 8
