"""Which stored source a file is, mirrored folders, removal, and the times that an import keeps."""

import json
import shutil

import pytest

from data.errors import SetupError
from kg.semantic.spec import Metric, ModelSpec
from kg.store.queries import PastQuery
from kg.store.team_db import timestamp_now
from tests.release.driver import Team as ReleasedTeam

MEMBERS = """entities: [{name: members, table: members, key: id}]
metrics:
  - {name: credit, entity: members, sql: SUM(credit)}
"""
DOUBLED = MEMBERS.replace("SUM(credit)", "SUM(credit * 2)")
JARGON = "term,meaning\nwhale,a big spender\n"
VERIFIED = "verified_queries:\n  - {question: 'lucky {number}', sql: SELECT 7, verified_by: ana}\n"


@pytest.mark.parametrize(("first", "second"), [("", ""), ("shop", "shop"), ("", "shop"), ("shop", "")])
def test_a_dbt_artifact_from_another_folder_replaces_the_old_one(team, first, second):
    team.load(team.write_dbt("old", project=first) / "semantic_manifest.json")
    team.load(team.write_dbt("new", "spend * 2", project=second) / "semantic_manifest.json")
    assert (team.ask("spend"), len(team.list_times())) == (222, 1)


@pytest.mark.parametrize(("name", "status"), [("members", 0), ("visits", 2)])
def test_two_dbt_projects_coexist_unless_they_clash(team, name, status):
    team.load(team.write_dbt(project="shop"))
    model = {"name": name, "node_relation": {"schema_name": "main", "alias": "members"}, "entities": []}
    model |= {"dimensions": [], "measures": [{"name": "credit", "agg": "sum"}]}
    metric = {"name": "credit", "type": "simple", "type_params": {"measure": {"name": "credit"}}}
    team.load(
        team.write("crm/semantic_manifest.json", json.dumps({"semantic_models": [model], "metrics": [metric]})),
        status=status,
    )
    assert (team.ask("spend"), "credit" in [m.name for m in team.sources.load_model_spec().metrics]) == (
        111,
        not status,
    )


def test_an_artifact_that_each_build_reads_is_not_replaced_from_elsewhere(team):
    team.move_to("home", team.write_dbt(project="shop"))
    assert team.ask("spend") == 111
    team.load(team.write_dbt("same", project="shop"))
    assert "ASKWELL_SOURCES" in team.load(team.write_dbt("new", "spend * 2", project="shop"), status=2)


@pytest.mark.parametrize(("name", "is_kept"), [("a/new.yml", False), ("b/model.yml", False), ("b/model.yml", True)])
def test_a_renamed_moved_or_checked_out_file_replaces_itself(team, name, is_kept):
    team.load(old := team.write("a/model.yml", MEMBERS))
    if not is_kept:
        old.unlink()
    team.load(team.write(name, DOUBLED))
    assert (team.ask("credit"), list(team.list_times())) == (24, [name[2:]])


def test_another_file_that_disagrees_is_rejected(team):
    team.load(team.write("model.yml", MEMBERS))
    assert "sources --remove" in team.load(team.write("other.yml", DOUBLED), status=2)
    assert (team.ask("credit"), list(team.list_times())) == (12, ["model.yml"])


def test_namesakes_with_their_own_contents_coexist(team):
    team.load(team.write("a/model.yml", MEMBERS), team.write("a/terms.csv", JARGON))
    team.load(team.write("b/model.yml", MEMBERS.replace("name: credit", "name: owed")))
    team.load(team.write("b/terms.csv", "term,meaning\nminnow,a small spender\n"))
    assert list(team.list_times()) == ["b/model.yml", "b/terms.csv", "model.yml", "terms.csv"]


@pytest.mark.parametrize("is_configured", [False, True])
def test_a_folder_is_mirrored_and_removes_only_what_it_supplied(team, is_configured):
    team.load(team.write("alone.csv", "term,meaning\nminnow,a small spender\n"))
    team.write("kb/models/members.yml", MEMBERS)
    terms = team.write("kb/terms.csv", JARGON)
    others = {
        "README.md": "Hi",
        "dbt_project.yml": "name: x\nmodels: {}",
        "run_results.json": "{}",
        "s.csv": "a,b\n1,2",
    }
    for name, text in {**others, ".git/x.yml": "metrics: 1"}.items():
        team.write(f"kb/{name}", text)
    team.move_to("home", *["kb"] * is_configured)
    refresh = (lambda: team.run("build").output) if is_configured else (lambda: team.load("kb"))
    assert f"not imported: {', '.join(others)}\n" in refresh()
    terms.unlink()
    assert "terms.csv: removed (jargon: 1)" in refresh()
    assert list(team.list_times()) == ["alone.csv", "models/members.yml"]


def test_a_file_that_breaks_in_its_folder_stops_the_import(team):
    team.write("kb/members.yml", MEMBERS)
    team.load("kb")
    team.write("kb/members.yml", "metrcs: []")
    team.load("kb", status=2)
    assert team.ask("credit") == 12


def test_another_checkout_of_a_folder_is_the_same_folder(team):
    team.write("kb/members.yml", MEMBERS)
    team.write("kb/terms.csv", JARGON)
    team.load("kb")
    times = team.list_times()
    shutil.copytree(team.folder / "kb", team.folder / "ci")
    team.load("ci")
    assert team.list_times() == times
    team.write("pr/members.yml", DOUBLED)
    team.load("pr")
    assert (team.ask("credit"), list(team.list_times())) == (24, ["members.yml"])


def test_a_file_that_moves_to_another_folder_takes_nothing_with_it(team):
    moved = team.write("a/members.yml", MEMBERS)
    team.write("a/terms.csv", JARGON)
    team.load("a")
    moved.unlink()
    team.write("b/members.yml", MEMBERS)
    team.load("b")
    team.load("a")
    assert list(team.list_times()) == ["members.yml", "terms.csv"]


def test_removal_says_what_goes_and_rebuilds(team):
    team.load(team.write("model.yml", MEMBERS), team.write("more.yml", "metrics: [{name: twice, formula: 2 * credit}]"))
    assert team.ask("twice") == 24
    said = team.run("sources", "--remove", "model.yml").stdout
    assert "No longer in the model: metric `credit`" in said
    assert "Withdrawn: more.yml:1: metric `twice`" in said
    assert team.ask("twice") is None
    assert team.run("sources", "--remove", "model.yml").exit_code == 2


def test_only_a_real_change_moves_a_time(team):
    team.load(team.write_dbt(project="shop"), team.write("model.yml", MEMBERS))
    times, model_time = team.list_times(), team.sources.last_model_import_time()
    team.load(team.write_dbt("again", project="shop"), team.write("model.yml", f"# A comment.\n{MEMBERS}"))
    assert team.list_times() == times
    team.load(team.write("model.yml", MEMBERS + VERIFIED), team.write("copy.yml", MEMBERS))
    team.run("sources", "--remove", "model.yml")
    assert team.sources.last_model_import_time() == model_time
    team.load(team.write("copy.yml", DOUBLED))
    assert team.sources.last_model_import_time() > model_time


def test_no_import_revives_a_verified_query_that_was_taken_back(team):
    team.load(team.write("a.yml", VERIFIED))
    team.sources.queries.add_verified(PastQuery("", "lucky {number}", time=timestamp_now(), verified_by="bo"))
    team.load(team.write("a.yml", MEMBERS + VERIFIED))
    team.load(team.write("a.yml", MEMBERS), team.write("b.yml", VERIFIED))
    assert team.sources.queries.list_verified() == []
    team.load(team.write("b.yml", VERIFIED.replace("7", "8")))
    assert [(query.question, query.sql) for query in team.sources.queries.list_verified()] == [
        ("lucky {number}", "SELECT 8")
    ]


def test_the_released_versions_sources_are_recognized_anywhere(tmp_path):
    team = ReleasedTeam(tmp_path)
    team.restore()
    sources = team.json("sources")
    shutil.copytree(tmp_path / "imports", tmp_path / "checkout")
    assert team.run("import", tmp_path / "checkout").exit_code == 0
    assert team.json("sources") == sources


def test_instructions_are_stored_with_their_channels(team):
    text = "instructions:\n  - Use the marts.\n  - {text: Answer in German., channel: '#de'}\n"
    assert "reach only the language model" in team.load(team.write("model.yml", text))
    assert team.sources.load_rows("model.yml")["instructions"] == [
        {"text": "Use the marts.", "channel": ""},
        {"text": "Answer in German.", "channel": "de"},
    ]


def test_a_saved_metric_travels_and_yields_to_a_file(team):
    team.load(team.write("model.yml", MEMBERS))
    knowledge = team.open().knowledge_base
    for name, sql in [("credit", "MAX(credit)"), ("top", "MAX(nope)")]:
        with pytest.raises(SetupError, match=f"metric `{name}`"):
            knowledge.add_to_model(ModelSpec(metrics=[Metric(name=name, entity="members", sql=sql)]), "Ana")
    knowledge.add_to_model(ModelSpec(metrics=[Metric(name="peak", entity="members", sql="MAX(credit)")]), "Ana")
    exported = team.write("export.yml", team.export())
    team.move_to("new")
    team.load(exported)
    assert (team.ask("peak"), team.find_metric("peak").source_file) == (7, "saved in Slack by Ana")
    team.load(team.write("more.yml", "metrics: [{name: peak, entity: members, sql: MAX(id)}]"))
    assert team.ask("peak") == 2


def test_an_empty_catalog_is_known_once_it_names_its_project(team):
    node = {"metadata": {"schema": "main", "name": "visits"}, "columns": {}}
    for folder, nodes in [("old", {}), ("new", {"model.shop.visits": node})]:
        catalog = {"metadata": {"dbt_schema_version": "/catalog/v1"}, "nodes": nodes}
        team.load(team.write(f"{folder}/catalog.json", json.dumps(catalog)))
    assert list(team.list_times()) == ["shop/catalog.json"]
