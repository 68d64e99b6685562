"""Tells machine-made keys from the codes that people type, and builds the query that shows whether a key is unique."""

import re
from collections.abc import Collection, Sequence

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref, make_table_ref
from kg.schema.heuristics import find_id_column
from kg.schema.tables import KnownTable
from kg.text.tokens import split_words

_KEY_WORDS = {"id", "key", "uuid", "guid", "ulid", "sk", "pk", "fk", "sid"}
_UUID_OR_HASH = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{24}", re.IGNORECASE)
_SHORT_HASH = re.compile(r"[0-9a-f]{6,}")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_CHANGE_OF_CLASS = re.compile(r"(?<=\d)[A-Za-z]|(?<=[A-Za-z])\d|(?<=[a-z])[A-Z]")
_MIN_CHANGES_IN_RANDOM_RUN = 3
_MIN_KEY_SHARE = 0.8


def are_machine_keys(column_name: str, texts: Collection[str]) -> bool:
    """Return whether a column's values are UUIDs, hashes or, if it is named as a key, random strings.

    A code such as SKU-1042 or a tracking number is not one: people type or paste those into questions.
    """
    is_key = is_named_like_key(column_name)
    keys = [text for text in texts if _UUID_OR_HASH.search(text) or (is_key and _looks_random(text))]
    return bool(keys) and len(keys) >= _MIN_KEY_SHARE * len(texts)


def are_opaque_ids(column_name: str, texts: Collection[str]) -> bool:
    """Return whether samples of a column would tell a reader nothing: machine keys, or ids that are short hashes."""
    are_hashes = all(_SHORT_HASH.fullmatch(text) for text in texts)
    return are_machine_keys(column_name, texts) or (are_hashes and is_named_like_key(column_name))


def is_named_like_key(column_name: str) -> bool:
    return not _KEY_WORDS.isdisjoint(split_words(column_name)[-1:])


def list_key_candidates(table: KnownTable) -> list[str]:
    """List the columns that may tell the rows apart: a primary key of one column and the id, or else the first."""
    names = table.primary_key[:] if len(table.primary_key) == 1 else []
    if id_column := find_id_column(table):
        names.append(id_column)
    return list(dict.fromkeys(names)) or [column.name for column in table.columns[:1]]


def build_duplicate_query(table: Table, columns: Sequence[str], dialect: Dialect) -> exp.Select:
    """Build a query that has a row only if some combination of the columns' values is repeated. NULLs are ignored."""
    keys = [make_column_ref(name, dialect) for name in columns]
    rows = make_table_ref(table, dialect)
    if len(keys) == 1:  # This needs less time and temporary space than grouping does.
        repeats = exp.Count(this=keys[0].copy()) - exp.Count(this=exp.Distinct(expressions=keys))
        counts = exp.select(exp.alias_(repeats, "repeats")).from_(rows).subquery("counts")
        return exp.select("repeats").from_(counts).where(exp.column("repeats") > 0)
    query = exp.select(exp.convert(1)).from_(rows).where(*(make_not_null_test(key) for key in keys))
    return query.group_by(*keys).having(exp.Count(this=exp.Star()) > 1).limit(1)


def _looks_random(text: str) -> bool:
    """Return whether a text has a long run that keeps changing between digits, small letters and capitals."""
    runs = _LONG_RUN.findall(text)
    return any(len(_CHANGE_OF_CLASS.findall(run)) >= _MIN_CHANGES_IN_RANDOM_RUN for run in runs)
