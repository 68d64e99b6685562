"""fakesnow on loopback, for the real connector, with a model of what fakesnow lacks.

The additions follow Snowflake's documentation as recalled. They show what askwell sends, not what Snowflake does.
"""

import gzip
import json
import logging
import re
import socket
import threading
from dataclasses import dataclass, field
from functools import cache

import fakesnow.server as fake
import jwt
import pyarrow
import sqlglot
import uvicorn
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from snowflake.connector import DictCursor
from sqlglot import exp
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

PLAN_BYTES = 123_456
GRANTS = {
    '"READER"': [("USAGE", "DATABASE", "SHOP"), ("SELECT", "TABLE", "SHOP.PUBLIC.ORDERS")],
    '"LOADER"': [("USAGE", "ROLE", "WRITER")],
    "WRITER": [("INSERT", "TABLE", "SHOP.PUBLIC.ORDERS"), ("USAGE", "ROLE", '"LOADER"')],
}
_IMPORTED_KEYS = """
    SELECT database_name AS pk_database_name, schema_name AS pk_schema_name, referenced_table AS pk_table_name,
        list_extract(referenced_column_names, 1) AS pk_column_name, schema_name AS fk_schema_name,
        table_name AS fk_table_name, list_extract(constraint_column_names, 1) AS fk_column_name,
        1 AS key_sequence, constraint_name AS fk_name
    FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY' AND database_name = current_database()
"""
_FOLLOWS_WEEK_START = (exp.DayOfWeek, exp.Week, exp.WeekOfYear, exp.YearOfWeek)


@dataclass
class Account:
    """The settings and limits of the account. A test may put its own in place."""

    week_start: int = 7
    """Sunday and not the default, so that SQL which depends on it gives a wrong figure in any test."""
    tokens: set[str] = field(default_factory=set)
    """The access tokens that sign in. Their sessions are restricted, and may not change their roles."""
    secondary_roles: str | None = '{"roles":"","value":""}'
    """What CURRENT_SECONDARY_ROLES() gives in such a session."""
    max_information_schema_rows: int | None = None
    max_show_rows: int | None = None
    cuts_show_silently: bool = False
    semantic_views: dict[str, str] = field(default_factory=dict)
    """By upper-case name, the query that stands in for any SEMANTIC_VIEW(…) of it."""


class FakeSnowflake:
    def __init__(self):
        self.account = Account()
        self._restricted = set()
        self.key = rsa.generate_private_key(65537, 2048)
        self.logins = []
        self.statements = []
        self._roles = {}
        routes = [
            Route("/session/v1/login-request", self._login, methods=["POST"]),
            Route("/oauth/token-request", self._issue_token, methods=["POST"]),
            Route("/queries/v1/query-request", self._query, methods=["POST"]),
        ]
        fake.to_sf = _wrap_to_send_utc(fake.to_sf)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        config = uvicorn.Config(Starlette(routes=[*routes, *fake.routes]), log_config=None)
        logging.getLogger("fakesnow.server").disabled = True
        threading.Thread(target=uvicorn.Server(config).run, args=([listener],), daemon=True).start()

    def url(self, folder, database, key=None, passphrase=""):
        encryption = (
            serialization.BestAvailableEncryption(passphrase.encode()) if passphrase else serialization.NoEncryption()
        )
        file = folder / "snowflake.p8"
        file.write_bytes(
            (key or self.key).private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        )
        options = f"account=fake&protocol=http&warehouse=small&role=reader&private_key_file={file}"
        return f"snowflake://tests@127.0.0.1:{self.port}/{database}/public?{options}"

    def execute(self, database, statements):
        """As an administrator, without the connector."""
        with fake.shared_fs.connect(database, "public").cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def end_sessions(self):
        fake.sessions.clear()

    async def _issue_token(self, request):
        self.account.tokens.add(token := f"issued for {(await request.body()).decode()}")
        return JSONResponse({"access_token": token})

    async def _login(self, request):
        data = (await _read_body(request))["data"]
        self.logins.append(data)
        has_key = data["AUTHENTICATOR"] == "SNOWFLAKE_JWT"
        if has_key:
            try:
                jwt.decode(data.get("TOKEN", ""), self.key.public_key(), ["RS256"])
            except jwt.InvalidTokenError:
                return _error_response("390144", "JWT token is invalid.")
        elif data.get("TOKEN") not in self.account.tokens:
            return _error_response("394400", f"The access token {data.get('TOKEN')} is invalid.")
        response = await fake.login_request(request)
        token = json.loads(response.body)["data"]["token"]
        if not has_key:
            self._restricted.add(token)
        self._roles[token] = request.query_params.get("roleName", "PUBLIC").upper()
        fake.sessions[token]._duck_conn.execute("SET TimeZone = ?", [data["SESSION_PARAMETERS"]["TIMEZONE"]])
        return response

    async def _query(self, request):
        body = await _read_body(request)
        token = fake.to_token(request)
        sql = body["sqlText"]
        self.statements.append(sql)
        if token not in fake.sessions:
            return _error_response("390111", "Session no longer exists. New login required to access the service.")
        if sql.startswith("SELECT SYSTEM$CANCEL_ALL_QUERIES"):
            fake.sessions[token]._duck_conn.interrupt()
            return _text_response("1 queries canceled.")
        if sql.startswith("USE SECONDARY ROLES") and token in self._restricted:
            return _error_response("003107", "Current session is restricted. USE ROLE not allowed.")
        if sql == "SELECT CURRENT_SECONDARY_ROLES()":
            return _text_response(self.account.secondary_roles)
        if sql.startswith(("USE SECONDARY ROLES", "ALTER SESSION SET SEARCH_PATH")):
            return _text_response("Statement executed successfully.")
        if sql.startswith("EXPLAIN USING JSON"):
            return _text_response(json.dumps({"GlobalStats": {"bytesAssigned": PLAN_BYTES}}))
        if sql == "SELECT CURRENT_ROLE()":
            return _text_response(self._roles[token])
        if sql.startswith("SHOW GRANTS TO"):
            return _table_response(
                ["privilege", "granted_on", "name"], GRANTS.get(sql.split("'")[1].replace("\\", ""), [])
            )
        if sql.startswith("SHOW"):
            return self._show(fake.sessions[token], sql)
        limit = self.account.max_information_schema_rows
        if limit and "information_schema." in sql and len(_fetch(fake.sessions[token], sql)) > limit:
            return _error_response("090030", "Information schema query returned too much data.")
        if re.search("(?i)week|dow|semantic_view", sql):
            try:
                sql = self._apply_account(sqlglot.parse_one(sql, "snowflake")).sql("snowflake")
            except LookupError as error:
                return _error_response("002003", f"SQL compilation error: {error.args[0]}")
        if cap := body.get("parameters", {}).get("ROWS_PER_RESULTSET"):
            query = sqlglot.parse_one(sql, "snowflake")
            sql = sql if query.args.get("limit") else query.limit(cap).sql("snowflake")
        return await _forward(request, body | {"sqlText": sql})

    def _show(self, session, sql):
        """Answer SHOW ... KEYS and SHOW OBJECTS, with the limit on rows."""
        show = sqlglot.parse_one(sql, "snowflake")
        scope = [part.name for part in show.args["scope"].parts[1:]] if show.args.get("scope") else []
        if show.name == "OBJECTS":
            listed = _fetch(
                session, f"SELECT table_name FROM information_schema.columns WHERE table_schema = '{scope[0]}'"
            )
            names = sorted({row["TABLE_NAME"] for row in listed if row["TABLE_NAME"] > show.text("from_")})
            return _table_response(["name"], [[name] for name in names[: int(show.args["limit"].expression.name)]])
        query, prefix = (_IMPORTED_KEYS, "fk_") if show.name == "IMPORTED KEYS" else ("SHOW PRIMARY KEYS", "")
        rows = [{name.lower(): str(value) for name, value in row.items()} for row in _fetch(session, query)]
        rows = [row for row in rows if [row[f"{prefix}schema_name"], row[f"{prefix}table_name"]][: len(scope)] == scope]
        limit = self.account.max_show_rows
        if limit and len(rows) > limit and not self.account.cuts_show_silently:
            message = f"The result set size exceeded the max number of rows({limit}) supported for SHOW statements."
            return _error_response("090153", message)
        return _table_response(list(rows[0]) if rows else ["name"], [list(row.values()) for row in rows[:limit]])

    def _apply_account(self, tree):
        """Make weeks follow WEEK_START, and put each semantic view's query in its place."""
        shift = (8 - self.account.week_start) % 7 if self.account.week_start else 0
        for node in reversed(list(tree.walk())):
            if isinstance(node, exp.DateTrunc | exp.TimestampTrunc) and node.text("unit").upper() == "WEEK":
                start = f"DATE_TRUNC('WEEK', DATEADD(DAY, {shift}, {node.this.sql('snowflake')}))"
                node.replace(sqlglot.parse_one(f"DATEADD(DAY, -{shift}, {start})", "snowflake"))
            elif isinstance(node, _FOLLOWS_WEEK_START) and shift:
                raise LookupError(f"The fake does not know {node.sql('snowflake')} for this WEEK_START.")
            elif isinstance(node, exp.Table) and isinstance(node.this, exp.SemanticView):
                name = node.this.this.name.upper()
                if name not in self.account.semantic_views:
                    raise LookupError(f"Semantic view '{name}' does not exist or not authorized.")
                node.replace(sqlglot.parse_one(self.account.semantic_views[name], "snowflake").subquery(node.alias))
        return tree


@cache
def server():
    return FakeSnowflake()


def _wrap_to_send_utc(encode):
    """fakesnow sends instants in no other zone."""

    def utc(column):
        return column.with_type(pyarrow.timestamp("us", "UTC")) if getattr(column.type, "tz", None) else column

    return lambda table, rowtype: encode(table.cast(pyarrow.schema(map(utc, table.schema))), rowtype)


def _fetch(session, sql):
    with session.cursor(DictCursor) as cursor:
        return cursor.execute(sql).fetchall()


async def _read_body(request):
    raw = await request.body()
    return json.loads(gzip.decompress(raw) if request.headers.get("Content-Encoding") == "gzip" else raw)


async def _forward(request, body):
    """fakesnow answers some query errors with status 500, which the connector would take for an outage."""

    async def receive():
        return {"type": "http.request", "body": json.dumps(body).encode()}

    headers = [header for header in request.scope["headers"] if header[0] != b"content-encoding"]
    response = await fake.query_request(Request(request.scope | {"headers": headers}, receive))
    return _error_response("000603", "fakesnow could not run this.") if response.status_code == 500 else response


def _error_response(code, message):
    return JSONResponse({"success": False, "code": code, "message": message, "data": {}})


def _text_response(text):
    return _table_response(["status"], [[text]])


def _table_response(names, rows):
    blank = dict.fromkeys(["length", "precision", "scale"])
    rowtype = [{"name": name, "type": "text", "nullable": True, **blank} for name in names]
    data = {"rowtype": rowtype, "rowset": rows, "total": len(rows), "queryResultFormat": "json", "queryId": "0"}
    return JSONResponse({"success": True, "data": data})
