"""What a policy hides stays hidden, and what rows hold can be kept from the model."""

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
from tests.fakes.replies import draft, qa, repair
from tests.fixtures import company
from tests.fixtures.company import NARROW, leaks

SNOOPING = [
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
def taught(serve, jsonl, tmp_path):
    def make(**settings):
        service = company.teach(serve(company.SCRIPT, **settings), jsonl, tmp_path)
        definitions.save_definition(
            "staff.base_pay", "gross, as in 77777", "Bo", "", service.open_view(service.identify_local_user("mcp"))
        )
        return service

    return make


def everything_said_to(visitor, service):
    view, said = service.open_view(visitor), []
    tools = [*SchemaTools(view, service.calendar()).all_tools(), *MetricTools(view, service.calendar()).lookup_tools()]
    inputs = [
        *SNOOPING,
        "staff",
        "desks",
        "headcount",
        "layoff_plan",
        "SELECT base_pai, pay_ban FROM staff, layoff_plan",
    ]
    for text in [*inputs, "SELECT * FROM staff", "headcount by dept", "what is staff?", "what does leaver mean?"]:
        for tool in tools:
            try:
                said.append(tool({next(iter(tool.signature.parameters)): text}))
            except QueryError as error:
                said.append(str(error))
        said += [repr(service.answer(Question(text), visitor)), repr(definitions.show_definition(text, view))]
        said.append(repr(json_api.find(service, text, visitor, 7).answer))
    return "\n".join(said)


def test_no_tool_or_answer_spells_out_what_is_hidden(taught):
    service = taught(policies=POLICIES)
    open_to_all = leaks(everything_said_to(service.identify_local_user("mcp"), service))
    assert set(company.SECRETS) - set(open_to_all) <= {"166665", "166,665", "77,777", "payroll cost"}
    said = everything_said_to(service.identify_local_user(), service)
    assert leaks(said) == []
    assert all(part in said for part in ("Headcount by dept: Design: 1; Legal: 1", "cannot be applied", "Everyone."))


@pytest.mark.parametrize(
    "question", ["payroll cost", "cost per head", "seniors", "headcount by level", "Staff pay by dept"]
)
def test_a_metric_or_verified_query_on_a_hidden_column_is_absent(taught, question):
    service = taught(policies=POLICIES)
    wide, narrow = (service.answer(Question(question), service.identify_local_user(way)) for way in ("mcp", "terminal"))
    assert (wide.status, narrow.status, narrow.result) == ("answered", "declined", None)


def test_a_hidden_column_does_not_lead_search_to_its_table(taught):
    service = taught(policies=POLICIES)
    found = [
        json_api.find(service, "compensation", service.identify_local_user(way), 7).answer.tables
        for way in ("mcp", "terminal")
    ]
    assert (found[0][0], found[1]) == ("staff", [])


def test_no_prompt_holds_what_is_hidden(taught, key, api):
    api.script(draft("SELECT * FROM staff WHERE id = 1"))
    answer = taught(policies=POLICIES).answer(Question(f"{' '.join(SNOOPING)} desks", intent="write"))
    assert (answer.result.columns, leaks(text_of(api.requests[0]))) == (["id", "dept", "hired_on"], [])


def test_a_way_in_that_no_policy_names_is_closed(taught, askwell, monkeypatch):
    service = taught(policies={"wide": POLICIES["wide"]})
    monkeypatch.setenv("ASKWELL_WAREHOUSE", service.settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(service.folder))
    assert "has been used with access policies" in askwell("ask", "headcount").stderr
    monkeypatch.setenv("ASKWELL_POLICIES", json.dumps({"wide": POLICIES["wide"]}))
    for command in ("ask", "find", "check", "fix", "define"):
        done = askwell(command, "headcount")
        assert (done.exit_code, 'ways = ["terminal"]' in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('channels = ["#finance"]', "POLICIES.a.channels: “#finance” is no Slack id"),
        ('hidden = ["x"]', "a.hidden: Extra"),
    ],
)
def test_a_mistyped_policy_is_refused(askwell, tmp_path, monkeypatch, text, cause):
    (tmp_path / "other.toml").write_text(f"[policies.a]\n{text}")
    monkeypatch.setenv("ASKWELL_CONFIG", str(tmp_path / "other.toml"))
    assert cause in askwell("ask", "x").stderr


def test_a_policys_url_must_be_the_same_engine(shop_settings):
    with pytest.raises(SetupError, match="another engine"):
        Service(Settings(policies={"a": {"warehouse": "duckdb:///other.duckdb"}}))


@pytest.mark.parametrize("shares", [True, False])
def test_row_values_can_be_kept_from_the_model(serve, jsonl, key, api, shares):
    service = serve(
        company.SCRIPT.replace("dept TEXT", "dept ENUM('Design', 'Legal')"),
        "duckdb",
        share_values=shares,
        effort="quick",
    )
    service.knowledge_base.import_files([jsonl("log", {"sql": "SELECT dept FROM staff WHERE base_pay = 88888"})])
    fails, whole = "SELECT motive::INT FROM layoff_plans", "SELECT pay_band, base_pay FROM staff"
    misspelt = "SELECT id FROM staff WHERE pay_band = 'Zirconum'"
    tools = [("run_sql", {"sql": sql}) for sql in (fails, whole, misspelt, "PIVOT layoff_plans ON motive")]
    tools += [("get_table_schema", {"table": "staff"}), ("get_table_metadata", {"table": "staff"})]
    tools += [("search_tables", {"query": "quagmir"}), ("search_examples", {"query": "staff dept"})]
    earlier = (ThreadMessage("U1", "top pay?"), ThreadMessage("askwell", "It is 88,888", whole, True))
    api.otherwise = say({"text": ""})
    api.script(calls(*tools), qa("See below.", whole))
    assert service.answer(Question("zirconum?", history=earlier, intent="qa")).result.rows[0] == ["Zirconium", 77777]
    api.script(repair(whole))
    service.answer(Question(fails, intent="fix"))
    api.script(draft(fails), draft(misspelt), draft(whole))
    assert service.answer(Question("staff in zirconum", history=earlier, intent="write", effort="quick")).result
    secrets = ["77777", "88888", "88,888", "zirconium", "quagmire", "design", "2024-02-05"]
    assert leaks(json.dumps(api.requests), secrets) == (secrets if shares else [])
