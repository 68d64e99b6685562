"""Schema linking: plan, prune, profile, synthesize."""

from contextlib import suppress
from dataclasses import dataclass, field

from agents.finder import MAX_CANDIDATE_TABLES
from agents.llm.budget import OverBudget
from agents.writer.explorer.planning import Plan, make_plan
from agents.writer.explorer.probe_log import Exploration
from agents.writer.explorer.profiling import profile_tables
from agents.writer.explorer.pruning import ColumnsByTable, list_likely_columns, prune_schema
from agents.writer.explorer.synthesis import synthesize_schema
from agents.writer.table_selection import find_previous_tables
from kg.search.tables import find_candidate_tables

SHARE_OF_BUDGET = 0.5


@dataclass
class LinkedSchema:
    plan: Plan = field(default_factory=Plan)
    sketches: list[str] = field(default_factory=list)
    """The plans before they were merged."""
    pruned_columns: ColumnsByTable = field(default_factory=dict)
    """What pruning left."""
    chosen_columns: ColumnsByTable = field(default_factory=dict)
    """What the synthesis chose."""
    profiles: str = ""
    joins: str = ""


def link_schema(lab: Exploration) -> LinkedSchema:
    """Where its share of the budget runs out, the later stages are left out, so that SQL still gets written."""
    linked = LinkedSchema()
    linked.pruned_columns = linked.chosen_columns = _retrieved(lab, "")
    with lab.run.limit_to_share(SHARE_OF_BUDGET), suppress(OverBudget):
        linked.plan, linked.sketches = make_plan(lab)
        linked.pruned_columns = linked.chosen_columns = prune_schema(
            lab, linked.plan, linked.pruned_columns | _retrieved(lab, linked.plan.keywords)
        )
        profiles = profile_tables(lab, linked.plan, linked.pruned_columns)
        linked.profiles = "\n\n".join(map(str, profiles))
        linked.chosen_columns, linked.joins = synthesize_schema(lab, linked.plan, linked.pruned_columns, profiles)
    return linked


def _retrieved(lab: Exploration, keywords: str) -> ColumnsByTable:
    hits = find_candidate_tables(f"{lab.question.search_text} {keywords}", lab.view, MAX_CANDIDATE_TABLES)
    return list_likely_columns(lab, [*(hit.table for hit in hits), *find_previous_tables(lab.question, lab.run)])
