"""The global synthesis: from the tables' separate profiles to one connected part of the schema."""

from collections import deque
from collections.abc import Iterator

from pydantic import BaseModel

from agents.llm.tool_loop import Chat
from agents.prompts import as_data, render
from agents.tools import prompt_context
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Lab
from agents.writer.explorer.profiling import Profiled
from agents.writer.explorer.pruning import Kept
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


def synthesize(lab: Lab, plan: Plan, kept: Kept, profiles: list[Profiled]) -> tuple[Kept, str]:
    """The tables with their columns, and how they join. A part that nothing ties to the rest is sent back once."""
    lab.run.step("working out how the tables join")
    view, chat = lab.view, Chat(lab.run, "linker", "explorer/synthesize", Synthesis)
    reply = chat.send(
        as_data("schemas", prompt_context.schemas_text(kept, view)),
        as_data("profiles", "\n\n".join(map(str, profiles))),
        as_data("plan", str(plan)),
        *lab.asked(),
    )
    chosen, loose = _connected(reply, view)
    if loose:
        reply = chat.send(as_data("tables", ", ".join(loose)), render("explorer/unconnected"))
        chosen, loose = _connected(reply, view)
    lines = [
        *(f"Join: {tie.on}" for tie in reply.joins),
        *(f"Set aside: {it.name}: {it.why}" for it in reply.rejected),
        *(f"No join to {label} is known." for label in loose),
    ]
    return chosen or kept, "\n".join(lines)


def _connected(reply: Synthesis, view: View) -> tuple[Kept, list[str]]:
    """The chosen tables with the bridges between them, and those that no path reaches."""
    chosen = {
        table.label: {name.strip('"`').lower() for name in it.columns}
        for it in reply.tables
        if (table := view.named(it.table))
    }
    ends = ((view.named(tie.left), view.named(tie.right)) for tie in reply.joins)
    claimed = [{a.label, b.label} for a, b in ends if a and b]

    def neighbours(label: str) -> Iterator[str]:
        yield from (other for pair in claimed if label in pair for other in pair)
        yield from (join.link.other(label) for join in view.joins(label))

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
