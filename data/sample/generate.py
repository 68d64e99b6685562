"""Write the sample warehouse by running `schema.sql` and then the scripts in `seed/`.

Each random value is a hash of the seed, a label and the key of its row (see `seed/setup.sql`). No value
depends on how many others were drawn, so generating for a later day leaves earlier facts as they were.
"""

from datetime import date
from pathlib import Path

import duckdb

SEED = 2023
FIRST_DAY = date(2023, 1, 1)

# Each script reads what those before it wrote.
_SCRIPTS = (
    "schema.sql",
    "seed/setup.sql",
    "seed/reference.sql",
    "seed/sales.sql",
    "seed/operations.sql",
    "seed/derived.sql",
)


def generate(path: Path, today: date) -> None:
    """Create a DuckDB file at `path` that holds the shop's data from `FIRST_DAY` through `today`."""
    with duckdb.connect(path) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute("SET VARIABLE seed = ?", [SEED])
        connection.execute("SET VARIABLE first_day = ?", [FIRST_DAY])
        connection.execute("SET VARIABLE today = ?", [today])
        for script in _SCRIPTS:
            connection.execute((Path(__file__).parent / script).read_text(encoding="utf-8"))
        connection.execute("CHECKPOINT")
