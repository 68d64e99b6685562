"""“How are we doing?” on a shop that takes 10 a day in the north, and in the south 20, or 30 from March 2024."""

import csv
import io
from datetime import date, timedelta

import pytest

from bot.app.settings import Settings
from tests.fakes.chat import Team
from tests.fixtures import shop, store
from tests.fixtures.teaching import set_day

MODEL = """
entities:
  - {name: sales, table: sales, key: id, time: day, attributes: [{name: day, type: time}, {name: area}]}
  - {name: stock, table: stock, time: day, attributes: [{name: day, type: time}]}
  - {name: calls, table: calls, time: day, attributes: [{name: day, type: time}]}
  - {name: shops, table: shops}
metrics:
  - {name: revenue, entity: sales, sql: SUM(amount), where: amount > 0, unit: EUR, featured: true}
  - {name: south revenue, entity: sales, sql: SUM(amount), where: area = 'South'}
  - {name: south share, numerator: south revenue, denominator: revenue, unit: share, featured: true}
  - {name: units held, entity: stock, sql: SUM(units), snapshot: last, featured: true}
  - {name: call count, entity: calls, sql: COUNT(*), featured: true}
  - {name: shop count, entity: shops, sql: COUNT(*), featured: true}
"""


def list_days(first, last):
    return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]


def make_script():
    days = list_days(date(2023, 1, 1), date(2024, 3, 14))
    sales = [(day, "North", 10) for day in days] + [
        (day, "South", 30 if day >= date(2024, 3, 1) else 20) for day in days
    ]
    return f"""
        CREATE TABLE sales (id INTEGER PRIMARY KEY, day DATE, area TEXT, amount INTEGER);
        CREATE TABLE stock (day DATE, units INTEGER);
        CREATE TABLE calls (day DATE);
        CREATE TABLE shops (name TEXT);
        INSERT INTO sales VALUES {", ".join(f"({n}, '{d}', '{area}', {x})" for n, (d, area, x) in enumerate(sales))};
        INSERT INTO stock VALUES {", ".join(f"('{day}', {1000 + n})" for n, day in enumerate(days))};
        INSERT INTO calls VALUES {", ".join(f"('{day}')" for day in list_days(date(2023, 12, 1), date(2024, 3, 12)))};
        INSERT INTO shops VALUES ('a'), ('b');
    """


@pytest.fixture
def team(tmp_path, monkeypatch):
    set_day(monkeypatch, 3, 15)
    monkeypatch.setenv("ASKWELL_WAREHOUSE", shop.create(tmp_path, script=make_script()))
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
    team = Team(Settings(workers=1, stewards=["U0"]), monkeypatch)
    team.service.knowledge_base.import_files([store.write(tmp_path, MODEL)])
    yield team
    team.close()


def read_rows(shown):
    result = shown.answer.result
    return {row[0]: dict(zip(result.columns, row, strict=True)) for row in result.rows}


def read_figures(shown):
    return {name: [row["figure"], row["previous"], row["last_year"]] for name, row in read_rows(shown).items()}


def test_each_kind_of_metric_is_compared_like_for_like(team):
    shown = team.ask("How are we doing?")
    answer = shown.answer
    assert read_figures(shown) == {
        "Revenue": [560, 420, 420],
        "South share": pytest.approx([0.75, 2 / 3, 2 / 3]),
        "Units held": [1438, 1409, 1072],
        "Call count": [12, None, None],
        "Shop count": [2, None, None],
    }
    assert answer.summary == (
        "Key metrics, 1 to 14 Mar 2024, against 1 to 14 Feb 2024 (whole days only). "
        "Revenue moved most: up 33.3%, to €560.00. By area, South contributed most: +€140.00 of +€140.00."
    )
    assert ["South share", "75.0%", "66.7%", "+8.3 points", "66.7%", "+8.3 points"] in answer.query.display.rows
    assert "Call count: `calls` has no rows after 12 Mar 2024." in answer.issues[0].message
    assert (answer.trust, len(answer.sections), answer.sections[0].chart) == ("governed", 1, None)
    rows = team.service.open_view().run(answer.sql).rows
    assert {name: figures for name, *figures in rows} == read_figures(shown)
    assert team.press(shown, "Why did Revenue change?").answer.query.is_change_analysis


def test_periods_filters_and_other_words(team):
    week = read_rows(team.ask("weekly digest"))
    assert [week["Revenue"][key] for key in ("period", "previous_period", "last_year_period")] == [
        "2024-03-04 to 2024-03-10",
        "2024-02-26 to 2024-03-03",
        "2023-03-06 to 2023-03-12",
    ]
    assert (week["Call count"]["previous"], week["Call count"]["last_year"]) == (7, None)
    north = team.ask("how did we do in North in February?")
    assert read_figures(north)["Revenue"] == [290, 310, 280]
    assert "could not apply that filter" in north.answer.issues[0].message
    assert read_rows(team.ask("key metrics for yesterday"))["Revenue"]["previous_period"] == "2024-03-07"
    for text in ("how's it going?", "how are we doing by area", "how did we do that", "kpis in Atlantis"):
        assert not team.ask(text).answer.overview_day, text
    for text in ("how did we do in 2030", "how did we do before 2024", "how did we do in 2019"):
        assert team.ask(text).answer.status == "declined", text


def test_data_that_stops_is_never_a_fall(team, monkeypatch):
    for day in (20, 29):
        set_day(monkeypatch, 3, day)
        late = team.ask("how's the business this month")
        assert read_figures(late)["Revenue"] == [560, 420, 420]
        assert "has no rows after 14 Mar 2024" in late.answer.summary
    set_day(monkeypatch, 6, 5)
    assert read_figures(team.ask("give me the key metrics"))["Revenue"] == [560, 420, 420]
    ended = team.ask("how did we do last week")
    assert (ended.answer.status, ended.answer.result) == ("declined", None)
    assert read_figures(team.press(ended, "Key metrics for March 2024"))["Revenue"] == [560, 420, 420]


def test_a_correction_is_used_and_not_compared_with_a_figure_that_lacks_it(team):
    form = team.press(team.ask("revenue in February 2024"), "Verify", "Dana")
    team.submit(form, "Dana", sql=form.inputs["sql"].replace("> 0", "> 10"))
    shown = team.ask("how did we do last month")
    revenue = read_rows(shown)["Revenue"]
    assert (revenue["figure"], revenue["previous"], revenue["change"]) == (580, 930, None)
    assert any(issue.message.startswith("Revenue, Jan 2024: Dana corrected") for issue in shown.answer.issues)


def test_a_schedule_is_worked_out_anew_and_a_file_keeps_its_days(key, team, tmp_path, monkeypatch, api):
    set_day(monkeypatch, 3, 8)
    shown = team.ask("how did we do last week?", after=team.ask("revenue yesterday"))
    assert read_figures(shown)["Revenue"][0] == 240
    assert "I will post" in team.ask("send this every Monday at 9", after=shown).text
    set_day(monkeypatch, 3, 15)
    files = []
    with monkeypatch.context() as patch:
        patch.setattr(team, "post", lambda post, key=None: files.append(post.content))
        team.press(shown, "Get CSV")
    [file] = [file for file in files if hasattr(file, "name")]
    first = next(csv.DictReader(io.StringIO(file.content.decode("utf-8-sig"))))
    assert (first["metric"], first["figure"], first["unit"]) == ("Revenue", "240", "EUR")

    model = MODEL.replace("area = 'South'}", "area = 'South', featured: true}")
    team.service.knowledge_base.import_files([store.write(tmp_path, model)])
    team.service.knowledge_base.build()
    [posted] = team.run_schedules()
    assert (read_figures(posted)["Revenue"][0], read_figures(posted)["South revenue"][0]) == (280, 210)
    assert not api.requests


def test_without_featured_metrics_the_most_asked_come_first(team, tmp_path):
    team.service.knowledge_base.import_files([store.write(tmp_path, MODEL.replace(", featured: true", ""))])
    for text in ("call count last week", "units held", "units held yesterday", *["anything unusual in revenue?"] * 3):
        team.ask(text)
    assert list(read_rows(team.ask("how are we doing")))[:3] == ["Units held", "Call count", "Revenue"]


def test_a_featured_metric_that_the_asker_may_not_see_is_not_named(team):
    team.settings = Settings(
        workers=1, policies={"all": {"users": ["*"], "channels": ["*"], "hidden_columns": ["stock.units"]}}
    )
    team.restart()
    shown = team.ask("How are we doing?")
    assert "Revenue" in read_rows(shown)
    assert "units" not in f"{shown.text} {shown.answer.sql}".lower()


def test_why_takes_the_digests_periods_and_filter(team, monkeypatch):
    whole, south = team.ask("how are we doing?"), team.ask("how is South doing?")
    set_day(monkeypatch, 3, 16)
    assert "€560.00, up 33.3% from €420.00" in team.ask("why?", after=whole).text
    assert "€420.00, up 50.0% from €280.00" in team.ask("why is revenue up?", after=south).text


def test_a_follow_up_gives_the_digest_again_and_can_be_scheduled(team, monkeypatch):
    set_day(monkeypatch, 3, 8)
    shown = team.ask("how are we doing?")
    for text, figure in [
        ("what about last week?", 240),
        ("only North", 70),
        ("and South?", 170),
        ("just revenue", 170),
    ]:
        shown = team.ask(text, after=shown)
        assert read_figures(shown)["Revenue"][0] == figure, text
    assert "I will post" in team.ask("send this every Monday at 9", after=shown).text
    set_day(monkeypatch, 3, 15)
    [posted] = team.run_schedules()
    assert read_figures(posted) == {"Revenue": [210, 170, 140]}


def test_follow_ups_to_unusual_days_never_edit_the_inner_query(team):
    def follow(text):
        return team.ask(text, after=team.ask("did anything spike from 2024-03-01 to 2024-03-02?")).answer

    assert "By area, South accounts for the most" in follow("why?").summary
    assert "no unusually low day" in follow("why did revenue drop?").summary
    assert follow("only revenue").summary.startswith("Revenue: unusually high")
    assert "Nothing unusual" in follow("in North").summary
    assert follow("by area").status == "declined"
    assert follow("revenue yesterday").result.rows == [[40]]


def test_a_named_metric_and_other_openings(team):
    for text in ("how are we doing on revenue?", "how's revenue doing"):
        assert read_figures(team.ask(text)) == {"Revenue": [560, 420, 420]}
    for text, previous in [
        ("how are we doing vs last year", "2023-01-01 to 2023-03-15"),
        ("how did we do last week vs last year", "2023-03-06 to 2023-03-12"),
        ("how was last week?", "2024-02-26 to 2024-03-03"),
        ("How's it going this month?", "2024-02-01 to 2024-02-14"),
    ]:
        assert read_rows(team.ask(text))["Revenue"]["previous_period"] == previous
    assert team.ask("any spikes in revenue last week?").answer.overview_day


def test_a_tiny_base_does_not_lead(team, tmp_path):
    rare = "entity: sales, where: amount = 30 OR day = '2024-02-01', featured: true"
    model = f"""{MODEL}
  - {{name: rare count, sql: COUNT(*), {rare}}}
  - {{name: tips, sql: SUM(amount / 10), unit: EUR, {rare}}}
"""
    team.service.knowledge_base.import_files([store.write(tmp_path, model)])
    shown = team.ask("how are we doing?")
    assert (read_figures(shown)["Rare count"][:2], read_figures(shown)["Tips"][:2]) == ([14, 2], [42, 3])
    assert "Revenue moved most" in shown.answer.summary
