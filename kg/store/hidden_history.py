"""Remember which columns a table had while a hiding pattern matched, so that renaming a hidden column cannot expose it.

A catalog does not say that a column was renamed: one name is gone and another is new. So once a hidden column is gone,
every column that the table has gained since is withheld. The history is in team.db, because it must outlive any graph.
Names and patterns are in lower case, and a table is `schema.table`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from data.policy import Grant, Policy, select_hidden_columns
from kg.store.graph_reader import GraphReader
from kg.store.team_db import TeamStore


@dataclass(frozen=True)
class LostColumns:
    """The columns of one table that a pattern used to hide, and that are gone."""

    pattern: str
    table: str
    lost: frozenset[str]
    """Empty if their names are in use again, or if it was the table that was renamed."""
    new: frozenset[str]
    """The columns that the table has gained since. Any of them may be a lost one."""
    earlier_patterns: frozenset[str]
    """The patterns of all policies at the time when nothing was lost yet."""
    lost_count: int
    """How many columns the table has lost that any of those patterns hid."""
    is_unmatched: bool
    """Whether the pattern now matches no column of any table."""

    def applies_to(self, grant: Grant) -> bool:
        """Return whether a grant has the pattern, and has not been updated to hide a new column for each lost one."""
        patterns = {pattern.lower() for pattern in grant.hidden}
        if self.pattern not in patterns or not grant.shows(self.table):
            return False
        added_patterns = patterns - self.earlier_patterns
        return len(select_hidden_columns(added_patterns, self.table, self.new)) < self.lost_count

    def list_withheld(self, grant: Grant) -> list[str]:
        """Return the new columns that a grant would show, and must not."""
        if not self.applies_to(grant):
            return []
        return sorted(column for column in self.new if grant.shows(self.table, column))


def withhold_new_columns(policy: Policy, losses: Sequence[LostColumns]) -> Policy:
    """Return a policy that also hides the old names of its lost columns, and whatever may be their new ones."""

    def extend(grant: Grant) -> Grant:
        extended = grant
        for loss in losses:
            if loss.applies_to(grant) or select_hidden_columns(grant.hidden, loss.table, loss.new):
                extended = extended.hide_columns(loss.table, loss.list_withheld(grant), former=sorted(loss.lost))
        return extended

    return Policy(frozenset(frozenset(map(extend, clause)) for clause in policy.clauses))


@dataclass(frozen=True)
class _Record:
    """A table as it last was with all the columns that a pattern hid."""

    columns: frozenset[str]
    patterns: frozenset[str]
    withheld: frozenset[str] = frozenset()
    """What has been withheld since. It stays so if a lost name returns, which may then be another column's."""


class HiddenColumnHistory:
    """The history of one graph's hidden columns."""

    def __init__(self, store: TeamStore, graph_name: str, patterns: Iterable[str]) -> None:
        """`patterns` are the hiding patterns of all policies."""
        self._store = store
        self._graph_name = graph_name
        self._patterns = frozenset(pattern.lower() for pattern in patterns)

    def update(self, graph: GraphReader) -> list[LostColumns]:
        """Record the tables that the patterns match in a graph, and return the hidden columns that it has lost."""
        if not self._patterns:
            return []
        tables = _read_columns(graph)
        stored = self._load()
        matches = self._find_matches(tables)
        matched_patterns = {pattern for pattern, _ in matches}
        records = {(pattern, table): _Record(tables[table], self._patterns) for pattern, table in matches}
        moved = _follow_renamed_tables(stored, tables, matched_patterns)
        losses = []
        for (pattern, table), record in (moved | stored).items():
            if table not in tables:  # It may come back, so its record stays.
                continue
            if loss := _find_loss(pattern, table, record, tables[table], is_unmatched=pattern not in matched_patterns):
                losses.append(loss)
                records[pattern, table] = _carry_forward(record, loss, tables[table])
        self._save({key: record for key, record in records.items() if stored.get(key) != record})
        return losses

    def _find_matches(self, tables: dict[str, frozenset[str]]) -> list[tuple[str, str]]:
        """Return each pattern with each table in which it hides a column."""
        matches = []
        for table, columns in tables.items():
            if hidden := select_hidden_columns(self._patterns, table, columns):
                matches += [
                    (pattern, table) for pattern in self._patterns if select_hidden_columns([pattern], table, hidden)
                ]
        return matches

    def _load(self) -> dict[tuple[str, str], _Record]:
        query = 'SELECT pattern, "table", columns, patterns, withheld FROM hidden_column_history WHERE graph = ?'
        return {
            (pattern, table): _Record(*(frozenset(json.loads(names)) for names in name_lists))
            for pattern, table, *name_lists in self._store.db.execute(f"{query} ORDER BY 2, 1", [self._graph_name])
        }

    def _save(self, records: dict[tuple[str, str], _Record]) -> None:
        if not records:
            return
        db = self._store.db
        with db.atomic():
            for key, record in records.items():
                name_lists = [json.dumps(sorted(names)) for names in (record.columns, record.patterns, record.withheld)]
                db.execute(
                    "INSERT OR REPLACE INTO hidden_column_history VALUES (?, ?, ?, ?, ?, ?)",
                    [self._graph_name, *key, *name_lists],
                )


def _read_columns(graph: GraphReader) -> dict[str, frozenset[str]]:
    """Return the columns of each table whose columns could be read."""
    tables = map(graph.load_table, range(len(graph.table_names)))
    return {
        f"{table.schema}.{table.name}".lower(): frozenset(column.name.lower() for column in table.columns)
        for table in tables
        if table.columns
    }


def _follow_renamed_tables(
    records: dict[tuple[str, str], _Record], tables: dict[str, frozenset[str]], matched_patterns: set[str]
) -> dict[tuple[str, str], _Record]:
    """Where a pattern's last table is gone, return a record for each table that has all of its columns."""
    moved = {}
    for (pattern, old_name), record in records.items():
        if old_name in tables or pattern in matched_patterns:
            continue
        hidden = frozenset(select_hidden_columns([pattern], old_name, record.columns)) | record.withheld
        for table, columns in tables.items():
            if columns >= record.columns:
                moved[pattern, table] = replace(record, columns=columns - hidden, withheld=hidden)
    return moved


def _carry_forward(record: _Record, loss: LostColumns, columns: frozenset[str]) -> _Record:
    """Return the record of a table that has lost a column, for the next build.

    It forgets the visible columns that are gone, so that a hidden one cannot take such a name.
    """
    hidden_before = select_hidden_columns(record.patterns, loss.table, record.columns)
    hidden_now = select_hidden_columns([loss.pattern], loss.table, columns)
    remembered = (record.columns & columns) | hidden_before | hidden_now
    return replace(record, columns=remembered, withheld=loss.new - hidden_now)


def _find_loss(
    pattern: str, table: str, record: _Record, columns: frozenset[str], *, is_unmatched: bool
) -> LostColumns | None:
    """Compare a table with its record. A column whose new name the pattern also matches is not lost."""
    lost = select_hidden_columns([pattern], table, record.columns - columns)
    new = columns - record.columns
    new_and_hidden = select_hidden_columns([pattern], table, new)
    if len(new_and_hidden) >= len(lost) and record.withheld.isdisjoint(columns):
        return None
    lost_count = len(
        select_hidden_columns(record.patterns, table, record.columns - columns) or record.withheld & columns
    )
    return LostColumns(pattern, table, frozenset(lost), new, record.patterns, lost_count, is_unmatched)
