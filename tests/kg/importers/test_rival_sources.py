"""Files that speak of the same things: namesakes, checkouts, stale exports, and edited copies of one export."""

import json

import pytest

from tests.kg.importers.test_ossie import make_dataset, make_part
from tests.kg.importers.test_sources import JARGON, MEMBERS

FILTERED = "metrics: [{name: credit, where: id > 1}]"
WORDED = "metrics: [{name: credit, synonyms: [funds]}]"
BOTH = MEMBERS + "  - {name: peak, entity: members, sql: MAX(credit)}\n"


def make_checkout(team, name, remote):
    team.write(f"{name}/.git/config", f'[remote "origin"]\n\turl = {remote}\n')


@pytest.mark.parametrize("has_git", [False, True])
def test_namesakes_that_extend_one_metric_both_stay(team, has_git):
    team.load(team.write("model.yml", MEMBERS))
    for name, text in {"finance": FILTERED, "marketing": WORDED}.items():
        team.write(f"{name}/overlay.yml", text)
        if has_git:
            make_checkout(team, name, f"git@example.com:acme/{name}.git")
        team.load(name)
    assert team.ask("funds") == 7
    exported = team.write("export.yml", team.export())
    team.move_to("new")
    team.load(exported)
    team.load("marketing")
    assert team.ask("funds") == 7


@pytest.mark.parametrize("folder", ["", "kb/"])
def test_a_second_checkout_replaces_the_first(team, folder):
    team.load(team.write("model.yml", MEMBERS))
    for name, text in {"one": FILTERED, "two": WORDED}.items():
        team.write(f"{name}/{folder}overlay.yml", text)
        if not folder:
            make_checkout(team, name, f"https://{name}.example.com/acme/data")
        team.load(name)
    assert (team.ask("funds"), len(team.list_times())) == (12, 2)


def test_a_namesake_that_repeats_one_term_replaces_nothing(team):
    team.load(team.write("finance/terms.csv", JARGON + "minnow,a small spender\n"))
    team.load(team.write("marketing/terms.csv", JARGON))
    assert len(team.list_times()) == 2


def test_an_export_does_not_bring_back_a_file_that_left_its_folder(team):
    overlay = team.write("repo/kb/overlay.yml", FILTERED)
    team.load(team.write("model.yml", MEMBERS), "repo/kb")
    team.run("define", "minnow", "a small spender")
    exported = team.write("repo/export.yml", team.export())
    overlay.unlink()
    team.load("repo/kb")
    assert "overlay.yml is not restored" in team.load(exported)
    assert team.ask("credit") == 12
    team.move_to("new")
    said = team.load("repo")
    for line in ["overlay.yml is not restored", "restored model.yml (", "restored definitions: “minnow”"]:
        assert line in said
    assert team.ask("credit") == 12
    assert "restored overlay.yml (overlays: 1)" in team.load(exported)


def test_edited_copies_of_an_export_add_up(team):
    team.load(team.write("model.yml", BOTH))
    text = team.export()

    def edit(name, old, new):
        return team.load(team.write(name, text.replace(old, new, 1)))

    edit("x.yml", "SUM(credit)", "SUM(credit * 2)")
    for _ in range(2):
        assert "drops" not in edit("y.yml", "MAX(credit)", "MIN(credit)")
    edit("z.yml", "SUM(credit)", "SUM(credit)\n    synonyms: [funds]")
    assert (team.ask("funds"), team.ask("peak")) == (24, 5)
    assert "drops the earlier edit at y.yml" in edit("w.yml", "MAX(credit)", "MAX(id)")
    assert "`sql` of metric `credit`" in team.load(team.write("x.yml", text))
    assert (team.ask("funds"), team.ask("peak")) == (12, 2)


def test_an_edit_that_a_copy_merely_carries_does_not_undo_a_later_one(team):
    team.load(team.write("model.yml", BOTH))
    team.load(team.write("x.yml", team.export().replace("SUM(credit)", "SUM(credit * 2)", 1)))
    text = team.export()
    team.load(team.write("x.yml", text.replace("credit * 2", "credit * 3", 1)))
    team.load(team.write("y.yml", text.replace("MAX(credit)", "MIN(credit)", 1)))
    assert (team.ask("credit"), team.ask("peak")) == (36, 5)


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_what_is_withdrawn_is_said_once(team, options):
    team.load(team.write_dbt(), team.write("overlay.yml", "metrics: [{name: paid_spend, unit: USD}]"))
    team.run("build")
    assert team.run("import", *options, team.write_dbt(names=["spend"])).stdout.count("Withdrawn:") == 1


def write_ossie(team, name, table, metric):
    dataset = make_dataset("people") | {"source": f"main.{table}", "primary_key": []}
    model = {"name": name, "datasets": [dataset], "metrics": [make_part(metric, "COUNT(people.*)")]}
    return team.write(f"{name}.json", json.dumps({"semantic_model": [model]}))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_written", [False, True])
def test_one_name_for_two_tables_is_rejected(team, is_written, order):
    text = "entities: [{name: people, table: visits}]\nmetrics: [{name: beta, entity: people, sql: COUNT(*)}]"
    other = team.write("other.yml", text) if is_written else write_ossie(team, "other", "visits", "beta")
    ossie = write_ossie(team, "shop", "members", "alpha")
    first, second = [ossie, other][::order]
    team.load(first)
    assert "Rename one of them" in team.load(second, status=2)
    team.move_to("configured", ossie, other)
    assert (team.ask("alpha"), team.ask("beta")) == (2, None)
