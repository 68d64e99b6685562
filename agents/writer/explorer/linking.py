"""Schema linking: finds the tables, columns and joins that a question needs."""

from contextlib import suppress
from dataclasses import dataclass, field

from agents.finder import MAX_CANDIDATE_TABLES
from agents.llm.budget import OverBudget
from agents.writer.explorer.planning import Plan, merge_sketches, sketch_plans
from agents.writer.explorer.probe_log import Exploration
from agents.writer.explorer.profiling import format_profiles, profile_tables
from agents.writer.explorer.pruning import ColumnsByTable, prune_schema
from agents.writer.explorer.synthesis import synthesize_schema
from agents.writer.table_selection import MAX_RANKED_COLUMNS, find_previous_tables
from kg.search.columns import search_columns
from kg.search.tables import find_candidate_tables

SHARE_OF_BUDGET = 0.5


@dataclass
class LinkedSchema:
    """What schema linking found out. A stage that did not run leaves its fields at their earlier values."""

    plan: Plan = field(default_factory=Plan)
    sketches: list[str] = field(default_factory=list)
    """The separate plans that were merged into `plan`."""
    pruned_columns: ColumnsByTable = field(default_factory=dict)
    """The wider schema that was left after pruning."""
    chosen_columns: ColumnsByTable = field(default_factory=dict)
    """The narrower schema that the synthesis chose."""
    profiles: str = ""
    """What the probes showed about each table, as text for a prompt."""
    joins: str = ""
    """How the chosen tables join and which were set aside, as text for a prompt."""


def link_schema(exploration: Exploration) -> LinkedSchema:
    """Link the question to the schema in four stages: plan, prune, profile and synthesize.

    If linking uses up its share of the budget, the remaining stages are skipped, so that SQL still gets written.
    """
    retrieved = _retrieve_columns(exploration)
    linked = LinkedSchema(pruned_columns=retrieved, chosen_columns=retrieved)
    with exploration.run.limit_to_share(SHARE_OF_BUDGET), suppress(OverBudget):
        sketches = sketch_plans(exploration)
        plan = merge_sketches(exploration, sketches)
        linked.plan = plan
        linked.sketches = sketches

        pruned = prune_schema(exploration, plan, retrieved | _retrieve_columns(exploration, plan.keywords))
        linked.pruned_columns = pruned
        linked.chosen_columns = pruned

        profiles = profile_tables(exploration, plan, pruned)
        linked.profiles = format_profiles(profiles)

        linked.chosen_columns, linked.joins = synthesize_schema(exploration, plan, pruned, profiles)
    return linked


def _retrieve_columns(exploration: Exploration, keywords: str = "") -> ColumnsByTable:
    """Search for likely tables, add those of the thread's last query, and return the likely columns of each."""
    question = exploration.question
    hits = find_candidate_tables(f"{question.search_text} {keywords}", exploration.view, MAX_CANDIDATE_TABLES)
    tables = [hit.table for hit in hits] + find_previous_tables(question, exploration.run)
    return {table.label: search_columns(question.search_text, table, MAX_RANKED_COLUMNS) for table in tables}
