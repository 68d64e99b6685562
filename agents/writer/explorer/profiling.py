"""A guess at each table's role, which one agent per table then tests with exploratory SQL."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from agents.finder import MAX_RANKED_TABLES
from agents.llm.budget import Stopped
from agents.llm.errors import LLMError
from agents.llm.tool import Tool
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools import prompt_context
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration, Finding, map_in_parallel
from agents.writer.explorer.pruning import ColumnsByTable

ROUNDS, MAX_PROBES = 2, 8


class Guess(BaseModel):
    table: str
    role: Literal["target", "filter", "bridge"]
    hypothesis: str


class Guesses(BaseModel):
    tables: list[Guess]


class Report(BaseModel):
    fits: bool
    findings: list[Finding]


@dataclass(frozen=True)
class ProfiledTable:
    guess: Guess
    report: Report | None

    def __str__(self) -> str:
        verdict = "not tested" if not self.report else "it can play this role" if self.report.fits else "it cannot"
        findings = (f"- {it.claim} (probe {it.probe})" for it in (self.report.findings if self.report else []))
        return "\n".join([f"{self.guess.table} as {self.guess.role}: {self.guess.hypothesis} ({verdict})", *findings])


def profile_tables(lab: Exploration, plan: Plan, kept: ColumnsByTable) -> list[ProfiledTable]:
    lab.run.report_step("working out which tables matter")
    parts = wrap_data("schemas", prompt_context.format_schemas(kept, lab.view)), wrap_data("plan", str(plan))
    guesses = {}
    for guess in ToolLoop(lab.run, "linker", "explorer/roles", Guesses).send(*parts, *lab.format_question()).tables:
        if table := lab.view.find_table(guess.table):
            guesses[table.label] = guess.model_copy(update={"table": table.label})
    return map_in_parallel(
        lambda it: ProfiledTable(it, _profile(lab, it, kept.get(it.table))), list(guesses.values())[:MAX_RANKED_TABLES]
    )


def _profile(lab: Exploration, guess: Guess, columns: set[str] | None) -> Report | None:
    """None if the agent failed: the other tables' findings still count."""
    lab.run.report_step(f"checking the rows of {guess.table}")
    left = MAX_PROBES

    def probe(sql: str) -> str:
        """Run one read-only query. A result of over 30 rows comes as its first 10 and statistics."""
        nonlocal left
        left -= 1
        return str(lab.run_probe(sql)) if left >= 0 else f"Not run: a table gets {MAX_PROBES} probes."

    chat = ToolLoop(lab.run, "profiler", "explorer/profile", Report, [Tool(probe)], max_steps=ROUNDS + 1)
    schema = wrap_data("schemas", prompt_context.format_schemas({guess.table: columns}, lab.view))
    try:
        report = chat.send(schema, wrap_data("hypothesis", f"{guess.role}: {guess.hypothesis}"), *lab.format_question())
    except Stopped:
        raise
    except LLMError as error:
        lab.run.trace.append(f"{guess.table} was not profiled: {error}")
        return None
    return Report(fits=report.fits, findings=lab.filter_supported(report.findings))
