"""An answer with several sections: its label, its JSON, the terminal, and who may see it."""

import json

import pytest

from agents.core.answer import Answer, QueryResult, Section
from agents.pipeline.visibility import exceeds_audience
from bot.app.json_api import serialize_answer
from bot.cli.terminal import print_answer
from data.results import Result
from kg.schema.issues import Issue
from tests.fixtures import company


def section(text, sql, table, trust="governed", value=1, **more):
    return Section(text, QueryResult(sql, Result(["n"], [[value], [value + 1]]), tables=[table], trust=trust, **more))


@pytest.fixture
def analysis():
    first = section("Desks", "SELECT n FROM desks", "desks", value=41, assumptions=["Desks count."])
    second = section("Staff", "SELECT n FROM staff", "staff", "generated", 71, issues=[Issue("warning", "x", "Mind.")])
    return Answer("answered", "Two findings.", sections=[Section("Background"), first, second])


@pytest.mark.parametrize(
    ("labels", "weakest"),
    [
        (["verified"], "verified"),
        (["verified", "governed"], "governed"),
        (["generated", "drafted", "verified"], "generated"),
        (["governed", None], None),
        ([], None),
    ],
)
def test_an_answer_has_the_weakest_label_of_its_sections(labels, weakest):
    sections = [section("", "SELECT 1", "t", label) for label in labels]
    assert Answer("answered", "", sections=sections).trust == weakest


def test_json_has_every_section_and_the_first_query_on_top(analysis):
    fields = serialize_answer(analysis)
    assert (fields["sql"], fields["rows"], fields["trust"]) == ("SELECT n FROM desks", [[41], [42]], "generated")
    assert (fields["tables"], fields["assumptions"]) == (["desks", "staff"], ["Desks count."])
    assert [issue["message"] for issue in fields["issues"]] == ["Mind."]
    assert [list(part.values()) for part in fields["sections"]] == [
        ["Background", None, [], [], False, None],
        ["Desks", "SELECT n FROM desks", ["n"], [[41], [42]], False, "governed"],
        ["Staff", "SELECT n FROM staff", ["n"], [[71], [72]], False, "generated"],
    ]


def test_the_terminal_shows_each_section_with_its_own_label(analysis, capsys):
    print_answer(analysis)
    printed = capsys.readouterr().out
    expected = [
        "Two findings.",
        "Mind.",
        "Background",
        "Desks",
        "41",
        "FROM desks",
        "Governed",
        "Staff",
        "71",
        "Generated",
    ]
    positions = [printed.index(text) for text in expected]
    assert positions == sorted(positions)


def test_ask_gives_sections_and_suggestions(askwell):
    fields = json.loads(askwell("ask", "What was revenue last month?", "--json").stdout)
    assert fields["sections"] == [
        {name: fields[name] for name in ("text", "sql", "columns", "rows", "truncated", "trust")}
    ]
    assert fields["suggestions"]
    for suggestion in fields["suggestions"]:
        assert suggestion.keys() == {"label", "question"}
        assert askwell("ask", suggestion["question"]).exit_code == 0


@pytest.mark.parametrize(
    ("sql", "table", "is_hidden"),
    [
        ("SELECT count(*) FROM staff", "staff", False),
        ("SELECT count(*) FROM layoff_plans", "layoff_plans", True),
        ("SELECT sum(base_pay) FROM staff", "staff", True),
        ("SELECT * FROM staff", "staff", True),
    ],
)
def test_the_audience_check_covers_every_section(serve, sql, table, is_hidden):
    policies = {"narrow": company.NARROW | {"ways": ["terminal"]}, "wide": {"ways": ["mcp"]}}
    service = serve(company.SCRIPT, policies=policies)
    own = service.open_view(service.identify_local_user("mcp"))
    harmless = section("Desks", "SELECT count(*) FROM desks", "desks")
    answer = Answer("answered", "", "write", sections=[harmless, section("More", sql, table), harmless])
    assert exceeds_audience(answer, own, service.open_view()) == is_hidden
