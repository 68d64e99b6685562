"""The registry of SQL dialects. A dialect holds all that askwell knows about one engine's SQL, and needs no driver."""

from data.dialects.base import Dialect
from data.dialects.bigquery import BigqueryDialect
from data.dialects.duckdb import DuckdbDialect
from data.dialects.mysql import MysqlDialect
from data.dialects.postgres import PostgresDialect
from data.dialects.snowflake import SnowflakeDialect
from data.dialects.sqlite import SqliteDialect
from data.dialects.trino import TrinoDialect

__all__ = ["DIALECTS", "Dialect", "build_registry"]


def build_registry(*classes: type[Dialect]) -> dict[str, Dialect]:
    """Return one instance of each class, by name. Raises `TypeError` if a class lacks a method or an attribute."""
    dialects = [dialect_class() for dialect_class in classes]
    return {dialect.name: dialect for dialect in dialects}


DIALECTS = build_registry(
    SqliteDialect,
    DuckdbDialect,
    PostgresDialect,
    TrinoDialect,
    SnowflakeDialect,
    MysqlDialect,
    BigqueryDialect,
)
