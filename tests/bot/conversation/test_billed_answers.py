"""What whole answers may cost, and what they say, where tables are too large for a build to read."""

import re
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from bot.app.settings import Settings
from bot.conversation import reply_builder
from bot.ops.dry_run.run import try_import
from tests.fakes.chat import Team
from tests.fixtures import servers, store
from tests.fixtures.teaching import set_day

pytestmark = pytest.mark.xdist_group("bigquery")

GB = 10**9
SCRIPT = """
CREATE TABLE rides AS SELECT DATE '2024-01-21' + range::INT AS day, 10 AS fare, 'k' || range % 2 AS kind FROM range(54);
CREATE TABLE taps AS SELECT DATE '2023-01-01' + range::INT AS day FROM range(439);
"""
MODEL = """
entities:
  - {name: rides, table: rides, time: day, attributes: [{name: day, type: time}, {name: kind}]}
  - {name: taps, table: taps, time: day, attributes: [{name: day, type: time}]}
metrics:
  - {name: fares, entity: rides, sql: SUM(fare), featured: true}
  - {name: traffic, entity: taps, sql: COUNT(*), featured: true}
"""


@pytest.fixture
def project_and_team(tmp_path, monkeypatch):
    set_day(monkeypatch, 3, 15)
    url = servers.create_warehouse("bigquery", tmp_path, SCRIPT)
    project = servers.bigquery().projects[urlsplit(url).hostname]
    project.sizes = {"rides": 2 * GB, "taps": 2 * GB}
    settings = Settings(warehouse=url, home=tmp_path, workers=1, stewards=["U0"], **servers.PATIENCE)
    with closing(Team(settings, monkeypatch)) as team:
        team.service.knowledge_base.import_files([store.write(tmp_path, MODEL)])
        team.service.build()
        project.billed.clear()
        yield project, team


def take_bill(project):
    total = sum(size for _, size in project.billed)
    project.billed.clear()
    return total


def test_all_the_queries_of_an_answer_stay_within_what_was_agreed(project_and_team):
    project, team = project_and_team
    project.sizes = {"rides": 400 * GB, "taps": 3000 * GB}
    offer = team.ask("fares last month")
    assert ("400 GB or more" in offer.text, "up to 500 GB" in offer.text, take_bill(project)) == (True, True, 0)
    assert "290" in team.press(offer, "Run it anyway").text
    assert take_bill(project) == 400 * GB

    offer = team.press(team.ask("how are we doing last month"), "Run it anyway")
    assert "have it run anyway" in offer.text
    assert take_bill(project) <= 500 * GB

    project.sizes = {"rides": 30 * GB, "taps": 30 * GB}
    offer = team.ask("how are we doing last month")
    assert 0 < take_bill(project) <= 100 * GB
    assert "Key metrics" in team.press(offer, "Run it anyway").text
    assert take_bill(project) <= 480 * GB


@pytest.mark.parametrize(
    ("question", "gigabytes", "outcome"),
    [
        ("why did fares change last week by kind", 30, "k0"),
        ("why did fares change last week by kind", 60, "k0"),
        ("is traffic unusual?", 60, "othing unusual"),
    ],
)
def test_what_was_left_out_for_its_cost_can_be_run_anyway(project_and_team, question, gigabytes, outcome):
    project, team = project_and_team
    project.sizes = {"rides": gigabytes * GB, "taps": gigabytes * GB}
    shown = team.ask(question)
    for _ in range(2):
        if "have it run anyway" in shown.text:
            assert (outcome in shown.text, "add up" in shown.text) == (False, False)
            shown = team.press(shown, "Run it anyway")
    assert (outcome in shown.text, take_bill(project) > 100 * GB) == (True, True)


def test_a_partial_check_for_unusual_days_makes_one_offer(project_and_team):
    project, team = project_and_team
    project.sizes["rides"] = 400 * GB
    shown = team.ask("anything unusual this week?")
    assert ("I could not check Fares" in shown.text, shown.text.count("for up to")) == (True, 1)


def test_a_file_is_still_sent_after_its_cost_is_confirmed(project_and_team, monkeypatch):
    project, team = project_and_team
    answer = team.ask("fares by day last month")
    project.sizes["rides"] = 400 * GB
    offer = team.press(answer, "Get CSV")
    exported = []
    monkeypatch.setattr(reply_builder, "make_csv_files", lambda answer, _: exported.append(answer) or [])
    team.press(offer, "Run it anyway")
    assert [len(answer.result.rows) for answer in exported] == [29]


def test_an_alert_never_goes_over_the_limit_and_says_so(project_and_team, monkeypatch):
    project, team = project_and_team
    team.ask("tell me if daily traffic drops below 1")
    project.sizes["taps"] = 400 * GB
    assert "No alert was set. Each check would read 400 GB" in team.ask("tell me if daily traffic is above 5").text
    set_day(monkeypatch, 3, 16)
    [notice] = team.run_schedules()
    assert "an alert never goes over" in notice.text


def test_data_that_starts_late_is_noticed_although_the_build_could_not_read_it(project_and_team):
    _, team = project_and_team
    digest = team.ask("how are we doing last month")
    assert "no rows in the weeks before 21 Jan 2024, so it is not compared with Jan 2024" in digest.text
    assert "no rows in the weeks before 2024-01-21" in team.ask("fares last month vs the month before").text
    assert "no rows in the weeks" not in team.ask("traffic last month vs the month before").text


def test_a_count_is_not_compared_with_a_period_before_its_data(project_and_team, tmp_path):
    project, team = project_and_team
    model = MODEL + "  - {name: trips, entity: rides, sql: COUNT(*), featured: true}\n"
    team.service.knowledge_base.import_files([store.write(tmp_path, model)])
    team.service.build()
    project.billed.clear()
    result = team.ask("how are we doing last month").answer.result
    figures = {row[0]: (row[1], row[result.columns.index("last_year")]) for row in result.rows}
    assert figures == {"Fares": (290, None), "Trips": (29, None), "Traffic": (29, 28)}
    probes = [sql for sql, _ in project.billed if "MIN(" in sql]
    assert len(probes) == len(set(probes)) > 0


@pytest.mark.parametrize("gigabytes", [60, 400])
def test_verifying_stays_within_each_amount_that_the_steward_is_offered(project_and_team, gigabytes):
    project, team = project_and_team
    form = team.press(team.ask("fares last month"), "Verify", "Dana")
    project.sizes["rides"] = gigabytes * GB
    take_bill(project)
    sql = form.inputs["sql"].replace("WHERE", "WHERE rides.kind <> 'none' AND", 1)
    allowed = 100
    for _ in range(3):
        form = team.submit(form, "Dana", sql=sql)
        assert take_bill(project) <= allowed * GB
        if not (offer := re.search(r"for up to ([\d,]+) GB", form.text)):
            break
        allowed = int(offer[1].replace(",", ""))
    assert (allowed > 100, "Dana verified" in form.text, "will carry a warning" in form.text) == (True, True, False)


def test_a_metric_is_saved_without_its_value_if_that_is_over_the_limit(project_and_team):
    project, team = project_and_team
    answer = team.ask("fares last month")
    form = team.press(answer, "Verify", "Dana")
    team.submit(form, "Dana", question="dearest ride", sql="SELECT MAX(fare) AS dearest FROM rides")
    form = team.press(team.ask("dearest ride"), "Save as metric", "Dana")
    project.sizes["rides"] = 400 * GB
    take_bill(project)
    saved = team.submit(form, "Dana", name="top fare").text
    assert ("Saved the metric" in saved, "did not work out" in saved, "billed for" in saved) == (True, True, True)
    assert take_bill(project) <= 20 * GB


def test_a_dry_run_reports_all_that_it_was_billed_for(project_and_team, tmp_path):
    project, team = project_and_team
    project.sizes = {"rides": 40 * GB, "taps": GB // 2}
    model = MODEL.replace("SUM(fare)", "SUM(2 * fare)").replace("table: taps,", "table: taps, key: day,")
    report = "\n".join(try_import(team.service.settings, [store.write(tmp_path, model)], lambda _: None))
    reported = sum(map(float, re.findall(r"billed for ([\d.]+) GB", report)))
    assert ("Checking the model was billed" in report, "more than ASKWELL_SCAN_LIMIT_GB" in report) == (True, True)
    assert reported == pytest.approx(take_bill(project) / GB, abs=1)
    assert 80 <= reported <= 120
