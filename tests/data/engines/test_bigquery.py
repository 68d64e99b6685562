"""What is particular to BigQuery's driver. The gateway refuses any job without a dry run, a label and a byte limit."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest

from data.catalog import SchemaFilter
from data.engines import open_engine
from data.errors import QueryError, QueryTimeout, SetupError, TooExpensive
from data.policy import Policy
from data.results import Bill
from data.warehouse import Warehouse, WarehouseLimits
from tests.fixtures import servers

pytestmark = pytest.mark.xdist_group("bigquery")

ZONE = ZoneInfo("UTC")
GB = 10**9
SCRIPT = """
CREATE TABLE digits (d INTEGER); INSERT INTO digits VALUES (1), (2);
CREATE SCHEMA history; CREATE TABLE history.spare (a INTEGER);
"""
TOTAL = "SELECT sum(d) FROM digits"


@pytest.fixture
def url(tmp_path):
    return servers.create_warehouse("bigquery", tmp_path, SCRIPT)


@pytest.fixture
def project(url):
    return servers.bigquery().projects[urlsplit(url).hostname]


@pytest.fixture
def engine(url):
    with closing(open_engine(url, ZONE)) as engine:
        yield engine


def test_a_query_over_the_scan_limit_is_not_run_until_it_is_confirmed(engine, project):
    warehouse = Warehouse(engine, WarehouseLimits(scan_bytes=100 * GB))
    project.sizes["digits"] = 500 * GB
    with pytest.raises(TooExpensive, match="500 GB"):
        warehouse.run(TOTAL, Policy())
    assert project.billed == []
    bill = Bill()
    assert warehouse.run(TOTAL, Policy(), may_scan=True, bill=bill).rows == [[3]]
    assert (bill.billed_bytes, project.billed) == (500 * GB, [(TOTAL, 500 * GB)])


def test_the_limit_holds_where_the_dry_run_is_too_low(engine, project):
    project.sizes["digits"] = 50 * GB
    project.unestimated.add("digits")
    with pytest.raises(TooExpensive, match="50 GB"):
        Warehouse(engine, WarehouseLimits(scan_bytes=GB)).run(TOTAL, Policy())
    assert project.billed == []


def test_the_urls_ceiling_holds_even_for_a_confirmed_query(url, project):
    project.sizes["digits"] = 2 * GB
    with pytest.raises(QueryError, match="over `maximum_bytes_billed`"):
        Warehouse(open_engine(f"{url}&maximum_bytes_billed={GB}", ZONE)).run(TOTAL, Policy(), may_scan=True)
    assert project.billed == []


def test_the_catalog_and_validation_run_no_job(engine, project):
    engine.list_tables(SchemaFilter())
    assert engine.list_output_types("SELECT d, CURRENT_TIMESTAMP() FROM digits", 30) == ["INT64", "TIMESTAMP"]
    assert project.billed == []


def test_a_job_over_the_time_limit_is_cancelled_and_counts_as_billed(engine, project):
    project.sizes["digits"] = GB
    bill = Bill()
    with pytest.raises(QueryTimeout):
        engine.run("SELECT max(a.d) FROM digits a, digits b, digits c, digits d, digits e", 2, 1, bill=bill)
    jobs = servers.bigquery().endless_jobs.values()
    assert (bill.billed_bytes, {job["status"]["state"] for job, _ in jobs}) == (5 * GB, {"DONE"})


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("EXPORT DATA OPTIONS (uri = 'gs://b/*', format = 'CSV') AS SELECT 1", "not a plain SELECT"),
        ("DECLARE a INT64; SELECT 1", "2 statements"),
        ("SELECT * FROM EXTERNAL_QUERY('connection', 'SELECT 1')", "`EXTERNAL_QUERY` is not"),
        ("SELECT public.upper('a')", "may not be the built-in"),
        ("SELECT `public.upper`('a')", "may not be the built-in|is not a function"),
        ("SELECT * FROM `other-project.public.digits`", "no table"),
        ("SELECT 1 FROM digits AS history, `history.spare`", "without backticks|no table"),
        ("FROM digits |> SELECT d", "pipe syntax"),
        ("SELECT @@project_id", "parameter"),
    ],
)
def test_it_is_refused_with_its_cause(engine, project, sql, cause):
    with pytest.raises(QueryError, match=cause):
        Warehouse(engine, WarehouseLimits(schemas=SchemaFilter(("public",)))).run(sql, Policy())
    assert project.dry_runs == set()


def test_the_dialects_idioms_pass(engine):
    sql = """SELECT SAFE_DIVIDE(COUNTIF(d > 1), 2), SAFE.SQRT(4), ARRAY_AGG(d ORDER BY d)[SAFE_OFFSET(0)],
        FORMAT_DATE('%Y', DATE_TRUNC(DATE '2024-03-05', WEEK(SUNDAY))) FROM `public.digits`"""
    assert Warehouse(engine).run(sql, Policy()).rows == [[0.5, 2, 1, "2024"]]


def test_history_has_other_peoples_reads_of_this_project(url, engine, project):
    since = datetime.now(UTC) - timedelta(days=1)
    with pytest.raises(QueryError, match="Resource Viewer"):
        engine.read_query_log(since, 10)

    def write_job(sql, dataset="public", owner=engine.database, label="other", age=0, error="NULL"):
        return f"""SELECT "{sql}" AS query, 'ana@example.com' AS user_email, 'QUERY' AS job_type, 'DONE' AS state,
            TIMESTAMP '{datetime.now(UTC) - timedelta(days=age)}' AS creation_time, 'SELECT' AS statement_type,
            CAST({error} AS STRING) AS error_result, [STRUCT('application' AS key, '{label}' AS value)] AS labels,
            [STRUCT('{owner}' AS project_id, '{dataset}' AS dataset_id, 'spare' AS table_id)] AS referenced_tables"""

    jobs = [
        write_job("SELECT a FROM spare", "history"),
        write_job("SELECT 'ours' FROM spare", label="askwell"),
        write_job("SELECT 'elsewhere' FROM spare", owner="other-project"),
        write_job("SELECT 'mixed' FROM spare, `other-project.public.digits`"),
        write_job("SELECT 'old' FROM spare", age=2),
        write_job("SELECT 'failed' FROM spare", error="'invalid'"),
    ]
    servers.execute(url, f"CREATE TABLE history.jobs AS {' UNION ALL '.join(jobs)}")
    project.has_jobs_view = True
    [logged] = engine.read_query_log(since, 10)
    assert (logged.sql, logged.user) == ("SELECT a FROM history.spare", "ana@example.com")
    project.sizes["jobs"] = GB
    with pytest.raises(TooExpensive):
        engine.read_query_log(since, 10, Bill(GB / 2))


def test_write_rights(engine, project):
    assert engine.list_write_rights() == []
    project.permissions = ["bigquery.tables.updateData"]
    assert engine.list_write_rights() == ["change rows in public", "change rows in history"]


def test_a_bad_url_says_what_is_wrong(url, tmp_path):
    (tmp_path / "key.json").write_text(json.dumps({"type": "service_account"}))
    with_tls = url.replace("=http://", "=https://")
    for bad_url, cause in [
        (url.replace("/public", "/Public"), "no dataset `Public`"),
        (url.replace("/public", "/public/digits"), "project/dataset"),
        (f"{url}&region=EU", "unknown option `region`"),
        (f"{url}&maximum_bytes_billed=1GB", "whole number"),
        (f"{with_tls}&credentials_path={tmp_path}/none.json", "No credentials.*No such file"),
        (f"{with_tls}&credentials_path={tmp_path}/key.json", "No credentials.*missing fields"),
        (f"{with_tls}&credentials_base64=e30", "No credentials"),
    ]:
        with pytest.raises(SetupError, match=cause):
            open_engine(bad_url, ZONE).list_tables(SchemaFilter())
