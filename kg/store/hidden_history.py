"""Remember which columns a table had while a hiding pattern matched, so that renaming a hidden column cannot expose it.

A catalog does not say that a column was renamed: one name is gone and another is new. So once a hidden column is gone,
every column that the table has gained since is withheld. Where its name is in use again, or its table is gone, only
the columns that show signs of being it are. The history is in team.db, because it must outlive any graph.
Names and patterns are in lower case, and a table is `schema.table`.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from data.policy import Grant, Policy, select_hidden_columns
from kg.store.graph_reader import GraphReader
from kg.store.rename_signs import find_displaced_columns, may_be_same_table
from kg.store.team_db import TeamStore

MIN_TELLING_COLUMNS = 3
"""A table that has been gone for several builds is recognized only if it shares this many columns with a new one."""

_Tables = dict[str, tuple[str, ...]]
"""Each table's columns, in their order."""


@dataclass(frozen=True)
class LostColumns:
    """The columns of one table that a pattern used to hide, and that are gone."""

    pattern: str
    table: str
    lost: frozenset[str]
    """Empty if their names are in use again, or if it was the table that was renamed."""
    new: frozenset[str]
    """The columns that may be a lost one."""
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

    columns: tuple[str, ...]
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
        known_tables = self._load_known_tables()
        moved = _follow_renamed_tables(stored, tables, matched_patterns, known_tables)
        losses = []
        for (pattern, table), record in (moved | stored).items():
            if table not in tables:  # It may come back, so its record stays.
                continue
            if loss := _find_loss(pattern, table, record, tables[table], is_unmatched=pattern not in matched_patterns):
                losses.append(loss)
                records[pattern, table] = _carry_forward(record, loss, tables[table])
        changed = {key: record for key, record in records.items() if stored.get(key) != record}
        if changed or known_tables != set(tables):
            self._save(changed, tables)
        return losses

    def _find_matches(self, tables: _Tables) -> list[tuple[str, str]]:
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
        rows = self._store.db.execute(f"{query} ORDER BY 2, 1", [self._graph_name])
        return {
            (pattern, table): _Record(
                tuple(json.loads(columns)), frozenset(json.loads(patterns)), frozenset(json.loads(withheld))
            )
            for pattern, table, columns, patterns, withheld in rows
        }

    def _load_known_tables(self) -> set[str]:
        """Return the tables of the graph that was recorded last."""
        rows = self._store.db.execute("SELECT names FROM known_tables WHERE graph = ?", [self._graph_name])
        return {name for (names,) in rows for name in json.loads(names)}

    def _save(self, records: dict[tuple[str, str], _Record], tables: _Tables) -> None:
        db = self._store.db
        with db.atomic():
            db.execute("INSERT OR REPLACE INTO known_tables VALUES (?, ?)", [self._graph_name, json.dumps([*tables])])
            for key, record in records.items():
                name_lists = map(json.dumps, (record.columns, sorted(record.patterns), sorted(record.withheld)))
                db.execute(
                    "INSERT OR REPLACE INTO hidden_column_history VALUES (?, ?, ?, ?, ?, ?)",
                    [self._graph_name, *key, *name_lists],
                )


def _read_columns(graph: GraphReader) -> _Tables:
    """Return the columns of each table whose columns could be read."""
    tables = map(graph.load_table, range(len(graph.table_names)))
    return {
        f"{table.schema}.{table.name}".lower(): tuple(column.name.lower() for column in table.columns)
        for table in tables
        if table.columns
    }


def _follow_renamed_tables(
    records: dict[tuple[str, str], _Record], tables: _Tables, matched_patterns: set[str], known_tables: set[str]
) -> dict[tuple[str, str], _Record]:
    """Where a table with a hidden column is gone, return a record for each table that may have taken its place.

    That is a new table much like it or, once the pattern matches nothing, any table that has all of its columns.
    """
    moved = {}
    for (pattern, old_name), record in records.items():
        if old_name in tables:
            continue
        hidden = select_hidden_columns([pattern], old_name, record.columns) | record.withheld
        hidden_by_any = select_hidden_columns(record.patterns, old_name, record.columns) | hidden
        for table, columns in tables.items():
            shared = set(columns).intersection(record.columns)
            has_all_columns = pattern not in matched_patterns and shared == set(record.columns)
            is_successor = (
                table not in known_tables
                and (old_name in known_tables or len(shared) >= MIN_TELLING_COLUMNS)
                and may_be_same_table((*record.columns, *record.withheld), columns, hidden_by_any)
            )
            if not has_all_columns and not is_successor:
                continue
            suspects = hidden.intersection(columns) | find_displaced_columns(record.columns, columns, hidden)
            new = set(columns) - shared - hidden
            if len(hidden.difference(columns)) > len(select_hidden_columns([pattern], table, new)):
                suspects |= new
            suspects -= select_hidden_columns([pattern], table, suspects)
            others = tuple(column for column in columns if column not in suspects)
            moved[pattern, table] = replace(record, columns=others, withheld=frozenset(suspects))
    return moved


def _carry_forward(record: _Record, loss: LostColumns, columns: tuple[str, ...]) -> _Record:
    """Return the record of a table that has lost a column, for the next build.

    It forgets the visible columns that are gone, so that a hidden one cannot take such a name.
    """
    hidden_before = select_hidden_columns(record.patterns, loss.table, record.columns)
    withheld = loss.new - select_hidden_columns([loss.pattern], loss.table, columns)
    present = [column for column in columns if column not in withheld]
    return replace(record, columns=(*present, *sorted(hidden_before.difference(columns))), withheld=withheld)


def _find_loss(
    pattern: str, table: str, record: _Record, columns: tuple[str, ...], *, is_unmatched: bool
) -> LostColumns | None:
    """Compare a table with its record. A column whose new name the pattern also matches is not lost."""
    gone = set(record.columns).difference(columns)
    lost = select_hidden_columns([pattern], table, gone)
    new = frozenset(columns).difference(record.columns)
    hidden = select_hidden_columns([pattern], table, columns)
    if len(new & hidden) >= len(lost):
        if record.withheld.issubset(columns):  # Otherwise a withheld column may have been renamed in turn.
            new = record.withheld | find_displaced_columns(record.columns, columns, hidden)
        new -= hidden
        if not new:
            return None
    lost_count = len(select_hidden_columns(record.patterns, table, gone) or new)
    return LostColumns(pattern, table, frozenset(lost), new, record.patterns, lost_count, is_unmatched)
