"""Choosing among candidates: by the majority of their results, or by a reward model's scores."""

from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from agents.core.answer import SuggestedQuestion
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.results.compare import results_agree
from agents.tools import prompt_context
from agents.writer.explorer.candidate import Candidate
from agents.writer.explorer.probe_log import Exploration, condense_result, map_in_parallel
from data.errors import QueryCancelled
from kg.view import View

Camp = list[Candidate]
"""Candidates with the same result."""


class Comparison(BaseModel):
    reasoning: str
    best: int
    readings: list[SuggestedQuestion]


class Score(BaseModel):
    reasoning: str
    score: int


@dataclass(frozen=True)
class VoteResult:
    winner: Candidate
    agreeing_count: int
    readings: list[SuggestedQuestion] = field(default_factory=list)
    """Where the results differ because the question can be read in several ways."""
    judge_failed: bool = False
    """The results differ, and no judge could say why."""


def group_by_result(candidates: list[Candidate]) -> list[Camp]:
    """The largest first. Within a camp, and between equal ones, what is confirmed and free of warnings leads."""
    camps: list[Camp] = []
    for candidate in sorted(candidates, key=lambda it: (not it.confirmed, len(it.execution.warnings))):
        if camp := next(
            (it for it in camps if all(results_agree(other.result, candidate.result) for other in it)), None
        ):
            camp.append(candidate)
        else:
            camps.append([candidate])
    return sorted(camps, key=len, reverse=True)


def choose_candidate(lab: Exploration, candidates: list[Candidate], schemas: str) -> VoteResult:
    """If the judge fails or the budget is spent, the order of the camps decides."""
    camps = group_by_result(candidates)
    leading = VoteResult(camps[0][0], len(camps[0]))
    if len(camps) == 1:
        return leading
    lab.run.report_step("comparing queries that disagree")
    try:
        return _judged(lab, camps, schemas)
    except (LLMError, QueryCancelled):
        return replace(leading, judge_failed=True)


def _judged(lab: Exploration, camps: list[Camp], schemas: str) -> VoteResult:
    shown = (wrap_data(f"candidate {at}", _described(camp[0], lab.view)) for at, camp in enumerate(camps, 1))
    comparison = ToolLoop(lab.run, "judge", "explorer/compare", Comparison).send(
        schemas, *shown, *lab.format_question()
    )
    if lab.run.explorer_config.selector == "reward":
        ranked = [(candidate, camp) for camp in camps for candidate in camp]
        scores = map_in_parallel(lambda it: _score(lab, it[0], schemas), ranked)
        winner, camp = ranked[scores.index(max(scores))]
    else:
        tied = [camp for camp in camps if len(camp) == len(camps[0])]
        camp = tied[comparison.best - 1 if 1 <= comparison.best <= len(tied) else 0]
        winner = camp[0]
    return VoteResult(winner, len(camp), comparison.readings[:4] if len(comparison.readings) > 1 else [])


def _score(lab: Exploration, candidate: Candidate, schemas: str) -> int:
    chat = ToolLoop(lab.run, "judge", "explorer/reward", Score)
    return chat.send(schemas, wrap_data("candidate", _described(candidate, lab.view)), *lab.format_question()).score


def _described(candidate: Candidate, view: View) -> str:
    lines = [
        candidate.execution.sql,
        *(f"Assumes: {it}" for it in candidate.reply.assumptions),
        *(f"Verified: {it.claim}" for it in candidate.findings),
        prompt_context.format_issues(candidate.execution.warnings, view),
        condense_result(candidate.result, view),
    ]
    return "\n".join(filter(None, lines))
