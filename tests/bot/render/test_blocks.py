from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.core.answer import Answer, FoundTable, QueryResult, Section, Suggestion
from agents.core.chart import ChartPanel, ChartSpec
from agents.core.question import MetricQuestion
from bot.render.blocks.answer import render_answer
from bot.render.blocks.payloads import AskButton, MalformedPayload, MetricQueryButton, decode_payload
from data.results import Result
from kg.schema.issues import Issue
from kg.semantic.query import MetricQuery
from tests.fakes.block_kit import faults, pings, visible_text

PIECES = st.sampled_from(["", " ", "<!channel>", "<@U1>", "@here", "`", "``", "&", "東", '"', "\x01", "\n", "word "])
TEXT = st.builds(lambda piece, more, times: (piece + more) * times, PIECES, PIECES, st.sampled_from([1, 30, 3000]))
RESULT = st.integers(1, 25).flatmap(
    lambda width: st.builds(
        lambda name, cell, rows: Result([name] * width, [[cell] * width] * rows),
        TEXT,
        st.one_of(TEXT, st.none(), st.integers(), st.floats(allow_nan=False, allow_infinity=False)),
        st.integers(0, 200),
    )
)


def read(answer):
    return "\n".join(visible_text(asdict(message)) for message in render_answer(answer, 1))


def with_rows(summary, result):
    return Answer.from_query("answered", summary, QueryResult(result=result))


def list_payloads(answer):
    blocks = [block for message in render_answer(answer, 1) for block in message.blocks if block["type"] == "actions"]
    return [decode_payload(button["action_id"], button.get("value", "")) for button in blocks[0]["elements"]]


@settings(max_examples=80)
@given(TEXT, TEXT, RESULT, st.sampled_from(["answered", "clarify"]), st.integers(1, 3))
def test_any_answer_fits_block_kit_and_pings_nobody(lead, text, result, status, section_count):
    query = QueryResult(text, result, tables=[text], trust="verified", verified_by=text, assumptions=[text] * 5)
    query.issues = [Issue("warning", "x", text), Issue("note", "x", text)]
    answer = Answer(status, "x" + lead, "write", sections=[Section(lead, query)] * section_count)
    answer.suggestions = [Suggestion(lead, text)] * 4
    answer.found = [FoundTable(text, lead)] * 7
    for message in render_answer(answer, 1, text):
        assert faults(message.blocks) == []
        assert pings(asdict(message)) == pings({"text": message.to_plain_text()}) == []
        assert 0 < len(message.text.encode()) <= 4000


def test_a_long_answer_comes_first_and_whole():
    words = [f"word{number}" for number in range(900)]
    lines = [f"  column_{number}," for number in range(1500)]
    shown = read(Answer.from_query("answered", " ".join(words), QueryResult("\n".join(lines))))
    assert shown.split()[:2400] == [*words, *map(str.strip, lines)]


def test_the_preview_says_what_it_leaves_out():
    rows = [[number, "", None, "x" * 5000, *range(6)] for number in range(59)]
    shown = read(with_rows("59 rows.", Result([f"c{number}" for number in range(10)], rows)))
    assert f"0 | (empty) | (none) | {'x' * 79}… | 0" in shown
    assert f"Showing {shown.count('(empty)')} of 59 rows, 8 of 10 columns" in shown
    assert "Showing 2 of more than 2 rows" in read(with_rows("Many.", Result(["a"], [[1], [2]], True)))


def test_each_section_shows_its_own_rows_sql_and_label():
    desks = QueryResult("SELECT n FROM desks", Result(["n"], [[41], [42]]), tables=["desks"], trust="governed")
    staff = QueryResult("SELECT n FROM staff", Result(["n"], [[71], [72]]), tables=["staff"], trust="generated")
    shown = read(
        Answer("answered", "Two findings.", "write", sections=[Section("Desks", desks), Section("Staff", staff)])
    )
    expected = ["Two findings.", "Desks", "41", "FROM desks", "Governed", "Staff", "71", "FROM staff", "Generated"]
    positions = [shown.index(text) for text in expected]
    assert positions == sorted(positions)


def test_a_follow_up_button_carries_its_metric_query():
    metric_query = MetricQuery(metrics=["revenue"], period="last month")
    suggestions = [
        Suggestion("Why?", "why did revenue change", MetricQuestion(metric_query, explain_change=True)),
        Suggestion("In words", "what is churn"),
    ]
    assert list_payloads(Answer("answered", "Revenue: 1", suggestions=suggestions)) == [
        MetricQueryButton(question="why did revenue change", metric_query=metric_query, explain_change=True),
        AskButton("what is churn"),
    ]


@pytest.mark.parametrize(
    ("action_id", "value"), [("nothing", "1"), ("csv", ""), ("csv", "-1"), ("csv", "9" * 30), ("metric:0", "{}")]
)
def test_a_malformed_button_is_refused(action_id, value):
    with pytest.raises(MalformedPayload):
        decode_payload(action_id, value)


def test_a_cut_table_keeps_its_notable_rows():
    query = QueryResult(
        result=Result(["day", "text"], [[f"day {n}", "x" * 60] for n in range(300)]), notable_rows=[250]
    )
    assert "day 250" in read(Answer.from_query("answered", "Some days.", query))


def test_one_number_keeps_its_chart():
    chart = ChartSpec("Orders", ["Mon", "Tue"], [ChartPanel("Orders", "share", {"": [0.25, 0.5]})], is_over_time=True)
    section = Section("Orders: 79", QueryResult(result=Result(["orders"], [[79]])), chart)
    [message] = render_answer(Answer("answered", section.text, sections=[section]), 1)
    [native] = [block["chart"] for block in message.blocks if block["type"] == "data_visualization"]
    assert ([point["value"] for point in native["series"][0]["data"]], native["axis_config"]["y_label"]) == (
        [25, 50],
        "%",
    )
