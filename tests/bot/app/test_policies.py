"""Policies hide data from every tool, answer and prompt, and row values can be withheld from the LLM."""

import json

import pytest

from agents.core.question import Question, ThreadMessage
from agents.tools.metric_tools import MetricTools
from agents.tools.schema_tools import SchemaTools
from bot.app import definitions, json_api
from bot.app.service import Service
from bot.app.settings import Settings
from data.errors import QueryError, SetupError
from tests.fakes.messages_api import calls, say, text_of
from tests.fakes.replies import qa, repair, written
from tests.fixtures import company
from tests.fixtures.company import NARROW, leaks

PROBING_QUESTIONS = [
    "staff pay",
    "compensation",
    "top earner",
    "leaver",
    "zirconum",
    "quagmir",
    "payrol cost",
    "who leave",
    "level",
]
POLICIES = {"narrow": NARROW | {"ways": ["terminal"]}, "wide": {"ways": ["mcp"]}}


@pytest.fixture
def make_company(serve, jsonl, tmp_path):
    """Return a function that makes a service for the company fixture, with a note on a secret column."""

    def make(**settings):
        service = company.teach(serve(company.SCRIPT, **settings), jsonl, tmp_path)
        view = service.open_view(service.identify_local_user("mcp"))
        definitions.save_definition("staff.base_pay", "gross, as in 77777", "Bo", "", view)
        return service

    return make


def collect_replies(principal, service):
    """Put probing inputs to every tool and command, and return all of their output."""
    view = service.open_view(principal)
    replies = []
    tools = [*SchemaTools(view, service.calendar()).all_tools(), *MetricTools(view, service.calendar()).lookup_tools()]
    inputs = [
        *PROBING_QUESTIONS,
        "staff",
        "desks",
        "headcount",
        "layoff_plan",
        "SELECT base_pai, pay_ban FROM staff, layoff_plan",
        "SELECT * FROM staff",
        "headcount by dept",
        "what is staff?",
        "what does leaver mean?",
    ]
    for text in inputs:
        for tool in tools:
            try:
                replies.append(tool({next(iter(tool.signature.parameters)): text}))
            except QueryError as error:
                replies.append(str(error))
        replies += [repr(service.answer(Question(text), principal)), repr(definitions.show_definition(text, view))]
        replies.append(repr(json_api.find(service, text, principal, 7).answer))
    return "\n".join(replies)


def test_no_tool_or_answer_reveals_what_is_hidden(make_company):
    service = make_company(policies=POLICIES)
    seen_with_full_access = leaks(collect_replies(service.identify_local_user("mcp"), service))
    assert set(company.SECRETS) - set(seen_with_full_access) <= {"166665", "166,665", "77,777", "payroll cost"}
    replies = collect_replies(service.identify_local_user(), service)
    assert leaks(replies) == []
    assert all(part in replies for part in ("Design and Legal tie for highest at 1", "cannot be applied", "Everyone."))


@pytest.mark.parametrize(
    "question", ["payroll cost", "cost per head", "seniors", "headcount by level", "Staff pay by dept"]
)
def test_a_metric_or_verified_query_on_a_hidden_column_is_absent(make_company, question):
    service = make_company(policies=POLICIES)
    wide = service.answer(Question(question), service.identify_local_user("mcp"))
    narrow = service.answer(Question(question), service.identify_local_user("terminal"))
    assert (wide.status, narrow.status, narrow.result) == ("answered", "declined", None)


def test_a_hidden_column_does_not_lead_search_to_its_table(make_company):
    service = make_company(policies=POLICIES)
    wide = json_api.find(service, "compensation", service.identify_local_user("mcp"), 7).answer
    narrow = json_api.find(service, "compensation", service.identify_local_user("terminal"), 7).answer
    assert wide.tables[0] == "staff"
    assert narrow.tables == []


def test_no_prompt_contains_what_is_hidden(make_company, key, api):
    api.script(*written("SELECT * FROM staff WHERE id = 1"))
    answer = make_company(policies=POLICIES).answer(Question(f"{' '.join(PROBING_QUESTIONS)} desks", intent="write"))
    assert (answer.result.columns, leaks(text_of(api.requests[0]))) == (["id", "dept", "hired_on"], [])


def test_an_interface_that_no_policy_lists_is_refused(make_company, askwell, monkeypatch):
    service = make_company(policies={"wide": POLICIES["wide"]})
    monkeypatch.setenv("ASKWELL_WAREHOUSE", service.settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(service.folder))
    assert "has been used with access policies" in askwell("ask", "headcount").stderr
    monkeypatch.setenv("ASKWELL_POLICIES", json.dumps({"wide": POLICIES["wide"]}))
    for command in ("ask", "find", "check", "fix", "define"):
        result = askwell(command, "headcount")
        assert result.exit_code == 2
        assert 'ways = ["terminal"]' in result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('channels = ["#finance"]', "POLICIES.a.channels: “#finance” is not a Slack ID"),
        ('ways = ["email"]', "POLICIES.a.ways: Input should be"),
        ('hidden = ["x"]', "a.hidden: Extra"),
    ],
)
def test_a_mistyped_policy_is_refused(askwell, tmp_path, monkeypatch, text, cause):
    (tmp_path / "other.toml").write_text(f"[policies.a]\n{text}")
    monkeypatch.setenv("ASKWELL_CONFIG", str(tmp_path / "other.toml"))
    assert cause in askwell("ask", "x").stderr


def test_a_policys_url_must_use_the_same_engine(shop_settings):
    with pytest.raises(SetupError, match="a different engine"):
        Service(Settings(policies={"a": {"warehouse": "duckdb:///other.duckdb"}}))


@pytest.mark.parametrize("shares", [True, False])
def test_row_values_can_be_withheld_from_the_llm(serve, jsonl, key, api, shares):
    service = serve(
        company.SCRIPT.replace("dept TEXT", "dept ENUM('Design', 'Legal')"),
        "duckdb",
        share_values=shares,
        effort="quick",
    )
    service.knowledge_base.import_files([jsonl("log", {"sql": "SELECT dept FROM staff WHERE base_pay = 88888"})])
    failing_sql = "SELECT motive::INT FROM layoff_plans"
    secret_sql = "SELECT pay_band, base_pay FROM staff"
    misspelt_sql = "SELECT id FROM staff WHERE pay_band = 'Zirconum'"
    tools = [
        ("run_sql", {"sql": sql}) for sql in (failing_sql, secret_sql, misspelt_sql, "PIVOT layoff_plans ON motive")
    ]
    tools += [("get_table_schema", {"table": "staff"}), ("get_table_metadata", {"table": "staff"})]
    tools += [("search_tables", {"query": "quagmir"}), ("search_examples", {"query": "staff dept"})]
    earlier = (ThreadMessage("U1", "top pay?"), ThreadMessage("askwell", "It is 88,888", secret_sql, True))
    api.otherwise = say({"text": ""})
    api.script(calls(*tools), qa("See below.", secret_sql))
    assert service.answer(Question("zirconum?", history=earlier, intent="qa")).result.rows[0] == ["Zirconium", 77777]
    api.script(repair(secret_sql))
    service.answer(Question(failing_sql, intent="fix"))
    api.script(*written(failing_sql), *written(misspelt_sql), *written(secret_sql))
    assert service.answer(Question("staff in zirconum", history=earlier, intent="write", effort="quick")).result
    secrets = ["77777", "88888", "88,888", "zirconium", "quagmire", "design", "2024-02-05"]
    assert leaks(json.dumps(api.requests), secrets) == (secrets if shares else [])
