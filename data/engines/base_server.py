"""The base class of engines that connect to a server: a session pool, deadlines and a second check of each query."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from importlib.resources import files
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, TypeVar
from zoneinfo import ZoneInfo

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import Column, LoggedQuery, SchemaFilter, Table, make_table_label
from data.dialects import Dialect
from data.engines.deadline import Deadline
from data.engines.running_calls import RunningCalls
from data.engines.url import ServerUrl
from data.errors import QueryError, WarehouseUnreachable
from data.results import Bill, MemoryLimits, Result
from data.sql import guard
from data.sql.parsing import parse, tokenize

APPLICATION_NAME = "askwell"
"""Marks askwell's own statements in a server's log."""
CONNECT_SECONDS = 10
CATALOG_SECONDS = 600
GRACE_SECONDS = 2
"""How long after askwell's own deadline the server ends a statement, in case askwell has died."""
MAX_IDLE_SESSIONS = 8

Row = Sequence[Any]


class FetchedRows(NamedTuple):
    """Column names and rows, as a driver returns them."""

    names: list[str]
    rows: Sequence[Row]


class Disconnected(Exception):
    """A session could not be opened, or can no longer be used."""


class Session(Protocol):
    """One connection, which runs one statement at a time.

    Opening it and calling its methods raise only `Disconnected` or `QueryError`.
    """

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        """Run a statement and return all its rows."""

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        """Run a query and return the rows that are within the limits, without loading the rest."""

    def interrupt(self) -> None:
        """Stop the running statement on the server. This is called from another thread."""

    def close(self) -> None: ...


SessionT = TypeVar("SessionT", bound=Session)
T = TypeVar("T")


class ServerEngine(ABC, Generic[SessionT]):
    """The part of `Engine` that servers share. A subclass supplies the session and the catalog queries."""

    dialect: Dialect
    default_scope = SchemaFilter()
    _builtin_namespaces: frozenset[str] = frozenset()
    """The lower-case prefixes of built-in functions, which look like schemas."""

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        self._url = url
        self._zone = zone
        self._limits = limits
        self._calls = RunningCalls()
        self._idle_sessions: list[SessionT] = []
        self._lock = threading.Lock()

    @property
    @abstractmethod
    def default_schema(self) -> str: ...

    def read_data_version(self) -> str:
        """Return a new value each time, because no server can cheaply and reliably say that no row has changed."""
        return uuid.uuid4().hex

    def list_output_types(self, sql: str, seconds: float) -> list[str]:
        return []

    def list_pure_functions(self) -> frozenset[str]:
        return self._pure_functions

    def run(
        self,
        sql: str,
        seconds: float,
        row_cap: int,
        cancel_event: threading.Event | None = None,
        bill: Bill | None = None,
    ) -> Result:
        def fetch(session: SessionT, checked_sql: str) -> Result:
            return self._fetch_result(session, checked_sql, seconds, row_cap, bill or Bill())

        return self._check_and_send(sql, Deadline(seconds, cancel_event), fetch)

    def close(self) -> None:
        self._calls.stop()
        with self._lock:
            sessions = self._idle_sessions
            self._idle_sessions = []
        for session in sessions:
            self._release(session, is_reusable=False)

    @abstractmethod
    def _connect(self) -> SessionT: ...

    def _fetch_result(self, session: SessionT, sql: str, seconds: float, row_cap: int, bill: Bill) -> Result:
        return session.fetch_result(sql, seconds, row_cap, self._limits)

    def _load_pure_functions(self) -> Iterable[str]:
        """Read the names from a file. An engine whose catalog says which functions are pure overrides this."""
        return files("data.engines").joinpath(f"functions/{self.dialect.name}.txt").read_text().split()

    def _check_engine_rules(self, tree: exp.Expr, tokens: list[Token], session: SessionT, seconds: float) -> None:
        """Raise `QueryError` for SQL that does more on this engine than the guard can see."""

    @cached_property
    def _pure_functions(self) -> frozenset[str]:
        return frozenset(self._load_pure_functions())

    def _check_and_send(self, sql: str, deadline: Deadline, send: Callable[[SessionT, str], T]) -> T:
        """Check that `sql` is a plain SELECT, then call `send` with a session and the text without semicolons."""
        tree = parse(sql, self.dialect)
        tokens = tokenize(sql, self.dialect)
        guard.require_read_only(tree)
        guard.refuse_short_forms(tokens, self.dialect)
        self._refuse_qualified_builtins(tokens)

        def check_and_send(session: SessionT) -> T:
            self._check_engine_rules(tree, tokens, session, deadline.seconds)
            return send(session, _strip_semicolons(sql, tokens))

        return self._use_session(deadline, check_and_send)

    def _fetch_plan(self, explain_command: str, sql: str, seconds: float) -> Sequence[Row]:
        """Check a query, and return the rows that an EXPLAIN command gives for it."""

        def explain(session: SessionT, checked_sql: str) -> FetchedRows:
            return session.fetch(f"{explain_command} {checked_sql}", seconds)

        return self._check_and_send(sql, Deadline(seconds), explain).rows

    def _refuse_qualified_builtins(self, tokens: list[Token]) -> None:
        """Raise `QueryError` for a call such as `schema.upper(x)`, which may be someone's own function."""
        for before, previous, name, following in zip(tokens[:1] + tokens, tokens, tokens[1:], tokens[2:], strict=False):
            if following.token_type != TokenType.L_PAREN:
                continue
            schema, _, function = name.text.lower().rpartition(".")  # One pair of quotes may hold a whole path.
            if previous.token_type == TokenType.DOT:
                schema = before.text.lower()
            is_qualified = bool(schema) and schema not in self._builtin_namespaces
            if is_qualified and function in self._pure_functions | guard.SYNTAX_FUNCTIONS:
                raise QueryError(
                    f"With a schema before it, `{name.text}` may not be the built-in function. Leave the schema out.",
                    "unknown_function",
                )

    def _fetch_internal(self, sql: str, *parameters: object) -> FetchedRows:
        """Run a statement that the engine class itself wrote, without any check, and return all its rows."""
        return self._use_session(
            Deadline(CATALOG_SECONDS), lambda session: session.fetch(sql, CATALOG_SECONDS, parameters=parameters)
        )

    def _fetch_rows(self, sql: str, *parameters: object) -> Sequence[Row]:
        """Like `_fetch_internal`, but without the column names."""
        return self._fetch_internal(sql, *parameters).rows

    def _use_session(self, deadline: Deadline, work: Callable[[SessionT], T]) -> T:
        """Call `work` with an idle session, or with a new one if there is none or it has gone stale."""
        try:
            with self._lock:
                idle_session = self._idle_sessions.pop() if self._idle_sessions else None
            if idle_session:
                with suppress(Disconnected):  # The server may have closed it while it was idle.
                    return self._run_and_release(idle_session, deadline, work)
            return self._run_and_release(self._connect(), deadline, work)
        except Disconnected as error:
            cause = self._url.redact_secrets(_collapse_whitespace(str(error))).rstrip(".")
            raise WarehouseUnreachable(
                f"{self.dialect.title} cannot be reached: {cause}. Check ASKWELL_WAREHOUSE, and that the server is up."
            ) from None

    def _run_and_release(self, session: SessionT, deadline: Deadline, work: Callable[[SessionT], T]) -> T:
        # An interrupted session is never reused, because a late interrupt could hit its next statement.
        is_reusable = False
        try:
            with self._calls.track(session.interrupt), deadline.enforce(session.interrupt):
                result = work(session)
            is_reusable = True
            return result
        except QueryError:
            is_reusable = not deadline.is_reached()
            raise
        finally:
            self._release(session, is_reusable=is_reusable)

    def _release(self, session: SessionT, *, is_reusable: bool) -> None:
        """Return a session to the pool, or close it."""
        with self._lock:
            if is_reusable and len(self._idle_sessions) < MAX_IDLE_SESSIONS:
                self._idle_sessions.append(session)
                return
        with suppress(Exception):
            session.close()

    def _build_tables(self, table_rows: Iterable[Row], column_rows: Iterable[Row]) -> dict[tuple[str, str], Table]:
        """Build tables, keyed by schema and name.

        A table row is (schema, name, is_view, comment, definition, estimated_rows), and a column row is
        (schema, table, name, type, comment).
        """
        tables = {}
        for schema, name, is_view, comment, definition, estimated_rows in sorted(
            table_rows, key=lambda row: (row[0], row[1])
        ):
            label = make_table_label(schema, name, self.default_schema)
            tables[schema, name] = Table(
                schema,
                name,
                label,
                bool(is_view),
                comment or "",
                definition=definition or "",
                estimated_rows=estimated_rows,
            )
        for schema, table_name, name, declared_type, comment in column_rows:
            if table := tables.get((schema, table_name)):  # A table may have been created since they were listed.
                type_name, bracket, members = declared_type.partition("('")  # An ENUM's members keep their case.
                table.columns.append(Column(name, type_name.upper() + bracket + members, comment or ""))
        return tables

    def _collect_logged_reads(self, log_rows: Iterable[Row], limit: int) -> list[LoggedQuery]:
        """Return the first `limit` queries that only read tables, from rows of (sql, user, time or None)."""
        reads = (
            LoggedQuery(sql, user or "", time.astimezone(UTC).isoformat(timespec="seconds") if time else "")
            for sql, user, time in log_rows
            if self._is_table_read(sql)
        )
        return list(islice(reads, limit))

    def _is_table_read(self, sql: str) -> bool:
        try:
            tree = parse(sql, self.dialect)
            guard.require_read_only(tree)
        except QueryError:
            return False
        return tree.find(exp.Table) is not None


def make_engine_error(dialect: Dialect, message: str) -> QueryError:
    """Wrap an engine's message, on one line. Names that it suggests are cut off, because a policy may hide them."""
    for suggestion_start in ("Did you mean", "Candidate "):
        message = message.partition(suggestion_start)[0]
    return QueryError(f"{dialect.title} says: {_collapse_whitespace(message)}")


def strip_char_padding(row: Row, is_char_column: Sequence[bool]) -> Row:
    """Remove the spaces that pad CHAR(n) values, which the engine itself ignores."""
    return [
        value.rstrip(" ") if value and is_char else value for value, is_char in zip(row, is_char_column, strict=True)
    ]


def _strip_semicolons(sql: str, tokens: list[Token]) -> str:
    """Return a statement's text without the semicolons around it."""
    statement = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    start = 0 if statement[0] is tokens[0] else statement[0].start
    return sql[start : statement[-1].end + 1]


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
