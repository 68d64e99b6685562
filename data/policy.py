"""Which tables an asker may see."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Policy:
    tables: tuple[str, ...] = ("*",)
    """Shell patterns over `schema.table`."""

    def allows(self, schema: str, table: str) -> bool:
        name = f"{schema}.{table}".lower()
        return any(fnmatchcase(name, pattern.lower()) for pattern in self.tables)
