from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.core.answer import Answer, FoundTable, Suggestion
from bot.render.blocks.answer import render_answer
from data.results import Result
from kg.schema.issues import Issue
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


@settings(max_examples=80)
@given(TEXT, TEXT, RESULT, st.sampled_from(["answered", "clarify"]))
def test_any_answer_fits_block_kit_and_pings_nobody(lead, text, result, status):
    answer = Answer(
        status, "x" + lead, "write", sql=text, result=result, tables=[text], trust="verified", verified_by=text
    )
    answer.assumptions, answer.issues = [text] * 5, [Issue("warning", "x", text), Issue("note", "x", text)]
    answer.suggestions, answer.found = [Suggestion(lead, text)] * 4, [FoundTable(text, lead)] * 7
    for message in render_answer(answer, 1, text):
        assert faults(message.blocks) == []
        assert pings(asdict(message)) == pings({"text": message.as_plain_text()}) == []
        assert 0 < len(message.text.encode()) <= 4000


def test_a_long_answer_comes_first_and_whole():
    words, lines = [f"word{at}" for at in range(900)], [f"  column_{at}," for at in range(1500)]
    shown = read(Answer("answered", " ".join(words), sql="\n".join(lines)))
    assert shown.split()[:2400] == [*words, *map(str.strip, lines)]


def test_the_preview_says_what_it_leaves_out():
    rows = [[at, "", None, "x" * 5000, *range(6)] for at in range(59)]
    shown = read(Answer("answered", "59 rows.", result=Result([f"c{at}" for at in range(10)], rows)))
    assert f"0 | (empty) | (none) | {'x' * 79}… | 0" in shown
    assert "Showing 12 of 59 rows, 8 of 10 columns" in shown
    assert "Showing 2 of more than 2 rows" in read(Answer("answered", "Many.", result=Result(["a"], [[1], [2]], True)))
