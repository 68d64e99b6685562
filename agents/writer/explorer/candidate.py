"""One candidate query, from a loop of four actions: explore, refine, write SQL, confirm."""

import threading
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.results.formatting import clip
from agents.tools import prompt_context
from agents.tools.execute import Execution, validate_and_run
from agents.writer.explorer.probe_log import Exploration, Finding, Probe, condense_result
from agents.writer.sql_reply import SqlReply
from data.errors import AskwellError
from data.results import Result
from kg.search.definitions import find_query_notes

MAX_ACTIONS, LAST_PROBING_ACTION = 40, 37
MAX_CONTEXT_GROWTH = 52_000
"""Tokens that a conversation may gain before its SQL is due."""
MAX_PROBES_AT_ONCE = 6
NEARLY_SPENT = 0.8


class Move(BaseModel):
    action: Literal["explore", "refine", "sql", "confirm"]
    doing: str
    probes: list[str]
    plan: str
    draft: SqlReply | None
    verified: list[Finding]


@dataclass(frozen=True)
class Candidate:
    reply: SqlReply
    execution: Execution
    result: Result
    findings: list[Finding]
    confirmed: bool = False


class Explorer:
    """After `work`, `candidate` is the last query that ran, and `refusal` says why there should be none."""

    def __init__(self, lab: Exploration, briefing: list[str], plan: str, enough: threading.Event) -> None:
        self._lab, self._run, self._briefing, self._plan, self._enough = lab, lab.run, briefing, plan, enough
        self._probes: dict[int, Probe] = {}
        self._last_sql = ""
        self._may_confirm = False
        self.candidate: Candidate | None = None
        self.refusal: SqlReply | None = None
        self.failure: AskwellError | None = None
        self.over_limit: tuple[SqlReply, Execution] | None = None
        self.scarce_resource = ""
        """The part of the budget whose end cut the probing short."""

    def explore(self) -> None:
        try:
            self._loop()
        except AskwellError as error:
            self.failure = error

    def _loop(self) -> None:
        chat, parts = self._fresh()
        for action in range(MAX_ACTIONS):
            if self._enough.is_set():
                return
            is_due = self._is_due(action, chat)
            move = chat.send(*parts, render_prompt("explorer/due") if is_due else "")
            if move.action == "sql" and move.draft and move.draft.outcome != "query":
                self.candidate, self.refusal = None, move.draft
                return
            if move.action == "sql" and move.draft:
                parts = self._try(move.draft, move.verified)
                if self.over_limit:
                    return
            elif move.action == "confirm" and self.candidate and self._may_confirm:
                kept = self.candidate
                verified = self._lab.filter_supported(move.verified) or kept.findings
                self.candidate = Candidate(kept.reply, kept.execution, kept.result, verified, confirmed=True)
                return
            elif move.action == "explore" and move.probes and not is_due:
                parts = self._explore(move)
            elif move.action == "refine" and move.plan.strip() and not is_due:
                self._plan = move.plan
                chat, parts = self._fresh()
            else:
                parts = [render_prompt("explorer/out_of_turn")]

    def _is_due(self, action: int, chat: ToolLoop[Move]) -> bool:
        what, spent = self._run.find_scarcest_resource()
        if spent >= NEARLY_SPENT:
            self.scarce_resource = what
        return bool(self.scarce_resource) or action >= LAST_PROBING_ACTION or chat.token_growth >= MAX_CONTEXT_GROWTH

    def _fresh(self) -> tuple[ToolLoop[Move], list[str]]:
        """Consolidation. History cannot be edited, so the probes and the latest plan open a new conversation."""
        probes = "\n\n".join(str(probe) for probe in self._probes.values() if probe.ran)
        kept = [wrap_data("probes", probes), wrap_data("plan", self._plan), wrap_data("last_query", self._last_sql)]
        self._may_confirm = False
        return ToolLoop(self._run, "explorer", "explorer/loop", Move), [
            *self._briefing,
            *kept,
            *self._lab.format_question(),
        ]

    def _explore(self, move: Move) -> list[str]:
        self._run.report_step(f"checking {clip(move.doing.strip().rstrip('.'), 100) or 'the data'}")
        probes = [self._lab.run_probe(sql) for sql in move.probes[:MAX_PROBES_AT_ONCE]]
        self._probes |= {probe.number: probe for probe in probes}
        return [wrap_data("probes", "\n\n".join(map(str, probes)))]

    def _try(self, draft: SqlReply, verified: list[Finding]) -> list[str]:
        tried = validate_and_run(draft.sql.strip(), self._run, self._lab.question.text)
        findings = wrap_data("findings", prompt_context.format_issues(tried.issues, self._lab.view))
        self._last_sql, self._may_confirm = tried.sql, tried.result is not None
        if tried.is_over_limit:
            self.over_limit = draft, tried
        if not tried.result:
            self._run.repairs += 1
            return [findings, render_prompt("repair", ran=tried.reached_warehouse)]
        self.candidate = Candidate(draft, tried, tried.result, self._lab.filter_supported(verified))
        notes = wrap_data("definitions", prompt_context.format_definitions(find_query_notes(tried.sql, self._lab.view)))
        return [
            wrap_data("result", condense_result(tried.result, self._lab.view)),
            findings,
            notes,
            render_prompt("explorer/confirm"),
        ]
