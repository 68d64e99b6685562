from contextlib import closing

import pytest

from bot.app.lifecycle import run_exclusively
from bot.app.service import Service
from bot.app.settings import Settings
from bot.ops.dry_run.contents import list_changes, read_contents
from bot.ops.dry_run.run import try_import
from data.errors import SetupError
from kg.semantic.compiler import compile_query
from kg.semantic.model_diff import Change
from kg.semantic.query import MetricQuery
from kg.store.queries import PastQuery, QueryStore
from kg.store.team_db import timestamp_now
from tests.fixtures import shop, store

LOOSER_FILTER = store.MODEL.replace("status <> 9", "status <> 2")


def report(settings, *paths):
    """Return the lines of each section of the report, by its heading."""
    text = "\n".join(try_import(settings, paths, lambda _: None))
    sections = [section.splitlines() for section in text.split("\n\n")]
    return {heading: [line.strip() for line in lines] for heading, *lines in sections}


def read_values(sections):
    values = {}
    for line in sections["Metric values, before → after:"]:
        if ": " not in line:
            values[line] = current = []
        else:
            current.append(line)
    return values


def verify(service, question, **fields):
    query = MetricQuery(**fields)
    sql = compile_query(query, service.open_view().semantic_model, service.calendar()).sql
    entry = PastQuery(sql, question, time=timestamp_now(), verified_by="Ada", request=query.model_dump_json())
    QueryStore(service.team_db).add_verified(entry)


def read_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_changed_filter_shows_in_every_metric_that_rests_on_it(own_store, tmp_path, engine):
    sections = report(own_store(engine=engine).settings, store.write(tmp_path, LOOSER_FILTER))
    assert sections["Would be changed:"] == ["filter kept", 'sql: "status <> 9" → "status <> 2"']
    values = read_values(sections)
    assert {name.removesuffix(" (through a part that it rests on)") for name in values} == {
        "net_revenue",
        "revenue",
        "rps",
        "sale_count",
    }
    assert values["revenue (through a part that it rests on)"] == [
        "all time: 150.75 → 270.75",
        "March 2024: 80 → 240",
    ]


def test_a_changed_time_shows_in_the_last_whole_month_of_the_data(own_store, tmp_path):
    old = store.MODEL.replace("{name: grade}", "{name: due, type: time, sql: \"date(sold_at, '-40 days')\"}")
    new = old.replace("sql: COUNT(*), filters: kept", "sql: COUNT(*), time: due, filters: kept")
    values = read_values(report(own_store(old).settings, store.write(tmp_path, new)))
    assert values["sale_count"][0] == "all time: 5 → 5 (the same)"
    assert "the same" not in values["sale_count"][1]


def test_it_names_the_verified_queries_that_break_or_change(own_store, tmp_path):
    service = own_store()
    verify(service, "Takings?", metrics=["revenue"])
    verify(service, "Takings by grade?", metrics=["revenue"], dimensions=["grade"])
    verify(service, "Takings by size?", metrics=["revenue"], dimensions=["size"])
    verify(service, "Returned?", metrics=["returns"])
    QueryStore(service.team_db).add_verified(PastQuery("SELECT gone FROM sales", "Gone?", verified_by="Ada"))
    model = store.write(tmp_path, LOOSER_FILTER.replace("      - {name: grade}\n", ""))
    sections = report(service.settings, model)
    assert sections["Would be removed:"] == ["attribute sales.grade"]
    assert sections["Verified queries that would break:"] == ["“Takings by grade?”: There is no dimension `grade`."]
    [broken] = sections["Verified queries that are broken with or without this import:"]
    assert broken.startswith("“Gone?”")
    by_size, total = sections["Verified queries whose figures would change:"]
    assert total == "“Takings?”: 150.75 → 270.75"
    assert by_size.endswith('rows: 2 → 2; for example ("large" | 120) → ("large" | 240)')


def test_terms_and_verified_queries_are_named_and_the_rest_is_counted(own_store, jsonl):
    def write(meaning, sql, term):
        return [
            jsonl("terms", {"term": "whale", "meaning": meaning}, {"term": term, "meaning": "A band."}),
            jsonl("queries", {"question": "Bands?", "sql": sql, "verified_by": "Ada"}, {"sql": f"{sql} LIMIT 1"}),
            jsonl("descriptions", {"table": "bands", "description": meaning}),
        ]

    service = own_store()
    service.knowledge_base.import_files(write("Big.", "SELECT count(*) FROM bands", "act"))
    sections = report(service.settings, *write("Huge.", "SELECT count(*) FROM sales", "combo"))
    assert sections["Would be added:"] == ["term “combo”", "past queries: 1"]
    assert sections["Would be removed:"] == ["term “act”", "past queries: 1"]
    assert sections["Would be changed:"] == [
        "term “whale”",
        'meaning: "Big." → "Huge."',
        "verified query “Bands?”",
        'sql: "SELECT count(*) FROM bands" → "SELECT count(*) FROM sales"',
        "descriptions: 1",
    ]
    assert sections["Verified queries whose figures would change:"] == ["“Bands?”: 2 → 6"]


def test_the_home_is_left_as_it_is_or_not_made(own_store, tmp_path):
    service = own_store()
    service.build()
    service.close()
    files = read_files(service.folder)
    assert "Nothing would change." in report(service.settings, tmp_path / "model.yml")
    assert "Would be changed:" in report(service.settings, store.write(tmp_path, LOOSER_FILTER))
    assert read_files(service.folder) == files

    elsewhere = service.settings.model_copy(update={"home": tmp_path / "new"})
    assert read_values(report(elsewhere, tmp_path / "model.yml"))["revenue (only after)"][0] == "all time: 270.75"
    assert not (tmp_path / "new").exists()


def test_it_works_while_the_bot_runs(own_store, tmp_path):
    service = own_store(engine="duckdb")
    with run_exclusively(service, "serve"):
        assert "Would be changed:" in report(service.settings, store.write(tmp_path, LOOSER_FILTER))
        assert "status <> 2" not in service.open_view().sources.load_model_spec().to_json()


@pytest.mark.parametrize("has_graph", [True, False])
def test_a_file_of_the_settings_is_compared_with_what_was_last_read_from_it(tmp_path, has_graph):
    model = store.write(tmp_path)
    settings = Settings(warehouse=shop.create(tmp_path, script=store.SCRIPT), home=tmp_path / "home", sources=[model])
    with closing(Service(settings)) as service:
        service.build()
    if not has_graph:
        (tmp_path / "home" / "graph.db").unlink()
    values = read_values(report(settings, store.write(tmp_path, LOOSER_FILTER)))
    assert values["revenue (through a part that it rests on)"][0] == "all time: 150.75 → 270.75"


def test_it_fails_as_the_import_does(own_store, tmp_path):
    service = own_store()
    model = store.write(tmp_path, store.MODEL.replace("status <> 9", "gone <> 9"))
    with pytest.raises(SetupError) as real:
        service.knowledge_base.import_files([model])
    with pytest.raises(SetupError) as dry:
        report(service.settings, model)
    assert str(dry.value) == str(real.value)


def test_a_value_over_the_scan_limit_says_so(own_store, tmp_path, monkeypatch):
    service = own_store()
    service.build()
    monkeypatch.setattr("data.engines.sqlite.SqliteEngine.estimate", lambda *_: 10**15)
    values = read_values(report(service.settings, store.write(tmp_path, LOOSER_FILTER)))
    assert "no value (The query would read more than" in values["revenue (through a part that it rests on)"][0]


def test_values_are_read_under_the_terminals_policy(own_store, tmp_path):
    policies = {"narrow": {"ways": ["terminal"], "hidden_columns": ["sales.cents"]}}
    service = own_store(policies=policies)
    values = read_values(report(service.settings, store.write(tmp_path, LOOSER_FILTER)))
    assert values["revenue (through a part that it rests on)"][0].startswith("all time: no value (")
    assert values["sale_count (through a part that it rests on)"][0] == "all time: 5 → 5 (the same)"


def test_an_instruction_is_named_with_its_channel(own_store):
    team = own_store().team_db
    before = read_contents(team)
    team.write("INSERT INTO instructions (source, text, channel) SELECT id, 'Use the marts.', 'C1' FROM sources")
    [change] = list_changes(before, read_contents(team))
    assert change == Change("added", "instruction", "“Use the marts.” in the channel C1")
