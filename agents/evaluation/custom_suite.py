"""A team's own suite. A result is right if it holds the gold rows, under any headings and in any order."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from agents.evaluation.files import reading
from agents.evaluation.suite import Case, Fetch, Judge
from agents.results.compare import contains_result
from data.errors import QueryError
from kg.importers.file_reader import read_records, read_text
from kg.search.verified import list_standalone_queries
from kg.text.hashing import digest
from kg.view import View


@dataclass
class CustomSuite:
    name: str
    cases: list[Case]
    answer_key: list[Path]

    @classmethod
    def from_file(cls, path: Path) -> "CustomSuite":
        cases = []
        with reading(path):
            for record in read_records(read_text(path), path.suffix.lower(), {"question", "sql"}.issubset):
                question, sql, cell = record.cells.get("question"), record.cells.get("sql"), record.cells.get
                if not question or not sql:
                    raise ValueError(f"line {record.line} needs both a `question` and its `sql`.")
                notes, difficulty = cell("evidence", ""), cell("difficulty", "").lower()
                cases.append(Case(cell("id") or digest(question), question, sql, "", notes, difficulty))
            if not cases:
                raise ValueError("no cases were found. Give each a `question` and its `sql`.")
        return cls(path.name, cases, [path])

    @classmethod
    def from_verified(cls, view: View) -> "CustomSuite":
        return cls(
            "verified queries",
            [Case(digest(it.question), it.question, it.sql) for it in list_standalone_queries(view)],
            [],
        )

    def get_warehouse_url(self, database: str, configured: str) -> str:
        return configured

    def read_descriptions(self, database: str) -> Iterable[dict[str, str]]:
        return ()

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        gold = fetch(case.sql)
        if gold.truncated:
            raise QueryError(f"The gold query has more than {len(gold.rows):,} rows.")
        return lambda sql: contains_result(fetch(sql), gold)
