"""The Snowflake driver."""

import json
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import LoggedQuery, SchemaFilter, Table
from data.dialects import DIALECTS
from data.engines.base_server import ServerEngine
from data.engines.deadline import Deadline
from data.engines.snowflake_catalog import CatalogReader, name_columns, quote_name
from data.engines.snowflake_history import find_unnamed_source, read_history
from data.engines.snowflake_options import PUBLIC_SCHEMA, build_connect_options
from data.engines.snowflake_session import SnowflakeSession
from data.engines.url import ServerUrl
from data.errors import QueryError, not_read_only_error
from data.results import Bill, MemoryLimits

_READ_PRIVILEGES = {"USAGE", "SELECT", "REFERENCES", "MONITOR", "READ", "IMPORTED PRIVILEGES", "OPERATE"}


class SnowflakeEngine(ServerEngine[SnowflakeSession]):
    """One Snowflake database. Snowflake has no read-only session, so only a plain SELECT is ever sent."""

    dialect = DIALECTS["snowflake"]

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        self._options = build_connect_options(url, zone)
        self.database = _fold_case(url.path[0])

    @property
    def default_schema(self) -> str:
        return _fold_case(self._url.schema or PUBLIC_SCHEMA)

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        catalog = CatalogReader(self._fetch_internal, self.database)
        tables = self._build_tables(*catalog.read_tables_and_columns(schemas))
        catalog.add_keys(tables)
        return list(tables.values())

    def explain(self, sql: str, seconds: float) -> None:
        self._check_and_send(sql, Deadline(seconds), lambda session, checked_sql: session.compile(checked_sql, seconds))

    def estimate(self, sql: str, seconds: float) -> int | None:
        [[plan]] = self._fetch_plan("EXPLAIN USING JSON", sql, seconds)
        size: int | None = json.loads(plan).get("GlobalStats", {}).get("bytesAssigned")
        return size

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        try:
            return read_history(self._fetch_internal, self.database, self.default_schema, since, limit)
        except QueryError as error:
            raise QueryError(f"{error} GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER to this login's role.") from None

    def list_write_rights(self) -> list[str]:
        """Return the write privileges of the current role, of PUBLIC, and of every role that they inherit."""
        [[current_role]] = self._fetch_rows("SELECT CURRENT_ROLE()")
        roles = [("ROLE", quote_name(current_role)), ("ROLE", "PUBLIC")]
        rights = []
        for role_kind, role_name in roles:  # The list grows as inherited roles are found.
            for grant in name_columns(self._fetch_internal(f"SHOW GRANTS TO {role_kind} IDENTIFIER(%s)", role_name)):
                object_kind = grant["granted_on"].replace("_", " ")
                object_name = grant["name"]
                if grant["privilege"] not in _READ_PRIVILEGES:
                    rights.append(f"use {grant['privilege']} on {object_kind.lower()} {object_name}")
                    continue
                is_inherited_role = object_kind in ("ROLE", "DATABASE ROLE") and not object_name.startswith(
                    "SNOWFLAKE."
                )
                if is_inherited_role and (object_kind, object_name) not in roles:
                    roles.append((object_kind, object_name))
        return list(dict.fromkeys(rights))

    def _connect(self) -> SnowflakeSession:
        return SnowflakeSession(self._options)

    def _check_engine_rules(
        self, tree: exp.Expr, tokens: list[Token], session: SnowflakeSession, seconds: float
    ) -> None:
        for previous, token in pairwise(tokens):
            if token.token_type == TokenType.DARROW:
                raise not_read_only_error("->> starts another statement")
            if previous.token_type == TokenType.DOT and token.text.upper() == "NEXTVAL":
                raise not_read_only_error("NEXTVAL advances a sequence")
        if find_unnamed_source(tree):
            raise not_read_only_error("this query reads a stage, or gives a name as a string")
        if any(table.catalog and not table.db for table in tree.find_all(exp.Table)):
            raise QueryError("askwell cannot check a name with two dots. Write its schema between them.", "syntax")


def _fold_case(name: str) -> str:
    """Return a name as the catalog stores it: in capitals, unless it is in double quotes."""
    return name[1:-1] if name.startswith('"') and name.endswith('"') else name.upper()
