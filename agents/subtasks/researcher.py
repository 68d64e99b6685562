"""The researcher, which finds the real tables and columns behind names that the writer invented."""

from typing import NamedTuple

from pydantic import BaseModel

from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data, wrap_question
from agents.tools.execute import Execution
from agents.tools.prompt_context import format_issues
from agents.tools.schema_tools import SchemaTools
from kg.schema.tables import KnownTable
from kg.view import View


# A real table, and perhaps a column, to use in place of an invented name.
class NameProposal(BaseModel):
    invented: str
    table: str
    column: str
    sure: bool


class ResearcherReply(BaseModel):
    proposals: list[NameProposal]
    advice: str


class Research(NamedTuple):
    """The real tables that the researcher found, and its advice to the writer."""

    tables: list[KnownTable]
    advice: str


def research_invented_names(question: str, failed: Execution, run: RunContext) -> Research:
    """Look up the names that made a query fail. Doubtful proposals are sent back once to be reconsidered."""
    run.report_step("looking for the right tables")
    view = run.view
    loop = ToolLoop(run, "researcher", "researcher", ResearcherReply, SchemaTools(view, run.calendar).graph_tools())
    reply = loop.send(
        wrap_data("query", failed.sql),
        wrap_data("findings", format_issues(failed.issues, view)),
        wrap_question(question),
    )
    doubtful = [_format_proposal(proposal) for proposal in reply.proposals if _is_doubtful(proposal, view)]
    if doubtful:
        reply = loop.send(wrap_data("proposals", "\n".join(doubtful)), render_prompt("reflect"))

    tables_by_id = {}
    lines = []
    for proposal in reply.proposals:
        if table := _find_proposed_table(proposal, view):
            tables_by_id[table.id] = table
            lines.append(_format_proposal(proposal))
        else:
            lines.append(f"{proposal.invented}: nothing like it was found")
    return Research(list(tables_by_id.values()), "\n".join([*lines, reply.advice]))


def _is_doubtful(proposal: NameProposal, view: View) -> bool:
    if not proposal.table:
        return False
    return not proposal.sure or _find_proposed_table(proposal, view) is None


def _find_proposed_table(proposal: NameProposal, view: View) -> KnownTable | None:
    """Return the proposed table, if it exists and has the proposed column."""
    table = view.find_table(proposal.table)
    if table and proposal.column and not table.find_column(proposal.column):
        return None
    return table


def _format_proposal(proposal: NameProposal) -> str:
    target = ".".join(name for name in (proposal.table, proposal.column) if name)
    doubt = "" if proposal.sure else " (unsure)"
    return f"{proposal.invented}: {target}{doubt}"
