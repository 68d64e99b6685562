"""The checks pass on every engine, and each finds the fault that it is there for."""

import inspect
import re
from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from sqlglot import exp

import kg.semantic
from data.dialects import Dialect
from data.dialects.base import call_function
from data.engines import open_engine
from data.errors import QueryError, QueryTimeout, WarehouseUnreachable
from data.sql.parsing import find_table_references
from data.warehouse import Warehouse
from kg.semantic.conformance.features import CHECK_PARAMETERS, Feature, list_team_features
from kg.semantic.conformance.run import run_checks
from kg.text.periods import Calendar
from tests.fixtures.servers import ENGINES, create_warehouse

ZONE = ZoneInfo("America/Santiago")
"""Its clocks change at midnight."""
SCRIPT = "CREATE TABLE unread (id INTEGER);"


def check(warehouse):
    calendar = Calendar(datetime.now(ZONE), week_start=6, year_start=2)
    features = list_team_features(calendar, ["Australia/Lord_Howe"])
    return run_checks({feature: feature.make_check(warehouse.dialect, calendar) for feature in features}, warehouse)


def name_differences(outcomes):
    return {feature.name for feature, difference in outcomes.differences.items() if difference}


def intercept(warehouse, monkeypatch, edit=lambda sql: sql):
    """Change each statement on its way to the warehouse, and return the list of them."""
    statements = []
    run = warehouse.run

    def run_edited(sql, *arguments, **options):
        statements.append(sql)
        return run(edit(sql), *arguments, **options)

    monkeypatch.setattr(warehouse, "run", run_edited)
    return statements


@pytest.fixture
def warehouse(request, tmp_path):
    url = create_warehouse(getattr(request, "param", "sqlite"), tmp_path, SCRIPT)
    with closing(Warehouse(open_engine(url, ZONE))) as warehouse:
        yield warehouse


@pytest.mark.parametrize("warehouse", ENGINES, indirect=True)
def test_every_engine_passes_every_check_in_one_statement(warehouse, monkeypatch):
    statements = intercept(warehouse, monkeypatch)
    outcomes = check(warehouse)
    assert (outcomes.interruption, list(filter(None, outcomes.differences.values()))) == ("", [])
    assert {feature.name for feature in outcomes.differences} == CHECK_PARAMETERS.keys()
    assert len(statements) == 1


def test_every_dialect_method_that_the_compiler_calls_has_a_check():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(kg.semantic.__file__).parent.rglob("*.py"))
    called = set(re.findall(r"dialect\.(\w+)\(", source))
    # The checks of division and averages cover the first, and the second needs a stored column.
    assert called - CHECK_PARAMETERS.keys() == {"keep_fractions", "to_exact_number", "is_busy_error"}
    for name in called & CHECK_PARAMETERS.keys():
        assert set(CHECK_PARAMETERS[name]) <= inspect.signature(getattr(Dialect, name)).parameters.keys()


@pytest.mark.parametrize(
    ("right", "wrong", "names"),
    [
        ("weekday 0", "weekday 1", {"truncate_date"}),
        (" + 10) % 3", " + 11) % 3", {"truncate_date"}),
        (" + 6) % 7", " + 0) % 7", {"extract_date_part"}),
        ("'%Y-%m',", "'%Y-%d',", {"format_date"}),
        ("'Australia/Lord_Howe'", "'Etc/GMT-11'", {"convert_timezone"}),
        ("'unixepoch'", "'unixepoch', '+1 second'", {"localize_epoch"}),
        ("CURRENT_DATE", "date(CURRENT_DATE, '-2 days')", {"current_date"}),
        ("CAST(7 AS REAL)", "7", {"division"}),
        ("AVG(amount)", "AVG(COALESCE(amount, 0))", {"average"}),
        (", 10) AS", ", 4) AS", {"round_number"}),
        (" NULLS LAST", "", {"null_order"}),
        ("RANK()", "DENSE_RANK()", {"ranking"}),
        ("other.label", "COALESCE(other.label, '')", {"build_group_match"}),
        ("DISTINCT label", "DISTINCT LOWER(label)", {"to_exact_text"}),
        ("* FROM (VALUES", "DISTINCT * FROM (VALUES", {"select_literal_rows"}),
        ('SELECT "order"', "SELECT 'order'", {"quoted_name"}),
        ("\\\\", "\\", {"special_text"}),
        ("O''Neil", "O'Neil", {"special_text"}),
    ],
)
def test_a_fault_fails_its_own_check_and_no_other(warehouse, monkeypatch, right, wrong, names):
    intercept(warehouse, monkeypatch, lambda sql: sql.replace(right, wrong))
    assert name_differences(check(warehouse)) == names


def test_an_error_belongs_to_one_check_and_takes_few_statements_to_find(warehouse, monkeypatch):
    monkeypatch.setattr(
        type(warehouse.dialect), "parse_compact_date", lambda _, value: call_function("printf", exp.column("absent"))
    )
    statements = intercept(warehouse, monkeypatch)
    outcomes = check(warehouse)
    assert name_differences(outcomes) == {"parse_compact_date"}
    assert "no such column" in outcomes.differences[Feature("parse_compact_date")]
    assert len(statements) <= 15


@pytest.mark.parametrize(
    "error", [QueryTimeout(1), WarehouseUnreachable("down"), QueryError("it is locked"), QueryError("over quota")]
)
def test_an_outage_is_no_difference(warehouse, monkeypatch, error):
    def fail(_sql):
        raise error

    intercept(warehouse, monkeypatch, fail)
    outcomes = check(warehouse)
    assert (outcomes.differences, outcomes.interruption) == ({}, str(error))


def test_the_checks_read_no_table(warehouse, monkeypatch):
    statements = intercept(warehouse, monkeypatch)
    check(warehouse)
    assert find_table_references(warehouse.parse(statements[0])) == []
