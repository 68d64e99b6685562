"""Choosing among candidates: by the majority of their results, or by a reward model's scores."""

from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from agents.core.answer import Suggestion
from agents.llm.errors import ModelError
from agents.llm.tool_loop import Chat
from agents.prompts import as_data
from agents.results.compare import agree
from agents.tools import prompt_context
from agents.writer.explorer.candidate import Candidate
from agents.writer.explorer.probe_log import Lab, condensed, in_parallel
from data.errors import QueryCancelled
from kg.view import View

Camp = list[Candidate]
"""Candidates with the same result."""


class Comparison(BaseModel):
    reasoning: str
    best: int
    readings: list[Suggestion]


class Score(BaseModel):
    reasoning: str
    score: int


@dataclass(frozen=True)
class Vote:
    winner: Candidate
    agreeing: int
    readings: list[Suggestion] = field(default_factory=list)
    """Where the results differ because the question can be read in several ways."""
    unjudged: bool = False
    """The results differ, and no judge could say why."""


def camps_of(candidates: list[Candidate]) -> list[Camp]:
    """The largest first. Within a camp, and between equal ones, what is confirmed and free of warnings leads."""
    camps: list[Camp] = []
    for candidate in sorted(candidates, key=lambda it: (not it.confirmed, len(it.tried.warnings))):
        if camp := next((it for it in camps if all(agree(other.result, candidate.result) for other in it)), None):
            camp.append(candidate)
        else:
            camps.append([candidate])
    return sorted(camps, key=len, reverse=True)


def vote(lab: Lab, candidates: list[Candidate], schemas: str) -> Vote:
    """If the judge fails or the budget is spent, the order of the camps decides."""
    camps = camps_of(candidates)
    leading = Vote(camps[0][0], len(camps[0]))
    if len(camps) == 1:
        return leading
    lab.run.step("comparing queries that disagree")
    try:
        return _judged(lab, camps, schemas)
    except (ModelError, QueryCancelled):
        return replace(leading, unjudged=True)


def _judged(lab: Lab, camps: list[Camp], schemas: str) -> Vote:
    shown = (as_data(f"candidate {at}", _described(camp[0], lab.view)) for at, camp in enumerate(camps, 1))
    comparison = Chat(lab.run, "judge", "explorer/compare", Comparison).send(schemas, *shown, *lab.asked())
    if lab.run.depth.selector == "reward":
        ranked = [(candidate, camp) for camp in camps for candidate in camp]
        scores = in_parallel(lambda it: _score(lab, it[0], schemas), ranked)
        winner, camp = ranked[scores.index(max(scores))]
    else:
        tied = [camp for camp in camps if len(camp) == len(camps[0])]
        camp = tied[comparison.best - 1 if 1 <= comparison.best <= len(tied) else 0]
        winner = camp[0]
    return Vote(winner, len(camp), comparison.readings[:4] if len(comparison.readings) > 1 else [])


def _score(lab: Lab, candidate: Candidate, schemas: str) -> int:
    chat = Chat(lab.run, "judge", "explorer/reward", Score)
    return chat.send(schemas, as_data("candidate", _described(candidate, lab.view)), *lab.asked()).score


def _described(candidate: Candidate, view: View) -> str:
    lines = [
        candidate.tried.sql,
        *(f"Assumes: {it}" for it in candidate.draft.assumptions),
        *(f"Verified: {it.claim}" for it in candidate.verified),
        prompt_context.issues_text(candidate.tried.warnings, view),
        condensed(candidate.result, view),
    ]
    return "\n".join(filter(None, lines))
