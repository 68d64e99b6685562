"""Files that are too large or too deep, and YAML that would lose its spelling."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.app.service import Service
from bot.app.settings import Settings
from data.errors import SetupError
from kg.importers.files.reader import MAX_CELL_LENGTH, MAX_JSON_DEPTH, parse_json
from kg.importers.files.yaml_reader import MAX_YAML_BYTES
from kg.importers.model_yaml import read_model, write_model
from kg.store.sources import Source, SourceStore


def nest_aliases(item):
    levels = [f"a{level}: &a{level} {item.replace('X', ', '.join([f'*a{level - 1}'] * 9))}" for level in range(1, 12)]
    return "\n".join(["a0: &a0 {name: x}", *levels, "metrics: [*a11]"])


HUGE_CELL = "x" * (MAX_CELL_LENGTH + 1)
REFUSED = {
    "flow.yml": ("metrics: " + "[" * 5000 + "]" * 5000, "more than 50 levels"),
    "block.yml": ("".join(f"{' ' * depth}a:\n" for depth in range(60)), "more than 50 levels"),
    "aliases.yml": (nest_aliases("[X]"), "its aliases repeat"),
    "merges.yml": (nest_aliases("{<<: [X]}"), "its aliases repeat"),
    "circle.yml": ("metrics: &a [*a]", "more than 50 levels"),
    "large.yml": ("#" * (MAX_YAML_BYTES + 1), "over 3 MB"),
    "deep.json": ("[" * 100_000, "more than 200 levels"),
    "deep.jsonl": ('{"sql": "a"}\n{"sql": ' + "[" * 100_000, "line 2 .* more than 200 levels"),
    "cell.csv": (f'sql,user\na,b\n"{HUGE_CELL}",b\n', "line 3 has a value of over 2,000,000"),
    "heading.csv": (HUGE_CELL, "line 1 has a value of over"),
    "cell.jsonl": (json.dumps({"sql": HUGE_CELL}), "line 1 has a value of over"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_over_a_limit_is_refused_with_that_limit(service, tmp_path, name):
    text, cause = REFUSED[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(SetupError, match=cause):
        service.knowledge_base.import_files([tmp_path / name])


def test_json_may_be_as_deep_as_its_limit_says():
    text = "[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH
    assert parse_json(text) == json.loads(text)


def test_the_size_of_a_file_is_a_setting(shop_settings, jsonl):
    log = jsonl("log", *[{"sql": "SELECT 1"}] * 100)
    with pytest.raises(SetupError, match=r"over 0\.001 MB.*ASKWELL_IMPORT_LIMIT_MB"):
        Service(Settings(import_limit_mb=0.001)).knowledge_base.import_files([log])
    with pytest.raises(SetupError, match="ASKWELL_IMPORT_LIMIT_MB"):
        Service(Settings(import_limit_mb=0.001, sources=[log])).knowledge_base.build()
    assert Service(Settings()).knowledge_base.import_files([log]) == ["log.jsonl: queries: 100"]


def test_a_long_term_that_is_stored_still_loads_and_moves(shop_settings, askwell, jsonl, tmp_path, monkeypatch):
    row = {"term": "t" * 200, "meaning": "m" * 3000}
    path = jsonl("terms", row)
    knowledge = Service(Settings(sources=[path])).knowledge_base
    SourceStore(knowledge.team_store).replace([Source(path, {"jargon": [row]}, name=path.name, kind="jargon")])
    knowledge.build()
    (tmp_path / "export.yml").write_text(askwell("export").stdout)
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "new"))
    assert askwell("import", tmp_path / "export.yml").exit_code == 0
    assert row["meaning"] in askwell("define", row["term"]).stdout


def test_ordinary_anchors_and_merges_are_read():
    text = "metrics:\n- &a {name: a, entity: e, sql: SUM(x), filters: &f [real]}\n- {<<: *a, name: b, synonyms: *f}"
    model = read_model(text, "m.yml")
    assert model.errors == []
    assert [(metric.name, metric.sql, metric.synonyms) for metric in model.spec.metrics] == [
        ("a", "SUM(x)", []),
        ("b", "SUM(x)", ["real"]),
    ]


def read_values(values):
    model = read_model(f"entities: [{{name: a, table: a, attributes: [{{name: b, values: {values}}}]}}]", "m.yml")
    assert model.errors == []
    assert read_model(write_model(model.spec), "m.yml").spec.entities[0].attributes[0].values == (
        model.spec.entities[0].attributes[0].values
    )
    return model.spec.entities[0].attributes[0].values


def test_a_code_stays_text_and_a_number_stays_a_number():
    assert read_values("{007: bond, 7: [010], 1.10: a, 1.1: b, false: c, 2024-13-01: d}") == {
        "007": ["bond"],
        7: ["010"],
        "1.10": ["a"],
        1.1: ["b"],
        False: ["c"],
        "2024-13-01": ["d"],
    }


@given(st.from_regex(r"[+-]?[0-9][0-9_.exobE]{0,5}", fullmatch=True))
def test_any_key_that_looks_like_a_number_keeps_its_spelling(key):
    assert [str(value) for value in read_values(f"{{{key}: a}}")] == [key]


@pytest.mark.parametrize(("mark", "count"), [("drafted: true", 0), ("Drafted: yes", 0), ("drafted: no", 1)])
def test_a_draft_mark_is_read_as_yes_or_no(mark, count):
    model = read_model(f"entities: [{{name: a, table: a, {mark}}}]", "m.yml")
    assert (len(model.spec.entities), model.errors) == (count, [])


def test_a_placeholder_does_not_verify_a_query_in_a_model():
    model = read_model("verified_queries: [{question: a, sql: SELECT 1, verified_by: TODO}]", "m.yml")
    assert model.verified_queries == []
    assert "“TODO” names nobody" in model.errors[0]
