"""Combines the tables' separate profiles into one connected part of the schema."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pydantic import BaseModel

from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.tools.prompt_context import format_schemas
from agents.writer.explorer.planning import Plan
from agents.writer.explorer.probe_log import Exploration
from agents.writer.explorer.profiling import ProfiledTable, format_profiles
from agents.writer.explorer.pruning import ColumnsByTable, normalize_column_name
from kg.view import View

MAX_BRIDGE_TABLES = 2
"""The most tables that may be added to connect one chosen table to the others."""


class ChosenTable(BaseModel):
    table: str
    columns: list[str]


class ProposedJoin(BaseModel):
    left: str
    right: str
    on: str


class RejectedTable(BaseModel):
    name: str
    why: str


class SynthesisReply(BaseModel):
    tables: list[ChosenTable]
    joins: list[ProposedJoin]
    rejected: list[RejectedTable]


class Synthesis(NamedTuple):
    """The chosen tables with their columns, and notes for a prompt on how they join."""

    columns: ColumnsByTable
    join_notes: str


def synthesize_schema(
    exploration: Exploration, plan: Plan, columns: ColumnsByTable, profiles: list[ProfiledTable]
) -> Synthesis:
    """Ask the LLM to choose tables and joins. If a chosen table does not join the rest, it is asked once more."""
    exploration.run.report_step("working out how the tables join")
    view = exploration.view
    loop = ToolLoop(exploration.run, "linker", "explorer/synthesize", SynthesisReply)
    reply = loop.send(
        wrap_data("schemas", format_schemas(columns, view)),
        wrap_data("profiles", format_profiles(profiles)),
        wrap_data("plan", str(plan)),
        *exploration.format_question(),
    )
    chosen, unconnected = _connect_tables(reply, view)
    if unconnected:
        reply = loop.send(wrap_data("tables", ", ".join(unconnected)), render_prompt("explorer/unconnected"))
        chosen, unconnected = _connect_tables(reply, view)
    notes = [
        *(f"Join: {join.on}" for join in reply.joins),
        *(f"Set aside: {table.name}: {table.why}" for table in reply.rejected),
        *(f"No join to {label} is known." for label in unconnected),
    ]
    return Synthesis(chosen or columns, "\n".join(notes))


def _connect_tables(reply: SynthesisReply, view: View) -> tuple[ColumnsByTable, list[str]]:
    """Return the chosen tables plus the bridge tables between them, and the labels that no join path reaches."""
    chosen: ColumnsByTable = {}
    for choice in reply.tables:
        if table := view.find_table(choice.table):
            chosen[table.label] = {normalize_column_name(name) for name in choice.columns}
    proposed_neighbours = _index_proposed_joins(reply.joins, view)

    def list_neighbours(label: str) -> list[str]:
        known_neighbours = [join.link.get_other_table(label) for join in view.list_joins(label)]
        return proposed_neighbours.get(label, []) + known_neighbours

    labels = list(chosen)
    connected = labels[:1]
    unconnected = labels[1:]
    while unconnected:
        path = _find_shortest_path(connected, unconnected, list_neighbours)
        if path is None:
            break
        connected += path[1:]
        unconnected.remove(path[-1])
    return {label: set() for label in connected} | chosen, unconnected


def _index_proposed_joins(joins: list[ProposedJoin], view: View) -> dict[str, list[str]]:
    """Map each table's label to the tables that the LLM says it joins."""
    neighbours: dict[str, list[str]] = {}
    for join in joins:
        left = view.find_table(join.left)
        right = view.find_table(join.right)
        if left and right:
            neighbours.setdefault(left.label, []).append(right.label)
            neighbours.setdefault(right.label, []).append(left.label)
    return neighbours


def _find_shortest_path(
    starts: list[str], targets: list[str], list_neighbours: Callable[[str], list[str]]
) -> list[str] | None:
    """Search breadth first for a join path from any of `starts` to any of `targets`."""
    paths = deque([label] for label in starts)
    visited = set(starts)
    while paths:
        path = paths.popleft()
        if path[-1] in targets:
            return path
        bridge_count = len(path) - 1
        if bridge_count > MAX_BRIDGE_TABLES:
            continue
        for neighbour in list_neighbours(path[-1]):
            if neighbour not in visited:
                visited.add(neighbour)
                paths.append([*path, neighbour])
    return None
