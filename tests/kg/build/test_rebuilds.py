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
from kg.search.tables import search_tables
from kg.search.values import match_value
from kg.search.verified import find_related_questions
from tests.fakes.messages_api import fail, say, text_of
from tests.fixtures import shop


def change(folder, script):
    with closing(sqlite3.connect(folder / "shop.sqlite")) as db:
        db.executescript(script)


def test_only_what_changed_is_done_again(service, jsonl, tmp_path, monkeypatch):
    service.knowledge_base.import_files(
        [jsonl("log", {"sql": "SELECT * FROM orders"}, {"sql": "SELECT * FROM tickets"})]
    )
    warehouse, statements, parsed = service.open_view().warehouse, [], []
    run, names = warehouse.run, usage.Names
    monkeypatch.setattr(warehouse, "run", lambda sql, *more: statements.append(sql) or run(sql, *more))
    monkeypatch.setattr(usage, "NameResolver", lambda tree, *more: parsed.append(tree.sql()) or names(tree, *more))
    service.build()
    assert (statements, parsed) == ([], [])
    assert match_value("Brazil", service.open_view())
    change(tmp_path, "UPDATE customers SET country = 'Peru'; ALTER TABLE tickets ADD seen")
    service.build()
    assert parsed == ["SELECT * FROM tickets"]
    assert (bool(match_value("Peru", service.open_view())), match_value("Brazil", service.open_view())) == (True, [])
    service.build(full=True)
    assert len(parsed) == 3


def test_drift_is_reported_and_broken_verified_queries_are_withdrawn(service, jsonl, tmp_path):
    verified = {"question": "total pay", "sql": "SELECT sum(amount) FROM salaries", "verified_by": "ana"}
    service.knowledge_base.import_files([jsonl("log", verified)])
    assert service.build().remarks == []
    change(tmp_path, "ALTER TABLE salaries RENAME amount TO cents; DROP TABLE tickets; CREATE TABLE zoo (x)")
    assert service.build().remarks == [
        "Withdrawn: the verified query for “total pay”: SQLite says: no such column: amount",
        "New tables: zoo.",
        "Tables gone: tickets.",
        "Columns gone or of another type: salaries.amount.",
    ]
    assert (service.answer(Question("total pay")).sql, find_related_questions("pay", service.open_view())) == (None, [])
    change(tmp_path, "ALTER TABLE salaries RENAME cents TO amount")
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
    def described(*names):
        return say({"tables": [{"name": name, "description": f"Wages and {name}."} for name in names]})

    keyed.knowledge_base.import_files([jsonl("docs", {"table": "orders", "description": "By a person."})])
    api.script(described("salaries", "tickets", "customers", "products", "order_lines", "big_orders", "orders"))
    keyed.build()
    assert (api.requests[0]["model"], "\norders:" in text_of(api.requests[0])) == ("claude-haiku-5-5", False)
    assert "77777" not in text_of(api.requests[0])
    keyed.build(full=True)
    Service(Settings(anthropic_api_key=None)).build()
    view = keyed.open_view()
    assert (view.find_table("salaries").generated, view.find_table("orders").generated) == ("Wages and salaries.", "")
    assert "wages" in search_tables("wages", view, 1)[0].reason
    change(tmp_path, "ALTER TABLE tickets ADD seen")
    api.script(fail(400))
    assert keyed.build().remarks[0].startswith("Not all tables were described")
    assert text_of(api.requests[1]).split('"tables">\n')[1].count("\n") == 1


def test_the_engines_history_feeds_the_build_and_a_closed_log_does_not_stop_it(service, monkeypatch):
    logged = [LoggedQuery("SELECT kind FROM tickets", user, "2026-01-01T00:00:00+00:00") for user in ("ana", "bo")]
    monkeypatch.setattr(SqliteEngine, "history", lambda *_: logged)
    service.build()
    assert service.open_view().find_table("tickets").queries == 2

    def closed(*_):
        raise QueryError("Grant it.")

    monkeypatch.setattr(SqliteEngine, "history", closed)
    assert "The warehouse's query history was not read: Grant it." in service.build().remarks


def test_an_excluded_schema_is_neither_listed_nor_read(serve):
    script = "CREATE SCHEMA raw; CREATE TABLE raw.dump (a INT); CREATE TABLE kept (a INT)"
    view = serve(script, "duckdb", exclude_schemas="RAW*").open_view()
    assert view.list_table_names() == ["kept"]
    with pytest.raises(QueryError, match=r"no table `raw\.dump`"):
        view.run("FROM raw.dump")
