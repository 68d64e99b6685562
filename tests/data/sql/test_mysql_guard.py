"""What MySQL would do beyond reading is refused from the text alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.dialects import DIALECTS
from data.errors import QueryError
from data.sql import guard
from data.sql.parsing import parse

FUNCTIONS = {"count", "concat"}


def check(sql):
    tree = parse(sql, DIALECTS["mysql"])
    guard.require_read_only(tree)
    for violation in guard.find_violations(tree, sql, FUNCTIONS):
        raise violation


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT * FROM t INTO OUTFILE 'rows.txt'", "INTO"),
        ("SELECT a INTO DUMPFILE 'rows' FROM t", "INTO"),
        ("(SELECT a FROM t) INTO OUTFILE 'rows.txt'", "INTO"),
        ("SELECT a INTO @a FROM t", "INTO"),
        ("SELECT load_file('notes.txt')", "`load_file` is not"),
        ("SELECT 5--sleep(1)", "`sleep` is not"),
        ("SELECT `sleep` (1)", "`sleep` is not"),
        ("SELECT benchmark(9, 1), 1", "`benchmark` is not"),
        ("SELECT get_lock('a', 1)", "`get_lock` is not"),
        ("SELECT a FROM t FOR UPDATE", "locks rows"),
        ("SELECT (SELECT a FROM t FOR SHARE)", "locks rows"),
        ("SELECT a FROM t LOCK IN SHARE MODE", "locks rows"),
        ("SELECT @n := a FROM t", "variable"),
        ("SELECT @@datadir", "variable"),
        ("SELECT 1 /*! , sleep(1) */", "comment"),
        ("SELECT 1 /*!50000 , sleep(1) */", "comment"),
        ("SELECT 1 /*M! , sleep(1) */", "comment"),
        ("SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", "comment"),
        ("SELECT 1 {# \n sleep(1) #}", "comment"),
        ("SELECT secret, 1e0from salaries", "space after the number"),
        ("SELECT secret, 1.from salaries", "space after the number"),
        ("SELECT secret, .1from salaries", "space after the number|Syntax error"),
    ],
)
def test_it_is_refused_with_its_cause(sql, cause):
    with pytest.raises(QueryError, match=cause):
        check(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT '@x /*! y */ INTO', \"a@b\" FROM t # a note /*! with more */",
        "-- a note\nSELECT /* another! */ t.7d_users, 1e3, `1e0from`, `into` FROM t;--",
    ],
)
def test_the_same_in_text_or_a_plain_comment_passes(sql):
    check(sql)


GAPS = st.lists(st.sampled_from([" ", "\n", "/* a */", "/**/", "-- b\n", "# c\n", "/* /* */", "-- /*!\n"]), max_size=3)


@given(GAPS, st.sampled_from(["/*!", "/*M!", "/*!80000", "/*+"]), GAPS)
def test_no_comment_hides_an_executable_one(before, opening, after):
    check(f"SELECT 1 {''.join(before + after)}")
    with pytest.raises(QueryError, match="act on a comment"):
        check(f"SELECT 1 {''.join(before)}{opening} , 2 */{''.join(after)}")
