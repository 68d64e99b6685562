"""Export format 2: its YAML, its stability, its edits, and its life inside an imported folder."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kg.importers.files.yaml_subset import _SubsetReader, read_document
from kg.importers.files.yaml_writer import MAX_CODE_WIDTH, write_yaml
from kg.store.queries import PastQuery
from kg.store.team_db import timestamp_now
from tests.kg.importers.test_sources import DOUBLED, JARGON, MEMBERS, VERIFIED

PIECES = st.sampled_from([*"ab \n\n\t:#-\"'\\,[|>é\r\x85\u2028\xa0🙂1", "no", "word " * 30, "x" * 130, ": ", "---"])
TEXTS = st.lists(PIECES, max_size=8).map("".join)
SCALARS = TEXTS | st.integers() | st.booleans() | st.none() | st.just(1.5)
KEYS = st.sampled_from(["sql", "a b", "9", 9, "no", "x: y"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


@given(VALUES)
@example(" \n")
def test_both_readers_get_back_what_was_written(value):
    document = {"rows": value, "last": value}
    text = "".join(write_yaml(document))
    assert YAML(typ="safe", pure=True).load(text) == _SubsetReader(text).read() == document
    assert "\\" in text or max(map(len, text.split("\n"))) <= MAX_CODE_WIDTH


@pytest.mark.parametrize("text", ["a:\n- b: 'c'  # d\n", "a: [{b: c}]", "a:\n    -   b: >-\n            c\n"])
def test_yaml_in_another_style_is_read_too(text):
    assert read_document(text) == {"a": [{"b": "c"}]}


@pytest.fixture
def taught(team):
    team.write("kb/members.yml", MEMBERS + VERIFIED + "instructions: [Be brief.]")
    team.write("kb/overlay.yml", "metrics: [{name: spend, synonyms: [outlay]}]")
    team.write("kb/terms.csv", JARGON)
    team.load(team.write_dbt(project="shop"), "kb")
    team.run("define", "minnow", "a small spender")
    request = '{"metrics":["spend"]}'
    correction = PastQuery(
        "SELECT\n  1", "one", "bo", timestamp_now(), "Ana", request, (), ("uno",), request, "ab", (("a", "b"),)
    )
    team.sources.queries.add_verified(correction)
    team.sources.queries.add_verified(PastQuery("", "lucky {number}", time=timestamp_now(), verified_by="Ana"))
    instruction = {"text": "Hi.", "channel": "C1", "author": "Ana", "time": timestamp_now()}
    team.open().team_db.insert("chat_instructions", instruction)
    return team


def test_an_export_is_plain_yaml_that_never_varies(taught):
    text, history = taught.export(), taught.sources.queries.list_history()
    assert list(YAML(typ="safe").load_all(text))[1]["verified"][0]["request"] == {"metrics": ["spend"]}
    assert str(taught.folder) not in text
    taught.run("build", "--full")
    taught.load(taught.write_dbt("again", project="shop"), "kb", taught.write("export.yml", text))
    assert taught.export() == text
    taught.move_to("new")
    taught.load("export.yml")
    assert (taught.export(), taught.sources.queries.list_history()) == (text, history)
    taught.load("target", "kb")
    assert taught.export() == text


@pytest.mark.parametrize("home", ["home", "new"])
def test_an_edited_export_keeps_only_its_edits(taught, home):
    text = taught.export().replace("[outlay]", "[outlay, cost]", 1).replace("SUM(credit)", "MAX(credit)", 1)
    taught.move_to(home)
    taught.load(taught.write("export.yml", text))
    assert (taught.ask("cost"), taught.ask("credit")) == (111, 7)
    taught.load(taught.write_dbt(expr="spend * 2", project="shop"))
    taught.load("export.yml")
    assert taught.ask("cost") == 222
    again = taught.export()
    taught.load(taught.write("export.yml", again))
    assert taught.export() == again
    taught.load(taught.write("export.yml", again.replace("MAX(credit)", "SUM(credit)", 1)))
    assert (taught.ask("cost"), taught.ask("credit")) == (222, 12)


def test_an_old_edited_export_meets_a_newer_dbt_in_an_empty_home(taught):
    taught.write("export.yml", taught.export().replace("[outlay]", "[outlay, cost]", 1))
    taught.move_to("new")
    taught.load("export.yml", taught.write_dbt(expr="spend * 2", project="shop"))
    assert taught.ask("cost") == 222


def test_a_replacement_throughout_the_file_is_an_edit(taught):
    taught.load(taught.write("export.yml", taught.export().replace("SUM(spend)", "MAX(spend)")))
    assert taught.ask("spend") == 100


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("a big spender", "a whale", "record of terms.csv was edited"),
        ("a small spender", "a fish", "askwell define"),
        ("... # end\n", "... # end\nmetrics: []", "after this export's last line"),
        ('time: "', 'time: "at ', "has changed since it was exported"),
        ("kind: jargon", "kind: [", "has changed since it was exported"),
    ],
)
def test_an_edit_that_would_be_ignored_is_rejected(taught, old, new, cause):
    assert cause in taught.load(taught.write("export.yml", taught.export().replace(old, new)), status=2)


@pytest.mark.parametrize("home", ["home", "new"])
@pytest.mark.parametrize("is_configured", [False, True])
def test_an_export_in_a_folder_yields_to_the_files_beside_it(taught, home, is_configured):
    taught.write("kb/export.yml", taught.export())
    taught.write("kb/members.yml", DOUBLED + VERIFIED)
    (taught.folder / "kb/terms.csv").unlink()
    taught.move_to(home, *["kb"] * is_configured)
    for _ in range(2):
        assert taught.run(*(["build"] if is_configured else ["import", taught.folder / "kb"])).exit_code == 0
        assert (taught.ask("credit"), taught.ask("outlay")) == (24, 111)
        assert [name for name in taught.list_times() if "shop" not in name] == ["members.yml", "overlay.yml"]
        assert [query.question for query in taught.sources.queries.list_verified()] == ["one"]


def test_only_an_export_named_by_hand_brings_back_what_was_removed(taught):
    exported = taught.write("kb/export.yml", taught.export())
    taught.open().team_db.write("DELETE FROM chat_instructions")
    taught.run("sources", "--remove", "shop/manifest.json")
    taught.load("kb")
    assert ("chat_instructions" in taught.export(), "shop/manifest.json" in taught.list_times()) == (False, False)
    taught.load(exported)
    assert ("chat_instructions" in taught.export(), "shop/manifest.json" in taught.list_times()) == (True, True)


def test_format_2_with_json_rows_still_imports(team):
    row = {
        "sql": "SELECT 7",
        "question": "lucky",
        "user": "",
        "time": timestamp_now(),
        "verified_by": "Ana",
        "request": "",
    }
    line = json.dumps(["verified", row | {"sections": '[{"sql":"SELECT 7"}]'}])
    team.load(team.write("export.yml", f"{{}}\n--- # taught, format 2, model 0a. Leave it.\n- {line}\n... # end\n"))
    assert team.ask("lucky") == 7
