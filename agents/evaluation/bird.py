"""The BIRD benchmark. A result is correct if it is the same set of rows as the gold result."""

from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from agents.evaluation.files import read_json, report_read_errors
from agents.evaluation.suite import ONE_RESULT_RULE, Case, Fetch, Judge, Verdict
from data.dialects import Dialect
from data.engines.sqlite import SqliteEngine
from data.errors import SetupError
from kg.importers.files.reader import read_records, read_text
from kg.text.tokens import slugify

QUESTION_FILES = ("dev.json", "mini_dev_sqlite.json", "train.json")


class _QuestionEntry(BaseModel):
    question_id: int | str | None = None
    db_id: str
    question: str = Field(min_length=1)
    evidence: str | None = None
    sql: str = Field(alias="SQL")
    difficulty: str = ""

    def to_case(self, position: int) -> Case:
        return Case(
            id=str(position if self.question_id is None else self.question_id),
            question=self.question,
            sql=self.sql,
            database=self.db_id,
            notes=self.evidence or "",
            difficulty=self.difficulty,
        )


class BirdSuite:
    """A `Suite` read from a folder in BIRD's layout."""

    name = "BIRD"
    output_rules = (
        f"{ONE_RESULT_RULE} In place of any other rule on what to show: return what was asked for and nothing beside "
        "it, in the order asked. Where the question says what to show (a name, an attribute, a count, who or which), "
        "add no label, id or figure that only filters or sorts."
    )

    def __init__(self, questions_file: Path, timeout_seconds: float) -> None:
        self._folder = questions_file.parent
        self._timeout_seconds = timeout_seconds
        self.answer_key = [questions_file, *self._folder.glob("*.sql")]
        entries = read_json(questions_file, list[_QuestionEntry])
        self.cases = [entry.to_case(position) for position, entry in enumerate(entries)]

    def get_warehouse_url(self, database: str, configured: str) -> str:
        return f"sqlite:///{self._find_database_file(database)}"

    def read_descriptions(self, database: str) -> Iterator[dict[str, str]]:
        for path in sorted(self._find_database_file(database).parent.glob("database_description/*.csv")):
            with report_read_errors(path):
                records = read_records(read_text(path), ".csv", lambda columns: "original_column_name" in columns)
            for record in records:
                column = record.cells.get("original_column_name", "")
                description = _describe_column(column, record.cells)
                if column and description:
                    yield {"table": path.stem, "column": column, "description": description}

    def make_judge(self, case: Case, fetch: Fetch, dialect: Dialect) -> Judge:
        """Return a judge that queries SQLite directly, since BIRD's scorer accepts more SQL than the guard does."""
        engine = SqliteEngine(self._find_database_file(case.database), ZoneInfo("UTC"))
        gold_rows = engine.fetch_distinct_rows(case.sql, self._timeout_seconds)
        return lambda sql: Verdict(engine.fetch_distinct_rows(sql, self._timeout_seconds) == gold_rows)

    def _find_database_file(self, database: str) -> Path:
        for folder in sorted(self._folder.glob("*databases")):
            path = folder / database / f"{database}.sqlite"
            if path.exists():
                return path.resolve()
        raise SetupError(
            f"{self._folder} has no dev_databases/{database}/{database}.sqlite. Unzip the databases there."
        )


def _describe_column(column: str, cells: dict[str, str]) -> str:
    """Join a column's full name, if that adds anything, with the descriptions of the column and of its values."""
    parts = [cells.get("column_description"), cells.get("value_description")]
    full_name = cells.get("column_name", "")
    if slugify(full_name) != slugify(column):
        parts.insert(0, full_name)
    return "; ".join(part for part in parts if part)
