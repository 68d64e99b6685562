"""One connection to Snowflake, and the errors that it can give."""

import json
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import snowflake.connector
from snowflake.connector import errors

from data.dialects import DIALECTS
from data.engines.base_server import CONNECT_SECONDS, GRACE_SECONDS, Disconnected, FetchedRows, Row, make_engine_error
from data.engines.snowflake_options import load_token
from data.errors import QueryError, SetupError
from data.results import MemoryLimits, Result, make_result

_LOST_SESSION_ERRNOS = range(390_100, 390_200)
_CONNECTION_SQLSTATE_CLASS = "08"
_INFORMATION_SCHEMA_LIMIT_ERRNO = 90_030
_SHOW_LIMIT_TEXT = "exceeded the max number of rows"


class TooMuchMetadata(QueryError):
    """Snowflake refused to list so much of its catalog at once. It may still list a smaller part."""


class SnowflakeSession:
    """A connection that uses only the configured role and schema.

    Raises `SetupError` rather than run a statement with the rights of the user's other roles.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        options = load_token(options)
        self._token = options.get("token")
        self._may_gain_roles = False
        try:
            self._connection = snowflake.connector.connect(**options)
        except Exception as error:  # An unreadable key file raises whatever the cryptography library raises.
            raise self._make_disconnected(error) from None
        try:
            self._set_up()
        except Exception as error:
            with suppress(Exception):
                self.close()
            if isinstance(error, QueryError):
                raise Disconnected(str(error)) from None
            raise

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        self._watch_secondary_roles()
        return self._fetch(sql, seconds, parameters)

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        self._watch_secondary_roles()
        with self._open_cursor() as cursor:
            row_limit = {"ROWS_PER_RESULTSET": row_cap + 1}
            cursor.execute(sql, timeout=math.ceil(seconds + GRACE_SECONDS), _statement_params=row_limit)
            names = [column.name for column in cursor.description]
            return make_result(names, iter(cursor.fetchone, None), row_cap, limits)

    def compile(self, sql: str, seconds: float) -> None:
        """Have the server compile a query without running it."""
        self._watch_secondary_roles()
        with self._open_cursor() as cursor:
            cursor.describe(sql, timeout=math.ceil(seconds + GRACE_SECONDS))

    def interrupt(self) -> None:
        self._fetch("SELECT SYSTEM$CANCEL_ALL_QUERIES(%s)", CONNECT_SECONDS, [self._connection.session_id])

    def close(self) -> None:
        self._connection.close()

    def _set_up(self) -> None:
        # Without this, an unqualified name may mean a table in PUBLIC.
        self._fetch("ALTER SESSION SET SEARCH_PATH = '$current'", CONNECT_SECONDS)
        try:
            self._fetch("USE SECONDARY ROLES NONE", CONNECT_SECONDS)
        except QueryError:  # A session from a token that is restricted to a role may not change its roles at all.
            self._may_gain_roles = True
            self._watch_secondary_roles()

    def _watch_secondary_roles(self) -> None:
        """Raise `SetupError` if a secondary role is on, in a session that could not turn them off.

        While the session asks for any, as with ALL, a role comes on as soon as it is granted, so each statement looks.
        """
        if not self._may_gain_roles:
            return
        try:
            [[text]] = self._fetch("SELECT CURRENT_SECONDARY_ROLES()", CONNECT_SECONDS).rows
            state = json.loads(text)
            active, requested = state["roles"], state["value"]
        except (QueryError, ValueError, TypeError, KeyError):
            raise _secondary_roles_error("Snowflake does not say whether this login has secondary roles on") from None
        if active:
            raise _secondary_roles_error("This Snowflake login has secondary roles on")
        self._may_gain_roles = requested not in ("", "NONE")

    def _fetch(self, sql: str, seconds: float, parameters: Row = ()) -> FetchedRows:
        with self._open_cursor() as cursor:
            cursor.execute(sql, parameters or None, timeout=math.ceil(seconds + GRACE_SECONDS))
            return FetchedRows([column.name for column in cursor.description], cursor.fetchall())

    @contextmanager
    def _open_cursor(self) -> Iterator[Any]:
        """Yield a cursor, and convert the connector's errors to `Disconnected` or `QueryError`."""
        try:
            with closing(self._connection.cursor()) as cursor:
                yield cursor
        except QueryError:
            raise
        except errors.Error as error:
            if _is_connection_failure(error):
                raise self._make_disconnected(error) from None
            query_error = make_engine_error(DIALECTS["snowflake"], error.raw_msg or str(error))
            if error.errno == _INFORMATION_SCHEMA_LIMIT_ERRNO or _SHOW_LIMIT_TEXT in str(query_error):
                raise TooMuchMetadata(str(query_error)) from None
            raise query_error from None
        except Exception as error:  # An expired sign-in or a failed download is not one of the connector's own errors.
            raise self._make_disconnected(error) from None

    def _make_disconnected(self, error: Exception) -> Disconnected:
        """Wrap an error without the token. One from a file is not among the secrets that the URL can redact."""
        message = getattr(error, "raw_msg", None) or str(error) or type(error).__name__
        return Disconnected(message.replace(self._token, "***") if self._token else message)


def _secondary_roles_error(finding: str) -> SetupError:
    return SetupError(
        f"{finding}, and its session may not turn them off. askwell reads with the rights of one role only. "
        "Run ALTER USER … SET DEFAULT_SECONDARY_ROLES = (), or sign in with a token that is restricted to one role."
    )


def _is_connection_failure(error: errors.Error) -> bool:
    """Return whether an error is about the session or the network, and not about the statement."""
    return (
        error.errno in _LOST_SESSION_ERRNOS
        or (error.sqlstate or "").startswith(_CONNECTION_SQLSTATE_CLASS)
        or isinstance(error, errors.OperationalError)
        or not isinstance(error, errors.DatabaseError)
    )
