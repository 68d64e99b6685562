"""The limits on memory, and closing an engine, on every engine."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zoneinfo import ZoneInfo

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.dialects import DIALECTS
from data.engines import open_engine
from data.engines.deadline import Deadline
from data.engines.duckdb_ctes import materialize_repeated_ctes
from data.errors import QueryError, RowTooLarge
from data.results import MemoryLimits, make_result
from tests.fixtures import servers, shop

UTC = ZoneInfo("UTC")
SMALL = MemoryLimits(result_bytes=20_000)
TEXT = "x" * 500
SCRIPT = f"""
CREATE TABLE digits (d INTEGER); INSERT INTO digits VALUES {", ".join(f"({digit})" for digit in range(200))};
CREATE TABLE notes (id INTEGER, body TEXT); INSERT INTO notes VALUES (1, '{TEXT}'), (2, '{TEXT * 6}');
"""
VAST = "digits a, digits b, digits c, digits d, digits e, digits f"


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def url(request, tmp_path_factory):
    return servers.create_warehouse(request.param, tmp_path_factory.mktemp("limits"), SCRIPT)


@pytest.fixture
def engine(url):
    with closing(open_engine(url, UTC, SMALL)) as engine:
        yield engine


@pytest.fixture
def duckdb_url(tmp_path):
    return shop.create(tmp_path, "duckdb", SCRIPT)


def test_a_result_over_the_byte_limit_is_its_first_whole_rows_and_says_so(engine):
    result = engine.run("SELECT d, body FROM digits, notes WHERE id = 1 ORDER BY d DESC", 30, 1000)
    assert (result.truncated, result.is_over_byte_limit) == (True, True)
    assert 20 < len(result.rows) < 40
    assert result.rows == [[199 - index, TEXT] for index in range(len(result.rows))]


@pytest.mark.parametrize(
    "sql", ["SELECT * FROM notes ORDER BY id", "SELECT body, body, body, body, body FROM notes WHERE id = 1"]
)
def test_too_large_a_row_is_an_error_that_names_the_setting(engine, sql):
    with pytest.raises(RowTooLarge, match="ASKWELL_RESULT_MB"):
        engine.run(sql, 30, 10)
    assert engine.run("SELECT length(body) FROM notes ORDER BY id", 30, 10).rows == [[500], [3000]]
    assert engine.run("SELECT body FROM notes WHERE id = 1 -- the short one", 30, 10).rows == [[TEXT]]


@given(st.lists(st.lists(st.none() | st.integers() | st.text(max_size=9), min_size=2, max_size=2)), st.integers(1, 40))
def test_a_result_is_a_prefix_of_the_rows_and_is_truncated_unless_it_is_all_of_them(rows, row_cap):
    result = make_result(["a", "b"], iter(rows * 5), row_cap, MemoryLimits(result_bytes=2500))
    assert result.rows == (rows * 5)[: len(result.rows)]
    assert result.truncated == (result.rows != rows * 5)
    assert result.is_over_byte_limit == (result.truncated and len(result.rows) < row_cap)


def test_closing_ends_the_thread_of_a_running_query_and_of_any_later_one(engine, monkeypatch):
    engine.run("SELECT 1", 30, 1)
    is_running = threading.Event()
    monkeypatch.setattr(Deadline, "is_reached", lambda _: is_running.set())
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(engine.run, f"SELECT max(a.d * b.d + c.d * d.d + e.d * f.d) FROM {VAST}", 120, 1)
        assert is_running.wait(60)
        engine.close()
        assert isinstance(endless.exception(60), SystemExit)
        assert isinstance(pool.submit(engine.run, "SELECT 1", 30, 1).exception(), SystemExit)


def test_closing_frees_a_duckdb_file_at_once(duckdb_url, tmp_path):
    with closing(open_engine(duckdb_url, UTC)) as engine:
        engine.run("SELECT 1", 30, 1)
    with duckdb.connect(tmp_path / "shop.duckdb") as loader:
        assert loader.execute("DELETE FROM notes").fetchall() == [(2,)]


def test_python_waits_for_a_duckdb_file_that_nobody_closed(duckdb_url):
    program = """if True:
        import atexit, sys, threading, zoneinfo
        from data.engines import open_engine
        open_engine(sys.argv[1], zoneinfo.ZoneInfo("UTC")).run("SELECT 1", 30, 1)
        atexit.register(lambda: print(threading.active_count()))"""
    done = subprocess.run([sys.executable, "-c", program, duckdb_url], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")


def test_duckdb_spills_what_it_can_and_names_its_memory_setting_otherwise(duckdb_url, tmp_path):
    with closing(open_engine(duckdb_url, UTC, MemoryLimits(engine_bytes=64_000_000))) as engine:
        assert engine.run("SELECT count(DISTINCT md5(range::TEXT)) FROM range(1500000)", 120, 1).rows == [[1_500_000]]
        with pytest.raises(QueryError, match=r"64 MB.*ASKWELL_DUCKDB_MEMORY_MB"):
            engine.run("SELECT len(list(range)) FROM range(100000000)", 120, 1)
        [[spill_folder]] = engine.run("SELECT current_setting('temp_directory')", 30, 1).rows
        assert not spill_folder.startswith(str(tmp_path))


def test_the_default_memory_is_enough_to_count_the_distinct_values_of_many_columns(tmp_path):
    columns = ", ".join(f"'v' || (range + {at}) % {10 ** (at % 5 + 1)} AS c{at}" for at in range(40))
    url = shop.create(tmp_path, "duckdb", f"CREATE TABLE wide AS SELECT {columns} FROM range(150000)")
    with closing(open_engine(url, UTC)) as engine:
        assert engine.run("SELECT count(DISTINCT COLUMNS(*)) FROM wide", 120, 1).rows == [
            [10, 100, 1000, 10**4, 10**5] * 8
        ]


def test_duckdb_queries_that_do_not_fit_in_memory_together_take_turns(duckdb_url):
    sql = "SELECT len(list(range)) FROM range(1000000)"
    with (
        closing(open_engine(duckdb_url, UTC, MemoryLimits(engine_bytes=64_000_000))) as engine,
        ThreadPoolExecutor(8) as pool,
    ):
        results = [pool.submit(engine.run, sql, 120, 1) for _ in range(8)]
        assert [result.result().rows for result in results] == [[[1_000_000]]] * 8


def test_two_engines_can_share_a_duckdb_file(duckdb_url):
    with closing(open_engine(duckdb_url, UTC)) as first, closing(open_engine(duckdb_url, UTC)) as second:
        assert [engine.run("SELECT count(*) FROM notes", 30, 1).rows for engine in (first, second)] == [[[2]], [[2]]]


@pytest.mark.parametrize("value", ["range(1000)", "{'a': body}", "MAP {1: body}", "to_json(body)", "(1, body)"])
def test_duckdb_refuses_a_large_nested_value_before_it_is_fetched(duckdb_url, value):
    with closing(open_engine(duckdb_url, UTC, SMALL)) as engine, pytest.raises(RowTooLarge) as caught:
        engine.run(f"SELECT {value} FROM notes WHERE id = 2", 30, 1)
    assert isinstance(caught.value.__cause__, duckdb.Error)


def chain_ctes(length, keyword="AS"):
    steps = [f'"c{at + 1}"(d) {keyword} (SELECT a.d FROM c{at} a JOIN C{at} b USING (d))' for at in range(length)]
    return f"WITH c0 AS (SELECT d FROM digits), {', '.join(steps)} SELECT max(d) FROM c{length} LIMIT 1"


@pytest.mark.parametrize("keyword", ["AS", "as not materialized", "AS /* ( */ MATERIALIZED"])
def test_duckdb_does_not_inline_a_long_chain_of_self_joins(duckdb_url, keyword):
    sql = chain_ctes(22, keyword)
    assert materialize_repeated_ctes(sql, DIALECTS["duckdb"]).count(" MATERIALIZED (") >= 22
    with closing(open_engine(duckdb_url, UTC)) as engine:
        engine.explain(sql, 60)
        assert engine.run(sql, 60, 1).rows == [[199]]


def test_ordinary_ctes_are_left_to_duckdbs_planner():
    assert materialize_repeated_ctes(chain_ctes(4), DIALECTS["duckdb"]) == chain_ctes(4)
