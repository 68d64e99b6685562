"""Writes one candidate query, in a loop where the LLM explores, refines its plan, writes SQL and confirms it."""

import threading
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pydantic import BaseModel

from agents.llm.budget import Resource
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.results.formatting import clip
from agents.tools.condense import condense_result
from agents.tools.execute import Execution, validate_and_run
from agents.tools.prompt_context import format_definitions, format_issues
from agents.writer.explorer.probe_log import Exploration, Finding, Probe
from agents.writer.sql_reply import SqlReply
from data.errors import AskwellError
from data.results import Result
from kg.search.definitions import find_query_notes

MAX_MOVES = 40
MAX_PROBES_PER_MOVE = 6
MAX_ACTIVITY_LENGTH = 100

# When one of these is reached, the LLM must stop exploring and write its SQL.
MAX_EXPLORING_MOVES = 37
MAX_TOKEN_GROWTH = 52_000
MAX_SPENT_SHARE = 0.8


# The LLM's reply at each turn. Which of the other fields count depends on `action`.
class Move(BaseModel):
    action: Literal["explore", "refine", "sql", "confirm"]
    doing: str
    probes: list[str]
    plan: str
    draft: SqlReply | None
    verified: list[Finding]


@dataclass(frozen=True)
class Candidate:
    """A query that ran, with the findings that support it."""

    reply: SqlReply
    execution: Execution
    result: Result
    findings: list[Finding]
    confirmed: bool = False
    """Whether the LLM stood by the query after it saw the result."""


class OverLimitQuery(NamedTuple):
    """A query that hit the time limit or the scan limit."""

    reply: SqlReply
    execution: Execution


class Explorer:
    """An agent that works towards one candidate query. Call `explore`, then read the public attributes.

    `briefing` holds the prompt parts that open each conversation. The agent stops early once `enough` is set.
    """

    def __init__(self, exploration: Exploration, briefing: list[str], plan: str, enough: threading.Event) -> None:
        self._exploration = exploration
        self._run = exploration.run
        self._briefing = briefing
        self._plan = plan
        self._enough = enough
        self._probes: dict[int, Probe] = {}
        self._last_sql = ""
        self._may_confirm = False

        self.candidate: Candidate | None = None
        """The last query that ran."""
        self.refusal: SqlReply | None = None
        """The reply that says why no query should be written."""
        self.failure: AskwellError | None = None
        self.over_limit: OverLimitQuery | None = None
        self.scarce_resource: Resource | None = None
        """The part of the budget that ran so low that exploring was cut short."""

    def explore(self) -> None:
        """Run the loop to its end. An error is stored in `failure`, so that it does not affect the other explorers."""
        try:
            self._run_moves()
        except AskwellError as error:
            self.failure = error

    def _run_moves(self) -> None:
        loop, parts = self._start_conversation()
        for moves_made in range(MAX_MOVES):
            if self._enough.is_set():
                return
            self._check_budget()
            must_write_sql = self._must_write_sql(moves_made, loop)
            if must_write_sql:
                parts.append(render_prompt("explorer/due"))
            move = loop.send(*parts)

            if move.action == "sql" and move.draft and move.draft.outcome != "query":
                self.candidate = None
                self.refusal = move.draft
                return
            if move.action == "sql" and move.draft:
                parts = self._try_query(move.draft, move.verified)
                if self.over_limit:
                    return
            elif move.action == "confirm" and self.candidate and self._may_confirm:
                findings = self._exploration.filter_supported(move.verified) or self.candidate.findings
                self.candidate = replace(self.candidate, findings=findings, confirmed=True)
                return
            elif move.action == "explore" and move.probes and not must_write_sql:
                parts = self._run_probes(move)
            elif move.action == "refine" and move.plan.strip() and not must_write_sql:
                self._plan = move.plan
                loop, parts = self._start_conversation()
            else:
                parts = [render_prompt("explorer/out_of_turn")]

    def _check_budget(self) -> None:
        resource, spent_share = self._run.find_scarcest_resource()
        if spent_share >= MAX_SPENT_SHARE:
            self.scarce_resource = resource

    def _must_write_sql(self, moves_made: int, loop: ToolLoop[Move]) -> bool:
        return (
            self.scarce_resource is not None
            or moves_made >= MAX_EXPLORING_MOVES
            or loop.token_growth >= MAX_TOKEN_GROWTH
        )

    def _start_conversation(self) -> tuple[ToolLoop[Move], list[str]]:
        """Return a new conversation and its first message, which holds the probes that ran and the latest plan.

        This is how the context is consolidated, since a conversation's history cannot be edited.
        """
        self._may_confirm = False
        parts = [
            *self._briefing,
            wrap_data("probes", "\n\n".join(str(probe) for probe in self._probes.values() if probe.ran)),
            wrap_data("plan", self._plan),
            wrap_data("last_query", self._last_sql),
            *self._exploration.format_question(),
        ]
        return ToolLoop(self._run, "explorer", "explorer/loop", Move), parts

    def _run_probes(self, move: Move) -> list[str]:
        """Run a move's probes, and return the next message's parts."""
        subject = clip(move.doing.strip().rstrip("."), MAX_ACTIVITY_LENGTH) or "the data"
        self._run.report_step(f"checking {subject}")
        probes = [self._exploration.run_probe(sql) for sql in move.probes[:MAX_PROBES_PER_MOVE]]
        self._probes |= {probe.number: probe for probe in probes}
        return [wrap_data("probes", "\n\n".join(str(probe) for probe in probes))]

    def _try_query(self, reply: SqlReply, findings: list[Finding]) -> list[str]:
        """Run the LLM's query, and return the parts of a message that asks it to repair or confirm the query."""
        view = self._exploration.view
        execution = validate_and_run(reply.sql.strip(), self._run, self._exploration.question.text)
        issues = wrap_data("findings", format_issues(execution.issues, view))
        self._last_sql = execution.sql
        self._may_confirm = execution.result is not None
        if execution.is_over_limit:
            self.over_limit = OverLimitQuery(reply, execution)
        if not execution.result:
            self._run.repairs += 1
            return [issues, render_prompt("repair", ran=execution.reached_warehouse)]
        self.candidate = Candidate(reply, execution, execution.result, self._exploration.filter_supported(findings))
        return [
            wrap_data("result", condense_result(execution.result, view)),
            issues,
            wrap_data("definitions", format_definitions(find_query_notes(execution.sql, view))),
            render_prompt("explorer/confirm"),
        ]
