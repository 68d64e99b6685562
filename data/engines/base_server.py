"""What PostgreSQL, Trino and Snowflake share: kept sessions, the limit, and a second look at each statement."""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from importlib.resources import files
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar
from zoneinfo import ZoneInfo

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import Column, LoggedQuery, Table, make_table_label
from data.dialects import Dialect
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.errors import QueryError, WarehouseUnreachable
from data.results import Result, make_result
from data.sql import guard
from data.sql.parsing import parse, tokenize

APPLICATION = "askwell"
"""How askwell's statements are marked in a server's log."""
CONNECT_SECONDS, CATALOG_SECONDS = 10, 600
GRACE_SECONDS = 2
"""How much later than askwell the server itself ends a statement, in case askwell is gone."""
MAX_IDLE = 8

Row = Sequence[Any]
Rows = tuple[list[str], Sequence[Row]]
"""The headings, and the rows."""


class Disconnected(Exception):
    """A session could not be opened, or is of no more use."""


class Session(Protocol):
    """One connection, which runs one statement at a time. Opening and `fetch` raise `Disconnected` or `QueryError`."""

    def fetch(self, sql: str, seconds: float, count: int | None = None, parameters: Row = ()) -> Rows:
        """The first `count` rows, without holding the rest."""

    def interrupt(self) -> None:
        """Stop the running statement on the server. Another thread calls this."""

    def close(self) -> None: ...


Own = TypeVar("Own", bound=Session)
Found = TypeVar("Found")


class ServerEngine(ABC, Generic[Own]):
    dialect: Dialect

    def __init__(self, address: ServerUrl, zone: ZoneInfo) -> None:
        self._address, self._zone = address, zone
        self._idle: list[Own] = []
        self._lock = threading.Lock()

    @property
    @abstractmethod
    def default_schema(self) -> str: ...

    def version(self) -> str:
        """No server says cheaply and surely that no row has changed, so this is new each time."""
        return uuid.uuid4().hex

    def pure_functions(self) -> frozenset[str]:
        return self._pure

    def run(self, sql: str, seconds: float, cap: int, stop: threading.Event | None = None) -> Result:
        return make_result(
            *self._read(sql, Deadline(seconds, stop), lambda it, text: it.fetch(text, seconds, cap + 1)), cap
        )

    @abstractmethod
    def _connect(self) -> Own: ...

    def _list_pure(self) -> Iterable[str]:
        """Listed in a file, for an engine that does not say which of its functions only compute."""
        return files("data.engines").joinpath(f"functions/{self.dialect.name}.txt").read_text().split()

    def _inspect(self, tree: exp.Expr, tokens: list[Token], session: Own, seconds: float) -> None:
        """Refuse what only this engine would read as more than the guard saw."""

    @cached_property
    def _pure(self) -> frozenset[str]:
        return frozenset(self._list_pure())

    def _read(self, sql: str, limit: Deadline, work: Callable[[Own, str], Found]) -> Found:
        """Hand `work` the text of a plain SELECT, without its closing semicolon."""
        tree, tokens = parse(sql, self.dialect), tokenize(sql, self.dialect)
        guard.require_read_only(tree)
        guard.refuse_short_forms(tokens, self.dialect)
        self._refuse_namesakes(tokens)
        kept = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
        start = kept[0].start if kept[0] is not tokens[0] else 0

        def inspected(session: Own) -> Found:
            self._inspect(tree, tokens, session, limit.seconds)
            return work(session, sql[start : kept[-1].end + 1])

        return self._in_session(limit, inspected)

    def _refuse_namesakes(self, tokens: list[Token]) -> None:
        for first, second, third in zip(tokens, tokens[1:], tokens[2:], strict=False):
            is_call = third.token_type == TokenType.L_PAREN
            if (
                first.token_type == TokenType.DOT
                and is_call
                and second.text.lower() in self._pure | guard.SYNTAX_FUNCTIONS
            ):
                raise QueryError(
                    f"With a schema before it, `{second.text}` may not be the built-in function. Leave the schema out.",
                    "unknown_function",
                )

    def _rows(self, sql: str, *parameters: object, seconds: float = CATALOG_SECONDS) -> Sequence[Row]:
        """All rows of one of the engine's own statements."""
        return self._in_session(Deadline(seconds), lambda it: it.fetch(sql, seconds, None, parameters))[1]

    def _in_session(self, limit: Deadline, work: Callable[[Own], Found]) -> Found:
        try:
            with self._lock:
                kept = self._idle.pop() if self._idle else None
            if kept:
                with suppress(Disconnected):  # The server may have closed it while it was idle.
                    return self._attempt(kept, limit, work)
            return self._attempt(self._connect(), limit, work)
        except Disconnected as error:
            cause = self._address.without_secrets(" ".join(str(error).split())).rstrip(".")
            raise WarehouseUnreachable(
                f"{self.dialect.title} cannot be reached: {cause}. Check ASKWELL_WAREHOUSE, and that the server is up."
            ) from None

    def _attempt(self, session: Own, limit: Deadline, work: Callable[[Own], Found]) -> Found:
        is_sound = False  # After an interrupt it is not: a late one could hit the next statement.
        try:
            with limit.enforced(session.interrupt):
                found = work(session)
            is_sound = True
            return found
        except QueryError:
            is_sound = not limit.is_reached()
            raise
        finally:
            with self._lock:
                if is_kept := is_sound and len(self._idle) < MAX_IDLE:
                    self._idle.append(session)
            if not is_kept:
                with suppress(Exception):
                    session.close()

    def _assemble(self, listed: Iterable[Row], columns: Iterable[Row]) -> dict[tuple[str, str], Table]:
        """From rows of (schema, name, is a view, comment) and of (schema, table, name, type, comment)."""
        tables = {
            (schema, name): Table(
                schema, name, make_table_label(schema, name, self.default_schema), is_view, comment or ""
            )
            for schema, name, is_view, comment in sorted(listed, key=lambda row: (row[0], row[1]))
        }
        for schema, name, column, kind, comment in columns:
            if table := tables.get((schema, name)):  # It may be newer than the list.
                table.columns.append(Column(column, kind.upper(), comment or ""))
        return tables

    def _reads_among(self, logged: Iterable[Row], limit: int) -> list[LoggedQuery]:
        """From rows of (sql, user, time or None)."""
        reads = (
            LoggedQuery(sql, user or "", time.astimezone(UTC).isoformat(timespec="seconds") if time else "")
            for sql, user, time in logged
            if self._is_read(sql)
        )
        return list(islice(reads, limit))

    def _is_read(self, sql: str) -> bool:
        try:
            tree = parse(sql, self.dialect)
            guard.require_read_only(tree)
        except QueryError:
            return False
        return tree.find(exp.Table) is not None


def complaint(title: str, message: str) -> QueryError:
    """An engine's message on one line, without the names that it suggests: a policy may hide them."""
    for mark in ("Did you mean", "Candidate "):
        message = message.partition(mark)[0]
    return QueryError(f"{title} says: {' '.join(message.split())}")


def unpadded(rows: Sequence[Row], is_padded: Sequence[bool]) -> Sequence[Row]:
    """Without the spaces that fill a CHAR(n) value, which the engine itself ignores."""
    if not any(is_padded):
        return rows
    return [[it.rstrip(" ") if it and pad else it for it, pad in zip(row, is_padded, strict=True)] for row in rows]
