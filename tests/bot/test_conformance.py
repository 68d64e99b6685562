"""On a warehouse that gets one thing wrong, every way of asking refuses what rests on it, and answers the rest."""

import asyncio
import json
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest
from mcp import Client
from sqlglot import exp

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from bot.mcp_server import build_server
from data.dialects.sqlite import SqliteDialect
from data.engines import sqlite
from data.errors import QueryTimeout
from data.warehouse import Warehouse
from kg.text.periods import WEEKDAYS, Calendar
from tests.fakes.chat import Team
from tests.fakes.messages_api import call
from tests.fakes.replies import section, worded
from tests.fixtures import shop, store

MODEL = store.MODEL.replace("{name: sold_at, type: time}", "{name: sold_at, type: time, timezone: Asia/Tokyo}")
REASON = "differs from askwell in converting times from Asia/Tokyo to UTC"
BY_MONTH = {"metrics": ["revenue"], "grain": "month"}


@pytest.fixture
def zones(monkeypatch):
    """The engine gives NULL for a named zone, as a server without time zone tables does."""
    state = SimpleNamespace(are_known=False)
    convert = sqlite._convert_timezone
    monkeypatch.setattr(sqlite, "_convert_timezone", lambda *values: convert(*values) if state.are_known else None)
    return state


@pytest.fixture
def team(zones, tmp_path, monkeypatch):
    def make_calendar(settings):
        return Calendar(datetime(2024, 3, 5, 12, tzinfo=settings.timezone), WEEKDAYS.index(settings.week_start))

    monkeypatch.setattr("bot.app.factories.make_calendar", make_calendar)
    monkeypatch.setenv("ASKWELL_WAREHOUSE", shop.create(tmp_path, script=store.SCRIPT))
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
    with closing(Team(Settings(workers=1, stewards=["U0"]), monkeypatch)) as team:
        team.service.knowledge_base.import_files([store.write(tmp_path, MODEL)])
        yield team


def ask(text, **settings):
    """Ask a service that has just started."""
    with closing(Service(Settings(**settings))) as service:
        return service.answer(Question(text))


def list_findings(askwell, name="sql"):
    checks = json.loads(askwell("doctor", "--json").stdout)["checks"]
    return [(check["level"], check["message"]) for check in checks if check["check"] == name]


def test_only_what_needs_the_conversion_is_refused(team):
    refused = ask("revenue by month")
    assert (refused.status, refused.result) == ("declined", None)
    assert f"{REASON}: for 2023-01-15 08:59:59 in Asia/Tokyo it gave NULL instead of 2023-01-14." in refused.text
    assert ask("revenue in February 2024").result.rows == [[40]]
    assert ask("returns by month").result.rows == [["2024-03", 12]]


def test_each_kind_of_question_gives_the_reason(team):
    for question in ("revenue by day of week", "revenue by hour", "anything unusual in revenue last week?"):
        answer = team.service.answer(Question(question))
        assert (REASON in answer.text, answer.result) == (True, None)
    digest = team.service.answer(Question("how did we do last month?"))
    assert "no rows up to today" not in digest.text
    assert any(REASON in issue.message for issue in digest.issues)


def test_buttons_schedules_and_verified_queries_are_refused(team, zones):
    zones.are_known = True
    total = team.ask("revenue last month")
    team.ask("send this daily", after=team.ask("revenue by month"))
    team.verify(team.ask("revenue by quarter"))
    assert ask("revenue by quarter").trust == "verified"
    zones.are_known = False
    assert any(REASON in remark for remark in team.service.build().remarks)

    assert REASON in team.press(total, "By day").text
    assert REASON in team.run_schedules()[0].text
    assert REASON in team.ask("revenue by quarter").text
    assert REASON in team.ask("tell me if daily revenue drops below 3").text


def test_mcp_is_refused(team):
    async def query():
        async with Client(build_server(team.service, "")) as client:
            return await client.call_tool("query_metrics", {"request": BY_MONTH})

    result = asyncio.run(query())
    assert result.is_error
    assert REASON in result.content[0].text


def test_the_llm_gets_no_refused_question_and_its_own_sql_shows_the_reason(team, key, api):
    assert (ask("revenue by month").status, api.requests) == ("declined", [])
    api.script(
        call("query_metrics", request=BY_MONTH, explain_change=False),
        call("run_sql", sql="SELECT count(*) AS sales FROM sales"),
        worded("There are 6.", [section(1)]),
    )
    with closing(Service(Settings())) as service:
        answer = service.answer(Question("the till, moon by moon", intent="write"))
    [warning] = [issue for issue in answer.issues if issue.code == "warehouse_differs"]
    assert (answer.trust, REASON in warning.message) == ("generated", True)


def test_records_and_drafted_metrics_are_refused(serve, monkeypatch):
    service = serve(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, created_at DATE, total INTEGER);"
        "INSERT INTO orders VALUES (1, '2024-01-05', 10), (2, '2024-02-10', 30), (3, '2024-03-01', 60);",
        "duckdb",
    )
    monkeypatch.setattr(type(service.dialect), "make_time_literal", lambda *_: exp.null())
    assert service.answer(Question("how many orders")).trust == "drafted"
    for question in ("how many orders in February 2024", "list the orders in February 2024"):
        assert "differs from askwell in reading a date" in service.answer(Question(question)).text


@pytest.mark.parametrize("command", ["doctor", "build"])
def test_a_refusal_survives_a_restart_until_a_command_finds_it_mended(team, zones, askwell, command):
    assert REASON in team.ask("revenue by month").text
    zones.are_known = True
    assert REASON in ask("revenue by month").text
    askwell(command)
    assert team.service.answer(Question("revenue by month")).trust == "governed"


def test_the_doctor_reports_the_zones_of_the_model(team, zones, askwell):
    team.service.open_view()
    [(level, message)] = list_findings(askwell)
    assert (level, REASON in message) == ("error", True)
    zones.are_known = True
    assert [level for level, _ in list_findings(askwell)] == ["ok"]


def test_an_outage_neither_refuses_nor_lifts(team, askwell, monkeypatch):
    assert REASON in ask("revenue by month").text
    run = Warehouse.run

    def time_out(warehouse, sql, *arguments, **options):
        if " AS check_0" in sql:
            raise QueryTimeout(1)
        return run(warehouse, sql, *arguments, **options)

    monkeypatch.setattr(Warehouse, "run", time_out)
    assert [level for level, _ in list_findings(askwell)] == ["warning"]
    assert REASON in ask("revenue by month").text
    assert ask("returns by week").trust == "governed"


def test_it_follows_the_settings(team, monkeypatch):
    truncate = SqliteDialect.truncate_date

    def from_monday(dialect, value, grain, *, week_start, year_start):
        return truncate(dialect, value, grain, week_start=0, year_start=year_start)

    monkeypatch.setattr(SqliteDialect, "truncate_date", from_monday)
    assert ask("returns by week").trust == "governed"
    assert "a week that begins on Sunday" in ask("returns by week", week_start="sunday").text
    assert REASON in ask("revenue by month").text
    assert ask("revenue by month", timezone="Asia/Tokyo").trust == "governed"


def test_a_policys_own_warehouse_has_its_own_outcome(team, zones, tmp_path, askwell, monkeypatch):
    zones.are_known = True
    assert ask("revenue by month").trust == "governed"
    zones.are_known = False
    (tmp_path / "own").mkdir()
    policy = {"ways": ["terminal"], "warehouse": shop.create(tmp_path / "own", script=store.SCRIPT)}
    monkeypatch.setenv("ASKWELL_POLICIES", json.dumps({"own": policy}))
    assert REASON in ask("revenue by month").text
    assert REASON in list_findings(askwell, "sql of the policy own")[0][1]


def test_damaged_outcomes_are_checked_again(team):
    for content in (b"", b"\xff", b'[{"feature": {"name": "gone"}, "fingerprint": "", "difference": ""}]'):
        (team.service.folder / "graph.checks.json").write_bytes(content)
        assert REASON in team.service.answer(Question("revenue by month")).text
