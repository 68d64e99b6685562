"""Runs an evaluation: builds a graph for each of a suite's databases, and asks its cases in parallel."""

import json
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import SecretStr

from agents.core.answer import Answer, QueryResult
from agents.core.question import Effort, Question
from agents.evaluation.baseline import answer_with_one_prompt
from agents.evaluation.baseline_agent import answer_with_plain_agent
from agents.evaluation.custom_suite import CustomSuite
from agents.evaluation.leakage import count_leaked_cases, forbid_opening
from agents.evaluation.outcomes import Outcome, evaluate_case
from agents.evaluation.suite import MAX_ROWS, Case, Suite, Turn, group_by_thread
from agents.pipeline.answer_question import answer_question
from bot.app.lifecycle import close_on_exit
from bot.app.service import Service
from bot.app.settings import Settings
from bot.ops.eval_threads import EvalThread
from data.results import Result
from kg.store.queries import PastQuery
from kg.store.team_db import TeamStore

GraphKind = Literal["schema", "synthetic", "mined", "team"]
Baseline = Literal["one-prompt baseline", "plain-agent baseline"]
EVAL_USER = "eval"
_BASELINES = {"one-prompt baseline": answer_with_one_prompt, "plain-agent baseline": answer_with_plain_agent}


@dataclass
class EvalRunner:
    """Asks and scores the cases of one suite."""

    suite: Suite
    settings: Settings
    graph: GraphKind
    effort: Effort
    evidence: bool
    """Whether each case's hints are given with its question."""
    baseline: Baseline | None
    """What to ask instead of askwell's pipeline."""
    predictions: Mapping[str, str] | None
    """SQL by case ID, to score instead of asking."""
    overlap: int = 0
    """The number of cases so far that could be looked up in the graph."""

    @property
    def tolerance(self) -> float:
        """The most by which a figure may be off. A public benchmark has only its own rule."""
        return self.suite.tolerance if isinstance(self.suite, CustomSuite) else 0

    @property
    def setup(self) -> str:
        """How the cases are asked and scored. It is stored with each outcome, and a resumed run must match it."""
        scoring = f", tolerance {format_tolerance(self.tolerance)}" if self.tolerance else ""
        if self.predictions is not None:
            return f"predictions{scoring}"
        method = self.baseline or f"effort {self.effort}"
        model = self.settings.get_model("writer") if self.settings.has_llm else "no model"
        evidence = "on" if self.evidence else "off"
        return f"{method}, {model}, {self.graph} graph, evidence {evidence}{scoring}"

    def run_cases(self, cases: list[Case], pending: list[Case], concurrency: int) -> Generator[Outcome, None, None]:
        """Yield the outcome of each of the cases that is pending, one database at a time. One worker asks a thread."""
        for database in sorted({case.database for case in cases}):
            database_cases = [case for case in cases if case.database == database]
            with (
                TemporaryDirectory(prefix="askwell-eval-") as folder,
                close_on_exit(self._make_service(database, Path(folder))) as service,
                closing(TeamStore(Path(folder, "threads", "team.db"))) as scratch,
            ):
                if self.predictions is None and self.graph != "team":
                    self._build_graph(service, database)
                    self.overlap += count_leaked_cases(database_cases, service.open_view())
                pool = ThreadPoolExecutor(concurrency)
                try:
                    threads = group_by_thread([case for case in pending if case.database == database])
                    futures = [pool.submit(self._evaluate_thread, thread, service, scratch) for thread in threads]
                    for future in as_completed(futures):
                        yield from future.result()
                finally:
                    pool.shutdown(cancel_futures=True)

    def _make_service(self, database: str, folder: Path) -> Service:
        """Return a service with no rate limit. Unless it uses the team's graph, its home is `folder`."""
        overrides: dict[str, object] = {"questions_per_hour": 0}
        if self.graph != "team":
            configured_url = self.settings.warehouse.get_secret_value() if self.settings.warehouse else ""
            url = self.suite.get_warehouse_url(database, configured_url)
            overrides |= {"warehouse": SecretStr(url) if url else None, "home": folder}
            if database:  # The team's policies and files do not apply to a benchmark's database.
                overrides |= {"policies": {}, "sources": []}
            if self.graph == "schema":
                overrides |= {"sources": [], "scan_seconds": 0}
        return Service(self.settings.model_copy(update=overrides), bare=self.graph == "schema")

    def _build_graph(self, service: Service, database: str) -> None:
        leak_guard = nullcontext() if self.graph == "mined" else forbid_opening(self.suite.answer_key)
        with leak_guard:
            if self.graph != "schema":
                _import_rows(service, "descriptions", list(self.suite.read_descriptions(database)))
            if self.graph == "mined":
                solved = [case for case in self.suite.cases if case.database == database and case.sql]
                _import_rows(service, "questions", [{"question": case.question, "sql": case.sql} for case in solved])
            service.knowledge_base.build()

    def _evaluate_thread(self, cases: list[Case], service: Service, scratch: TeamStore) -> list[Outcome]:
        principal = service.identify_local_user(user=EVAL_USER)
        thread = EvalThread(service, scratch, principal, partial(self._ask, service))
        fetch = partial(_run_for_scoring, service=service)
        outcomes = []
        for case in cases:
            make_judge = partial(self.suite.make_judge, case, fetch, service.dialect)
            answer = partial(thread.answer if self.predictions is None else self._look_up_prediction, case)
            outcome = evaluate_case(case, self.setup, service.dialect, make_judge, answer)
            if outcome.is_scored:
                outcome.unanswered_earlier = thread.find_unanswered(case)
            outcomes.append(outcome)
        return outcomes

    def _look_up_prediction(self, case: Case) -> Answer:
        if self.predictions and (sql := self.predictions.get(case.id)):
            return Answer.from_query("answered", "", QueryResult(sql))
        return Answer("declined", "There is no prediction for this case.")

    def _ask(self, service: Service, question: Question, turn: Turn) -> Answer:
        notes = turn.notes if self.evidence else ""
        question = replace(question, effort=self.effort, notes=notes, output_rules=self.suite.output_rules)
        with service.open_run(service.identify_local_user(user=EVAL_USER), turn.question) as run:
            if self.graph == "team" and turn.sql:
                run.view = replace(run.view, held_out=PastQuery(turn.sql, turn.question))
            answer = _BASELINES[self.baseline] if self.baseline else answer_question
            return answer(question, run)


def format_tolerance(tolerance: float) -> str:
    """Write a tolerance as people type it, with no exponent."""
    return f"{Decimal(str(tolerance)).normalize():f}"


def _import_rows(service: Service, name: str, rows: list[dict[str, str]]) -> None:
    if not rows:
        return
    path = service.knowledge_base.folder / f"{name}.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    service.knowledge_base.import_files([path])


def _run_for_scoring(sql: str, service: Service) -> Result:
    with service.open_run(service.identify_local_user(user=EVAL_USER), "scoring") as run:
        return run.view.run(sql, MAX_ROWS)
