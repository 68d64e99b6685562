"""Guesses each table's role in the answer, then has one agent per table test the guess with exploratory SQL."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from agents.finder import MAX_RANKED_TABLES
from agents.llm.budget import Stopped
from agents.llm.errors import LLMError
from agents.llm.tool import Tool
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools.prompt_context import format_schemas
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration, Finding, map_in_parallel
from agents.writer.explorer.pruning import ColumnsByTable

MAX_PROBING_ROUNDS = 2
MAX_PROBES_PER_TABLE = 8


class RoleGuess(BaseModel):
    table: str
    role: Literal["target", "filter", "bridge"]
    hypothesis: str


class RoleGuesses(BaseModel):
    tables: list[RoleGuess]


class ProfilerReport(BaseModel):
    fits: bool  # Whether the table can play the role that was guessed.
    findings: list[Finding]


@dataclass(frozen=True)
class ProfiledTable:
    """A guess at a table's role, and what testing it showed."""

    guess: RoleGuess
    report: ProfilerReport | None
    """None if the table's agent failed."""

    def __str__(self) -> str:
        heading = f"{self.guess.table} as {self.guess.role}: {self.guess.hypothesis}"
        if not self.report:
            return f"{heading} (not tested)"
        verdict = "it can play this role" if self.report.fits else "it cannot"
        findings = [f"- {finding.claim} (probe {finding.probe})" for finding in self.report.findings]
        return "\n".join([f"{heading} ({verdict})", *findings])


def profile_tables(exploration: Exploration, plan: Plan, columns: ColumnsByTable) -> list[ProfiledTable]:
    """Guess which tables matter and how, and test those guesses in parallel."""
    exploration.run.report_step("working out which tables matter")
    guesses = _guess_roles(exploration, plan, columns)

    def profile_table(guess: RoleGuess) -> ProfiledTable:
        return ProfiledTable(guess, _test_guess(exploration, guess, columns.get(guess.table)))

    return map_in_parallel(profile_table, guesses[:MAX_RANKED_TABLES])


def format_profiles(profiles: list[ProfiledTable]) -> str:
    return "\n\n".join(str(profile) for profile in profiles)


def _guess_roles(exploration: Exploration, plan: Plan, columns: ColumnsByTable) -> list[RoleGuess]:
    """Return one guess per table, under the table's label. Guesses about tables that do not exist are dropped."""
    reply = ToolLoop(exploration.run, "linker", "explorer/roles", RoleGuesses).send(
        wrap_data("schemas", format_schemas(columns, exploration.view)),
        wrap_data("plan", str(plan)),
        *exploration.format_question(),
    )
    guesses_by_label = {}
    for guess in reply.tables:
        if table := exploration.view.find_table(guess.table):
            guesses_by_label[table.label] = guess.model_copy(update={"table": table.label})
    return list(guesses_by_label.values())


def _test_guess(exploration: Exploration, guess: RoleGuess, columns: set[str] | None) -> ProfilerReport | None:
    """Have an agent probe one table. Return None if it fails, so that the other tables' findings still count."""
    run = exploration.run
    run.report_step(f"checking the rows of {guess.table}")
    tools = [_make_probe_tool(exploration)]
    loop = ToolLoop(run, "profiler", "explorer/profile", ProfilerReport, tools, max_steps=MAX_PROBING_ROUNDS + 1)
    try:
        report = loop.send(
            wrap_data("schemas", format_schemas({guess.table: columns}, exploration.view)),
            wrap_data("hypothesis", f"{guess.role}: {guess.hypothesis}"),
            *exploration.format_question(),
        )
    except Stopped:
        raise
    except LLMError as error:
        run.trace.append(f"{guess.table} was not profiled: {error}")
        return None
    return ProfilerReport(fits=report.fits, findings=exploration.filter_supported(report.findings))


def _make_probe_tool(exploration: Exploration) -> Tool:
    """Make a `probe` tool that runs at most `MAX_PROBES_PER_TABLE` queries."""
    probe_count = 0

    def probe(sql: str) -> str:
        """Run one read-only query. A result of over 30 rows comes as its first 10 and statistics."""
        nonlocal probe_count
        probe_count += 1
        if probe_count > MAX_PROBES_PER_TABLE:
            return f"Not run: a table gets {MAX_PROBES_PER_TABLE} probes."
        return str(exploration.run_probe(sql))

    return Tool(probe)
