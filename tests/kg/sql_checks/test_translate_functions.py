"""Every entry of the allow-list is run on every engine that it names, and compared with values computed in Python."""

import statistics
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import pytest

from data.dialects.foreign import TRANSLATIONS
from kg.sql_checks.repairs import repair_without_llm
from tests.fixtures import servers


class Row(NamedTuple):
    id: int
    a: int | None
    b: int | None
    s: str | None
    t: datetime | None


ROWS = [
    Row(1, 7, 2, "Abc abc", datetime.fromisoformat("2024-02-29 15:04:09")),
    Row(2, -7, 0, " \tÉté% ", datetime.fromisoformat("2024-12-31 23:59:59")),
    Row(3, 0, 3, "", datetime.fromisoformat("1999-05-01 00:00:00")),
    Row(4, None, 0, None, None),
    Row(5, 1, None, "xyhelloyx", datetime.fromisoformat("2021-01-03 00:30:00")),
    Row(6, None, None, "bc", datetime.fromisoformat("2021-09-10 12:00:00")),
]
VALUES = ", ".join(
    "(" + ", ".join("NULL" if v is None else str(v) if isinstance(v, int) else f"'{v}'" for v in row) + ")"
    for row in ROWS
)
SCRIPT = f"""
CREATE TABLE samples (id INTEGER, a INTEGER, b INTEGER, s TEXT, t TIMESTAMP);
INSERT INTO samples VALUES {VALUES};
CREATE TABLE days (d DATE, epoch INTEGER, zoned TEXT, american TEXT);
INSERT INTO days VALUES ('2024-03-05', 1700000000, '2024-12-31T23:00:00-05:00', '3/5/2024');
"""


def strict(function, *columns):
    """Return a function of a row that gives NULL if any of the columns is NULL."""

    def compute(row):
        values = [getattr(row, column) for column in columns]
        return None if None in values else function(*values)

    return compute


def formatted(pattern):
    return strict(lambda t: t.strftime(pattern), "t")


def choose(row):
    return row.b if (row.a is not None and row.a > 0) or row.b == 3 else -1


def fill(row):
    return row.b if row.a is None else row.a + 1


FIND = strict(lambda s: s.find("bc") + 1, "s")
STARTS = [
    ("(s, 'Ab')", strict(lambda s: s.startswith("Ab"), "s")),
    ("(s, 'ab')", strict(lambda s: False, "s")),
    ("(s, '_')", strict(lambda s: False, "s")),
    ("(s, '')", strict(lambda s: True, "s")),
]
SCALARS = {
    "nvl": [("(a + 1, b)", fill), ("(s, 'none')", lambda row: "none" if row.s is None else row.s)],
    "ifnull": [("(a + 1, b)", fill)],
    "isnull": [("(a, 0)", lambda row: row.a or 0)],
    "nvl2": [
        ("(a + b, 1, 2 + 3)", lambda row: 5 if None in (row.a, row.b) else 1),
        ("(a > 0 OR b > 0, 1, 0)", lambda row: int(row.id in (1, 2, 3, 5))),
    ],
    **{name: [("(a > 0 OR b = 3, b, 0 - 1)", choose)] for name in ("if", "iff", "iif")},
    "zeroifnull": [("(a - 1)", lambda row: 0 if row.a is None else row.a - 1)],
    "nullifzero": [("(a - 1)", strict(lambda a: a - 1 or None, "a"))],
    "safe_divide": [
        ("(a, b)", strict(lambda a, b: a / b if b else None, "a", "b")),
        ("(a + 1, b - 3)", strict(lambda a, b: (a + 1) / (b - 3) if b != 3 else None, "a", "b")),
    ],
    "div0": [
        ("(a, b)", strict(lambda a, b: a / b if b else 0, "a", "b")),
        ("(a + 1, b - 3)", strict(lambda a, b: (a + 1) / (b - 3) if b != 3 else 0, "a", "b")),
    ],
    "ucase": [("(s)", strict(str.upper, "s"))],
    "lcase": [("(s)", strict(str.lower, "s"))],
    **{name: [("(s)", strict(len, "s"))] for name in ("char_length", "character_length")},
    "btrim": [("(s)", strict(lambda s: s.strip(" "), "s")), ("(s, 'yx')", strict(lambda s: s.strip("xy"), "s"))],
    **{name: [("('bc', s)", FIND)] for name in ("charindex", "locate")},
    **{
        name: [("(s, 'bc')", FIND), ("(s, '%')", strict(lambda s: s.find("%") + 1, "s"))]
        for name in ("instr", "strpos")
    },
    "starts_with": STARTS,
    "startswith": STARTS,
    "year": [("(t)", strict(lambda t: t.year, "t"))],
    "month": [("(t)", strict(lambda t: t.month, "t"))],
    "day": [("(t)", strict(lambda t: t.day, "t"))],
    "to_char": [
        ("(t, 'YYYY-MM-DD HH24:MI:SS')", formatted("%Y-%m-%d %H:%M:%S")),
        ("(t, 'yyyymmddhh24miss')", formatted("%Y%m%d%H%M%S")),
        ("(t, 'Mon DD, YYYY')", formatted("%b %d, %Y")),
    ],
    "date_format": [
        ("(t, '%d/%m/%Y %H.%i.%s')", formatted("%d/%m/%Y %H.%M.%S")),
        ("(t, '%Y%m%d%H%i%s')", formatted("%Y%m%d%H%M%S")),
        ("(t, '%b %M %Y')", formatted("%b %B %Y")),
    ],
    "strftime": [
        ("(t, '%Y-%m-%d %H:%M:%S')", formatted("%Y-%m-%d %H:%M:%S")),
        ("('%Y%m%d%H%M%S', t)", formatted("%Y%m%d%H%M%S")),
        ("(t, '%b %B')", formatted("%b %B")),
    ],
    "format_date": [("('%Y-%m-%d', t)", formatted("%Y-%m-%d")), ("('%b %B', t)", formatted("%b %B"))],
}
ALL = ("(a > 0 OR a < 0)", lambda values: all(values) if values else None)
ANY = ("(a > 5 OR a < -9)", lambda values: any(a > 5 for a in values) if values else None)
AGGREGATES = {  # Each is computed from the values of `a` that are not NULL.
    "countif": [("(a > 0 OR a < -5)", lambda values: sum(a > 0 or a < -5 for a in values))],
    "count_big": [("(a)", len), ("(a + 1)", len)],
    "bool_and": [ALL],
    "logical_and": [ALL],
    "bool_or": [ANY],
    "logical_or": [ANY],
    "stdev": [("(a)", lambda values: statistics.stdev(values) if len(values) > 1 else None)],
}
CLOCKS = {"curdate": "CURRENT_DATE", "getdate": "CURRENT_TIMESTAMP", "now": "CURRENT_TIMESTAMP"}
TARGETS = sorted(
    {
        (engine, name)
        for translation in TRANSLATIONS
        for engine in " ".join(translation.templates).split()
        for name in translation.names.split()
    }
)
SOURCES = {
    "postgres": ["btrim", "char_length", "character_length", "strpos", "starts_with", "to_char"],
    "trino": ["if", "date_format", "year", "month", "day"],
    "duckdb": ["ifnull", "instr", "lcase", "ucase", "strftime"],
    "sqlite": ["iif"],
    "mysql": ["ifnull", "if", "ucase", "lcase", "date_format", "year", "month", "day"],
}


@pytest.fixture(scope="module")
def open_view(tmp_path_factory):
    @cache
    def open_on(engine):
        folder = tmp_path_factory.mktemp(engine)
        return servers.open_service(engine, folder, SCRIPT).open_view()

    return open_on


def list_targets(cases):
    return [(engine, name) for engine, name in TARGETS if name in cases]


def run_repaired(sql, view):
    repaired = repair_without_llm(sql, view)
    assert repaired.is_valid, repaired
    assert repaired.changes
    return view.run(repaired.sql).rows


def assert_same(rows, expected):
    values = [float(value) if isinstance(value, Decimal) else value for row in rows for value in row]
    flat = [int(value) if isinstance(value, bool) else value for row in expected for value in row]
    assert [int(value) if isinstance(value, bool) else value for value in values] == pytest.approx(flat)


def embed(call, values, engine):
    """Return a larger expression in which a call without brackets would bind wrongly, and its values."""
    example = next(value for value in values if value is not None)
    if isinstance(example, bool):
        return f"FALSE = {call}", [None if value is None else not value for value in values]
    if isinstance(example, str):
        larger = f"CONCAT('<', {call}, '>')" if engine == "mysql" else f"'<' || {call} || '>'"
        return larger, [None if value is None else f"<{value}>" for value in values]
    results = [None if value is None else 100 - value * 3 for value in values]
    return f"100 - {call} * 3", results


def test_every_entry_is_proven():
    assert {name for _, name in TARGETS} == {*SCALARS, *AGGREGATES, *CLOCKS}
    for translation in TRANSLATIONS:
        for name in set(translation.names.split()) & SCALARS.keys():
            assert any(arguments.count(",") + 1 == translation.argument_count for arguments, _ in SCALARS[name])


@pytest.mark.parametrize(("engine", "name"), list_targets(SCALARS))
def test_a_translated_call_gives_the_same_values(open_view, engine, name):
    view = open_view(engine)
    for arguments, compute in SCALARS[name]:
        call = name + arguments
        if engine == "sqlite" and ("Mon" in call or "%b" in call):
            assert not repair_without_llm(f"SELECT {call} FROM samples", view).is_valid
            continue
        values = [compute(row) for row in ROWS]
        larger, larger_values = embed(call, values, engine)
        rows = run_repaired(f"SELECT {call}, {larger} FROM samples ORDER BY id", view)
        assert_same(rows, zip(values, larger_values, strict=True))


@pytest.mark.parametrize(("engine", "name"), [(engine, name) for engine, names in SOURCES.items() for name in names])
def test_the_expected_values_are_those_of_an_engine_that_has_the_function(open_view, engine, name):
    for arguments, compute in SCALARS[name]:
        rows = open_view(engine).run(f"SELECT {name}{arguments} FROM samples ORDER BY id").rows
        assert_same(rows, [[compute(row)] for row in ROWS])


@pytest.mark.parametrize(("engine", "name"), list_targets(AGGREGATES))
def test_a_translated_aggregate_gives_the_same_values(open_view, engine, name):
    view = open_view(engine)
    for arguments, compute in AGGREGATES[name]:
        call = name + arguments
        running = [compute([row.a for row in ROWS[:end] if row.a is not None]) for end in range(1, len(ROWS) + 1)]
        larger, larger_values = embed(f"{call} OVER (ORDER BY id)", running, engine)
        rows = run_repaired(f"SELECT {larger} FROM samples ORDER BY id", view)
        assert_same(rows, [[value] for value in larger_values])
        for condition, values in [("id < 3", [7, -7]), ("a IS NULL", []), ("id < 0", [])]:
            assert_same(run_repaired(f"SELECT {call} FROM samples WHERE {condition}", view), [[compute(values)]])


@pytest.mark.parametrize(("engine", "name"), list_targets(CLOCKS))
def test_a_translated_clock_is_the_engines_own(open_view, engine, name):
    sql = f"SELECT count(*) FROM samples WHERE t < {name}() AND {name}() >= {CLOCKS[name]}"
    assert run_repaired(sql, open_view(engine)) == [[5]]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "trino"])
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT 7 / safe_divide(a, b) FROM samples WHERE id = 1", 2),
        ("SELECT nvl(nullifzero(a), zeroifnull(b) -- why not\n + 1) FROM samples WHERE id = 3", 4),
        ("SELECT nvl((SELECT max(a) FROM samples), 0)", 7),
        ("SELECT format_date('%d.%m.%Y', max(d)) FROM days", "05.03.2024"),
    ],
)
def test_calls_nest(open_view, engine, sql, expected):
    assert_same(run_repaired(sql, open_view(engine)), [[expected]])


@pytest.mark.parametrize(
    ("engine", "call"),
    [
        # Engines disagree about these, or they have no equal here.
        ("sqlite", "try_cast(s AS INT)"),
        ("sqlite", "nvl(safe_cast(s AS INT), -1)"),
        ("sqlite", "listagg(s, ';')"),
        ("sqlite", "len(s)"),
        ("sqlite", "ucase(s)"),
        ("sqlite", "charindex('', s)"),
        ("sqlite", "isnull(a, 0.5)"),
        ("duckdb", "regexp_substr(s, 'x')"),
        ("duckdb", "2 * months_between(t, t)"),
        ("duckdb", "to_number(s)"),
        # Formats with a field that is not on the list.
        ("duckdb", "to_char(t, 'Month')"),
        ("duckdb", "to_char(t, 'MON')"),
        ("duckdb", "to_char(t, 'MMMM')"),
        ("duckdb", "to_char(t, 'DDD')"),
        ("duckdb", "to_char(t, 'HH:MI')"),
        ("duckdb", "to_char(a, '999')"),
        ("duckdb", "to_char(t, s)"),
        ("duckdb", "date_format(t, '%Y-%u')"),
        ("duckdb", "date_format(t, 'yyyy-MM')"),
        ("postgres", "date_format(a, '%Y')"),
        # Values that SQLite's date functions would misread.
        ("sqlite", "year(epoch)"),
        ("sqlite", "year(zoned)"),
        ("sqlite", "date_format(american, '%Y')"),
        ("sqlite", "year(d + 1)"),
        ("sqlite", "curdate() - 7"),
        # Other functions, and not typos.
        ("sqlite", "strptime(t, '%Y')"),
        ("sqlite", "countd(a)"),
        ("sqlite", "mround(a, 5)"),
        ("sqlite", "lengthb(s)"),
        ("trino", "dayofweek(t)"),
        # Not the form that is on the list.
        ("sqlite", "div0(a)"),
        ("sqlite", "nvl(a,,b)"),
        ("sqlite", "countif(DISTINCT a > 0)"),
        ("sqlite", "tools.nvl(a, b)"),
    ],
)
def test_a_call_without_a_proven_translation_is_not_repaired(open_view, engine, call):
    assert not repair_without_llm(f"SELECT {call} FROM samples, days", open_view(engine)).is_valid
