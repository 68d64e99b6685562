import json
from decimal import Decimal

import pytest

from data import sample
from tests.fakes.replies import route, written


def read_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_sample_answers_every_verified_question_with_no_key(askwell):
    [verified] = [path for path in sample.list_source_files() if path.name == "verified.jsonl"]
    result = askwell("ask", "--batch", stdin=verified.read_bytes())
    assert {(reply["status"], reply["trust"], bool(reply["rows"])) for reply in read_json_lines(result)} == {
        ("answered", "verified", True)
    }
    assert "sample warehouse" in result.stderr
    assert askwell("build").stdout.splitlines()[1:] == []


def test_ask_prints_the_rows_the_sql_and_the_label(askwell):
    result = askwell("ask", "What was revenue by region last month?")
    assert result.exit_code == 0
    assert all(part in result.stdout for part in ("Europe", "SELECT", "Verified by", "sample warehouse"))


def test_ask_prints_its_fields_as_json(shop_settings, key, api, askwell):
    api.script(route(), *written("SELECT count(*) AS n, '[red]' AS c FROM orders", assumptions=["All orders."]))
    [reply] = read_json_lines(askwell("ask", "count", "orders", "--json"))
    assert reply.pop("usage").keys() == {"model_calls", "input_tokens", "output_tokens", "seconds"}
    assert isinstance(reply.pop("suggestions"), list)
    [section] = reply.pop("sections")
    assert section == {name: reply[name] for name in ("text", "sql", "columns", "rows", "truncated", "trust")}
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


def test_decimals_keep_their_digits_and_control_codes_are_not_interpreted(askwell):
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
def test_a_command_exits_with_the_documented_status(shop_settings, askwell, words, status):
    assert askwell(*words).exit_code == status


def test_find_check_and_fix_print_json(shop_settings, askwell):
    assert read_json_lines(askwell("find", "price", "--limit", 1, "--json")) == [
        {"tables": [{"name": "products", "why": "Has price"}]}
    ]
    issue = {"severity": "error", "code": "unknown_table", "message": "There is no table `zebra`."}
    assert read_json_lines(askwell("check", "-", "--json", stdin="SELECT 1 FROM zebra")) == [
        {"valid": False, "issues": [issue]}
    ]
    [reply] = read_json_lines(askwell("fix", "SELECT 1 FROM zebra", "--json"))
    assert (reply["sql"], reply["changes"], reply["issues"]) == (None, [], [issue])


def test_a_batch_replies_to_every_line(shop_settings, askwell):
    given = b'{"id": "a", "sql": "SELECT 1"}\n\nnot json\n{"id": 3, "sql": 7}\n\xff\n{"id": [5], "sql": "DROP TABLE t"}'
    result = askwell("check", "--batch", stdin=given)
    assert result.exit_code == 0
    replies = read_json_lines(result)
    assert [reply["id"] for reply in replies] == ["a", None, 3, None, [5]]
    assert ["error" in reply for reply in replies] == [False, True, True, True, False]
    assert (replies[0]["valid"], replies[-1]["valid"]) == (True, False)


def test_define_overrides_an_import_and_keeps_history(shop_settings, askwell, jsonl):
    terms = jsonl("terms", {"term": "whale", "meaning": "from the file"})
    assert askwell("import", terms).stdout == "terms.jsonl: jargon: 1\n"
    assert "It replaces what terms.jsonl said" in askwell("define", "Whales", "from a person").stdout
    assert "“whale” stays as it was set with define" in askwell("import", terms).stdout
    assert askwell("define", "whale").stdout.startswith("Whales: from a person\n")
    askwell("define", "whale", "--remove")
    gone = askwell("define", "whale")
    assert (gone.exit_code, "from a person" in gone.stdout) == (1, True)


def test_an_import_takes_effect_at_once(shop_settings, askwell, jsonl):
    askwell("build")
    docs = jsonl("docs", {"table": "salaries", "description": "wages"}, {"table": "gone", "description": "x"})
    assert "Described, but not in the warehouse: gone." in askwell("import", docs).stdout
    assert "salaries" in askwell("find", "wages").stdout


@pytest.mark.parametrize("name", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"])
@pytest.mark.parametrize("value", ["", "xoxb-wrong"])
def test_a_missing_or_wrong_token_is_named(shop_settings, slack, askwell, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = askwell("slack")
    assert result.exit_code == 2
    assert name in result.stderr
    assert "xoxb-wrong" not in result.output
