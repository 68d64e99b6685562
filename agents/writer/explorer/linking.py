"""Schema linking: plan, prune, profile, synthesize."""

from contextlib import suppress
from dataclasses import dataclass, field

from agents.finder import CANDIDATES
from agents.llm.budget import OverBudget
from agents.writer.explorer.planning import Plan, master_plan
from agents.writer.explorer.probe_log import Lab
from agents.writer.explorer.profiling import profile_tables
from agents.writer.explorer.pruning import Kept, prune, unpruned
from agents.writer.explorer.synthesis import synthesize
from agents.writer.table_selection import earlier_tables
from kg.search.tables import candidates

SHARE_OF_BUDGET = 0.5


@dataclass
class Linked:
    plan: Plan = field(default_factory=Plan)
    sketches: list[str] = field(default_factory=list)
    """The plans before they were merged."""
    wide: Kept = field(default_factory=dict)
    """What pruning left."""
    narrow: Kept = field(default_factory=dict)
    """What the synthesis chose."""
    profiles: str = ""
    joins: str = ""


def link(lab: Lab) -> Linked:
    """Where its share of the budget runs out, the later stages are left out, so that SQL still gets written."""
    linked = Linked()
    linked.wide = linked.narrow = _retrieved(lab, "")
    with lab.run.share(SHARE_OF_BUDGET), suppress(OverBudget):
        linked.plan, linked.sketches = master_plan(lab)
        linked.wide = linked.narrow = prune(lab, linked.plan, linked.wide | _retrieved(lab, linked.plan.keywords))
        profiles = profile_tables(lab, linked.plan, linked.wide)
        linked.profiles = "\n\n".join(map(str, profiles))
        linked.narrow, linked.joins = synthesize(lab, linked.plan, linked.wide, profiles)
    return linked


def _retrieved(lab: Lab, keywords: str) -> Kept:
    hits = candidates(f"{lab.question.subject} {keywords}", lab.view, CANDIDATES)
    return unpruned(lab, [*(hit.table for hit in hits), *earlier_tables(lab.question, lab.run)])
