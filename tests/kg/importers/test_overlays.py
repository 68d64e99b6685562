"""A team's YAML on top of what dbt defines."""

import pytest

OVERLAY = """entities:
  - name: visits
    synonyms: [trip]
    attributes: [{name: kind, synonyms: [tier]}, {name: size, sql: spend > 5}]
metrics:
  - {name: spend, synonyms: [outlay], unit: EUR}
"""


@pytest.mark.parametrize("names", [("target", "overlay.yml"), ("overlay.yml", "target")])
def test_a_part_extends_its_namesake_and_follows_dbt(team, names):
    team.write_dbt()
    team.write("overlay.yml", OVERLAY)
    team.load(*names)
    assert (team.ask("outlay where tier is free"), team.find_metric("spend").unit) == (10, "EUR")
    [visits] = team.sources.load_model_spec().entities
    assert (visits.synonyms, visits.attributes[-1].name) == (["visit", "trip"], "size")
    team.load(team.write_dbt(expr="spend * 2"))
    assert team.ask("outlay") == 222


@pytest.mark.parametrize(
    ("definition", "value"),
    [
        ("entity: visits, sql: COUNT(*)", 3),
        ("entity: visits, sql: SUM(spend)", 111),
        ("formula: spend * 3", 333),
        ("sql: COUNT(*)", 2),
        ("where: []", 111),
    ],
)
def test_a_whole_form_replaces_the_definition_and_one_field_amends_it(team, definition, value):
    team.load(team.write_dbt(), team.write("overlay.yml", f"metrics: [{{name: paid_spend, {definition}}}]"))
    assert team.ask("paid spend") == value


def test_a_change_to_an_overridden_field_is_reported(team):
    team.load(team.write_dbt(), team.write("overlay.yml", "metrics: [{name: spend, sql: MAX(spend)}]"))
    said = team.load(team.write_dbt(expr="spend * 2"))
    assert "overlay.yml:1: metric `spend`: the imported `sql` changed from “SUM(spend)” to “SUM(spend * 2)”" in said
    assert team.ask("spend") == 100


@pytest.mark.parametrize("order", [("target", "copy.yml"), ("copy.yml", "target")])
def test_a_whole_copy_keeps_only_what_differs(team, order):
    team.write_dbt()
    text = "entities: [{name: visits, table: main.visits}]\n"
    team.write("copy.yml", text + "metrics: [{name: spend, entity: visits, sql: SUM(spend), synonyms: outlay}]")
    for name in order:
        team.load(name)
    team.load(team.write_dbt(expr="spend * 2"))
    assert team.load("copy.yml").startswith("copy.yml: unchanged")
    assert team.ask("outlay") == 222
    assert "now stands alone" in team.load(team.write_dbt(names=["other", "paid_spend"]))
    assert team.ask("outlay") == 111


def test_an_overlay_without_its_base_says_so(team):
    cause = "metric `spend`: The metric that this would extend is gone or was never imported"
    assert cause in team.load(team.write("overlay.yml", OVERLAY), status=2)
    team.load(team.write_dbt(), "overlay.yml")
    assert cause in team.load(team.write_dbt(names=["other", "paid_spend"]), "overlay.yml")
    assert cause in team.run("build").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("metrics: [{name: spend, unit: USD}]", "`unit` is set differently at overlay.yml:6"),
        ("metrics: [{name: spend, sql: SUM(nope)}]", "other.yml:1: metric `spend`"),
        ("metrics: [{name: spend, numerator: paid_spend}]", "does not fit"),
        ("metrics: [{name: spend, unt: USD}]", "unt: Extra"),
    ],
)
def test_a_bad_overlay_changes_nothing(team, text, cause):
    team.load(team.write_dbt(), team.write("overlay.yml", OVERLAY))
    times = team.list_times()
    assert cause in team.load(team.write("other.yml", text), status=2)
    assert team.list_times() == times


def test_an_overlay_finds_a_base_that_no_build_has_read_yet(team):
    team.move_to("home", team.write_dbt())
    team.load(team.write("overlay.yml", OVERLAY))
    assert team.ask("outlay") == 111
