"""What scripts and settings rely on is still there. Later releases may add to it."""

import asyncio
import json
import os
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.fakes.loopback import serve_http
from tests.fakes.shapes import nodes
from tests.release.driver import (
    MEMBER,
    SCRIPT,
    StoredSlack,
    Team,
    entry_point,
    inputs_of,
    next_item,
    stay_clear_of_midnight,
    stored_answer,
)

pytestmark = pytest.mark.xdist_group("public_interface")

ROOT = Path(__file__).parents[2]
RELEASED = tomllib.loads(Path(__file__).with_name("interface.toml").read_text("utf-8"))
SETTINGS = RELEASED["settings"]
ISSUES = RELEASED["issues"]
TOOLS = RELEASED["mcp"]["tools"]
INPUTS = {
    "ask": "revenue last month",
    "find": "refunds",
    "check": "SELECT nope FROM orders",
    "fix": "SELECT totl FROM old_orders",
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    stay_clear_of_midnight()
    restored = Team(tmp_path_factory.mktemp("team"))
    restored.restore()
    return restored


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """An empty home, set up by variables alone, in a current folder with no settings file."""
    team = Team(tmp_path)
    (tmp_path / "askwell.toml").unlink()
    team.environment = {"ASKWELL_WAREHOUSE": f"sqlite:///{tmp_path}/warehouse.db", "ASKWELL_HOME": str(team.home)}
    monkeypatch.chdir(tmp_path)
    return team


def paths_in(value):
    if isinstance(value, list):
        return {path for item in value for path in paths_in(item)}
    if isinstance(value, dict):
        return set(value) | {f"{name}.{path}" for name, item in value.items() for path in paths_in(item)}
    return set()


def missing_fields(name, reply):
    return set(RELEASED["fields"][name]) - paths_in(reply)


def as_lines(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {as_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value)


# Commands


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_flags_and_their_choices(name):
    command = entry_point().get_command(None, name)
    options = {flag: option for option in command.params for flag in [*option.opts, *option.secondary_opts]}
    for flag, takes in RELEASED["commands"][name].items():
        assert options[flag].is_flag == (takes == "switch"), flag
        if isinstance(takes, list):
            assert set(takes) <= set(options[flag].type.choices), flag
    assert not [flag for flag, option in options.items() if flag.startswith("-") and option.required]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--version"], 0),
        (["-h"], 0),
        (["ask", "revenue", "last", "month"], 0),
        (["ask", "what will the weather be"], 1),
        (["ask"], 2),
        (["ask", "revenue", "--batch"], 2),
        (["find", "refunds"], 0),
        (["check", "SELECT total FROM old_orders"], 0),
        (["check", "SELECT nope FROM orders"], 1),
        (["fix", "SELECT totl FROM orders"], 0),
        (["fix", "SELECT zebra FROM orders"], 1),
        (["define", "whale"], 0),
        (["define", "unheard of"], 1),
        (["define", "whale", "large", "--remove"], 2),
        (["import", "missing.csv"], 2),
        (["export"], 0),
        (["build", "--full"], 0),
        (["doctor"], 0),
        (["audit"], 0),
        (["eval"], 2),
        (["slack"], 2),
    ],
    ids=str,
)
def test_exit_status(team, words, status):
    assert team.run(*words).exit_code == status


@pytest.mark.parametrize("command", INPUTS)
def test_json_fields_from_an_argument_and_from_standard_input(team, command):
    assert not missing_fields(command, team.json(command, INPUTS[command]))
    assert not missing_fields(command, team.json_lines(command, "-", "--json", stdin=INPUTS[command]))


@pytest.mark.parametrize("command", INPUTS)
def test_a_batch_gives_each_line_one_reply_with_its_id(team, command):
    field = "question" if command in ("ask", "find") else "sql"
    lines = as_lines({"id": "good", field: INPUTS[command]}, {"id": 2}) + "no JSON\n"
    done = team.run(command, "--batch", stdin=lines)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.exit_code == 0
    assert [(reply["id"], "error" in reply) for reply in replies] == [("good", False), (2, True), (None, True)]
    assert not missing_fields(command, replies[0])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("revenue", {"status": "answered", "intent": "write", "trust": "governed", "rows": [[35204]]}),
        ("revenue by region", {"columns": ["region", "revenue"], "tables": ["orders"], "truncated": False}),
        ("how many refunds", {"trust": "drafted", "rows": [[3]]}),
        ("which table has refunds", {"intent": "find", "sql": None, "trust": None}),
        ("SELECT totl FROM orders", {"intent": "fix", "sql": "SELECT total FROM orders"}),
        ("what does whale mean", {"intent": "qa"}),
        ("thx", {"status": "declined", "intent": "other"}),
    ],
)
def test_the_values_of_an_answer(team, question, expected):
    answer = team.json("ask", question)
    assert {name: answer[name] for name in expected} == expected


def test_doctor_gives_its_fields_and_fails_on_an_error(team):
    done = team.run("doctor", "--json", ASKWELL_SCHEMAS="no_such_schema")
    report = json.loads(done.stdout)
    assert done.exit_code == 1
    assert not missing_fields("doctor", report)
    assert {check["level"] for check in report["checks"]} >= {"ok", "warning", "error"}


def test_audit_gives_its_fields(team):
    team.run("ask", "revenue by month")
    entry = team.json_lines("audit", "--days", 1)[-1]
    assert not missing_fields("audit", entry)
    assert (entry["way"], entry["text"], entry["status"]) == ("terminal", "revenue by month", "done")


def test_eval_gives_its_fields_and_fails_under_the_bar(newcomer):
    case = {"question": "how many refunds", "difficulty": "simple"}
    cases = [
        case | {"id": "right", "sql": "SELECT count(*) FROM refunds"},
        case | {"id": "wrong", "question": "how many orders", "sql": "SELECT 99"},
    ]
    Path("suite.jsonl").write_text(as_lines(*cases))
    done = newcomer.run("eval", "suite.jsonl", "--json", "--out", "out.jsonl", "--fail-under", 0.6)
    report = json.loads(done.stdout)
    outcomes = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert (done.exit_code, report["execution_accuracy"]) == (1, 0.5)
    assert not missing_fields("eval", report)
    assert not missing_fields("eval_out", outcomes)
    assert {outcome["id"]: outcome["correct"] for outcome in outcomes} == {"right": True, "wrong": False}
    assert newcomer.run("eval", "suite.jsonl", "--out", "out.jsonl", "--resume", "--fail-under", 0.5).exit_code == 0


def test_the_released_file_formats_import(newcomer):
    assert newcomer.run("import", *Path("imports").iterdir()).exit_code == 0
    assert newcomer.json("ask", "turnover in Nordics")["trust"] == "governed"
    assert newcomer.json("ask", "what is the smallest refund")["trust"] == "verified"
    assert newcomer.json("find", "goodwill")["tables"][0]["name"] == "refunds"
    assert newcomer.run("define", "clawback").exit_code == 0


# Settings


@pytest.mark.parametrize("name", SETTINGS["checked"])
@pytest.mark.parametrize("place", ["environment", "askwell.toml"])
def test_a_setting_takes_its_released_values_and_refuses_a_bad_one(newcomer, place, name):
    def run_with(value):
        if place == "askwell.toml":
            Path(place).write_text(f"{name} = {as_toml(value)}")
            return newcomer.run("audit")
        text = value if isinstance(value, str) else json.dumps(value)
        return newcomer.run("audit", **{f"ASKWELL_{name.upper()}": text})

    refusal = run_with(SETTINGS["checked"][name]["refused"])
    assert refusal.exit_code == 2
    assert name in refusal.stderr.lower()
    for value in SETTINGS["checked"][name]["accepted"]:
        assert run_with(value).exit_code == 0, value


def test_the_file_takes_the_other_released_keys_and_refuses_an_unknown_one(newcomer):
    names = [*SETTINGS["unchecked"], *(f"{role}_model" for role in SETTINGS["model_roles"])]
    settings = Path("askwell.toml")
    settings.write_text("".join(f'{name} = "U1"\n' for name in names))
    assert newcomer.run("audit").exit_code == 0
    settings.write_text("no_such_setting = 1")
    assert newcomer.run("audit").exit_code == 2


def test_the_environment_outranks_the_env_file_which_outranks_the_toml_file(newcomer):
    def count_rows(**variables):
        return len(newcomer.json("ask", "SELECT id FROM orders", **variables)["rows"])

    Path("askwell.toml").write_text("row_cap = 1")
    assert count_rows() == 1
    Path(".env").write_text("ASKWELL_ROW_CAP=2")
    assert count_rows() == 2
    assert count_rows(ASKWELL_ROW_CAP="3") == 3


def test_the_warehouse_and_the_home_are_where_the_variables_say(newcomer):
    assert newcomer.json("ask", "SELECT amount FROM salaries")["rows"] == [[77777]]
    assert any(newcomer.home.iterdir())


def test_the_file_names_the_home_where_no_variable_does(newcomer):
    Path("askwell.toml").write_text('home = "elsewhere"')
    newcomer.run("define", "whale", "a large customer", ASKWELL_HOME=None, XDG_DATA_HOME=str(newcomer.folder))
    assert any(Path("elsewhere").iterdir())


@pytest.mark.parametrize(
    ("variable", "value", "is_listed"),
    [
        ("ASKWELL_SCHEMAS", "other,ma*", True),
        ("ASKWELL_SCHEMAS", "other", False),
        ("ASKWELL_EXCLUDE_SCHEMAS", "other", True),
        ("ASKWELL_EXCLUDE_SCHEMAS", "other,ma*", False),
    ],
)
def test_schemas_are_chosen_by_pattern(newcomer, variable, value, is_listed):
    assert ('"refunds"' in newcomer.run("find", "refunds", "--json", **{variable: value}).stdout) == is_listed


def test_sources_are_imported_at_a_build(newcomer):
    newcomer.run("build", ASKWELL_SOURCES="imports/jargon.csv,imports/model.yml")
    assert newcomer.run("define", "clawback").exit_code == 0
    assert newcomer.json("ask", "turnover")["trust"] == "governed"


def test_embeddings_from_a_folder_without_a_model_are_refused(newcomer):
    done = newcomer.run("build", ASKWELL_EMBEDDINGS=str(newcomer.folder))
    assert done.exit_code == 2
    assert "ASKWELL_EMBEDDINGS" in done.stderr


def test_an_allowed_function_gets_past_the_guard_to_the_engine(team):
    reply = team.json("check", "SELECT nope(total) FROM orders", ASKWELL_ALLOWED_FUNCTIONS="other,nope")
    assert [issue["code"] for issue in reply["issues"]] == ["engine_error"]


@pytest.mark.parametrize(
    "names", [["model", "fast_model"], [f"{role}_model" for role in SETTINGS["model_roles"]]], ids=["tiers", "roles"]
)
def test_the_named_models_are_called_with_the_key_at_the_address(newcomer, names):
    called = set()

    def answer(verb, path, headers, body):
        if "the-key" in str(headers):
            called.add(json.loads(body)["model"])
        return 404, {"type": "error", "error": {"type": "not_found_error", "message": "No such model"}}, {}

    with serve_http(answer) as url:
        models = {f"ASKWELL_{name.upper()}": name for name in names}
        newcomer.run("doctor", ANTHROPIC_API_KEY="the-key", ANTHROPIC_BASE_URL=url, **models)
    assert called >= set(names)


def test_the_slack_variables_name_the_workspace_the_stewards_and_the_data_channel(tmp_path):
    team = Team(tmp_path)
    answer = stored_answer("generated")
    with StoredSlack() as slack:
        team.restore(slack.url)
        with team.bot(slack, ASKWELL_STEWARDS=f"UOTHER,{MEMBER}", ASKWELL_DATA_CHANNEL="COTHER"):
            slack.click(answer, "Verify", MEMBER)
            assert "what went back to buyers" in inputs_of(slack.wait_view()).values()
            assert next_item(lambda: slack.posts_in("COTHER"), lambda: slack.click(answer, "Ask the data team"))


# Issue codes


@pytest.mark.parametrize(
    ("severity", "code"), [(severity, code) for severity in ("error", "warning") for code in ISSUES[severity]]
)
def test_a_faulty_query_gets_its_code(team, severity, code):
    [reply] = team.json_lines("check", "-", "--json", stdin=ISSUES[severity][code])
    assert (severity, code) in [(issue["severity"], issue["code"]) for issue in reply["issues"]]
    assert reply["valid"] == (severity == "warning")


@pytest.mark.parametrize("code", ISSUES["asked"])
def test_an_answer_gets_its_code(team, code):
    older_than_the_note = team.folder / "older.jsonl"
    query = {"question": ISSUES["asked"]["newer_definition"], "sql": "SELECT count(*) FROM visits"}
    if not older_than_the_note.exists():
        older_than_the_note.write_text(as_lines(query | {"verified_by": "data_team", "time": "2026-01-01"}))
        team.run("import", older_than_the_note)
    answer = team.json("ask", ISSUES["asked"][code], "--effort", "deep")
    assert code in [issue["code"] for issue in answer["issues"]]


def test_the_codes_that_are_not_provoked_here_are_still_in_the_source():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    source = "".join(path.read_text("utf-8") for package in packages for path in (ROOT / package).rglob("*.py"))
    assert [code for code in ISSUES["not_provoked"] if f'"{code}"' not in source] == []


# MCP

REQUESTS = {
    "comparison": {"metrics": ["revenue"], "period": "last month", "compare": True},
    "weakest region": {"metrics": ["revenue"], "dimensions": ["region"], "order": "lowest", "limit": 1},
    "northern months": {
        "metrics": ["revenue"],
        "conditions": [{"dimension": "region", "operator": "is_not", "values": ["South"]}],
        "filters": ["real orders"],
        "period": "last 6 months",
        "grain": "month",
    },
}


@pytest.fixture(scope="module")
def served(team):
    """One run of `askwell mcp`: its tools by name, and the text of each call's result."""
    calls = {name: (name, use["arguments"]) for name, use in TOOLS.items()}
    calls |= {name: ("query_metrics", {"request": request}) for name, request in REQUESTS.items()}
    calls["whole answer"] = ("ask", {"question": INPUTS["ask"]})
    server = StdioServerParameters(command=str(SCRIPT), args=["mcp"], env=os.environ | team.environment)

    async def use_tools():
        async with Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return {"tools": tools, "results": {name: await client.call_tool(*call) for name, call in calls.items()}}

    return asyncio.run(use_tools())


def text_from(served, call):
    result = served["results"][call]
    assert not result.is_error, result.content
    return result.content[0].text


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_takes_its_released_arguments(served, name):
    assert served["tools"][name].annotations.read_only_hint
    assert TOOLS[name]["holds"] in text_from(served, name)


def test_the_ask_tool_gives_the_fields_of_the_command(served):
    assert not missing_fields("ask", json.loads(text_from(served, "whole answer")))


def test_a_metric_request_keeps_its_fields_and_their_choices(served):
    parts = list(nodes(served["tools"]["query_metrics"].input_schema))
    released = [part for part in parts if {"metrics", "dimension"} & part.get("properties", {}).keys()]
    fields = {name: field for part in released for name, field in part["properties"].items()}
    assert fields.keys() >= {*RELEASED["mcp"]["request"], "dimension", "operator", "values"}
    for name in ("grain", "order", "operator"):
        assert set(fields[name]["enum"]) >= set(RELEASED["mcp"][f"{name}s"])


def test_compare_sets_a_period_beside_the_one_before(served):
    text = text_from(served, "comparison")
    assert "13934" in text
    assert "9510" in text


def test_a_metric_request_is_ordered_and_limited(served):
    text = text_from(served, "weakest region")
    assert "12830" in text
    assert "22374" not in text


def test_a_metric_request_is_filtered_and_grouped_by_its_grain(served):
    text = text_from(served, "northern months")
    assert "4203" in text
    assert "6411" in text
