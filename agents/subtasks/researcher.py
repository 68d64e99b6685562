"""The Researcher: it finds the real tables and columns behind names that the writer invented."""

from pydantic import BaseModel

from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data, wrap_question
from agents.tools import prompt_context
from agents.tools.execute import Execution
from agents.tools.schema_tools import SchemaTools
from kg.schema.tables import KnownTable
from kg.view import View


class Proposal(BaseModel):
    invented: str
    table: str
    column: str
    sure: bool


class Findings(BaseModel):
    proposals: list[Proposal]
    advice: str


def research_invented_names(question: str, failed: Execution, run: RunContext) -> tuple[list[KnownTable], str]:
    """Real tables, and advice on them. Doubtful findings are sent back once for reflection."""
    run.report_step("looking for the right tables")
    view = run.view
    chat = ToolLoop(run, "researcher", "researcher", Findings, SchemaTools(view, run.calendar).graph_tools())
    findings = chat.send(
        wrap_data("query", failed.sql),
        wrap_data("findings", prompt_context.format_issues(failed.issues, view)),
        wrap_question(question),
    )
    if doubtful := [it for it in findings.proposals if it.table and not (it.sure and _real(it, view))]:
        findings = chat.send(wrap_data("proposals", "\n".join(map(_line, doubtful))), render_prompt("reflect"))
    tables = [_real(proposal, view) for proposal in findings.proposals]
    lines = [
        _line(proposal) if table else f"{proposal.invented}: nothing like it was found"
        for proposal, table in zip(findings.proposals, tables, strict=True)
    ]
    return list({table.id: table for table in tables if table}.values()), "\n".join([*lines, findings.advice])


def _real(proposal: Proposal, view: View) -> KnownTable | None:
    table = view.find_table(proposal.table)
    return table if table and (not proposal.column or table.find_column(proposal.column)) else None


def _line(proposal: Proposal) -> str:
    target = ".".join(filter(None, [proposal.table, proposal.column]))
    return f"{proposal.invented}: {target}{'' if proposal.sure else ' (unsure)'}"
