"""What whole answers may cost, and what they say, where tables are too large for a build to read."""

from contextlib import closing
from urllib.parse import urlsplit

import pytest

from bot.app.settings import Settings
from bot.conversation import reply_builder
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
    with closing(Team(Settings(warehouse=url, home=tmp_path, workers=1, **servers.PATIENCE), monkeypatch)) as team:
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
    assert "The data starts on 21 Jan 2024, too late for Jan 2024" in team.ask("how are we doing last month").text
    assert "no rows in the weeks before 2024-01-21" in team.ask("fares last month vs the month before").text
    assert "no rows in the weeks" not in team.ask("traffic last month vs the month before").text
