from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from data.engines import open_engine
from data.errors import QueryError
from data.policy import Grant, Policy
from data.warehouse import QueryContext, Warehouse
from tests.fixtures import shop

EVERYTHING = Policy()
ONLY_ORDERS = Policy.from_grants(Grant(("main.orders",)))


def run(warehouse, sql, policy):
    tables = {table.name: table for table in warehouse.list_tables()}
    return warehouse.run(sql, policy, context=QueryContext(lambda schema, name: tables.get(name.lower())))


def get_error_code(warehouse, sql, policy=EVERYTHING):
    with pytest.raises(QueryError) as caught:
        run(warehouse, sql, policy)
    return caught.value.code


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("-- how many?\nWITH c AS (SELECT * FROM customers) SELECT count(*) FROM c; -- done", [[3]]),
        ("/* DROP TABLE orders; */ SELECT 1;", [[1]]),
        ("SELECT count(*) FROM products WHERE title = 'up;down'", [[1]]),
        ("SELECT name FROM customers WHERE name LIKE '%out%'", [["South"]]),
        ("SELECT last_update, \"update\" FROM tickets WHERE kind = 'drop off'", [["2024-04-01", "none"]]),
        ("SELECT max(total) FROM orders UNION SELECT min(total) FROM orders ORDER BY 1", [[10], [900]]),
        ("SELECT id FROM customers EXCEPT SELECT customer_id FROM tickets ORDER BY 1", [[2], [3]]),
        ("SELECT sum(total) OVER (ORDER BY id) FROM orders LIMIT 2", [[10], [40]]),
        ("SELECT rank() OVER w FROM orders WINDOW w AS (ORDER BY id) LIMIT 1", [[1]]),
        (
            "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT max(i) FROM n",
            [[3]],
        ),
        (
            "SELECT replace(name, 'N', 'W'), coalesce(NULL, 1), ifnull(NULL, 2) FROM customers LIMIT 1",
            [["Worth", 1, 2]],
        ),
        (
            "SELECT count(*) FILTER (WHERE is_test), CAST('7' AS INTEGER), nullif(1, 1) FROM orders",
            [[1, 7, None]],
        ),
        (
            "SELECT count(*) FROM customers c WHERE NOT EXISTS (SELECT 1 FROM tickets WHERE customer_id = c.id)",
            [[2]],
        ),
        ("SELECT count(*) FROM (orders JOIN order_lines ON id = order_id)", [[4]]),
    ],
)
def test_ordinary_analyst_sql_passes(warehouse, sql, rows):
    assert warehouse.run(sql, EVERYTHING).rows == rows


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "INSERT INTO orders (id) SELECT 9",
        "WITH c AS (SELECT 1) DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "WITH c AS (UPDATE orders SET total = 0 RETURNING id) SELECT 1",
        "SELECT * INTO spare FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "SELECT 1; DROP TABLE orders",
        "SELECT 1; SELECT 2",
        "EXPLAIN ANALYZE UPDATE orders SET total = 0",
        "CREATE TEMP TABLE t AS SELECT 1",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA query_only = OFF",
        "COPY orders TO 'out.csv'",
        "SET threads = 1",
        "INSTALL httpfs",
        "COMMIT",
        "SELECT * FROM 'data.csv'",
    ],
)
def test_anything_but_one_read_is_refused_from_the_tree(warehouse, sql):
    assert get_error_code(warehouse, sql) == "not_read_only"


@pytest.mark.parametrize(
    "call",
    [
        "load_extension('x')",
        "pg_terminate_backend(1)",
        "nextval('s')",
        "\"nextval\"('s')",
        "main.sleep_ms(1)",
        "pg_sleep(0)",
        "current_setting('home_directory')",
        "* FROM read_csv('a.csv')",
        "* FROM read_parquet('a.parquet')",
        "* FROM read_text('a.txt')",
        "* FROM query('SELECT 1')",
        "* FROM duckdb_secrets()",
        "* FROM pragma_table_info('orders')",
    ],
)
def test_only_functions_known_to_be_pure_pass(warehouse, call):
    assert get_error_code(warehouse, f"SELECT {call}") == "unknown_function"


def test_duckdb_idioms_pass_and_own_macros_need_naming(tmp_path):
    url = shop.create(tmp_path, "duckdb", shop.SCRIPT + "CREATE MACRO twice(x) AS 2 * x")
    engine = open_engine(url, ZoneInfo("UTC"))
    for sql in [
        "FROM orders",
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders",
        "PIVOT orders ON is_test USING sum(total) GROUP BY customer_id",
        "SELECT * EXCLUDE (id), name.lower(), split_part(name, 'o', 1), if(id > 1, 1, 0) FROM customers",
        "SELECT date_trunc('month', placed_on), median(total), date_add(max(placed_on), 1) FROM orders GROUP BY ALL",
        "SELECT id FROM orders QUALIFY row_number() OVER (ORDER BY total) = 1",
        "SELECT grouping(id), count(*), date(now()) FROM orders GROUP BY ROLLUP (id)",
        "SELECT list_transform([1], lambda x: x + 1), max(COLUMNS('r')) FROM range(3) t(r), unnest([1]) u",
    ]:
        assert Warehouse(engine).run(sql, EVERYTHING).rows
    assert get_error_code(Warehouse(engine), "SELECT twice(2)") == "unknown_function"
    assert Warehouse(engine, functions=["TWICE"]).run("SELECT twice(2)", EVERYTHING).rows == [[4]]


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("", "empty"),
        ("; -- nothing", "empty"),
        ("SELECT 'open", "syntax"),
        ("SELECT '\ud800'", "syntax"),
        ("SELECT id FROM orders WHERE", "syntax"),
        ("SELECT id FROM orders WHERE id = ?", "parameter"),
        ("SELECT 1 FROM a" + " JOIN a" * 18, "too_complex"),
        ("SELECT " + "(" * 200 + "1" + ")" * 200, "too_complex"),
        ("SELECT 1 WHERE " + " OR ".join(["1 = 1"] * 10_000), "too_complex"),
        ("SELECT " + "NOT " * 3000 + "1", "too_complex"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_what_cannot_be_parsed_is_named(warehouse, sql, code):
    assert get_error_code(warehouse, sql) == code


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM salaries",
        "SELECT * FROM main.SALARIES",
        "SELECT (SELECT max(amount) FROM salaries) FROM orders",
        "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries",
        "WITH salaries AS (SELECT * FROM salaries UNION ALL SELECT 'a', 1) SELECT * FROM salaries",
        "WITH salaries AS (SELECT 1) SELECT * FROM main.salaries",
        "SELECT * FROM (WITH salaries AS (SELECT 1) SELECT * FROM salaries), salaries",
        "SELECT * FROM sqlite_master",
    ],
)
def test_the_warehouse_enforces_the_policy(warehouse, sql):
    with pytest.raises(QueryError, match=r"no table|circular reference"):  # To SQLite, a CTE's own name is the CTE.
        run(warehouse, sql, ONLY_ORDERS)


def test_a_cte_is_not_taken_for_a_table(warehouse):
    sql = """WITH RECURSIVE salaries AS (SELECT id FROM orders), b AS (SELECT * FROM salaries),
        n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2) SELECT count(*) FROM b, n"""
    assert run(warehouse, sql, ONLY_ORDERS).rows == [[8]]


PIECES = """SELECT FROM WHERE WITH AS JOIN ON USING UNION GROUP ORDER BY IN NOT EXISTS CASE WHEN END VALUES INTO
    DELETE UPDATE SET DROP TABLE PIVOT orders salaries id total o count ( ) ( ) , . * = ; 1 'x' "id" -- /* */ ' [ ]"""


@given(st.lists(st.sampled_from(PIECES.split()), max_size=14), st.text(max_size=4))
def test_any_text_gives_rows_or_a_query_error(warehouse, pieces, noise):
    for sql in (" ".join(pieces) + noise, "SELECT " + " ".join(pieces)):
        try:
            assert "77777" not in str(run(warehouse, sql, ONLY_ORDERS).rows)
        except QueryError as error:
            assert str(error)  # noqa: PT017


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_string_literal_stays_a_value(warehouse, text):
    literal = "'" + text.replace("'", "''") + "'"
    assert warehouse.run(f"SELECT {literal}", EVERYTHING).rows == [[text]]
