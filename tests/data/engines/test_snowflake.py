"""The Snowflake driver, through the real connector against a stand-in: sign-in, catalog, history and its own SQL."""

import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlglot import exp

from data.catalog import SchemaFilter
from data.dialects import DIALECTS
from data.engines import identify_warehouse, open_engine
from data.errors import QueryError, SetupError, WarehouseUnreachable
from data.policy import Grant, Policy
from data.warehouse import Warehouse, WarehouseLimits
from tests.fixtures import servers, shop, store

fakes = pytest.importorskip("tests.fakes.snowflake")

COUNT_ORDERS = "SELECT count(*) FROM orders"
SCRIPT = shop.SCRIPT + "CREATE SCHEMA eu; CREATE TABLE eu.refunds (a INT, b INT, PRIMARY KEY (a, b));"
SINCE = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    return servers.create_warehouse("snowflake", tmp_path_factory.mktemp("snowflake"), SCRIPT)


@pytest.fixture
def fake(monkeypatch):
    """The server, with an account that the test may change."""
    monkeypatch.setattr(servers.snowflake(), "account", fakes.Account(tokens={"hunter2"}))
    return servers.snowflake()


@pytest.fixture
def keyless(url):
    """The URL with neither a user nor a key."""
    return url.replace("tests@", "").partition("&private_key_file")[0]


def open_url(url):
    return open_engine(url, ZoneInfo("UTC"))


def count_orders(engine):
    return engine.run(COUNT_ORDERS, 30, 1).rows


def test_key_pair_sign_in_and_the_session(url, fake, tmp_path):
    locked = fake.url(tmp_path, open_url(url).database, passphrase="hunter2")
    assert open_url(locked + "&private_key_file_pwd=hunter2").run(COUNT_ORDERS, 30, 1).rows == [[4]]
    login = fake.logins[-1]
    assert login["AUTHENTICATOR"] == "SNOWFLAKE_JWT"
    assert login["SESSION_PARAMETERS"]["CLIENT_TELEMETRY_ENABLED"] is False
    assert login["SESSION_PARAMETERS"].keys().isdisjoint({"WEEK_START", "WEEK_OF_YEAR_POLICY"})
    assert fake.statements[-2] == "USE SECONDARY ROLES NONE"
    for wrong in (locked, locked + "&private_key_file_pwd=hunter3", locked.replace(".p8", ".gone")):
        with pytest.raises(WarehouseUnreachable) as caught:
            open_url(wrong).run(COUNT_ORDERS, 30, 1)
        assert "hunter" not in str(caught.value)


def test_no_cloud_metadata_address_is_probed(url, monkeypatch):
    waits = []

    def detect(platform_detection_timeout_seconds, **_):
        waits.append(platform_detection_timeout_seconds)
        return []

    monkeypatch.setattr("snowflake.connector.auth._auth.detect_platforms", detect)
    open_url(url).run(COUNT_ORDERS, 30, 1)
    assert waits == [0]  # The connector skips every call over the network at 0.


def test_a_wrong_key_is_refused(url, tmp_path):
    from cryptography.hazmat.primitives.asymmetric import rsa

    with pytest.raises(WarehouseUnreachable, match="JWT token is invalid"):
        open_url(servers.snowflake().url(tmp_path, "shop", rsa.generate_private_key(65537, 2048))).list_tables(
            SchemaFilter()
        )


def test_an_ended_session_is_reopened(url):
    engine = open_url(url)
    engine.run(COUNT_ORDERS, 30, 1)
    servers.snowflake().end_sessions()
    assert engine.run(COUNT_ORDERS, 30, 1).rows == [[4]]


def test_estimate_and_write_rights(url):
    assert open_url(url).estimate(COUNT_ORDERS, 30) == 123_456
    assert open_url(url).list_write_rights() == []
    assert open_url(url.replace("=reader", "=loader")).list_write_rights() == ["use INSERT on table SHOP.PUBLIC.ORDERS"]


class TestSignIn:
    @pytest.mark.parametrize("method", ["oauth", "programmatic_access_token"])
    def test_a_token_restricted_to_a_role_connects(self, keyless, fake, method):
        engine = open_url(f"{keyless}&authenticator={method}&token=hunter2")
        assert count_orders(engine) == count_orders(engine) == [[4]]
        assert fake.statements[-3:] == ["SELECT CURRENT_SECONDARY_ROLES()", COUNT_ORDERS, COUNT_ORDERS]

    @pytest.mark.parametrize("state", ['{"roles":"ADMIN","value":"ALL"}', "{}", "ADMIN", None])
    def test_nothing_runs_with_secondary_roles_that_may_be_on(self, keyless, fake, state):
        fake.account.secondary_roles = state
        with pytest.raises(SetupError, match="DEFAULT_SECONDARY_ROLES"):
            count_orders(open_url(f"{keyless}&authenticator=oauth&token=hunter2"))
        assert fake.statements[-1] == "SELECT CURRENT_SECONDARY_ROLES()"

    def test_a_role_that_is_granted_later_stops_the_session(self, keyless, fake):
        fake.account.secondary_roles = '{"roles":"","value":"ALL"}'
        engine = open_url(f"{keyless}&authenticator=oauth&token=hunter2")
        assert count_orders(engine) == [[4]]
        fake.account.secondary_roles = '{"roles":"ADMIN","value":"ALL"}'
        with pytest.raises(SetupError, match="has secondary roles on"):
            count_orders(engine)

    def test_a_token_file_is_read_for_each_connection_and_never_shown(self, keyless, fake, tmp_path):
        file = tmp_path / "token"
        engine = open_url(f"{keyless}&authenticator=oauth&token_file_path={file}")
        with pytest.raises(SetupError, match="No such file"):
            count_orders(engine)
        for wrong in (b"", b"TOKEN = hunter2", "hunter2".encode("utf-16")):
            file.write_bytes(wrong)
            with pytest.raises(SetupError, match="does not hold a Snowflake token"):
                count_orders(engine)
        file.write_text("\ufeffhunter2\r\n")
        assert count_orders(engine) == [[4]]
        fake.account.tokens = {"hunter3"}
        fake.end_sessions()
        with pytest.raises(WarehouseUnreachable, match=r"token \*\*\* is invalid"):
            count_orders(engine)
        file.write_text("hunter3\n")
        assert count_orders(engine) == [[4]]

    @pytest.mark.parametrize("in_body", [True, False])
    def test_client_credentials(self, keyless, fake, in_body):
        endpoint = f"oauth_token_request_url=http://127.0.0.1:{fake.port}/oauth/token-request"
        client = f"oauth_client_id=bot&oauth_client_secret=hunter9&oauth_credentials_in_body={in_body}"
        assert count_orders(open_url(f"{keyless}&{endpoint}&{client}")) == [[4]]
        assert ("hunter9" in fake.logins[-1]["TOKEN"]) == in_body

    def test_workload_identity_reaches_the_connector_typed(self, keyless, monkeypatch):
        received = {}

        def connect(**options):  # The real one would ask a cloud's metadata server.
            received.update(options)
            raise OSError("replaced")

        monkeypatch.setattr("snowflake.connector.connect", connect)
        options = ["provider=aws", "aws_use_outbound_token=false", "impersonation_path=a,b"]
        with pytest.raises(WarehouseUnreachable, match="replaced"):
            count_orders(open_url("&workload_identity_".join([keyless, *options])))
        assert {
            "authenticator": "WORKLOAD_IDENTITY",
            "workload_identity_provider": "AWS",
            "workload_identity_impersonation_path": ["a", "b"],
        }.items() <= received.items()
        assert received["workload_identity_aws_use_outbound_token"] is False

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ("private_key_file=key.p8", "names no user"),
            ("token=hunter2", "of which kind"),
            ("authenticator=oauth", "Add token or token_file_path"),
            ("authenticator=workload_identity", "Add workload_identity_provider"),
            ("oauth_client_secret=hunter2", "Add oauth_client_id"),
            ("oauth_credentials_in_body=hunter2", "true or false"),
        ],
    )
    def test_incomplete_options_are_explained(self, keyless, options, cause):
        with pytest.raises(SetupError, match=cause) as caught:
            open_url(f"{keyless}&{options}")
        assert "hunter2" not in str(caught.value)

    def test_each_oauth_client_has_its_own_home_folder(self):
        url = "snowflake://account/shop?oauth_client_id={}&oauth_client_secret={}"
        first, rotated, other = (identify_warehouse(url.format(*client)) for client in ("ax", "ay", "bx"))
        assert first == rotated != other

    def test_a_released_url_keeps_its_home_folder(self):
        url = "snowflake://me@org-acct/shop/raw?role=r&warehouse=w&authenticator=oauth&token=t"
        assert identify_warehouse(url) == "snowflake-shop-949f711242"


@pytest.mark.parametrize("account_week_start", [0, 3, 7])
def test_weeks_and_weekdays_ignore_the_accounts_week_start(url, fake, account_week_start):
    fake.account.week_start = account_week_start
    dialect = DIALECTS["snowflake"]
    days = [date(2024, 12, 27) + timedelta(days=offset) for offset in range(8)]
    time = exp.column("t")
    outputs = [
        *(dialect.truncate_date(time.copy(), "week", week_start=first, year_start=1) for first in range(7)),
        exp.cast(dialect.truncate_time(time.copy(), "week"), "date"),
        dialect.extract_date_part(time.copy(), "weekday"),
        "DATE_TRUNC('week', t)::DATE",
    ]
    values = ", ".join(f"('{day} 23:30'::TIMESTAMP)" for day in days)
    query = exp.select(*outputs, dialect="snowflake").from_(f"(VALUES {values}) v (t)", dialect="snowflake")
    rows = Warehouse(open_url(url)).run(query.order_by("t").sql("snowflake"), Policy()).rows
    for day, row in zip(days, rows, strict=True):
        starts = [str(day - timedelta(days=(day.weekday() - first) % 7)) for first in range(7)]
        assert row == [*starts, starts[0], day.isoweekday(), starts[max(account_week_start - 1, 0)]]


@pytest.fixture(scope="module")
def whole(url):
    """The catalog, read without limits."""
    tables = open_url(url).list_tables(SchemaFilter())
    assert {table.label: table.primary_key for table in tables}["EU.REFUNDS"] == ["A", "B"]
    assert sum(len(table.foreign_keys) for table in tables) == 3
    return tables


class TestCatalog:
    def test_a_schema_that_is_refused_is_read_in_parts(self, url, fake, whole, monkeypatch):
        monkeypatch.setattr("data.engines.snowflake_catalog.MAX_SHOW_ROWS", 4)
        fake.account.max_information_schema_rows = 6
        assert open_url(url).list_tables(SchemaFilter()) == whole

    def test_one_table_that_is_refused_is_an_error(self, url, fake):
        fake.account.max_information_schema_rows = 2
        with pytest.raises(QueryError, match="too much data"):
            open_url(url).list_tables(SchemaFilter(("public",)))

    @pytest.mark.parametrize("is_silent", [True, False])
    def test_keys_beyond_the_limit_of_show(self, url, fake, whole, monkeypatch, is_silent):
        monkeypatch.setattr("data.engines.snowflake_catalog.MAX_SHOW_ROWS", 3)
        fake.account.max_show_rows = 3
        fake.account.cuts_show_silently = is_silent
        assert open_url(url).list_tables(SchemaFilter()) == whole


class TestHistory:
    @pytest.fixture
    def log(self, url):
        """Fills the history from rows of (SQL, database, schema), the latest first. `{}` is askwell's database."""
        database = open_url(url).database

        def fill(*rows, tag="", time="2024-02-01 01:00:00+01:00"):
            texts = [[f"{999 - n}", *(text and text.format(database) for text in row)] for n, row in enumerate(rows)]
            servers.execute(
                url,
                "CREATE DATABASE IF NOT EXISTS snowflake",
                "CREATE SCHEMA IF NOT EXISTS snowflake.account_usage",
                f"""CREATE OR REPLACE TABLE snowflake.account_usage.query_history AS
                SELECT *, 'ANA' AS user_name, '{time}'::TIMESTAMP_TZ AS start_time, 'SELECT' AS query_type,
                    'SUCCESS' AS execution_status, '{tag}' AS query_tag
                FROM ({exp.values(list(map(tuple, texts))).sql("snowflake")})
                    t (query_id, query_text, database_name, schema_name)""",
            )
            return lambda limit=99: [
                query.sql.replace(database, "{}") for query in open_url(url).read_query_log(SINCE, limit)
            ]

        yield fill
        servers.execute(url, "DROP TABLE snowflake.account_usage.query_history")

    def test_a_missing_grant_is_named(self, url):
        with pytest.raises(QueryError, match="GOVERNANCE_VIEWER"):
            open_url(url).read_query_log(SINCE, 10)

    def test_only_other_peoples_recent_queries_count(self, url, log):
        row = ("SELECT 1 FROM a", "{}", "PUBLIC")
        assert log(row, tag="askwell")() == log(row, time="2023-01-01")() == []
        log(row)
        [logged] = open_url(url).read_query_log(SINCE, 10)
        assert (logged.sql, logged.user, logged.time) == ("SELECT 1 FROM a", "ANA", "2024-02-01T00:00:00+00:00")

    def test_a_query_counts_by_the_tables_it_reads(self, log):
        cases = {
            ("SELECT 1 FROM {}.eu.a", "OTHER", "X"): "SELECT 1 FROM {}.eu.a",
            ('SELECT 2 FROM "{}".eu.a', None, None): 'SELECT 2 FROM "{}".eu.a',
            ("SELECT 3 FROM {}..a", "OTHER", "X"): "SELECT 3 FROM {}.PUBLIC.a",
            ("SELECT a.x -- é\nFROM a, public.b", "{}", "EU"): "SELECT a.x -- é\nFROM EU.a, public.b",
            ('SELECT 4 FROM"a"', "{}", "my eu"): 'SELECT 4 FROM "my eu"."a"',
            (
                "WITH a AS (SELECT 5 FROM a) SELECT * FROM A",
                "{}",
                "EU",
            ): "WITH a AS (SELECT 5 FROM EU.a) SELECT * FROM A",
            ("SELECT 6 FROM a", "{}", None): "SELECT 6 FROM a",
            ("SELECT 7 FROM other.public.orders", "{}", "PUBLIC"): None,
            ("SELECT 8 FROM {}.public.orders, public.customers", "OTHER", "PUBLIC"): None,
            ("SELECT '{}.' FROM orders", "OTHER", "PUBLIC"): None,
            ("SELECT 9 FROM a, IDENTIFIER('other.public.b')", "{}", "PUBLIC"): None,
            ("SELECT 10", "{}", "PUBLIC"): None,
            ("SELECT (", "{}", "PUBLIC"): None,
        }
        assert log(*cases)() == list(filter(None, cases.values()))

    def test_other_databases_do_not_use_up_the_limit(self, log, monkeypatch):
        monkeypatch.setattr("data.engines.snowflake_history.MIN_PAGE_ROWS", 2)
        elsewhere = [("SELECT 0 FROM a", "OTHER", "PUBLIC")] * 30 + [("SELECT 0 FROM other.x.a", "{}", "PUBLIC")] * 3
        read = log(*elsewhere, *((f"SELECT {n} FROM a", "{}", "PUBLIC") for n in (1, 2, 3)))
        assert read(2) == ["SELECT 1 FROM a", "SELECT 2 FROM a"]


class TestSemanticView:
    SQL = "SELECT * FROM SEMANTIC_VIEW({} METRICS o.takings DIMENSIONS c.land WHERE c.land <> 'x')"

    @pytest.fixture(autouse=True)
    def view(self, fake):
        fake.account.semantic_views["TRADE"] = "SELECT 'DE' AS land, sum(total) AS takings FROM orders"

    @pytest.mark.parametrize("name", ["trade", "eu.trade"])
    def test_it_runs(self, url, name):
        assert Warehouse(open_url(url)).run(self.SQL.format(name), Policy()).rows == [["DE", 1000]]

    @pytest.mark.parametrize(
        "sql",
        [
            *map(SQL.format, ["trade", "public.trade", "other.eu.trade", "IDENTIFIER('trade')", "'trade'"]),
            "WITH trade AS (SELECT 1) " + SQL.format("trade"),
            "SELECT * FROM SEMANTIC_VIEW(eu.trade METRICS m WHERE x IN (SELECT amount FROM salaries))",
            "SELECT * FROM SEMANTIC_VIEW(eu.trade METRICS m WHERE SYSTEM$WAIT(1) = '')",
        ],
    )
    def test_the_guard_and_the_schema_scope_apply(self, url, sql):
        with pytest.raises(QueryError) as caught:
            Warehouse(open_url(url), WarehouseLimits(schemas=SchemaFilter(("eu",)))).run(sql, Policy())
        assert caught.value.code != "engine_error"

    @pytest.mark.parametrize("sql", [SQL, f"SELECT id FROM orders WHERE EXISTS ({SQL})"])
    def test_it_is_refused_under_a_policy(self, url, sql):
        policy = Policy.from_grants(Grant(hidden=("total",)))
        with pytest.raises(QueryError, match="not a semantic view"):
            Warehouse(open_url(url)).run(sql.format("trade"), policy)


def test_commands_with_week_filters_and_a_semantic_view(askwell, fake, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", servers.create_warehouse("snowflake", tmp_path, store.SCRIPT))
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
    fake.account.semantic_views["SALE"] = "SELECT 'DE' AS land, sum(cents) AS takings FROM sales"
    conditions = {
        "compared": "DATE_TRUNC('week', sold_at) = '2024-02-26'",
        "converted": "CAST(DATE_TRUNC('week', sold_at) AS DATE) = '2024-02-26'",
        "nested": "DATE_TRUNC('week', DATE_TRUNC('week', sold_at)) = '2024-02-26'",
    }
    model = {
        "entities": [{"name": "sales", "table": "sales", "key": "id"}],
        "filters": [{"name": f"{name} rows", "entity": "sales", "sql": sql} for name, sql in conditions.items()],
        "metrics": [
            {"name": name, "entity": "sales", "sql": "SUM(cents)", "filters": f"{name} rows"} for name in conditions
        ],
    }
    assert askwell("import", store.write(tmp_path, json.dumps(model))).exit_code == 0

    def run(*words):
        return json.loads(askwell(*words, "--json").stdout)

    assert run("ask", "compared, converted and nested")["rows"] == [[12_000] * 3]
    sql = "SELECT land FROM SEMANTIC_VIEW({} METRICS o.takings DIMENSIONS c.land)"
    assert run("check", sql.format("sale"))["issues"] == []
    joined = "SELECT id FROM SEMANTIC_VIEW(sale DIMENSIONS land WHERE ship_to = 'zz') v JOIN sales ON ship_to = v.land"
    assert run("check", joined)["issues"] == []
    [issue] = run("check", sql.format("bandz"))["issues"]
    assert "Semantic view 'BANDZ' does not exist" in issue["message"]
    assert "SEMANTIC_VIEW(bands" not in askwell("fix", sql.format("bandz")).output.replace("BANDS", "bands")
