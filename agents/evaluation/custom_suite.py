"""A team's own suite. A result is correct if it contains the gold rows, under any headings and in any order."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from agents.evaluation.differences import judge_result
from agents.evaluation.files import report_read_errors
from agents.evaluation.suite import Case, Fetch, Judge, Turn
from data.dialects import Dialect
from data.errors import QueryError
from kg.importers.files.reader import Record, read_records, read_text
from kg.search.verified import list_standalone_queries
from kg.text.hashing import digest
from kg.view import View


@dataclass
class CustomSuite:
    """A `Suite` whose cases run against the team's own warehouse."""

    name: str
    cases: list[Case]
    answer_key: list[Path]
    output_rules: str = ""
    tolerance: float = 0
    """The most by which a figure may differ from the gold one."""

    @classmethod
    def from_file(cls, path: Path) -> "CustomSuite":
        """Read the cases from CSV or JSON Lines."""
        with report_read_errors(path):
            records = read_records(read_text(path), path.suffix.lower(), is_header={"question", "sql"}.issubset)
            cases = _make_cases(records)
            if not cases:
                raise ValueError("no cases were found. Give each a `question` and its `sql`.")
        return cls(path.name, cases, answer_key=[path])

    @classmethod
    def from_verified(cls, view: View) -> "CustomSuite":
        """Use the team's verified queries as the cases."""
        cases = [Case(digest(query.question), query.question, query.sql) for query in list_standalone_queries(view)]
        return cls("verified queries", cases, answer_key=[])

    def get_warehouse_url(self, database: str, configured: str) -> str:
        return configured

    def read_descriptions(self, database: str) -> Iterable[dict[str, str]]:
        return ()

    def make_judge(self, case: Case, fetch: Fetch, dialect: Dialect) -> Judge:
        gold = fetch(case.sql)
        if gold.truncated:
            raise QueryError(f"The gold query has more than {len(gold.rows):,} rows.")
        return lambda sql: judge_result(fetch(sql), sql, gold, case.sql, dialect, self.tolerance)


def _make_cases(records: list[Record]) -> list[Case]:
    """Make a case of each row that has SQL. The rows of a thread need not be next to each other."""
    cases = []
    turns_by_thread: dict[str, list[Turn]] = {}
    for record in records:
        cells = record.cells
        thread = cells.get("thread", "")
        turn = Turn(cells.get("question", ""), cells.get("sql", ""), cells.get("evidence", ""))
        if not turn.question or not (turn.sql or thread):
            raise ValueError(
                f"line {record.line} needs both a `question` and its `sql`. Only a row of a `thread` may omit `sql`."
            )
        earlier = turns_by_thread.setdefault(thread, []) if thread else []
        if turn.sql:
            case_id = cells.get("id") or _make_id(turn.question, thread, earlier)
            difficulty = cells.get("difficulty", "").lower()
            cases.append(Case(case_id, turn.question, turn.sql, "", turn.notes, difficulty, thread, tuple(earlier)))
        earlier.append(turn)
    for thread, turns in turns_by_thread.items():
        if not any(turn.sql for turn in turns):
            raise ValueError(f"the thread “{thread}” has nothing to score. Give one of its rows its `sql`.")
    return cases


def _make_id(question: str, thread: str, earlier: list[Turn]) -> str:
    """Make an id that survives edits to other rows. A thread may ask the same words more than once."""
    if not thread:
        return digest(question)
    return digest(question, thread, sum(turn.question == question for turn in earlier))
