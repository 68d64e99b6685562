"""A team's own suite. A result is correct if it contains the gold rows, under any headings and in any order."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from agents.evaluation.files import report_read_errors
from agents.evaluation.suite import Case, Fetch, Judge
from agents.results.compare import contains_result
from data.errors import QueryError
from kg.importers.file_reader import Record, read_records, read_text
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

    @classmethod
    def from_file(cls, path: Path) -> "CustomSuite":
        """Read the cases from CSV or JSON Lines."""
        with report_read_errors(path):
            records = read_records(read_text(path), path.suffix.lower(), is_header={"question", "sql"}.issubset)
            cases = [_make_case(record) for record in records]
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

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        gold = fetch(case.sql)
        if gold.truncated:
            raise QueryError(f"The gold query has more than {len(gold.rows):,} rows.")
        return lambda sql: contains_result(fetch(sql), gold)


def _make_case(record: Record) -> Case:
    cells = record.cells
    if not cells.get("question") or not cells.get("sql"):
        raise ValueError(f"line {record.line} needs both a `question` and its `sql`.")
    return Case(
        id=cells.get("id") or digest(cells["question"]),
        question=cells["question"],
        sql=cells["sql"],
        notes=cells.get("evidence", ""),
        difficulty=cells.get("difficulty", "").lower(),
    )
