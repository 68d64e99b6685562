"""BIRD's folder layout and its rule: the two results are the same set of rows."""

from collections.abc import Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from agents.evaluation.files import read_json, reading
from agents.evaluation.suite import Case, Fetch, Judge
from data.engines.sqlite import SqliteEngine
from data.errors import SetupError
from kg.importers.file_reader import read_records, read_text
from kg.text.tokens import slugify

QUESTION_FILES = ("dev.json", "mini_dev_sqlite.json", "train.json")


class _Entry(BaseModel):
    question_id: int | str | None = None
    db_id: str
    question: str
    evidence: str | None = None
    sql: str = Field(alias="SQL")
    difficulty: str = ""


class BirdSuite:
    name = "BIRD"

    def __init__(self, questions: Path, seconds: float) -> None:
        self._folder, self._seconds = questions.parent, seconds
        self.answer_key = [questions, *self._folder.glob("*.sql")]
        self.cases = [
            Case(
                str(at if it.question_id is None else it.question_id),
                it.question,
                it.sql,
                it.db_id,
                it.evidence or "",
                it.difficulty,
            )
            for at, it in enumerate(read_json(questions, list[_Entry]))
        ]

    def get_warehouse_url(self, database: str, configured: str) -> str:
        return f"sqlite:///{self._file(database)}"

    def read_descriptions(self, database: str) -> Iterator[dict[str, str]]:
        for path in sorted(self._file(database).parent.glob("database_description/*.csv")):
            with reading(path):
                records = read_records(read_text(path), ".csv", lambda names: "original_column_name" in names)
            for cells in (record.cells for record in records):
                column, spelled_out = cells.get("original_column_name", ""), cells.get("column_name", "")
                parts = [cells.get("column_description"), cells.get("value_description")]
                parts.insert(0, spelled_out if slugify(spelled_out) != slugify(column) else "")
                if column and any(parts):
                    yield {"table": path.stem, "column": column, "description": "; ".join(filter(None, parts))}

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        """BIRD's scorer takes whatever SQLite takes, which is more than the guard does."""
        engine = SqliteEngine(self._file(case.database), ZoneInfo("UTC"))
        gold = engine.fetch_distinct_rows(case.sql, self._seconds)
        return lambda sql: engine.fetch_distinct_rows(sql, self._seconds) == gold

    def _file(self, database: str) -> Path:
        for folder in sorted(self._folder.glob("*databases")):
            if (path := folder / database / f"{database}.sqlite").exists():
                return path.resolve()
        raise SetupError(
            f"{self._folder} has no dev_databases/{database}/{database}.sqlite. Unzip the databases there."
        )
