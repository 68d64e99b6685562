"""Words of a question that equal a stored value by chance."""

import pytest

from kg.search.values import find_mentioned_values
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection

WORDS = "identify provide find count list name give show rank sort pune Lisbon calculate determine id top".split()  # noqa: SIM905
SCRIPT = f"""
CREATE TABLE visits (visitor_id INTEGER, state TEXT, action TEXT, gate TEXT, word TEXT);
INSERT INTO visits (word) VALUES {", ".join(f"('{word}')" for word in WORDS)};
INSERT INTO visits VALUES (1, 'ID', 'identify', '10', NULL), (2, 'TX', 'refunded', 'A', NULL);
"""


@pytest.mark.parametrize(
    ("question", "phrases"),
    [
        ("visits in june", []),
        ("visits in June", []),
        ("what is the best tune", []),
        ("visits in Puna", ["puna"]),
        ("the visitor ID with most visits", []),
        ("visits in ID", ["ID"]),
        ("TX visits", ["TX"]),
        ("top 10 visits", []),
        ("visits near Lisbon: count, name, rank, sort, calculate, determine, provide, find", ["Lisbon"]),
        ("visits at gate 10", ["10"]),
        ("Identify the visits, and provide their state", []),
    ],
)
def test_chance_matches_are_left_out(serve, question, phrases):
    assert list(find_mentioned_values(question, serve(SCRIPT).open_view())) == phrases


@pytest.mark.parametrize(
    ("question", "is_ignored"),
    [
        ("Identify the visits. Provide totals.", False),
        ("Please identify visits\nCalculate totals", False),
        ("Determine visits, then identify which are new", False),
        ("visits with the action identify", True),
        ("visits with the word 'provide'", True),
        ("Refunded visits", True),
        ("visits near Lisbon", True),
    ],
)
def test_only_a_value_that_is_meant_can_be_ignored(serve, question, is_ignored):
    service = serve(SCRIPT)
    inspection = QueryInspection("SELECT visitor_id FROM visits", service.open_view(), service.calendar(), question)
    assert ("ignored_value" in [issue.code for issue in collect_warnings(inspection)]) == is_ignored
