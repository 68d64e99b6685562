"""A warehouse from one script, on any engine. `.ci/servers` starts the two that need a server."""

import atexit
import os
import uuid
from urllib.parse import urlsplit

import pytest
import sqlglot
from sqlglot import exp

from tests import shop

SERVERS = ["postgres", "trino", "snowflake"]
ENGINES = ["sqlite", "duckdb", *SERVERS]


def create(engine_name, folder, script=shop.SCRIPT):
    """Make a database of its own from a script in DuckDB's SQL, and return its URL. Skips if there is no server.

    Its default schema is `main` in a file, `public` on PostgreSQL and Trino, and `PUBLIC` on Snowflake.
    """
    if engine_name not in SERVERS:
        return shop.create(folder, engine_name, script)
    name = f"shop_{uuid.uuid4().hex[:12]}"
    if engine_name == "postgres":
        server = server_url("postgres")
        execute(server, f"CREATE DATABASE {name}")
        atexit.register(execute, server, f"DROP DATABASE {name} WITH (FORCE)")
        url = urlsplit(server)._replace(path=f"/{name}").geturl()
        execute(url, script)
    elif engine_name == "trino":
        server = server_url("trino")
        execute(server, f"CREATE CATALOG {name} USING memory", f"CREATE SCHEMA {name}.public")
        atexit.register(execute, server, f"DROP CATALOG {name}")
        url = f"{server}/{name}/public"
        execute(url, *_for_trino(script))
    else:
        url = snowflake().url(folder, name)
        execute(url, *sqlglot.transpile(script.strip().rstrip(";"), "duckdb", "snowflake"))
    return url


def execute(url, *statements):
    """Run statements in the server's own SQL, with every right. Returns the last one's rows, except on Snowflake."""
    parts = urlsplit(url)
    place = parts.path.split("/")[1:]
    if parts.scheme == "snowflake":
        return snowflake().execute(place[0], statements)
    if parts.scheme == "trino":
        with pytest.importorskip("trino").dbapi.connect(parts.hostname, parts.port, "tests", "tests", *place) as db:
            return [db.cursor().execute(statement).fetchall() for statement in statements][-1]
    with pytest.importorskip("psycopg").connect(url, autocommit=True) as db:
        cursor = [db.execute(statement) for statement in statements][-1]
        return cursor.fetchall() if cursor.description else None


def as_user(url, login):
    """The URL with another `user` or `user:password`."""
    parts = urlsplit(url)
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def postgres_role(url, *grants):
    """The URL for a new login, which has only these grants."""
    name = f"role_{uuid.uuid4().hex[:12]}"
    execute(url, f"CREATE ROLE {name} LOGIN PASSWORD 'pw-{name}'", *(f"GRANT {grant} TO {name}" for grant in grants))
    atexit.register(execute, url, f"DROP OWNED BY {name}", f"DROP ROLE {name}")
    return as_user(url, f"{name}:pw-{name}")


def server_url(engine_name):
    variable = f"TEST_{engine_name.upper()}_URL"
    return os.environ.get(variable, "").rstrip("/") or pytest.skip(f"{variable} is not set: see .ci/servers")


def snowflake():
    return pytest.importorskip("tests.fake_snowflake").server()


def _for_trino(script):
    """Trino has no constraints, and does not read text as a date."""
    types, inserts = {}, {}
    for statement in filter(None, sqlglot.parse(script, "duckdb")):
        if isinstance(statement, exp.Create) and isinstance(statement.this, exp.Schema):
            columns = list(statement.this.find_all(exp.ColumnDef))
            statement.this.set("expressions", [exp.ColumnDef(this=it.this, kind=it.kind) for it in columns])
            types[statement.this.this] = [it.kind for it in columns]
        elif isinstance(statement, exp.Insert) and isinstance(statement.expression, exp.Values):
            rows = statement.expression.expressions
            for row in rows:
                row.set("expressions", list(map(exp.cast, row.expressions, types[statement.this])))
            if inserts.setdefault(statement.this, statement) is not statement:
                inserts[statement.this].expression.expressions.extend(rows)
            continue
        yield statement.sql("trino")
    yield from (statement.sql("trino") for statement in inserts.values())
