"""What is particular to MySQL and MariaDB. The MySQL server of `.ci/servers` has no time zone tables; MariaDB's has."""

import atexit
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from data.engines import open_engine
from data.engines.deadline import Deadline
from data.errors import QueryError, QueryTimeout, SetupError, WarehouseUnreachable
from data.policy import Grant, Policy
from data.warehouse import Warehouse
from kg.schema.tables import classify_column
from kg.sql_checks.review import review_sql
from kg.sql_checks.rules import context
from tests.fakes.loopback import wait_until
from tests.fixtures import servers, store

BERLIN = ZoneInfo("Europe/Berlin")
SCRIPT = f"""
CREATE TABLE digits (d INTEGER); INSERT INTO digits VALUES {", ".join(f"({digit})" for digit in range(200))};
CREATE TABLE visits (id INTEGER PRIMARY KEY, town TEXT, fee TEXT, seen_at TIMESTAMPTZ);
INSERT INTO visits VALUES
    (1, 'Peña', '1,200', '2024-01-31 22:30:00+00'), (2, 'Pena', '5', '2024-06-30 22:30:00+00'),
    (3, 'Köln', '5', '2024-07-01 10:00:00+00'), (4, 'KÖLN', '5', '2024-07-02 10:00:00+00'),
    (5, NULL, '5', '2023-12-31 23:30:00+00');
CREATE VIEW towns AS SELECT town FROM visits;
"""
MODEL = """
entities:
  - {name: visits, table: visits, time: seen_at, attributes: [{name: seen_at, type: time}, {name: town}]}
  - name: parcels
    table: order
    time: sent
    attributes: [{name: sent, type: time}, {name: kg, type: number}, {name: total, type: number}, {name: group}]
metrics:
  - {name: footfall, entity: visits, sql: COUNT(*)}
  - {name: dispatches, entity: parcels, sql: COUNT(sent)}
  - {name: volume, entity: parcels, sql: COUNT(*)}
  - {name: heaviest, entity: parcels, sql: MAX(kg)}
"""
VAST = "digits a, digits b, digits c, digits d, digits e"


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.MYSQL_SERVERS]
)
def server(request):
    return request.param


@pytest.fixture(scope="module")
def url(server, tmp_path_factory):
    url = servers.create_warehouse(server, tmp_path_factory.mktemp("mysql"), SCRIPT)
    servers.execute(
        url,
        "CREATE TABLE kinds (ok BIT(1), year YEAR, size ENUM('Small'), tags SET('a', 'b'), took TIME, raw BLOB, "
        "old CHAR(4) CHARSET latin1, never DATE)",
        "SET sql_mode = ''",
        "INSERT INTO kinds VALUES (1, 2024, 'Small', 'a,b', '-30:05:09', 'abc', 'é', '0000-00-00')",
        "CREATE TABLE `order` (id INT, `group` CHAR(3), total INT, kg FLOAT, rank_ ENUM('3', '1'), "
        "sent TIMESTAMP NULL)",
        "INSERT INTO `order` VALUES (1, 'a', 10, 0.1, '3', '2024-01-05'), (2, 'a', 20, 0.7, '1', 0), "
        "(3, 'b', 10, 1234567, '1', '2024-07-05')",
        "CREATE FUNCTION wipe() RETURNS INT MODIFIES SQL DATA BEGIN DELETE FROM digits; RETURN 1; END",
    )
    return url


@pytest.fixture
def engine(url):
    with closing(open_engine(url, BERLIN)) as engine:
        yield engine


def create_login(url, *grants):
    name = f"user_{uuid.uuid4().hex[:12]}"
    grants = [f"GRANT {grant} TO {name}" for grant in grants]
    servers.execute(url, f"CREATE USER {name} IDENTIFIED BY 'pw-{name}'", *grants)
    atexit.register(servers.execute, url, f"DROP USER {name}")
    return servers.replace_login(url, f"{name}:pw-{name}")


def is_running(url, marker):
    listing = f"SELECT 1 FROM information_schema.processlist WHERE info LIKE '%{marker}%' AND id <> CONNECTION_ID()"
    return bool(servers.execute(url, listing))


def test_the_transaction_is_read_only_even_for_a_function_that_the_operator_allows(engine):
    with pytest.raises(QueryError, match="READ ONLY"):
        Warehouse(engine, functions=["wipe"]).run("SELECT wipe()", Policy())
    assert engine.run("SELECT count(*) FROM digits", 30, 1).rows == [[200]]


def test_each_query_sees_the_latest_rows(url, engine):
    servers.execute(url, "CREATE TABLE growing (n INT)")
    assert engine.run("SELECT count(*) FROM growing", 30, 1).rows == [[0]]
    servers.execute(url, "INSERT INTO growing VALUES (1)")
    assert engine.run("SELECT count(*) FROM growing", 30, 1).rows == [[1]]
    servers.execute(url, "SET lock_wait_timeout = 5", "DROP TABLE growing")  # No lock is left behind.


def test_the_time_limit_ends_the_query_on_the_server(url, engine):
    with pytest.raises(QueryTimeout):
        engine.run(f"SELECT max(a.d * b.d + c.d * d.d + e.d) AS timed_marker FROM {VAST}", 0.3, 1)
    wait_until(lambda: not is_running(url, "timed_marker"))


def test_the_server_ends_the_query_itself_if_askwell_cannot(engine, monkeypatch):
    monkeypatch.setattr(Deadline, "is_reached", lambda _: False)
    with pytest.raises(QueryError) as caught:
        engine.run(f"SELECT max(a.d * b.d + c.d * d.d + e.d) FROM {VAST}", 0, 1)
    assert engine.dialect.is_busy_error(str(caught.value))


def test_rows_beyond_the_cap_are_never_read_whatever_the_limit_in_the_query(url, engine):
    result = engine.run(f"SELECT a.d AS capped_marker FROM {VAST} LIMIT 300000000000", 600, 3)
    assert (len(result.rows), result.truncated) == (3, True)
    wait_until(lambda: not is_running(url, "capped_marker"))
    assert engine.run("SELECT count(*) FROM (SELECT d FROM digits) every_row", 30, 1).rows == [[200]]


def test_types(engine):
    [kinds] = [table for table in engine.list_tables(engine.default_scope) if table.name == "kinds"]
    assert " ".join(map(classify_column, kinds.columns)) == "flag number text other other other text time"
    assert kinds.columns[2].type == "ENUM('Small')"
    assert engine.run("SELECT * FROM kinds", 30, 1).rows == [
        [1, 2024, "Small", "a,b", "-30:05:09", "(3 bytes)", "é", None]
    ]


def test_a_value_that_the_server_misread_is_a_warning_that_quotes_no_row(engine):
    result = engine.run("SELECT sum(fee) FROM visits", 30, 1)
    [warning] = result.warnings
    assert "could not read some values as numbers" in warning
    assert "1,200" not in warning
    assert engine.run("SELECT sum(fee), 1 / 0 FROM visits WHERE id > 1", 30, 1).warnings == ()


@pytest.mark.parametrize(
    ("conversion", "expected"),
    [
        ("CONVERT_TZ('2024-03-31 00:59:59', 'UTC', 'Europe/Berlin')", "2024-03-31 01:59:59"),
        ("convert_tz('2024-03-31 01:00:00', '+0:00', 'Europe/Berlin')", "2024-03-31 03:00:00"),
        ("CONVERT_TZ('2024-07-01 12:00:00', '+05:30', '-01:00')", "2024-07-01 05:30:00"),
        ("CONVERT_TZ(CONVERT_TZ('2024-07-01', 'Asia/Tokyo', 'UTC'), 'UTC', 'America/Denver')", "2024-06-30 09:00:00"),
        ("CONVERT_TZ(NULL, 'UTC', 'Europe/Berlin')", None),
        ("'CONVERT_TZ(x)'", "CONVERT_TZ(x)"),
    ],
)
def test_named_zones_work_with_and_without_the_servers_tables(engine, conversion, expected):
    assert engine.run(f"SELECT {conversion} AS converted", 30, 1).rows == [[expected]]


def test_without_zone_tables_a_timestamp_in_written_sql_is_a_warning(url, engine):
    [[has_tables]] = servers.execute(url, "SELECT CONVERT_TZ(now(), 'UTC', 'Europe/Berlin') IS NOT NULL")
    for sql in ("SELECT date(seen_at) FROM visits", "SELECT * FROM visits"):
        assert len(engine.run(sql, 30, 9).warnings) == (0 if has_tables else 1)
    assert engine.run("SELECT count(seen_at) FROM visits", 30, 9).warnings == ()
    assert open_engine(url, ZoneInfo("Asia/Tokyo")).run("SELECT * FROM visits", 30, 9).warnings == ()


def test_a_login_that_may_read_only_a_view(url, engine):
    with closing(open_engine(create_login(url, "SELECT ON towns"), BERLIN)) as reader:
        assert [table.name for table in reader.list_tables(reader.default_scope)] == ["towns"]
        reader.explain("SELECT town FROM towns", 30)
        assert reader.list_write_rights() == []
    with closing(open_engine(create_login(url, "SELECT, UPDATE (town), DELETE ON visits"), BERLIN)) as writer:
        assert writer.list_write_rights() == [f"use UPDATE, DELETE on `{engine.default_schema}`.`visits`"]


def test_history_has_other_peoples_reads_and_not_askwells(server, url, engine):
    since = datetime.now(UTC) - timedelta(days=1)
    servers.execute(url, "SELECT town AS theirs FROM visits WHERE id = 3")
    engine.run("SELECT town AS ours FROM visits", 30, 1)
    logged = [query.sql for query in engine.read_query_log(since, 1000) if "town" in query.sql]
    assert logged == (["SELECT town AS theirs FROM visits WHERE id = 3"] if server == "mysql" else [])
    if server == "mysql":
        with pytest.raises(QueryError, match="GRANT SELECT ON performance_schema"):
            open_engine(create_login(url, "SELECT ON towns"), BERLIN).read_query_log(since, 10)


def test_a_bad_url_says_what_is_wrong_and_shows_no_password(url):
    for bad_url, cause in [(url.rpartition("/")[0], "port/database"), (f"{url}?sslmode=on", "unknown option")]:
        with pytest.raises(SetupError, match=cause):
            open_engine(bad_url, BERLIN)
    with pytest.raises(WarehouseUnreachable, match="Access denied") as caught:
        open_engine(servers.replace_login(url, "tests:hunter2"), BERLIN).run("SELECT 1", 30, 1)
    assert "hunter2" not in str(caught.value)
    other_spelling = url.replace("mysql://", "mariadb+pymysql://") + "?charset=utf8mb4"
    assert open_engine(other_spelling, BERLIN).run("SELECT 1", 30, 1).rows == [[1]]


@pytest.fixture(scope="module")
def service(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    with closing(Service(Settings(warehouse=url, home=folder, timezone=BERLIN))) as service:
        service.knowledge_base.import_files([store.write(folder, MODEL)])
        yield service


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("footfall by town", [["KÖLN", 1], ["Köln", 1], ["Pena", 1], ["Peña", 1], [None, 1]]),
        ("footfall in Köln", [[2]]),
        ("footfall excluding Köln", [[3]]),
        ("footfall by month", [["2024-01", 2], ["2024-07", 3]]),
        ("footfall in July 2024", [[3]]),
        ("footfall before 2050", [[5]]),
        ("list visits on 2024-07-01", [["2024-07-01 12:00:00", "Köln"], ["2024-07-01 00:30:00", "Pena"]]),
        ("dispatches", [[2]]),
        ("volume before March 2024", [[1]]),
        ("volume by year", [["2024", 2], [None, 1]]),
        ("volume where kg is over 0.1", [[2]]),
        ("volume where kg is at least 0.7", [[2]]),
        ("heaviest", [[1234567]]),
        ("dispatches by group as a share of the total", [["a", 1, 0.5], ["b", 1, 0.5]]),
    ],
)
def test_governed_answers_are_those_of_any_other_engine(service, question, rows):
    answer = service.answer(Question(question))
    assert (answer.result.rows, [issue for issue in answer.issues if issue.code == "engine_warning"]) == (rows, [])


@pytest.mark.parametrize(
    ("sql", "codes"),
    [
        ("SELECT sum(fee) FROM visits", ["total_of_text"]),
        ("SELECT town, max(id) FROM visits", ["ungrouped_column"]),
        ("SELECT id FROM visits WHERE town = 'köln'", []),
        ('SELECT "all", 1 UNION ALL SELECT "id", max(id) FROM visits UNION ALL SELECT "fee", 2 FROM visits', []),
        ("""SELECT coalesce("town", 'none') AS place FROM visits""", ["quoted_column"]),
        ("""SELECT id FROM visits WHERE "townn" <> 'x'""", ["syntax"]),
        ("SELECT id FROM visits WHERE seen_at < curdate() - 90", ["date_arithmetic"]),
        ("SELECT max(seen_at) - min(seen_at) FROM visits", ["date_arithmetic"]),
        ("SELECT id - 1, year(seen_at) - 1 FROM visits WHERE seen_at < now() - INTERVAL 90 DAY", []),
        ("SELECT convert_tz(seen_at, 'UTC', 'Europe/Berlin') FROM visits", ["converted_twice"]),
        ("SELECT convert_tz(seen_at, 'Europe/Berlin', 'UTC') FROM visits", []),
        ("SELECT id FROM `order` WHERE rank_ = 1", ["wrong_format"]),
        ("SELECT id FROM `order` WHERE sent IS NOT NULL", ["zero_date"]),
        ("SELECT id FROM `order` WHERE sent >= '2024-01-06' AND sent < '2024-08-01'", []),
        ("""SELECT id FROM visits WHERE "town" = 'Pena'""", ["syntax"]),
        ("""SELECT "town" AS label, id FROM visits WHERE town = "Pena" """, []),
    ],
)
def test_what_the_server_would_accept_in_silence_is_pointed_out(service, monkeypatch, sql, codes):
    monkeypatch.setattr(context, "PROBE_SECONDS", 60)
    found = [issue.code for issue in review_sql(sql, service.open_view(), service.calendar())]
    assert [code for code in found if code not in ("empty_result", "stale_table")] == codes


@pytest.mark.parametrize(
    ("typed", "repaired"),
    [
        ("select count(*) from Visits", "select count(*) from visits"),
        ("select V.id from visits v", "select v.id from visits v"),
        ('select id from "order"', "select id from `order`"),
        ("select group, count(*) from order group by group", "select `group`, count(*) from `order` group by `group`"),
        ('select "town" as t, count(*) from "visits" group by 1', "select town as t, count(*) from visits group by 1"),
        ("""select id from "visits" where "townn" <> 'x'""", "select id from visits where town <> 'x'"),
        ('select "id" from "visits" where town = "Pena"', 'select id from visits where town = "Pena"'),
        ("select id from `order` order by group desc", "select id from `order` order by `group` desc"),
        ("select id from visits\\G", "select id from visits"),
    ],
)
def test_common_errors_are_repaired(service, typed, repaired):
    assert service.answer(Question(typed, intent="fix")).sql == repaired


def test_a_policys_subquery_brings_no_warning_about_zones(service):
    view = service.knowledge_base.open_view(Policy.from_grants(Grant(hidden=("fee",))))
    assert view.run(service.answer(Question("footfall by month in 2024")).sql).warnings == ()


def test_only_the_urls_database_is_in_scope(service):
    assert "." not in "".join(service.open_view().list_table_names())
    with pytest.raises(QueryError, match="no table"):
        service.connect().run("SELECT user FROM mysql.user", Policy())


def test_a_metric_that_sums_text_is_refused(service, tmp_path):
    model = MODEL + "  - {name: takings, entity: visits, sql: SUM(fee)}"
    with pytest.raises(SetupError, match="`fee` holds a value of another type"):
        service.knowledge_base.import_files([store.write(tmp_path, model)])
