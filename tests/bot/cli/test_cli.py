import json
import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from bot.app.definitions import parse_definition
from bot.app.nightly import start_nightly
from bot.app.service import Service
from bot.app.settings import Settings, load_settings
from data import sample
from tests.fakes.replies import draft, route


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_sample_answers_every_verified_question_with_no_key(askwell):
    [verified] = [path for path in sample.list_source_files() if path.name == "verified.jsonl"]
    result = askwell("ask", "--batch", stdin=verified.read_bytes())
    assert {(reply["status"], reply["trust"], bool(reply["rows"])) for reply in lines(result)} == {
        ("answered", "verified", True)
    }
    assert "sample warehouse" in result.stderr
    assert askwell("build").stdout.splitlines()[1:] == []


def test_ask_for_people(askwell):
    result = askwell("ask", "What was revenue by region last month?")
    assert result.exit_code == 0
    assert all(part in result.stdout for part in ("Europe", "SELECT", "Verified by", "sample warehouse"))


def test_ask_as_json(shop_settings, key, api, askwell):
    api.script(route(), draft("SELECT count(*) AS n, '[red]' AS c FROM orders", assumptions=["All orders."]))
    [reply] = lines(askwell("ask", "count", "orders", "--json"))
    assert reply.pop("usage").keys() == {"model_calls", "input_tokens", "output_tokens", "seconds"}
    assert reply == {
        "status": "answered",
        "intent": "write",
        "text": "N: 4; c: [red]",
        "sql": "SELECT count(*) AS n, '[red]' AS c FROM orders",
        "columns": ["n", "c"],
        "rows": [[4, "[red]"]],
        "truncated": False,
        "tables": ["orders"],
        "trust": "generated",
        "assumptions": ["All orders."],
        "checked": [],
        "definitions": [],
        "issues": [],
    }


def test_decimals_keep_their_digits_and_values_stay_text(askwell):
    sql = "SELECT 12345678901234567.10::DECIMAL(20, 2) AS price, '[/red]' || chr(27) || '[2J' AS note"
    [[price, _]] = json.loads(askwell("ask", sql, "--json").stdout, parse_float=Decimal)["rows"]
    assert str(price) == "12345678901234567.10"
    assert "12,345,678,901,234,567.10   [/red]�[2J" in askwell("fix", sql).stdout


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["ask", "orders on rainy days"], 1),
        (["ask", ""], 1),
        (["ask"], 2),
        (["ask", "x", "--batch"], 2),
        (["find", "tickets"], 0),
        (["find", "zebra"], 1),
        (["find", "tickets", "--limit", "0"], 2),
        (["check", "-- a comment\nSELECT 1 = 1"], 0),
        (["check", "SELECT nope FROM orders"], 1),
        (["fix", "SELECT ‘a’"], 0),
        (["fix", "SELECT zebra FROM orders"], 1),
        (["define", "unknown"], 1),
        (["define", "term", " "], 2),
        (["import", "missing.csv"], 2),
    ],
)
def test_exit_status(shop_settings, askwell, words, status):
    assert askwell(*words).exit_code == status


def test_find_check_and_fix_as_json(shop_settings, askwell):
    assert lines(askwell("find", "price", "--limit", 1, "--json")) == [
        {"tables": [{"name": "products", "why": "Has price"}]}
    ]
    issue = {"severity": "error", "code": "unknown_table", "message": "There is no table `zebra`."}
    assert lines(askwell("check", "-", "--json", stdin="SELECT 1 FROM zebra")) == [{"valid": False, "issues": [issue]}]
    [reply] = lines(askwell("fix", "SELECT 1 FROM zebra", "--json"))
    assert (reply["sql"], reply["changes"], reply["issues"]) == (None, [], [issue])


def test_a_batch_replies_to_every_line(shop_settings, askwell):
    given = b'{"id": "a", "sql": "SELECT 1"}\n\nnot json\n{"id": 3, "sql": 7}\n\xff\n{"id": [5], "sql": "DROP TABLE t"}'
    result = askwell("check", "--batch", stdin=given)
    assert result.exit_code == 0
    outcomes = [(reply["id"], reply.get("valid", "error" in reply and "error")) for reply in lines(result)]
    assert outcomes == [("a", True), (None, "error"), (3, "error"), (None, "error"), ([5], False)]


def test_define_outranks_an_import_and_keeps_history(shop_settings, askwell, jsonl):
    terms = jsonl("terms", {"term": "whale", "meaning": "from the file"})
    assert askwell("import", terms).stdout == "terms.jsonl: jargon: 1\n"
    assert "It replaces what terms.jsonl said" in askwell("define", "Whales", "from a person").stdout
    assert "“whale” stays as it was set with define" in askwell("import", terms).stdout
    assert askwell("define", "whale").stdout.startswith("Whales: from a person\n")
    askwell("define", "whale", "--remove")
    gone = askwell("define", "whale")
    assert (gone.exit_code, "from a person" in gone.stdout) == (1, True)


def test_an_import_counts_at_once(shop_settings, askwell, jsonl):
    askwell("build")
    docs = jsonl("docs", {"table": "salaries", "description": "wages"}, {"table": "gone", "description": "x"})
    assert "Described, but not in the warehouse: gone." in askwell("import", docs).stdout
    assert "salaries" in askwell("find", "wages").stdout


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("big order = total >= 100", ("big order", "total >= 100")),
        ("big order: total = 100", ("big order", "total = 100")),
        ("“big order” MEANS a: b", ("big order", "a: b")),
        ("1:1 call = a meeting", ("1:1 call", "a meeting")),
        ("aov:average", ("aov", "average")),
        ("big is total >= 10", ("big is total >= 10", None)),
        ("k-means", ("k-means", None)),
    ],
)
def test_the_forms_of_a_definition(text, parsed):
    assert parse_definition(text) == parsed


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ASKWELL_WAREHOUSE", "mysql://me:hunter2@localhost/db"),
        ("ASKWELL_TIMEZONE", "Mars/Olympus"),
        ("ASKWELL_ROW_CAP", "0"),
        ("ASKWELL_REBUILD_AT", "25:00"),
        ("ASKWELL_HOME", __file__),
    ],
)
def test_a_wrong_setting_is_named(askwell, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = askwell("build")
    assert (result.exit_code, name in result.stderr, "hunter2" in result.output) == (2, True, False)


def test_the_environment_outranks_dotenv_which_outranks_the_toml_file(askwell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("askwell.toml").write_text('row_cap = 1\nworkers = 1\nrebuild_at = "4:05"\nanthropic_api_key = "a"')
    Path(".env").write_text("ASKWELL_ROW_CAP=2\nASKWELL_WORKERS=2\nANTHROPIC_API_KEY=b\nOTHER=x\nASKWELL_SOURCES=a, b")
    monkeypatch.setenv("ASKWELL_ROW_CAP", "3")
    settings = load_settings()
    assert (settings.row_cap, settings.workers, str(settings.rebuild_at)) == (3, 2, "04:05:00")
    assert (settings.anthropic_api_key.get_secret_value(), settings.sources) == ("b", [Path("a"), Path("b")])
    Path("askwell.toml").write_text('warehose = "x"')
    assert "no setting “warehose”" in askwell("build").stderr


@pytest.mark.parametrize("name", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
@pytest.mark.parametrize("value", ["", "xoxb-wrong"])
def test_a_missing_or_wrong_token_is_named(shop_settings, slack, askwell, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = askwell("slack")
    assert (result.exit_code, name in result.stderr, "xoxb-wrong" in result.output) == (2, True, False)


def test_the_nightly_build_runs_at_the_set_time_and_zone(shop_settings):
    service, ran = Service(Settings(rebuild_at="02:15", timezone="Asia/Tokyo")), threading.Event()
    scheduler = start_nightly(service)
    [job] = scheduler.get_jobs()
    assert f"{job.next_run_time.astimezone(UTC):%H:%M}" == "17:15"
    scheduler.add_listener(lambda event: hasattr(event, "retval") and ran.set())
    job.modify(next_run_time=datetime.now(UTC) - timedelta(hours=1))
    assert ran.wait(60)
    scheduler.shutdown()
    for build in [thread for thread in threading.enumerate() if thread.name == "build"]:
        build.join()
    assert service.knowledge_base.last_build_time()
