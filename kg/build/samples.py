"""Chooses some rows of a large table, from which the build estimates what it would cost too much to count."""

from collections.abc import Iterator

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.sql.quoting import make_table_ref

MAX_ROWS_READ_IN_FULL = 250_000
SAMPLE_ROWS = 50_000


def is_large(table: Table) -> bool:
    return (table.estimated_rows or 0) > MAX_ROWS_READ_IN_FULL


def iter_samples(table: Table, outputs: list[exp.Expr], dialect: Dialect) -> Iterator[exp.Select]:
    """Yield queries for a sample of a large table, the better one first.

    The engine's own sampling does not work on every kind of table, and may find no rows. The first rows always do.
    """
    rows = exp.select(*outputs).from_(make_table_ref(table, dialect))
    if table.wildcard:  # It cannot be sampled, and a limit would not lower the bill.
        newest = table.wildcard.shards[-1].removeprefix(table.name.removesuffix("*"))
        rows = rows.where(exp.column(table.wildcard.suffix_column).eq(newest))
    elif table.estimated_rows and not table.is_view:
        # The limit only guards against statistics that are far too low.
        yield dialect.sample_rows(rows.copy(), SAMPLE_ROWS, table.estimated_rows).limit(2 * SAMPLE_ROWS)
    yield rows.limit(SAMPLE_ROWS)
