"""Redshift behind a PostgreSQL URL is named as not supported."""

from zoneinfo import ZoneInfo

import pytest

from data.engines import open_engine
from data.errors import QueryError, SetupError, WarehouseUnreachable
from tests.fakes import redshift

psycopg = pytest.importorskip("psycopg")

NOT_SUPPORTED = "Amazon Redshift, which is not supported"
PROXY_GREETING = {"server_version": "15.4", "client_encoding": "UTF8"}


def run_query(url):
    return open_engine(url, ZoneInfo("UTC")).run("SELECT 1", 30, 1)


@pytest.fixture
def no_network(monkeypatch):
    def connect(**_):
        raise psycopg.OperationalError("connection timeout expired")

    monkeypatch.setattr(psycopg, "connect", connect)


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ("a.b1.us-east-1.redshift.amazonaws.com/dev", SetupError),
        ("a.123.eu-west-1.Redshift-Serverless.amazonaws.com/dev", SetupError),
        ("vpce-1.redshift.us-east-1.vpce.amazonaws.com/dev", SetupError),
        ("/dev?host=db,a.b1.cn-north-1.redshift.amazonaws.com.cn", SetupError),
        ("db.example:5439/dev", WarehouseUnreachable),
    ],
)
def test_its_address_is_known_without_reaching_it(no_network, rest, error):
    with pytest.raises(error, match=NOT_SUPPORTED):
        run_query(f"postgresql://me@{rest}")


def test_a_postgres_server_may_be_called_redshift(no_network):
    with pytest.raises(WarehouseUnreachable) as caught:
        run_query("postgresql://me@redshift.c1.us-east-1.rds.amazonaws.com/redshift")
    assert NOT_SUPPORTED not in str(caught.value)


@pytest.mark.parametrize("greeting", [redshift.GREETING, {"server_version": "8.0.2"}, PROXY_GREETING])
def test_the_server_gives_itself_away(greeting):
    with redshift.serve(greeting) as url, pytest.raises(SetupError, match=NOT_SUPPORTED):
        run_query(url)


def test_another_server_keeps_its_own_error():
    with redshift.serve(PROXY_GREETING, b"PostgreSQL 15.4") as url, pytest.raises(QueryError, match="syntax error"):
        run_query(url)


@pytest.mark.parametrize("words", [["build"], ["doctor"], ["ask", "how many orders?"], ["check", "SELECT 1"]])
def test_commands_say_so(askwell, monkeypatch, tmp_path, words):
    with redshift.serve() as url:
        monkeypatch.setenv("ASKWELL_WAREHOUSE", url)
        monkeypatch.setenv("ASKWELL_HOME", str(tmp_path))
        result = askwell(*words)
    assert result.exit_code != 0
    assert NOT_SUPPORTED in " ".join(result.output.split())
