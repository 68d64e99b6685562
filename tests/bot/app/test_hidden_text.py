"""Definitions, descriptions and the SQL of views, as seen and changed by someone from whom a column is hidden."""

import pytest

from bot.app.definitions import InvalidInput, remove_definition, save_definition, set_definition_lock, show_definition
from bot.render.blocks.definitions import render_definition
from data.warehouse import Warehouse
from kg.semantic.spec import Entity
from kg.view import WITHHELD_MEANING

SCRIPT = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, dept TEXT, salary INTEGER, "Credit Score" INTEGER);
CREATE TABLE layoffs (id INTEGER PRIMARY KEY);
CREATE VIEW roster AS SELECT id, dept FROM staff;
"""
POLICIES = {
    "narrow": {"ways": ["terminal"], "tables": ["staff", "roster"], "hidden_columns": ["salary", "credit score"]},
    "wide": {"ways": ["mcp"]},
}


@pytest.fixture
def service(serve):
    return serve(SCRIPT, policies=POLICIES)


def narrow(service, channel=""):
    return service.open_view(service.identify_local_user("terminal", channel=channel))


def wide(service, channel=""):
    return service.open_view(service.identify_local_user("mcp", channel=channel))


@pytest.mark.parametrize("meaning", ["SUM(salary) > 98765", '"Credit Score" > 98765', "salaries above 98765"])
def test_a_meaning_is_withheld_while_it_is_current_and_in_the_history(service, meaning):
    save_definition("star", meaning, "Bo", "", wide(service))
    reply = show_definition("star", narrow(service))
    assert reply.text == f"star: {WITHHELD_MEANING}"
    assert "button" not in str(render_definition(reply, "star"))

    save_definition("star", "works in Design", "Bo", "", wide(service))
    reply = show_definition("star", narrow(service))
    assert reply.text == "star: works in Design"
    assert "98765" not in repr(reply)
    assert "98765" in repr(show_definition("star", wide(service)))
    assert save_definition("star", "works in Legal", "Al", "", narrow(service)).text == "Defined star: works in Legal"


@pytest.mark.parametrize("channel", ["", "C1", "C2"])
@pytest.mark.parametrize("term", ["star", "staff", "staff.dept", "staff.salary", "high salary", "layoffs"])
def test_what_cannot_be_read_cannot_be_changed(service, term, channel):
    save_definition(term, "salary > 98765", "Bo", "", wide(service, "C1"))
    entries = service.knowledge_base.glossary.list_entries()
    view = narrow(service, channel)
    with pytest.raises(InvalidInput, match="cannot change it"):
        save_definition(term.upper(), "anyone", "Al", "", view)
    for change in (lambda: remove_definition(term, "Al", "", view), lambda: set_definition_lock(term, True, view)):
        try:
            outcome = change().text
        except InvalidInput as error:
            outcome = str(error)
        assert "cannot change it" in outcome or "is not defined" in outcome
    assert service.knowledge_base.glossary.list_entries() == entries


def test_a_channel_edits_its_own_meaning_but_cannot_displace_a_hidden_one(service):
    save_definition("star", "works in Design", "Al", "", narrow(service, "C2"))
    save_definition("star", "salary > 98765", "Bo", "", wide(service, "C1"))
    save_definition("star", "works in Legal", "Al", "", narrow(service, "C2"))
    with pytest.raises(InvalidInput):
        set_definition_lock("star", True, narrow(service, "C2"))
    with pytest.raises(InvalidInput):  # An author's new meaning replaces their old one in any channel.
        save_definition("star", "anyone", "Bo", "", narrow(service, "C2"))
    assert show_definition("star", wide(service, "C1")).text == "star: salary > 98765"
    assert show_definition("star", wide(service, "C2")).text == "star: works in Legal"


def test_descriptions_that_mention_a_hidden_column_are_left_out(service, jsonl, tmp_path):
    model = tmp_path / "model.yml"
    model.write_text(
        "entities: [{name: staff, table: staff, key: id, attributes: [{name: dept, description: By salary}]}]"
    )
    described = jsonl("described", {"table": "staff", "description": "Everyone. The top salary is 98765."})
    service.knowledge_base.import_files([model, described])
    view = narrow(service)
    assert view.find_table("staff").description == "Everyone."
    assert view.semantic_model.get(Entity, "staff").find_attribute("dept").description == ""
    assert wide(service).semantic_model.get(Entity, "staff").find_attribute("dept").description == "By salary"


@pytest.mark.parametrize(
    ("definition", "is_readable"),
    [
        ("SELECT id, dept FROM staff", True),
        ("CREATE VIEW roster AS WITH s AS (SELECT * FROM main.staff) SELECT id, dept FROM s;", True),
        ("SELECT id, dept FROM staff WHERE salary > 98765", False),
        ("CREATE VIEW roster AS SELECT id, [Credit Score] AS dept FROM staff", False),
        ("SELECT id, dept FROM staff /* by salary */", False),
        ("SELECT id, dept FROM staff JOIN layoffs USING (id)", False),
        ("SELECT id, dept FROM unlisted.people", False),
        ("SELECT id, dept FROM read_csv('people.csv')", False),
        ("SELECT id, dept FROM ((", False),
    ],
)
def test_a_views_sql_is_readable_only_if_it_names_nothing_hidden(service, monkeypatch, definition, is_readable):
    tables = service.connect().list_tables()
    next(table for table in tables if table.is_view).definition = definition
    monkeypatch.setattr(Warehouse, "list_tables", lambda _: tables)
    assert narrow(service).find_table("roster").definition == (definition if is_readable else "")
    assert wide(service).find_table("roster").definition == definition
