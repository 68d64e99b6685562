"""The global synthesis: from the tables' separate profiles to one connected part of the schema."""

from collections import deque
from collections.abc import Iterator

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.tools import prompt_context
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration
from agents.writer.explorer.profiling import ProfiledTable
from agents.writer.explorer.pruning import ColumnsByTable
from kg.view import View

MAX_BRIDGES = 2


class Chosen(BaseModel):
    table: str
    columns: list[str]


class Tie(BaseModel):
    left: str
    right: str
    on: str


class Rejected(BaseModel):
    name: str
    why: str


class Synthesis(BaseModel):
    tables: list[Chosen]
    joins: list[Tie]
    rejected: list[Rejected]


def synthesize_schema(
    lab: Exploration, plan: Plan, kept: ColumnsByTable, profiles: list[ProfiledTable]
) -> tuple[ColumnsByTable, str]:
    """The tables with their columns, and how they join. A part that nothing ties to the rest is sent back once."""
    lab.run.report_step("working out how the tables join")
    view, chat = lab.view, ToolLoop(lab.run, "linker", "explorer/synthesize", Synthesis)
    reply = chat.send(
        wrap_data("schemas", prompt_context.format_schemas(kept, view)),
        wrap_data("profiles", "\n\n".join(map(str, profiles))),
        wrap_data("plan", str(plan)),
        *lab.format_question(),
    )
    chosen, loose = _connected(reply, view)
    if loose:
        reply = chat.send(wrap_data("tables", ", ".join(loose)), render_prompt("explorer/unconnected"))
        chosen, loose = _connected(reply, view)
    lines = [
        *(f"Join: {tie.on}" for tie in reply.joins),
        *(f"Set aside: {it.name}: {it.why}" for it in reply.rejected),
        *(f"No join to {label} is known." for label in loose),
    ]
    return chosen or kept, "\n".join(lines)


def _connected(reply: Synthesis, view: View) -> tuple[ColumnsByTable, list[str]]:
    """The chosen tables with the bridges between them, and those that no path reaches."""
    chosen = {
        table.label: {name.strip('"`').lower() for name in it.columns}
        for it in reply.tables
        if (table := view.find_table(it.table))
    }
    ends = ((view.find_table(tie.left), view.find_table(tie.right)) for tie in reply.joins)
    claimed = [{a.label, b.label} for a, b in ends if a and b]

    def neighbours(label: str) -> Iterator[str]:
        yield from (other for pair in claimed if label in pair for other in pair)
        yield from (join.link.get_other_table(label) for join in view.list_joins(label))

    reached, waiting = list(chosen)[:1], list(chosen)[1:]
    paths, seen = deque([label] for label in reached), set(reached)
    while paths and waiting:
        path = paths.popleft()
        if path[-1] in waiting:
            waiting.remove(path[-1])
            reached += path[1:]
            paths, seen = deque([label] for label in reached), set(reached)
        elif len(path) <= MAX_BRIDGES + 1:
            further = [label for label in dict.fromkeys(neighbours(path[-1])) if label not in seen]
            seen.update(further)
            paths.extend([*path, label] for label in further)
    return {label: set() for label in reached} | chosen, waiting
