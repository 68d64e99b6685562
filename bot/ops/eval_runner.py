"""One run of `askwell eval`: a graph for each of a suite's databases, and its cases asked on several threads."""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import SecretStr

from agents.core.answer import Answer, QueryResult
from agents.core.question import Effort, Question
from agents.evaluation.baseline import answer_with_one_prompt
from agents.evaluation.leakage import count_leaked_cases, forbid_opening
from agents.evaluation.outcomes import Outcome, evaluate_case
from agents.evaluation.suite import MAX_ROWS, Case, Suite
from agents.pipeline.answer_question import answer_question
from bot.app.service import Service
from bot.app.settings import Settings
from data.results import Result
from kg.store.sources import PastQuery

GraphKind = Literal["schema", "synthetic", "mined", "team"]
GRAPH_DESCRIPTIONS: dict[GraphKind, str] = {
    "schema": "schema only: the floor",
    "synthetic": "descriptions, profiles and a synthetic history: the fair figure",
    "mined": "mined from the questions and their gold SQL: a leaky ceiling, not a fair figure",
    "team": "the team's own, with each case hidden while it is asked",
}


@dataclass
class EvalRunner:
    suite: Suite
    settings: Settings
    graph: GraphKind
    effort: Effort
    evidence: bool
    baseline: bool
    predictions: Mapping[str, str] | None
    overlap: int = 0
    """Of the cases audited so far, those that the graph could look up."""

    @property
    def setup(self) -> str:
        if self.predictions is not None:
            return "predictions"
        how = "one-prompt baseline" if self.baseline else f"effort {self.effort}"
        model = (self.settings.writer_model or self.settings.model) if self.settings.has_llm else "no model"
        return f"{how}, {model}, {self.graph} graph, evidence {'on' if self.evidence else 'off'}"

    def run_cases(self, cases: list[Case], is_done: Callable[[Case], bool], concurrency: int) -> Iterator[Outcome]:
        for database, group in groupby(sorted(cases, key=lambda it: it.database), lambda it: it.database):
            own = list(group)
            with TemporaryDirectory(prefix="askwell-eval-") as folder:
                service = self._service(database, Path(folder))
                if self.predictions is None and self.graph != "team":
                    self._build(service, database)
                    self.overlap += count_leaked_cases(own, service.open_view())
                pool = ThreadPoolExecutor(concurrency)
                try:
                    futures = [pool.submit(self._try, case, service) for case in own if not is_done(case)]
                    yield from (future.result() for future in as_completed(futures))
                finally:
                    pool.shutdown(cancel_futures=True)

    def _service(self, database: str, folder: Path) -> Service:
        unhurried = {"questions_per_hour": 0}
        if self.graph == "team":
            return Service(self.settings.model_copy(update=unhurried))
        configured = self.settings.warehouse
        url = self.suite.get_warehouse_url(database, configured.get_secret_value() if configured else "")
        changes: dict[str, object] = {"warehouse": SecretStr(url) if url else None, "home": folder, **unhurried}
        changes |= {"policies": {}} if database else {}
        # A benchmark's database has nothing to do with the team's own files.
        changes |= {"sources": []} if database or self.graph == "schema" else {}
        changes |= {"scan_seconds": 0} if self.graph == "schema" else {}
        return Service(self.settings.model_copy(update=changes), bare=self.graph == "schema")

    def _build(self, service: Service, database: str) -> None:
        mined = [{"question": it.question, "sql": it.sql} for it in self.suite.cases if it.database == database]
        with nullcontext() if self.graph == "mined" else forbid_opening(self.suite.answer_key):
            taught = {
                "descriptions": [] if self.graph == "schema" else list(self.suite.read_descriptions(database)),
                "questions": [it for it in mined if it["sql"]] if self.graph == "mined" else [],
            }
            for name, rows in taught.items():
                if rows:
                    path = service.knowledge_base.folder / f"{name}.jsonl"
                    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
                    service.knowledge_base.import_files([path])
            service.knowledge_base.build()

    def _try(self, case: Case, service: Service) -> Outcome:
        return evaluate_case(
            case,
            self.setup,
            service.dialect,
            lambda: self.suite.make_judge(case, lambda sql: _fetch(sql, service)),
            lambda: self._ask(case, service),
        )

    def _ask(self, case: Case, service: Service) -> Answer:
        if self.predictions is not None:
            sql = self.predictions.get(case.id)
            return (
                Answer.from_query("answered", "", QueryResult(sql))
                if sql
                else Answer("declined", "There is no prediction.")
            )
        question = Question(case.question, effort=self.effort, notes=case.notes * self.evidence)
        with service.open_run(service.identify_local_user(user="eval"), case.question) as run:
            if self.graph == "team":
                run.view = replace(run.view, held_out=PastQuery(case.sql, case.question))
            return answer_with_one_prompt(question, run) if self.baseline else answer_question(question, run)


def _fetch(sql: str, service: Service) -> Result:
    with service.open_run(service.identify_local_user(user="eval"), "scoring") as run:
        return run.view.run(sql, MAX_ROWS)
