"""Spider 2.0-Snow's folder layout and its rule: each gold column that counts is among the result's columns."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel

from agents.evaluation.files import read_json, read_json_lines, reading
from agents.evaluation.suite import Case, Fetch, Judge
from data.errors import QueryError, SetupError
from data.results import Cell
from kg.importers.file_reader import read_text

QUESTION_FILE = "spider2-snow.jsonl"
TOLERANCE = 0.01
_MISSING = {"", "#N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "None"}
"""What pandas, with which the scorer reads both results from CSV, takes for no value."""

Column = list[float | str]


class _Entry(BaseModel):
    instance_id: str
    instruction: str
    db_id: str
    external_knowledge: str | None = None


class _Rule(BaseModel):
    instance_id: str
    condition_cols: list[int] | list[list[int] | None] | None = None
    ignore_order: bool = False

    def positions(self, files: list[Path]) -> list[list[int]]:
        """The columns that count in each of a case's gold results; none stands for all."""
        listed = self.condition_cols or []
        flat = [at for at in listed if isinstance(at, int)]
        if listed and not flat:
            return [it if isinstance(it, list) else [] for it in listed] + [[]] * (len(files) - len(listed))
        is_lone_alternative = len(files) == 1 and files[0].stem != self.instance_id
        return [flat[:1] if is_lone_alternative else flat] * len(files)  # There the scorer reads only the first.


class _Table(BaseModel):
    table_name: str
    column_names: list[str]
    description: list[str | None] = []


class SpiderSuite:
    name = "Spider 2.0-Snow"

    def __init__(self, questions: Path) -> None:
        self._resources, self._gold = questions.parent / "resource", questions.parent / "evaluation_suite" / "gold"
        self.answer_key = [questions, self._gold]
        self._rules = {it.instance_id: it for it in read_json_lines(self._gold / "spider2snow_eval.jsonl", _Rule)}
        self.cases = list(map(self._case, read_json_lines(questions, _Entry)))

    def get_warehouse_url(self, database: str, configured: str) -> str:
        if "{db}" not in configured:
            raise SetupError("Set ASKWELL_WAREHOUSE to Spider's warehouse, with {db} in place of the database's name.")
        return configured.replace("{db}", database)

    def read_descriptions(self, database: str) -> Iterator[dict[str, str]]:
        for path in sorted((self._resources / "databases" / database).glob("*/*.json")):
            table = read_json(path, _Table)
            for column, text in zip(table.column_names, table.description, strict=False):
                if text:
                    yield {"table": table.table_name, "column": column, "description": text}

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        folder, rule = self._gold / "exec_result", self._rules.get(case.id)
        paths = [*folder.glob(f"{case.id}.csv")] or sorted(folder.glob(f"{case.id}_[a-z].csv"))
        if not paths or not rule:
            raise QueryError("It has no gold result file.")
        golds = list(takewhile(bool, map(_gold_columns, paths, rule.positions(paths))))

        def is_right(sql: str) -> bool:
            given = to_columns(fetch(sql).rows)
            return any(contains_gold_columns(given, gold, rule.ignore_order) for gold in golds)

        return is_right

    def _case(self, entry: _Entry) -> Case:
        gold, notes = self._gold / "sql" / f"{entry.instance_id}.sql", ""
        if entry.external_knowledge:
            with reading(path := self._resources / "documents" / entry.external_knowledge):
                notes = read_text(path)
        with reading(gold):
            return Case(
                entry.instance_id, entry.instruction, read_text(gold) if gold.exists() else "", entry.db_id, notes
            )


def to_columns(rows: Sequence[Sequence[Cell]]) -> list[Column]:
    """As they come back from CSV: numbers if a whole column reads so, and 0 for no value."""
    return [_typed(["" if cell is None else str(cell) for cell in cells]) for cells in zip(*rows, strict=False)]


def contains_gold_columns(given: list[Column], gold: list[Column], ignore_order: bool) -> bool:
    """Columns are compared one by one, so rows need not stay together. An empty result is never right."""
    if ignore_order:
        given, gold = ([sorted(column, key=_as_text) for column in side] for side in (given, gold))
    return bool(given and gold) and all(
        any(len(column) == len(wanted) and all(map(_close, column, wanted)) for column in given) for wanted in gold
    )


def _gold_columns(path: Path, positions: list[int]) -> list[Column]:
    with reading(path):
        columns = to_columns([row for row in csv.reader(io.StringIO(read_text(path), newline="")) if row][1:])
    if any(at >= len(columns) for at in positions):
        return []  # The scorer gives up here.
    return [columns[at] for at in positions] or columns


def _typed(texts: list[str]) -> Column:
    if all(text.lower() in ("true", "false") or text in _MISSING for text in texts):
        return [float(text.lower() == "true") for text in texts]
    with suppress(ValueError):
        return [0.0 if text in _MISSING else float(text.replace("_", "!")) for text in texts]
    return [0.0 if text in _MISSING else text for text in texts]


def _as_text(value: float | str) -> str:
    """The scorer sorts even numbers by their spelling."""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _close(one: float | str, other: float | str) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return math.isclose(one, other, abs_tol=TOLERANCE)
