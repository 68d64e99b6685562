"""Stored names as sqlglot nodes, quoted only where the engine needs it."""

import re

from sqlglot import Dialect, exp

from data.catalog import Table

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Keywords to sqlglot, but names to every engine.
_HARMLESS = frozenset({"DATE", "TIME", "TIMESTAMP", "TEXT", "NAME", "YEAR", "SOURCE", "FORMAT", "COMMENT"})
# Reserved by an engine, but no keywords to sqlglot's tokenizer.
_RESERVED = frozenset(
    """ADD AT BY CAST CHECK COLUMN CONSTRAINT DEFAULT DEFERRABLE DO FOREIGN GROUP INDEX NOTHING ORDER PRIMARY RAISE TO
    TRANSACTION USER""".split()  # noqa: SIM905
)
_RESERVED_BY = {
    "postgres": """ANALYSE ASYMMETRIC AUTHORIZATION BOTH COLLATION CONCURRENTLY CURRENT_ROLE FREEZE INITIALLY LEADING
        PLACING SIMILAR SYMMETRIC SYSTEM_USER TRAILING VARIADIC VERBOSE""",
    "trino": """CURRENT_PATH CURRENT_ROLE GROUPING JSON_ARRAY JSON_EXISTS JSON_OBJECT JSON_QUERY JSON_TABLE JSON_VALUE
        LISTAGG NORMALIZE SKIP TRIM UESCAPE""",
    "snowflake": """ACCOUNT CONNECT CONNECTION CURRENT FOLLOWING GSCLUSTER INCREMENT ISSUE OF ORGANIZATION START
        TRIGGER TRY_CAST WHENEVER""",
}


def identifier(name: str, dialect: str) -> exp.Identifier:
    engine, word = Dialect.get_or_raise(dialect), name.upper()
    reserved = (
        word in _RESERVED
        or word in _RESERVED_BY.get(dialect, "").split()
        or name.lower() in engine.generator_class.RESERVED_KEYWORDS
        or (word in engine.tokenizer_class.KEYWORDS and word not in _HARMLESS)
    )
    return exp.Identifier(this=name, quoted=reserved or not _PLAIN.fullmatch(name) or engine.case_sensitive(name))


def table_of(table: Table, dialect: str, alias: str = "") -> exp.Table:
    schema = identifier(table.schema, dialect) if table.label != table.name else None
    named = exp.TableAlias(this=identifier(alias, dialect)) if alias else None
    return exp.Table(this=identifier(table.name, dialect), db=schema, alias=named)


def column_named(name: str, dialect: str, table: str = "") -> exp.Column:
    return exp.Column(this=identifier(name, dialect), table=identifier(table, dialect) if table else None)
