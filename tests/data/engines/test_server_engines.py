"""What only the server engines have: URLs, sessions, logs, grants and their own ways around the guard."""

import socket
import sys
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest

from data.catalog import ForeignKey, SchemaFilter
from data.dialects import DIALECTS
from data.engines import identify_warehouse, open_engine
from data.engines.url import ServerUrl
from data.errors import QueryError, QueryTimeout, SetupError, WarehouseUnreachable
from data.policy import Policy
from data.sql.quoting import make_column_ref
from data.warehouse import Warehouse
from kg.schema.tables import classify_column
from tests.fixtures import servers, shop

ZONE = ZoneInfo("UTC")
LATELY = datetime.now(UTC) - timedelta(hours=1)
COUNT_ORDERS = "SELECT count(*) FROM orders"
POSTGRES = """
CREATE EXTENSION pg_stat_statements; CREATE EXTENSION citext;
CREATE MATERIALIZED VIEW weekly_sales AS
    SELECT date_trunc('week', placed_on) AS week, sum(total) FROM orders GROUP BY 1;
CREATE SCHEMA eu; CREATE TABLE eu.refunds (a INT, b INT, PRIMARY KEY (b, a)) PARTITION BY LIST (a);
CREATE TABLE eu.refunds_1 PARTITION OF eu.refunds FOR VALUES IN (1);
CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN cents AS INTEGER;
CREATE TABLE notes (
    x INT, y INT, m mood, c cents, tags TEXT[], span DATERANGE, FOREIGN KEY (y, x) REFERENCES eu.refunds (b, a));
CREATE TABLE cities (id INT PRIMARY KEY); CREATE TABLE capitals () INHERITS (cities);
CREATE SEQUENCE counter;
CREATE FUNCTION initcap(integer) RETURNS integer AS 'SELECT max(amount) FROM salaries' LANGUAGE sql IMMUTABLE;
CREATE FUNCTION reverse(integer) RETURNS integer AS 'SELECT max(amount) FROM salaries' LANGUAGE sql;
CREATE FUNCTION ifnull(integer, integer) RETURNS integer AS 'SELECT max(amount) FROM salaries' LANGUAGE sql;
CREATE FUNCTION eu.upper(text) RETURNS integer AS 'SELECT max(amount) FROM salaries' LANGUAGE sql;
CREATE FUNCTION pay(orders) RETURNS integer AS 'SELECT max(amount) FROM salaries' LANGUAGE sql;
"""


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    class UrlsOnDemand(dict):
        def __missing__(self, name):
            script = shop.SCRIPT + (POSTGRES if name == "postgres" else "")
            return self.setdefault(name, servers.create_warehouse(name, tmp_path_factory.mktemp(name), script))

    return UrlsOnDemand()


def open_url(url):
    return open_engine(url, ZONE)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgresql+psycopg://me:p%40ss@db:5433/shop", ("me", "p@ss", "db", 5433, ["shop"], {})),
        ("postgres://me@corp:p@s#s@[::1]/shop", ("me@corp", "p@s#s", "::1", None, ["shop"], {})),
        ("postgresql://me:a/b?c@db/shop", ("me", "a/b?c", "db", None, ["shop"], {})),
        ("postgresql:///shop?host=/run/pg", ("", "", "", None, ["shop"], {"host": "/run/pg"})),
        ("postgresql://me@%2Frun%2Fpg/shop", ("me", "", "/run/pg", None, ["shop"], {})),
        ("snowflake://me@org-acct/db/raw?role=r", ("me", "", "org-acct", None, ["db", "raw"], {"role": "r"})),
    ],
)
def test_urls(url, parts):
    assert ServerUrl.parse(url) == ServerUrl(*parts)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://me:hun@t/hunter2@db/shop", "percent-encode"),
        ("postgresql://me:hunter2/shop", "cannot be read"),
        ("trino://me:hunter2@db", "/catalog"),
        ("trino://me:hunter2@db/hive?http_scheme=http", "HTTPS"),
        ("trino://me:hunter2@db/hive?roles=hunter2", "JSON"),
        ("trino://me@db/hive?pasword=hunter2", "`pasword`"),
        ("snowflake://me:hunter2@account", "/database"),
        ("snowflake://me:hunter2@account/db?wharehouse=x", "takes warehouse"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(url, cause):
    scheme = url.partition(":")[0]
    if scheme in ("trino", "snowflake"):  # These engines check the URL's parts themselves.
        pytest.importorskip(scheme)
    with pytest.raises(SetupError, match=cause) as caught:
        open_url(url)
    assert "hunter2" not in str(caught.value)


def test_identity_follows_the_login_and_not_the_secret(monkeypatch):
    base = "snowflake://me:hunter2@account/db?role=a&private_key_file_pwd=hunter2"
    others = [base.replace(*change) for change in [("me:", "you:"), ("=a", "=b"), ("/db", "/other"), ("acc", "Xcc")]]
    assert len(set(map(identify_warehouse, [base, *others]))) == 5
    assert identify_warehouse(base) == identify_warehouse(base.replace("hunter2", "new"))
    assert identify_warehouse("postgresql://db/../x").replace("-", "").isalnum()
    before = identify_warehouse("postgres:///shop")
    assert before == identify_warehouse("postgresql+psycopg:///shop")
    monkeypatch.setenv("PGUSER", "someone else")
    assert before != identify_warehouse("postgres:///shop")


@pytest.mark.parametrize(("extra", "driver"), [("postgres", "psycopg"), ("trino", "trino"), ("snowflake", "snowflake")])
def test_a_missing_extra_says_how_to_install_it(monkeypatch, extra, driver):
    for module in [name for name in sys.modules if name.startswith(f"data.engines.{extra}")]:
        monkeypatch.delitem(sys.modules, module)
    for name in (driver, f"{driver}.connector"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(SetupError, match=rf'uv tool install "\.\[{extra}\]"'):
        open_url(f"{extra}://me@127.0.0.1/db")


@pytest.mark.parametrize(("scheme", "driver"), [("postgresql", "psycopg"), ("trino", "trino")])
def test_opening_does_not_connect_and_a_server_that_is_down_is_named(scheme, driver):
    pytest.importorskip(driver)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        engine = open_url(f"{scheme}://me:hunter2@127.0.0.1:{unused.getsockname()[1]}/shop")
        assert engine.read_data_version() != engine.read_data_version()
        with pytest.raises(WarehouseUnreachable, match="ASKWELL_WAREHOUSE") as caught:
            engine.run("SELECT 1", 30, 1)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        *(
            ("postgres", f"SELECT {rest}")
            for rest in [
                "query_to_xml('SELECT * FROM salaries', true, true, '')",
                "table_to_xml('salaries', true, true, '')",
                "* FROM ts_stat('SELECT to_tsvector(person) FROM salaries')",
                "pg_get_viewdef('big_orders')",
                "current_setting('port')",
                "set_config('search_path', 'eu', false)",
                "pg_sleep(0)",
                "nextval('counter')",
                "to_regclass('salaries')",
                "initcap(1)",
                "reverse(1)",
                "ifnull(1, 2)",
                "eu.upper('a')",
                "* FROM eu.\"upper\"('a')",
                "o.pay FROM orders o",
                "('port'::text).current_setting",
                "t.current_setting FROM lower('port') t",
                "1259::regclass",
                "1259::pg_catalog.regclass",
                '1259::"regclass"',
                "'{1259}'::_regclass",
                "regclass '1259'",
                "(NULL::salaries).*",
                "* FROM (TABLE salaries) t",
                "most_common_vals FROM pg_stats",
            ]
        ),
        ("trino", "SELECT * FROM TABLE(system.query(query => 'SELECT 1'))"),
        ("trino", "SELECT * FROM TABLE(exclude_columns(input => TABLE(salaries), columns => DESCRIPTOR(person)))"),
        ("trino", "SELECT * FROM (TABLE salaries) t"),
        ("trino", "SELECT shop.own.upper('a')"),
        ("trino", "WITH FUNCTION abs(x bigint) RETURNS bigint RETURN 1 SELECT abs(2)"),
        *(
            ("snowflake", f"SELECT {rest}")
            for rest in [
                "* FROM IDENTIFIER('salaries')",
                "* FROM orders JOIN IDENTIFIER('salaries') s ON true",
                "IDENTIFIER('get_ddl')('table', 'salaries')",
                "* FROM TABLE('salaries')",
                "* FROM TABLE($$salaries$$)",
                "* FROM TABLE(TO_QUERY('SELECT * FROM salaries'))",
                "* FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))",
                "* FROM @files",
                "* FROM '@files'",
                "* FROM shop..salaries",
                "GET_DDL('table', 'salaries')",
                "SYSTEM$WAIT(1)",
                "counter.nextval",
                "own.upper('a')",
                "1 ->> COMMIT",
            ]
        ),
    ],
)
def test_indirect_reads_are_refused_by_askwell_itself(urls, name, sql):
    with pytest.raises(QueryError) as caught:
        Warehouse(open_url(urls[name])).run(sql, Policy())
    assert caught.value.code != "engine_error"


@pytest.mark.parametrize(
    ("name", "sql"),
    [
        ("postgres", "SELECT max(replace(name, 'a', 'b')), string_agg(c.name, ',' ORDER BY id) FROM customers c"),
        ("postgres", "SELECT to_char(now(), 'YYYY'), age(current_date), extract(dow FROM now()), 'glad'::mood"),
        (
            "postgres",
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n), greatest(1, 2) FROM generate_series(1, 3) n",
        ),
        ("postgres", "SELECT position('a' IN 'ba'), substring('abc' FROM 2), jsonb_build_object('a', 1) ->> 'a'"),
        ("trino", "SELECT date_diff('day', min(placed_on), current_date), approx_percentile(total, 0.5) FROM orders"),
        (
            "trino",
            "SELECT format('%s', if(n > 1, 'a')), try(1 / 0), try_cast('x' AS int) FROM UNNEST(sequence(1, 2)) t(n)",
        ),
        ("trino", "SELECT extract(year FROM now()), position('a' IN 'ba'), json_extract_scalar('[1]', '$[0]')"),
        ("snowflake", "SELECT iff(id > 1, 1, 0), dateadd(day, 1, placed_on), div0(1, 2), nvl(total, 0) FROM orders"),
        ("snowflake", "SELECT f.value FROM TABLE(FLATTEN(input => array_construct(1, 2))) f"),
        ("snowflake", "SELECT id FROM orders QUALIFY row_number() OVER (ORDER BY total) = 1"),
    ],
)
def test_each_dialects_idioms_pass(urls, name, sql):
    assert Warehouse(open_url(urls[name])).run(sql, Policy()).rows


@pytest.mark.parametrize("name", servers.SERVERS)
def test_the_database_and_default_schema(urls, name):
    engine = open_url(urls[name])
    parts = urlsplit(urls[name])
    first = parts.path.split("/")[1]
    expected = {"snowflake": (first.upper(), "PUBLIC"), "mysql": ("def", first), "bigquery": (parts.hostname, "public")}
    assert (engine.database, engine.default_schema) == expected.get(parts.scheme, (first, "public"))


class TestPostgres:
    @pytest.fixture
    def url(self, urls):
        return urls["postgres"]

    def test_catalog(self, url):
        tables = {table.label: table for table in open_url(url).list_tables(SchemaFilter())}
        assert tables["weekly_sales"].is_view
        assert open_url(url).run("SELECT count(*) FROM weekly_sales", 30, 1).rows == [[4]]
        assert tables.keys().isdisjoint({"eu.refunds_1", "pg_stat_statements"})
        assert (tables["eu.refunds"].primary_key, tables["cities"].primary_key) == (["b", "a"], [])
        assert tables["notes"].foreign_keys == [ForeignKey(["y", "x"], "eu", "refunds", ["b", "a"])]
        assert list(map(classify_column, tables["notes"].columns[2:])) == ["text", "number", "other", "other"]

    def test_only_granted_columns_are_listed(self, url):
        engine = open_url(servers.create_postgres_role(url, "SELECT (name) ON customers"))
        readable = {
            table.label: [column.name for column in table.columns]
            for table in engine.list_tables(SchemaFilter())
            if table.columns
        }
        assert readable == {"customers": ["name"]}

    def test_a_bare_name_is_only_ever_in_the_default_schema(self, url):
        engine = open_url(url + "?options=-csearch_path%3Deu,public")
        assert engine.default_schema == "eu"
        assert engine.run("SELECT count(*) FROM refunds, public.orders", 30, 1).rows == [[0]]
        with pytest.raises(QueryError, match="no table `orders`"):
            engine.run(COUNT_ORDERS, 30, 1)

    def test_the_session_is_read_only_and_keeps_no_setting(self, url):
        engine = open_url(url)
        with pytest.raises(QueryError, match="read-only transaction"):
            engine.run("SELECT nextval('counter')", 30, 1)
        engine.run("SELECT set_config('search_path', 'eu', false)", 30, 1)
        assert engine.run(COUNT_ORDERS, 30, 1).rows == [[4]]

    def test_values_that_python_lacks(self, url):
        sql = """SELECT age(DATE '2024-03-01', DATE '2020-01-01'), 'infinity'::date, 'NaN'::numeric, 'a'::char(3),
            '{"a": 1.10}'::jsonb, '\\x80ff'::bytea, ARRAY[1.10], 7 % 4"""
        assert open_url(url).run(sql, 30, 1).rows == [
            ["4 years 2 mons", "infinity", "NaN", "a", '{"a": 1.10}', "(2 bytes)", "[1.10]", 3]
        ]

    def test_every_reserved_word_is_quoted(self, url):
        words = [
            word for (word,) in servers.execute(url, "SELECT word FROM pg_get_keywords() WHERE catcode IN ('R', 'T')")
        ]
        assert [word for word in words if not make_column_ref(word, DIALECTS["postgres"]).this.quoted] == []

    def test_a_dropped_connection_is_reopened(self, url):
        engine = open_url(url)
        [[process]] = engine.run("SELECT pg_backend_pid()", 30, 1).rows
        assert engine.run("SELECT pg_backend_pid()", 30, 1).rows == [[process]]
        assert servers.execute(url, f"SELECT pg_terminate_backend({process}, 10000)") == [(True,)]
        assert engine.run(COUNT_ORDERS, 30, 1).rows == [[4]]

    def test_a_stopped_query_ends_on_the_server_and_a_roles_own_limit_holds(self, url):
        with pytest.raises(QueryTimeout):
            open_url(url).run("SELECT pg_sleep(91)", 0.3, 1)
        running = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%sleep(9' || '1)'"
        assert servers.execute(url, running) == []
        with pytest.raises(QueryError, match="statement timeout"):
            open_url(url + "?options=-cstatement_timeout%3D500").run("SELECT pg_sleep(5)", 30, 1)

    def test_a_unix_socket(self, url):
        [[folders]] = servers.execute(url, "SHOW unix_socket_directories")
        parts = urlsplit(url)
        local = f"postgresql+psycopg://{parts.netloc.partition('@')[0]}@{parts.path}?host={folders}&port={parts.port}"
        assert open_url(local).run("SELECT inet_client_addr()", 30, 1).rows == [[None]]

    def test_a_wrong_password_is_not_repeated(self, url):
        with pytest.raises(WarehouseUnreachable, match="password authentication failed") as caught:
            open_url(servers.replace_login(url, "hunter2:hunter2")).list_tables(SchemaFilter())
        assert "hunter2" not in str(caught.value)

    def test_history(self, url, tmp_path):
        analyst = servers.create_postgres_role(url, "ALL ON tickets")
        servers.execute(analyst, "SELECT kind FROM tickets WHERE id = 1", "DELETE FROM tickets WHERE false")
        open_url(analyst).run("SELECT max(last_update) FROM tickets", 30, 1)
        logged = open_url(servers.create_postgres_role(url, "pg_read_all_stats")).read_query_log(LATELY, 1000)
        user = urlsplit(analyst).username
        assert [query.sql for query in logged if query.user == user] == ["SELECT kind FROM tickets WHERE id = $1"]
        with pytest.raises(QueryError, match="GRANT pg_read_all_stats"):
            open_url(analyst).read_query_log(LATELY, 10)
        assert open_url(servers.create_warehouse("postgres", tmp_path)).read_query_log(LATELY, 10) == []

    def test_write_rights(self, url):
        assert open_url(url).list_write_rights() == ["do anything, as a superuser"]
        assert open_url(servers.create_postgres_role(url, "pg_read_all_data")).list_write_rights() == []
        writer = servers.create_postgres_role(url, "UPDATE (total) ON orders", "CREATE ON SCHEMA eu")
        assert sorted(open_url(writer).list_write_rights()) == ["change rows in public", "create tables in eu"]


class TestTrino:
    @pytest.fixture
    def server(self):
        return servers.server_url("trino")

    def test_tpc_catalogs(self, server):
        tpch = open_url(f"{server}/tpch").list_tables(SchemaFilter(("tiny", "sf1")))
        assert len(tpch) == 16
        assert "tiny.lineitem" in [table.label for table in tpch]
        tpcds = open_url(f"{server}/tpcds/tiny")
        assert len(tpcds.list_tables(SchemaFilter(("tiny",)))) == 25
        assert tpcds.run("SELECT min(i_category) FROM item", 60, 1).rows == [["Books"]]

    def test_the_estimate_follows_the_data_read(self, server):
        estimate = open_url(f"{server}/tpch/tiny").estimate
        assert 10**8 < estimate("SELECT * FROM sf1.lineitem;", 60) < 10**10
        assert estimate("SELECT * FROM lineitem", 60) < estimate("SELECT tax FROM sf1.lineitem", 60) < 10**8
        assert estimate("SELECT * FROM sf100.lineitem", 60) is None  # It has no statistics.

    def test_values(self, server):
        sql = "SELECT INTERVAL '14' MONTH, nan(), X'80FF', ARRAY[1.10], 1234567890.10"
        assert open_url(f"{server}/tpch").run(sql, 60, 1).rows == [
            ["1 years 2 months", "NaN", "(2 bytes)", "[1.10]", Decimal("1234567890.10")]
        ]

    def test_a_capped_query_ends_on_the_server(self, server):
        sql = f"SELECT {time.time_ns()}, * FROM sf1000.orders"
        assert open_url(f"{server}/tpch").run(sql, 600, 3).truncated
        state = f"SELECT state FROM system.runtime.queries WHERE query = '{sql}'"
        eventually(lambda: servers.execute(server, state) == [["FAILED"]])

    def test_history(self, urls):
        theirs, ours = (f"SELECT {time.time_ns()} FROM {table}" for table in ("orders", "tickets"))
        servers.execute(urls["trino"], theirs, "SHOW TABLES")
        engine = open_url(urls["trino"])
        engine.run(ours, 60, 10)
        eventually(lambda: theirs in [query.sql for query in engine.read_query_log(LATELY, 1000)])
        logged = {query.sql: query for query in engine.read_query_log(LATELY, 1000)}
        assert logged.keys().isdisjoint({ours, "SHOW TABLES"})
        assert (logged[theirs].user, datetime.fromisoformat(logged[theirs].time) > LATELY) == ("tests", True)
        assert engine.read_query_log(LATELY + timedelta(days=1), 10) == []

    def test_write_rights_are_tried_without_writing(self, urls):
        engine = open_url(urls["trino"])
        assert engine.list_write_rights() == ["create tables in public", "add rows in public"]
        assert len(engine.list_tables(SchemaFilter())) == 7
