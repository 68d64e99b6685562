"""Chooses among candidate queries, by the majority of their results or by a score for each."""

from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from agents.core.answer import SuggestedQuestion
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.results.compare import results_agree
from agents.tools.condense import condense_result
from agents.tools.prompt_context import format_issues
from agents.writer.explorer.candidate import Candidate
from agents.writer.explorer.probe_log import Exploration, map_in_parallel
from data.errors import QueryCancelled
from kg.view import View

ResultGroup = list[Candidate]
"""Candidates that have the same result."""

MAX_READINGS = 4


class ComparisonReply(BaseModel):
    differences: str
    best: int  # The number of the best candidate, counting from 1.
    readings: list[SuggestedQuestion]


class ScoreReply(BaseModel):
    faults: list[str]
    score: int


@dataclass(frozen=True)
class VoteResult:
    """The chosen candidate, and how contested the choice was."""

    winner: Candidate
    agreeing_count: int
    """The number of candidates that have the winner's result, the winner included."""
    readings: list[SuggestedQuestion] = field(default_factory=list)
    """The interpretations of the question, if the results differ because it has several."""
    judge_failed: bool = False
    """Whether the results differ and the judge could not be asked why."""


def group_by_result(candidates: list[Candidate]) -> list[ResultGroup]:
    """Group candidates whose results agree, largest group first.

    Within a group, and between groups of equal size, confirmed candidates with fewer warnings come first.
    """
    ranked = sorted(candidates, key=lambda candidate: (not candidate.confirmed, len(candidate.execution.warnings)))
    groups: list[ResultGroup] = []
    for candidate in ranked:
        for group in groups:
            if all(results_agree(member.result, candidate.result) for member in group):
                group.append(candidate)
                break
        else:
            groups.append([candidate])
    return sorted(groups, key=len, reverse=True)


def choose_candidate(exploration: Exploration, candidates: list[Candidate], schemas: str) -> VoteResult:
    """Choose the best candidate, asking the LLM to judge if the results differ.

    If the judge fails or the budget is spent, the order of `group_by_result` decides.
    """
    groups = group_by_result(candidates)
    leader = VoteResult(winner=groups[0][0], agreeing_count=len(groups[0]))
    if len(groups) == 1:
        return leader
    exploration.run.report_step("comparing queries that disagree")
    try:
        return _judge_groups(exploration, groups, schemas)
    except (LLMError, QueryCancelled):
        return replace(leader, judge_failed=True)


def _judge_groups(exploration: Exploration, groups: list[ResultGroup], schemas: str) -> VoteResult:
    representatives = [
        wrap_data(f"candidate {number}", _format_candidate(group[0], exploration.view))
        for number, group in enumerate(groups, 1)
    ]
    loop = ToolLoop(exploration.run, "judge", "explorer/compare", ComparisonReply)
    comparison = loop.send(schemas, *representatives, exploration.question.output_rules, *exploration.format_question())
    if exploration.run.explorer_config.selector == "reward":
        vote = _choose_by_score(exploration, groups, schemas)
    else:
        vote = _choose_by_majority(groups, judges_choice=comparison.best)
    if len(comparison.readings) > 1:
        return replace(vote, readings=comparison.readings[:MAX_READINGS])
    return vote


def _choose_by_majority(groups: list[ResultGroup], judges_choice: int) -> VoteResult:
    """Choose the largest group. The judge's choice, counting from 1, only breaks a tie."""
    largest = [group for group in groups if len(group) == len(groups[0])]
    chosen = largest[judges_choice - 1] if 1 <= judges_choice <= len(largest) else largest[0]
    return VoteResult(winner=chosen[0], agreeing_count=len(chosen))


def _choose_by_score(exploration: Exploration, groups: list[ResultGroup], schemas: str) -> VoteResult:
    """Have the LLM score every candidate, and choose the first with the highest score."""
    options = [VoteResult(candidate, agreeing_count=len(group)) for group in groups for candidate in group]
    scores = map_in_parallel(lambda option: _score_candidate(exploration, option.winner, schemas), options)
    return options[scores.index(max(scores))]


def _score_candidate(exploration: Exploration, candidate: Candidate, schemas: str) -> int:
    reply = ToolLoop(exploration.run, "judge", "explorer/reward", ScoreReply).send(
        schemas,
        wrap_data("candidate", _format_candidate(candidate, exploration.view)),
        exploration.question.output_rules,
        *exploration.format_question(),
    )
    return reply.score


def _format_candidate(candidate: Candidate, view: View) -> str:
    lines = [
        candidate.execution.sql,
        *(f"Assumes: {assumption}" for assumption in candidate.reply.assumptions),
        *(f"Verified: {finding.claim}" for finding in candidate.findings),
        format_issues(candidate.execution.warnings, view),
        condense_result(candidate.result, view),
    ]
    return "\n".join(line for line in lines if line)
