"""PostgreSQL. Each statement has a read-only transaction of its own, which is rolled back."""

from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from functools import cached_property
from itertools import islice, pairwise
from typing import Any
from zoneinfo import ZoneInfo

import psycopg
from psycopg import generators
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader
from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import ForeignKey, LoggedQuery, SchemaFilter, Table
from data.dialects import DIALECTS
from data.engines.base_server import (
    APPLICATION,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    Row,
    Rows,
    ServerEngine,
    complaint,
    unpadded,
)
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.errors import QueryError
from data.sql import guard
from data.sql.parsing import find_table_references

_MARK = f"/* {APPLICATION} */ "
_DEFAULTS = {"connect_timeout": CONNECT_SECONDS, "application_name": APPLICATION, "tcp_user_timeout": 30_000}
_DEFAULTS |= {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
# Python has no months in an interval, no infinite dates, and no exact numbers in JSON.
_AS_TEXT = ("interval", "date", "timestamp", "timestamptz", "time", "timetz", "json", "jsonb")
_CHAR = psycopg.postgres.types["bpchar"].oid

# For this transaction only, so that it works through a pooler. A stricter time limit on the role stays.
_SETTINGS = """
    SELECT set_config('TimeZone', %s, true), set_config('DateStyle', 'ISO', true),
           set_config('standard_conforming_strings', 'on', true),
           set_config('statement_timeout', least(%s, nullif(1000 * extract(epoch FROM own), 0))::int::text, true)
    FROM CAST(current_setting('statement_timeout') AS interval) own
"""
_OWN_SCHEMA = "n.nspname <> 'information_schema' AND NOT starts_with(n.nspname, 'pg_')"
_SCHEMAS = f"SELECT nspname FROM pg_namespace n WHERE {_OWN_SCHEMA}"
_TABLES = """
    SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), d.description
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, 0)
    WHERE n.nspname = ANY(%s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
"""
_COLUMNS = """
    SELECT n.nspname, c.relname, a.attname,
           CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'c' THEN 'struct'
                WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,
           d.description
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, a.attnum)
    WHERE n.nspname = ANY(%s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY c.oid, a.attnum
"""
# A key does not hold across the tables that inherit from its own.
_KEYS = """
    SELECT n.nspname, c.relname,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY(k.conkey)
                 ORDER BY array_position(k.conkey, attnum)),
           far_n.nspname, far.relname,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = far.oid AND attnum = ANY(k.confkey)
                 ORDER BY array_position(k.confkey, attnum))
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_class far ON far.oid = k.confrelid LEFT JOIN pg_namespace far_n ON far_n.oid = far.relnamespace
    WHERE n.nspname = ANY(%s) AND k.conparentid = 0
      AND (k.contype = 'f' OR k.contype = 'p' AND NOT (c.relkind = 'r' AND c.relhassubclass))
    ORDER BY k.conname
"""
# Functions on the search path that are neither built in nor an extension's immutable ones.
_OVERLOADS = """
    SELECT proname FROM pg_proc p
    WHERE pronamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY(current_schemas(false)))
      AND pronamespace <> 'pg_catalog'::regnamespace
      AND NOT (provolatile = 'i' AND EXISTS (
          SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e')))
"""
_PURE_FUNCTIONS = f"""
    SELECT proname FROM pg_proc
    WHERE pronamespace = 'pg_catalog'::regnamespace
      AND (proname = ANY(%s) OR provolatile = 'i' AND proname !~ '^(pg_|reg[a-z]+send|acl|makeacl|satisfies_|ts_)')
    EXCEPT {_OVERLOADS}
"""
# Not immutable, but only as they follow the clock, the time zone, the locale or chance.
_ALSO_PURE = """
    age array_to_json array_to_string clock_timestamp concat concat_ws convert convert_from convert_to date_add
    date_subtract format gen_random_uuid json_agg json_build_array json_build_object json_object_agg json_to_record
    json_to_recordset jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg jsonb_to_record jsonb_to_recordset
    make_timestamptz money now pg_size_pretty pg_typeof quote_literal quote_nullable random row_to_json
    statement_timestamp to_char to_date to_json to_jsonb to_number to_timestamp transaction_timestamp ts_headline
    ts_rank ts_rank_cd xml
"""
_SYNTAX = "current_time current_timestamp greatest least localtime localtimestamp trim"
# Names that mean more than they seem to: a bare table from further along the search path, a type that reads the
# catalog, x.name, which calls name(x) where x has no such column, and someone's function that passes for grammar.
_DISGUISED = f"""
    SELECT 'table', relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE relname = ANY(%s::name[]) AND pg_table_is_visible(c.oid) AND n.nspname IS DISTINCT FROM current_schema()
    UNION ALL
    SELECT 'type', typname FROM pg_type t
    WHERE typname = ANY(%s::name[]) AND EXISTS (
        SELECT FROM pg_type base WHERE base.oid IN (t.oid, t.typelem) AND (
            base.typtype = 'c' OR base.typnamespace = 'pg_catalog'::regnamespace AND base.typname ~ '^(reg|aclitem)'))
    UNION ALL
    SELECT 'call', proname FROM pg_proc p
    WHERE proname = ANY(%s::name[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1 AND pg_function_is_visible(oid)
      AND (pronamespace = 'pg_catalog'::regnamespace OR NOT EXISTS (SELECT FROM pg_attribute WHERE attname = p.proname))
    UNION ALL
    SELECT 'overload', proname FROM ({_OVERLOADS}) own WHERE proname = ANY(%s::name[])
"""
_REFUSALS = {
    "table": ("There is no table `{}`.", "unknown_table"),
    "type": ("The type `{}` describes the catalog, which askwell does not read. Leave the cast out.", "not_read_only"),
    "call": ("PostgreSQL may read `.{}` as a call of that function. Write it without the dot.", "unknown_function"),
    "overload": (
        "This database has a `{}` of its own, which may do more than read. Do without it.",
        "unknown_function",
    ),
}
_LOG_SCHEMA = """
    SELECT n.nspname, pg_has_role('pg_read_all_stats', 'USAGE')
    FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace WHERE extname = 'pg_stat_statements'
"""
_LOG = """
    SELECT s.query, r.rolname, NULL FROM {} s JOIN pg_roles r ON r.oid = s.userid
    WHERE s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND r.rolname <> current_user AND strpos(s.query, %s) = 0
    ORDER BY s.calls DESC
"""
_RIGHTS = f"""
    SELECT 'do anything, as a superuser' FROM pg_roles WHERE rolname = current_user AND rolsuper
    UNION ALL SELECT 'create roles' FROM pg_roles WHERE rolname = current_user AND rolcreaterole
    UNION ALL SELECT 'create databases' FROM pg_roles WHERE rolname = current_user AND rolcreatedb
    UNION ALL SELECT 'act as ' || rolname FROM pg_roles
        WHERE rolname IN ('pg_write_server_files', 'pg_execute_server_program') AND pg_has_role(oid, 'USAGE')
    UNION ALL SELECT 'create schemas' WHERE has_database_privilege(current_database(), 'CREATE')
    UNION ALL SELECT 'create tables in ' || nspname FROM pg_namespace n
        WHERE {_OWN_SCHEMA} AND has_schema_privilege(oid, 'CREATE')
    UNION ALL SELECT 'change rows in ' || n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE {_OWN_SCHEMA} AND c.relkind IN ('r', 'p', 'v', 'f')
          AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))
        GROUP BY n.nspname
"""


class PostgresSession:
    def __init__(self, address: ServerUrl, zone: ZoneInfo) -> None:
        named = {"user": address.user, "password": address.password, "host": address.host, "port": address.port}
        given = {name: it for name, it in (named | {"dbname": "/".join(address.path)}).items() if it}
        options: dict[str, Any] = {**_DEFAULTS, **given, **address.options, "client_encoding": "utf8"}
        try:
            self._db = psycopg.connect(prepare_threshold=None, **options)
        except (psycopg.Error, TypeError) as error:
            raise Disconnected(str(error).partition("\n")[0]) from None
        self._db.read_only, self._zone = True, zone
        for kind in _AS_TEXT:
            self._db.adapters.register_loader(kind, TextLoader)

    def fetch(self, sql: str, seconds: float, count: int | None = None, parameters: Row = ()) -> Rows:
        try:
            try:
                self._db.execute(_MARK + _SETTINGS, [self._zone.key, min(1000 * (seconds + GRACE_SECONDS), 2**31 - 1)])
                return self._stream(_MARK + sql, count, parameters)
            finally:
                if not self._db.closed:
                    self._db.rollback()
        except psycopg.Error as error:
            message = error.diag.message_primary or str(error)
            raise Disconnected(message) if self._db.closed else complaint("PostgreSQL", message) from None

    def interrupt(self) -> None:
        self._db.cancel_safe(timeout=CONNECT_SECONDS)

    def close(self) -> None:
        self._db.close()

    def _stream(self, sql: str, count: int | None, parameters: Row) -> Rows:
        """Unlike a named cursor, a stream lets the server work in parallel. It too takes only one statement."""
        cursor = self._db.cursor()
        stream: Any = cursor.stream(sql, parameters or None)
        with closing(stream):  # This cancels the rest.
            rows = list(islice(stream, count))
        shape = cursor.pgresult if rows and cursor.pgresult else self._shape_of_last()
        places = range(shape.nfields)
        names = [(shape.fname(at) or b"").decode() for at in places]
        return names, unpadded(rows, [shape.ftype(at) == _CHAR for at in places])

    def _shape_of_last(self) -> PGresult:
        """A stream with no rows does not tell its columns."""
        self._db.pgconn.send_describe_prepared(b"")
        shapes: list[PGresult] = self._db.wait(generators.execute(self._db.pgconn))
        return shapes[0]


class PostgresEngine(ServerEngine[PostgresSession]):
    dialect = DIALECTS["postgres"]

    @property
    def database(self) -> str:
        return str(self._place[0])

    @property
    def default_schema(self) -> str:
        return str(self._place[1] or "public")

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        names = [name for (name,) in self._rows(_SCHEMAS) if name in schemas]
        tables = self._assemble(self._rows(_TABLES, names), self._rows(_COLUMNS, names))
        for schema, name, columns, far_schema, target, references in self._rows(_KEYS, names):
            table = tables.get((schema, name))
            if not table or not all(map(table.find_column, columns)):
                continue
            if target:
                table.foreign_keys.append(ForeignKey(columns, far_schema, target, references))
            else:
                table.primary_key = columns
        return list(tables.values())

    def explain(self, sql: str, seconds: float) -> None:
        self._read(sql, Deadline(seconds), lambda it, text: it.fetch("EXPLAIN (COSTS FALSE) " + text, seconds))

    def estimate(self, sql: str, seconds: float) -> int | None:
        return None

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        """The most frequent, with $1 for each value: pg_stat_statements keeps neither times nor values."""
        for schema, may_read in self._rows(_LOG_SCHEMA):
            if not may_read:
                raise QueryError("Other people's queries are hidden from this login. GRANT pg_read_all_stats to it.")
            log = exp.table_("pg_stat_statements", schema, quoted=True).sql(self.dialect.name)
            try:
                return self._reads_among(self._rows(_LOG.format(log.replace("%", "%%")), _MARK.strip()), limit)
            except QueryError as error:
                raise QueryError(
                    f"{error}. Its log needs pg_stat_statements in shared_preload_libraries, and SELECT on that view."
                ) from None
        return []

    def write_rights(self) -> list[str]:
        rights = [phrase for (phrase,) in self._rows(_RIGHTS)]
        return [phrase for phrase in rights if phrase.startswith("do anything")] or rights

    @cached_property
    def _place(self) -> Row:
        return self._rows("SELECT current_database(), current_schema()")[0]

    def _connect(self) -> PostgresSession:
        return PostgresSession(self._address, self._zone)

    def _list_pure(self) -> Iterable[str]:
        return [*(name for (name,) in self._rows(_PURE_FUNCTIONS, _ALSO_PURE.split())), *_SYNTAX.split()]

    def _inspect(self, tree: exp.Expr, tokens: list[Token], session: PostgresSession, seconds: float) -> None:
        tables = [_stored(table.this) for table in find_table_references(tree) if not table.db]
        types = [it.name.lower() for it in tree.find_all(exp.ObjectIdentifier)]
        types += [_stored(name) for it in tree.find_all(exp.DataType) for name in it.find_all(exp.Identifier)]
        fields = [it.this for it in tree.find_all(exp.Column) if it.table]
        fields += [it.expression for it in tree.find_all(exp.Dot)]
        calls = {_stored(it) for it in fields if isinstance(it, exp.Identifier)} - self._pure
        called = {word.text.lower() for word, after in pairwise(tokens) if after.token_type == TokenType.L_PAREN}
        grammar = called & {
            *guard.SYNTAX_FUNCTIONS,
            *_SYNTAX.split(),
            *map(str.lower, Postgres.parser_class.FUNCTION_PARSERS),
        }
        if any(suspects := [tables, types, list(calls), list(grammar)]):
            for kind, name in session.fetch(_DISGUISED, seconds, None, suspects)[1]:
                message, code = _REFUSALS[kind]
                raise QueryError(message.format(name), code)


def _stored(name: exp.Identifier) -> str:
    """PostgreSQL folds only ASCII letters."""
    return name.name if name.quoted else name.name.encode().lower().decode()
