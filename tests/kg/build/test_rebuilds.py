"""What a second build reuses, and what it reports."""

import sqlite3
from contextlib import closing

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from data.catalog import LoggedQuery
from data.engines.sqlite import SqliteEngine
from data.errors import QueryError
from kg.build.steps import usage
from kg.schema.name_resolution import NameResolver
from kg.search.tables import search_tables
from kg.search.values import match_value
from kg.search.verified import find_related_questions
from tests.fakes.messages_api import fail, say, text_of
from tests.fixtures import shop


def alter_shop(folder, script):
    with closing(sqlite3.connect(folder / "shop.sqlite")) as db:
        db.executescript(script)


def test_only_what_changed_is_done_again(service, jsonl, tmp_path, monkeypatch):
    service.knowledge_base.import_files(
        [jsonl("log", {"sql": "SELECT * FROM orders"}, {"sql": "SELECT * FROM tickets"})]
    )
    warehouse = service.open_view().warehouse
    run = warehouse.run
    statements = []
    parsed = []

    def run_and_record(sql, *arguments, **options):
        statements.append(sql)
        return run(sql, *arguments, **options)

    def resolve_and_record(tree, *arguments):
        parsed.append(tree.sql())
        return NameResolver(tree, *arguments)

    monkeypatch.setattr(warehouse, "run", run_and_record)
    monkeypatch.setattr(usage, "NameResolver", resolve_and_record)
    service.build()
    assert statements == []
    assert parsed == []
    assert match_value("Brazil", service.open_view())
    alter_shop(tmp_path, "UPDATE customers SET country = 'Peru'; ALTER TABLE tickets ADD seen")
    service.build()
    assert parsed == ["SELECT * FROM tickets"]
    assert match_value("Peru", service.open_view())
    assert match_value("Brazil", service.open_view()) == []
    service.build(full=True)
    assert len(parsed) == 3


def test_drift_is_reported_and_broken_verified_queries_are_withdrawn(service, jsonl, tmp_path):
    verified = {"question": "total pay", "sql": "SELECT sum(amount) FROM salaries", "verified_by": "ana"}
    service.knowledge_base.import_files([jsonl("log", verified)])
    assert service.build().remarks == []
    alter_shop(tmp_path, "ALTER TABLE salaries RENAME amount TO cents; DROP TABLE tickets; CREATE TABLE zoo (x)")
    assert service.build().remarks == [
        "Withdrawn: the verified query for “total pay”: SQLite says: no such column: amount",
        "New tables: zoo.",
        "Removed tables: tickets.",
        "Columns that were removed or changed type: salaries.amount.",
    ]
    assert service.answer(Question("total pay")).sql is None
    assert find_related_questions("pay", service.open_view()) == []
    alter_shop(tmp_path, "ALTER TABLE salaries RENAME cents TO amount")
    service.build()
    assert service.answer(Question("total pay")).trust == "verified"


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_table_that_cannot_be_read_does_not_stop_a_build(serve, engine):
    service = serve(
        shop.SCRIPT + "CREATE TABLE gone (x INT); CREATE VIEW broken AS SELECT x FROM gone; DROP TABLE gone", engine
    )
    assert ["broken" in remark for remark in service.build().remarks] == [True]
    assert service.open_view().find_table("orders").rows == 4


def test_a_build_shows_progress_on_standard_error(shop_settings, askwell):
    assert "Profiling tables (7)" in askwell("build").stderr


def test_the_fast_model_describes_each_schema_once(keyed, api, jsonl, tmp_path):
    def describe(*names):
        return say({"tables": [{"name": name, "description": f"Wages and {name}."} for name in names]})

    keyed.knowledge_base.import_files([jsonl("docs", {"table": "orders", "description": "By a person."})])
    api.script(describe("salaries", "tickets", "customers", "products", "order_lines", "big_orders", "orders"))
    keyed.build()
    assert api.requests[0]["model"] == "claude-haiku-5-5"
    assert "\norders:" not in text_of(api.requests[0])
    assert "77777" not in text_of(api.requests[0])
    keyed.build(full=True)
    Service(Settings(anthropic_api_key=None)).build()
    view = keyed.open_view()
    assert view.find_table("salaries").generated == "Wages and salaries."
    assert view.find_table("orders").generated == ""
    assert "wages" in search_tables("wages", view, 1)[0].reason
    alter_shop(tmp_path, "ALTER TABLE tickets ADD seen")
    api.script(fail(400))
    assert keyed.build().remarks[0].startswith("Not all tables were described")
    assert text_of(api.requests[1]).split('"tables">\n')[1].count("\n") == 1


def test_the_engines_history_feeds_the_build_and_a_closed_log_does_not_stop_it(service, monkeypatch):
    logged = [LoggedQuery("SELECT kind FROM tickets", user, "2026-01-01T00:00:00+00:00") for user in ("ana", "bo")]
    monkeypatch.setattr(SqliteEngine, "read_query_log", lambda *_: logged)
    service.build()
    assert service.open_view().find_table("tickets").queries == 2

    def deny_access(*_):
        raise QueryError("Grant it.")

    monkeypatch.setattr(SqliteEngine, "read_query_log", deny_access)
    assert "The warehouse's query history was not read: Grant it." in service.build().remarks


def test_an_excluded_schema_is_neither_listed_nor_read(serve):
    script = "CREATE SCHEMA raw; CREATE TABLE raw.dump (a INT); CREATE TABLE kept (a INT)"
    view = serve(script, "duckdb", exclude_schemas="RAW*").open_view()
    assert view.list_table_names() == ["kept"]
    with pytest.raises(QueryError, match=r"no table `raw\.dump`"):
        view.run("FROM raw.dump")
