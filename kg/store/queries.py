"""The past queries in team.db: those imported, those that people found helpful, and those that they verified."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from kg.semantic.query import MetricQuery
from kg.store.sections import SavedSection, decode_sections, encode_sections
from kg.store.team_db import TeamStore
from kg.text.normalize import normalize_question_cached, strip_marks

HELPFUL_ANSWERS_SQL = """SELECT sql, question, login AS user, time, '' AS verified_by FROM turns
    WHERE status = 'answered' AND sql <> '' AND instr(sections, '"overview_day":') = 0
    AND id IN (SELECT turn FROM feedback GROUP BY turn HAVING sum(verdict <> 'helpful') = 0)"""
"""Selects the bot's own queries that someone found helpful and nobody marked as wrong, apart from overviews."""

Pairs = tuple[tuple[str, str], ...]
"""A mapping that can be hashed. team.db stores it as a JSON object."""


@dataclass(frozen=True)
class PastQuery:
    """A query from a log, from an import or from an earlier answer. The fields after `time` are for verified ones."""

    sql: str
    """Empty in an entry that takes a verification back."""
    question: str = ""
    """In a verified one, braces mark the places that may take another value."""
    user: str = ""
    time: str = ""
    verified_by: str = ""
    request: str = ""
    """For a governed answer, its metric query as JSON. Each run compiles it, so "last month" stays current."""
    sections: tuple[SavedSection, ...] = ()
    """For an analysis, all its sections. `sql` and `request` are those of the first."""
    wordings: tuple[str, ...] = ()
    """The other words in which the question was put, by the asker or by the bot."""
    replaces: str = ""
    """For a correction, the metric query that gave the wrong answer, as JSON."""
    replaced_metrics: str = ""
    """A digest of how that query's metrics were defined."""
    meanings: Pairs = ()
    """The team's terms in the question, and what each meant when it was verified."""
    units: Pairs = ()
    """The unit of each column that has one."""
    as_of: str = ""
    """The day for which the SQL's fixed dates stand for the question's relative period. Each run moves them on."""
    is_imported: bool = False

    @property
    def all_sql(self) -> list[str]:
        return [section.sql for section in self.list_sections()]

    @property
    def plain_question(self) -> str:
        """The question without the braces around its marked places."""
        return strip_marks(self.question)

    @property
    def keys(self) -> list[tuple[str, ...]]:
        """Its question and then its other wordings, as questions are compared."""
        return [normalize_question_cached(text) for text in (self.plain_question, *self.wordings)]

    @cached_property
    def metric_query(self) -> MetricQuery | None:
        return MetricQuery.model_validate_json(self.request) if self.request else None

    @cached_property
    def replaced_query(self) -> MetricQuery | None:
        return MetricQuery.model_validate_json(self.replaces) if self.replaces else None

    def strip_marks(self) -> "PastQuery":
        return replace(self, question=self.plain_question)

    def list_sections(self) -> tuple[SavedSection, ...]:
        """Return the sections of an analysis, or else the query as the only one."""
        return self.sections or (SavedSection(self.sql, self.request),)


class QueryStore:
    """Reads the past queries, and records verifications and their withdrawal."""

    def __init__(self, store: TeamStore) -> None:
        self.store = store

    def iter_past_queries(self) -> Iterator[PastQuery]:
        """Yield the imported queries, those verified in chat, and the bot's own helpful answers.

        A query that a later entry corrected or took back is left out, so that it is nobody's example.
        """
        outdated_sql = self.list_outdated_sql()
        rows = self.store.db.execute(
            f"SELECT sql, question, user, time, verified_by FROM queries UNION ALL {HELPFUL_ANSWERS_SQL}"
        )
        for query in (PastQuery(*row) for row in rows):
            if query.sql not in outdated_sql:
                yield query.strip_marks() if query.verified_by else query
        for entry in self.list_verified():
            if not (entry.is_imported or entry.request or entry.as_of):
                yield PastQuery(entry.sql, entry.plain_question, entry.user, entry.time, entry.verified_by)

    def list_history(self) -> list[PastQuery]:
        """Return every verification and withdrawal, newest first. An imported one may have the time of its import."""
        db = self.store.db
        in_chat = [read_verified_row(row) for row in db.query("SELECT * FROM verified ORDER BY id DESC")]
        imported = db.execute(
            """SELECT sql, question, user, coalesce(nullif(q.time, ''), s.time), verified_by
            FROM queries q JOIN sources s ON id = source WHERE verified_by <> '' AND question <> '' ORDER BY q.rowid"""
        )
        entries = [*in_chat, *(replace(PastQuery(*row), is_imported=True) for row in imported)]
        return sorted(entries, key=lambda entry: entry.time, reverse=True)

    def list_verified(self) -> list[PastQuery]:
        """Return the queries that no later entry has replaced or taken back, newest first."""
        return _select_current(self.list_history())

    def list_outdated_sql(self) -> set[str]:
        """Return the SQL that was verified once, and that a later entry corrected or took back."""
        history = self.list_history()
        return {entry.sql for entry in history} - {entry.sql for entry in _select_current(history)}

    def is_disputed(self, entry: PastQuery) -> bool:
        """Return whether someone marked an answer from this verified query as wrong, and no steward dismissed that."""
        query = """SELECT 1 FROM feedback JOIN turns t ON t.id = turn
            WHERE verdict = 'wrong' AND NOT is_dismissed AND verified_question = ? AND t.time > ?"""
        return bool(self.store.db.execute(query, [entry.question, entry.time]).fetchone())

    def add_verified(self, query: PastQuery) -> None:
        row = asdict(query) | {"sections": encode_sections(query.sections)}
        del row["is_imported"]
        row["wordings"] = json.dumps(query.wordings, ensure_ascii=False) if query.wordings else ""
        row["meanings"] = encode_pairs(query.meanings)
        row["units"] = encode_pairs(query.units)
        self.store.insert("verified", row)


def _select_current(newest_first: list[PastQuery]) -> list[PastQuery]:
    current = []
    settled: set[tuple[str, ...]] = set()
    for entry in newest_first:
        key, *other_keys = entry.keys
        if entry.sql and key not in settled:
            wordings = (text for text, other in zip(entry.wordings, other_keys, strict=True) if other not in settled)
            current.append(replace(entry, wordings=tuple(wordings)) if other_keys else entry)
        settled.update(entry.keys)
    return current


def read_verified_row(row: dict[str, Any]) -> PastQuery:
    """Read a row of the `verified` table. Raises `ValueError` if a field that holds JSON is damaged."""
    fields = {name: value for name, value in row.items() if name != "id"}
    fields["sections"] = decode_sections(row["sections"])
    fields["wordings"] = tuple(json.loads(row["wordings"] or "[]"))
    fields["meanings"] = decode_pairs(row["meanings"])
    fields["units"] = decode_pairs(row["units"])
    return PastQuery(**fields)


def encode_pairs(pairs: Pairs) -> str:
    return json.dumps(dict(pairs), ensure_ascii=False) if pairs else ""


def decode_pairs(text: str) -> Pairs:
    return tuple(dict(json.loads(text or "{}")).items())
