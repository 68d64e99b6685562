"""Formats, charts and CSV."""

import csv
import io
import math
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from agents.core.answer import QueryResult
from agents.core.question import Question
from agents.results.formatting import format_cell, format_column, infer_units
from agents.subtasks.choose_chart import choose_chart
from bot.render.blocks.answer import render_answer
from bot.render.chart_png import draw_chart
from bot.render.csv_export import export_csv
from data.dialects import DIALECTS
from data.results import Result
from data.sql.parsing import parse
from kg.semantic.columns import OutputColumn
from kg.semantic.query import MetricQuery
from kg.text.periods import Calendar
from tests.fixtures import store

CALENDAR = Calendar(datetime(2024, 4, 10, tzinfo=UTC))


@pytest.mark.parametrize(
    ("cell", "column", "unit", "text"),
    [
        (Decimal("1234567890.10"), "price", "USD", "$1,234,567,890.10"),
        (-14.3, "change", "EUR", "-€14.30"),
        (-1e-12, "change", "EUR", "€0.00"),
        (0.0042, "cost", "USD", "$0.0042"),
        (1500, "fee", "CHF", "CHF 1,500.00"),
        (1500.0, "fee", "JPY", "¥1,500"),
        (47.26, "margin", "percent", "47.3%"),
        (0.4726, "margin", "share", "47.3%"),
        (0.99996, "uptime", "share", "99.996%"),
        (0.012, "errors", "percent", "0.012%"),
        (0.007, "change", "points of share", "0.7 points"),
        (1001, "store", "label", "1001"),
        (1934, "orders_per_day", "", "1,934"),
        (4.004016064, "change", "", "4.004"),
        (2024, "weight", "kg", "2,024 kg"),
        (Decimal("33.3333333333333333"), "mean", "", "33.33"),
        ("2024-03-05", "day", "", "5 Mar 2024"),
        ("2024-03-05 00:00:00", "day", "", "5 Mar 2024"),
        ("2024-03-05T08:30:00+02:00", "at", "", "5 Mar 2024 08:30:00+02:00"),
        ("2024-03", "month", "", "Mar 2024"),
        ("2011-12", "season", "", "2011-12"),
        ("2024-13-45", "day", "", "2024-13-45"),
        (None, "revenue", "USD", "(none)"),
        (True, "is_test", "", "yes"),
    ],
)
def test_a_cell_is_shown_by_its_type_and_unit(cell, column, unit, text):
    assert format_cell(cell, column, unit) == text


def test_a_columns_numbers_line_up():
    assert format_column([10.5, 40.0, None, 3], "amount") == ["10.50", "40.00", "(none)", "3.00"]


@pytest.mark.parametrize(
    ("output", "unit"),
    [
        ("100.0 * a / b AS late_pct", "percent"),
        ("1.0 * a / b AS late_pct", None),
        ("100 * a / b AS won_pct, 1.0 * a / b AS late_pct", None),
        ("(SELECT round(x) FROM (SELECT 100 * a / b AS x FROM t)) AS late_pct", "percent"),
        ("a AS paid_usd", "USD"),
        ("a AS cents_usd", None),
    ],
)
def test_a_heading_gives_a_unit_only_beyond_doubt(output, unit):
    assert (
        infer_units([name := output.split()[-1]], parse(f"SELECT {output} FROM t", DIALECTS["duckdb"])).get(name)
        == unit
    )


def test_a_metrics_single_number_is_a_headline_in_its_unit(own_store):
    service = own_store(store.MODEL.replace("name: revenue,", "name: revenue, unit: EUR,"))
    answer = service.answer(Question("revenue"))
    [message] = render_answer(answer, 1)
    assert (answer.summary, answer.result.rows) == ("Revenue (all time): €150.75", [[150.75]])
    assert [block["text"]["text"] for block in message.blocks if block["type"] in ("header", "table")] == ["€150.75"]


def chart(names, rows, metric_query=None, truncated=False, columns=()):
    query = QueryResult(result=Result(names, rows, truncated), columns=list(columns), metric_query=metric_query)
    query.period = metric_query and CALENDAR.parse_period(metric_query.period)
    return choose_chart(query, "Title", CALENDAR)


def test_a_series_keeps_its_gaps_and_marks_what_is_unfinished():
    found = chart(["month", "n"], [["2024-04", 1], ["2024-01", 5], ["2024-03", 4]])
    heights = found.panels[0].series[""]
    assert (found.labels, found.unfinished) == (["Jan 2024", "Feb 2024", "Mar 2024", "Apr 2024"], [3])
    assert (heights[0], math.isnan(heights[1]), heights[2:]) == (5, True, [4, 1])


@pytest.mark.parametrize(
    ("days", "period", "unfinished"),
    [
        (["2024-04-07", "2024-04-08", "2024-04-09"], None, []),
        (["2024-04-08", "2024-04-09", "2024-04-10"], None, [2]),
        (["2024-03-25", "2024-04-01", "2024-04-08"], None, [2]),
        (["2023-10-01", "2024-01-01", "2024-04-01"], None, [2]),
        ([2022, 2023, 2024], None, [2]),
        (["2024-01-29", "2024-02-05", "2024-02-26"], "February 2024", [0, 4]),
    ],
)
def test_the_grain_tells_which_periods_are_partly_counted(days, period, unfinished):
    request = period and MetricQuery(metrics=["n"], grain="week", period=period)
    assert chart(["year", "n"], [[day, 1] for day in days], request).unfinished == unfinished


def test_a_comparison_draws_each_metric_against_its_own_past():
    roles = ("value", "previous", "change", "change_percent")
    columns = [OutputColumn("team", "dimension")]
    columns += [OutputColumn(f"{metric}_{role}", role, metric) for metric in ("size", "deals") for role in roles]
    rows = [[team, 60, None, None, None, 1, 2, -1, -50] for team in "ab"]
    size, deals = chart([column.name for column in columns], rows, columns=columns).panels
    assert all(map(math.isnan, size.series["The one before"]))
    assert deals.series == {"This period": [1, 1], "The one before": [2, 2]}


def test_many_groups_and_rows_are_cut_and_say_so():
    lines = chart(
        ["day", "team", "n"], [[f"2024-01-0{day}", f"t{team}", team] for day in (1, 2, 3) for team in range(9)]
    )
    assert (list(lines.panels[0].series), lines.note) == (["t8", "t7", "t6", "t5", "t4", "t3"], "The 6 largest of 9")
    bars = chart(["product_id", "n"], [[number, number] for number in range(40)])
    assert (bars.is_over_time, bars.labels[-1], bars.note) == (False, "14", "The first 15 of 40 rows")


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        (["a", "n"], [["x", 1]]),
        (["a", "b"], [["x", "y"], ["z", "y"]]),
        (["a", "n"], [["x", 1], ["x", 2]]),
        (["n"], [[1], [2]]),
    ],
)
def test_other_shapes_have_no_chart(columns, rows):
    assert chart(columns, rows) is None


def test_a_cut_result_has_no_chart():
    assert chart(["a", "n"], [["x", 1], ["y", 2]], truncated=True) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [
        [["$\\frac{", -1.5, 0], ["_x" * 99, None, 0], [None, 3e12, 0]],
        [[f"2024-04-{day:02}", day % 3 or None, -day] for day in range(1, 12)],
    ],
)
def test_any_labels_and_gaps_are_drawn(rows):
    picture = Image.open(io.BytesIO(draw_chart(chart(["label", "n", "m"], rows))))
    assert (0x1F, 0x6F, 0xB2, 255) in {colour for _, colour in picture.getcolors(10**6)}


def test_letters_that_no_font_has_give_no_chart():
    assert draw_chart(chart(["a", "n"], [["\U00013000", 1], ["y", 2]])) is None


def test_csv_has_a_byte_order_mark_exact_digits_and_no_formulas():
    rows = [["東京", Decimal("1234567890.10"), -5], ["=1+1", Decimal("1E+3"), None], [" @SUM(A1)", "-2+3", 'a,"b"\nc']]
    assert export_csv(Result(["=city", "price", "n"], rows)).content.decode() == (
        '\ufeff\'=city,price,n\r\n東京,1234567890.10,-5\r\n\'=1+1,1000,\r\n\' @SUM(A1),\'-2+3,"a,""b""\nc"\r\n'
    )


@given(st.lists(st.text('=+-@\t\r\n ,"a東', max_size=5), min_size=2, max_size=4))
def test_any_text_comes_back_from_csv_as_text(cells):
    [_, read] = csv.reader(io.StringIO(export_csv(Result(cells, [cells])).content.decode("utf-8-sig"), newline=""))
    assert [cell.removeprefix("'") for cell in read] == cells
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in read)
