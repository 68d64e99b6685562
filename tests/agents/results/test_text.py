"""Pasted queries, and numbers in prose."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.results.formatting import format_cell
from agents.results.number_check import find_unsourced_numbers
from agents.tools.extract_sql import split_sql_and_remark, straighten_quotes

SQL = "SELECT a\nFROM t"


@pytest.mark.parametrize(
    ("message", "sql", "remark"),
    [
        (SQL, SQL, ""),
        (f"```{SQL}```", SQL, ""),
        (f"```sql\n{SQL}\n``` gives too many rows", SQL, "gives too many rows"),
        (f"```\n{SQL}", SQL, ""),
        ("why is `select a from t` slow", "select a from t", "why is slow"),
        (f"can you fix this: {SQL}", SQL, "can you fix this:"),
        (f"{SQL}\nBinder Error: no column a", SQL, "Binder Error: no column a"),
        (f"{SQL}; ERROR: no column a", f"{SQL};", "ERROR: no column a"),
        (f"{SQL} sqlite3.OperationalError: no such column", SQL, "sqlite3.OperationalError: no such column"),
        ("SELECT a\nFROM t Error: no column a", SQL, "Error: no column a"),
        (f"Error: no such column: a\n{SQL}", SQL, "Error: no such column: a"),
        (f"```Error: no column``` ```{SQL}```", SQL, "Error: no column"),
        ("SELECT error::text FROM t WHERE m = 'an Error: x'", "SELECT error::text FROM t WHERE m = 'an Error: x'", ""),
        (f"{SQL}\nno such column: a", SQL, "no such column: a"),
        (f"{SQL}\nParse error near line 1: oh", SQL, "Parse error near line 1: oh"),
        (f"{SQL}\nOut of Range Error: big", SQL, "Out of Range Error: big"),
        (f"{SQL};\nwrong result", f"{SQL};", "wrong result"),
        (f"{SQL}; DROP TABLE t", f"{SQL}; DROP TABLE t", ""),
        ("SELECT `a b` FROM t", "SELECT `a b` FROM t", ""),
        (f"-- a note\n{SQL}", f"-- a note\n{SQL}", ""),
        (f"-- gives an error: why\n{SQL}", f"-- gives an error: why\n{SQL}", ""),
        (f"WITH c AS (\n{SQL})\nSELECT 1", f"WITH c AS (\n{SQL})\nSELECT 1", ""),
        (f"SELCT b FROM u UNION\n{SQL}", f"SELCT b FROM u UNION\n{SQL}", ""),
    ],
)
def test_a_paste_splits_into_query_and_remark(message, sql, remark):
    assert split_sql_and_remark(message) == (sql, remark)


@pytest.mark.parametrize(
    ("typed", "straight"),
    [
        ("a = ‘x’ AND “b” = ’y’", "a = 'x' AND \"b\" = 'y'"),
        ("a = ‘O’Brien’", "a = 'O''Brien'"),
        ("a = 'it’s “so”'\u00a0-- isn’t", "a = 'it’s “so”' -- isn’t"),
        ("a IN (‘x’,‘y’)", "a IN ('x','y')"),
        ("a = ‘x' AND b = 'y’", "a = 'x' AND b = 'y'"),
        ("a = 'x'AND b = 'y'", "a = 'x'AND b = 'y'"),
    ],
)
def test_curly_quotes_are_straightened_outside_text(typed, straight):
    assert straighten_quotes(typed) == straight


@given(st.text(st.characters(exclude_characters="'‘’`")))
def test_a_quoted_value_is_never_touched(value):
    sql = f"SELECT '{value}' FROM t"
    assert (split_sql_and_remark(sql), straighten_quotes(sql)) == ((sql, ""), sql)


@pytest.mark.parametrize(
    ("value", "column", "text"),
    [
        (1234567, "orders", "1,234,567"),
        (2024, "year", "2024"),
        (10001, "CustomerId", "10001"),
        (2328.600000000004, "total", "2,328.60"),
        (0.12345, "rate", "0.1235"),
        (0.000012345, "rate", "1.234e-05"),
        (0.99996, "share", "0.99996"),
        (2021, "year_of_sale", "2021"),
        (202101, "month", "202101"),
        (45000, "orders_per_month", "45,000"),
        (3.0, "mean", "3"),
        (Decimal("1234567890.10"), "price", "1,234,567,890.10"),
        (None, "x", "(none)"),
    ],
)
def test_numbers_as_people_read_them(value, column, text):
    assert format_cell(value, column) == text


@pytest.mark.parametrize(
    ("prose", "loose"),
    [
        ("It was 1,234.57 in 2024, about 1,235.", []),
        ("The rate is 12.5%.", []),
        ("The rate is 12.5.", ["12.5"]),
        ("It was 1,234.6 or 1,234.7.", ["1,234.7"]),
        ("It was 1,235 million.", ["1,235"]),
    ],
)
def test_numbers_in_prose_need_a_source(prose, loose):
    assert find_unsourced_numbers(prose, '["2024-01", 1234.567, 0.125]') == loose
