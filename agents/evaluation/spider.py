"""The Spider 2.0-Snow benchmark. A result is correct if it contains each required column of a gold result.

The comparison reproduces Spider's official scorer, including its quirks.
"""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field

from agents.evaluation.files import read_json, read_json_lines, report_read_errors
from agents.evaluation.suite import ONE_RESULT_RULE, Case, Fetch, Judge, Verdict
from data.dialects import Dialect
from data.errors import QueryError, SetupError
from data.results import Cell
from kg.importers.files.reader import read_text

QUESTION_FILE = "spider2-snow.jsonl"
TOLERANCE = 0.01
_NULL_TEXTS = {"", "#N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "None"}
"""The texts that pandas reads as missing values. The scorer reads both results from CSV with pandas."""

Column = list[float | str]


class _QuestionEntry(BaseModel):
    instance_id: str
    instruction: str = Field(min_length=1)
    db_id: str
    external_knowledge: str | None = None


class _ScoringRule(BaseModel):
    instance_id: str
    condition_cols: list[int] | list[list[int] | None] | None = None
    """The positions of the required columns: one list for all gold results, or a list for each."""
    ignore_order: bool = False

    def list_required_columns(self, gold_files: list[Path]) -> list[list[int]]:
        """Return the positions of the required columns for each gold result. An empty list means all columns."""
        entries = self.condition_cols or []
        shared_positions = [entry for entry in entries if isinstance(entry, int)]
        if entries and not shared_positions:
            per_file = [entry if isinstance(entry, list) else [] for entry in entries]
            return per_file + [[]] * (len(gold_files) - len(per_file))
        is_lone_alternative = len(gold_files) == 1 and gold_files[0].stem != self.instance_id
        if is_lone_alternative:  # For a single file with a suffix such as "_a", the scorer reads only one position.
            return [shared_positions[:1]]
        return [shared_positions] * len(gold_files)


class _TableEntry(BaseModel):
    table_name: str
    column_names: list[str]
    description: list[str | None] = []


class SpiderSuite:
    """A `Suite` read from a folder in Spider 2.0-Snow's layout."""

    name = "Spider 2.0-Snow"
    output_rules = f"{ONE_RESULT_RULE} Further columns do no harm, but further rows do."

    def __init__(self, questions_file: Path) -> None:
        self._resource_folder = questions_file.parent / "resource"
        self._gold_folder = questions_file.parent / "evaluation_suite" / "gold"
        self.answer_key = [questions_file, self._gold_folder]
        rules = read_json_lines(self._gold_folder / "spider2snow_eval.jsonl", _ScoringRule)
        self._rules = {rule.instance_id: rule for rule in rules}
        self.cases = [self._load_case(entry) for entry in read_json_lines(questions_file, _QuestionEntry)]

    def get_warehouse_url(self, database: str, configured: str) -> str:
        if "{db}" not in configured:
            raise SetupError("Set ASKWELL_WAREHOUSE to Spider's warehouse, with {db} in place of the database's name.")
        return configured.replace("{db}", database)

    def read_descriptions(self, database: str) -> Iterator[dict[str, str]]:
        for path in sorted((self._resource_folder / "databases" / database).glob("*/*.json")):
            table = read_json(path, _TableEntry)
            for column, description in zip(table.column_names, table.description, strict=False):
                if description:
                    yield {"table": table.table_name, "column": column, "description": description}

    def make_judge(self, case: Case, fetch: Fetch, dialect: Dialect) -> Judge:
        rule = self._rules.get(case.id)
        gold_files = self._find_gold_files(case)
        if not gold_files or not rule:
            raise QueryError("The case has no gold result file.")
        gold_results = []
        for path, positions in zip(gold_files, rule.list_required_columns(gold_files), strict=False):
            gold_columns = _read_gold_columns(path, positions)
            if not gold_columns:
                break  # The scorer gives up here, and does not try the remaining alternatives.
            gold_results.append(gold_columns)

        def judge(sql: str) -> Verdict:
            columns = to_columns(fetch(sql).rows)
            return Verdict(any(contains_gold_columns(columns, gold, rule.ignore_order) for gold in gold_results))

        return judge

    def _find_gold_files(self, case: Case) -> list[Path]:
        """Return the case's one gold result, or its alternatives, whose names end in "_a", "_b" and so on."""
        folder = self._gold_folder / "exec_result"
        return list(folder.glob(f"{case.id}.csv")) or sorted(folder.glob(f"{case.id}_[a-z].csv"))

    def _load_case(self, entry: _QuestionEntry) -> Case:
        notes = ""
        if entry.external_knowledge:
            notes_file = self._resource_folder / "documents" / entry.external_knowledge
            with report_read_errors(notes_file):
                notes = read_text(notes_file)
        sql_file = self._gold_folder / "sql" / f"{entry.instance_id}.sql"
        with report_read_errors(sql_file):
            sql = read_text(sql_file) if sql_file.exists() else ""
        return Case(id=entry.instance_id, question=entry.instruction, sql=sql, database=entry.db_id, notes=notes)


def to_columns(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """Transpose rows into columns, with the types that the scorer would see after a round trip through CSV."""
    return [_parse_column(["" if cell is None else str(cell) for cell in cells]) for cells in zip(*rows, strict=False)]


def contains_gold_columns(columns: list[Column], gold_columns: list[Column], ignore_order: bool) -> bool:
    """Return whether every gold column matches some column of a result.

    Columns are compared one by one, so rows need not stay together. An empty result is never correct.
    """
    if not columns or not gold_columns:
        return False
    if ignore_order:
        columns = [sorted(column, key=_to_sort_key) for column in columns]
        gold_columns = [sorted(column, key=_to_sort_key) for column in gold_columns]
    return all(any(_columns_match(column, gold) for column in columns) for gold in gold_columns)


def _read_gold_columns(path: Path, positions: list[int]) -> list[Column]:
    """Return the required columns of a gold result, or none if it is empty or lacks one of them."""
    with report_read_errors(path):
        rows = [row for row in csv.reader(io.StringIO(read_text(path), newline="")) if row]
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise ValueError(
                    f"row {number} does not have as many cells as the header. Restore the benchmark's own file."
                )
    columns = to_columns(rows[1:])  # The first row is the header.
    if not positions:
        return columns
    if max(positions) >= len(columns):
        return []
    return [columns[position] for position in positions]


def _parse_column(texts: list[str]) -> Column:
    """Parse a column as numbers if all its cells are numbers, or all are booleans. A missing value becomes 0."""
    if all(text.lower() in ("true", "false") or text in _NULL_TEXTS for text in texts):
        return [1.0 if text.lower() == "true" else 0.0 for text in texts]
    if not any("_" in text for text in texts):  # Python reads "1_000" as a number, but pandas does not.
        with suppress(ValueError):
            return [0.0 if text in _NULL_TEXTS else float(text) for text in texts]
    return [0.0 if text in _NULL_TEXTS else text for text in texts]


def _to_sort_key(value: float | str) -> str:
    """Return a value as text, because the scorer sorts even numbers as text."""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _columns_match(column: Column, gold: Column) -> bool:
    return len(column) == len(gold) and all(map(_values_match, column, gold))


def _values_match(value: float | str, gold: float | str) -> bool:
    if isinstance(value, str) or isinstance(gold, str):
        return value == gold
    return math.isclose(value, gold, abs_tol=TOLERANCE)
