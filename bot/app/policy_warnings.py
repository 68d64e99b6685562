"""Tells stewards about the policies whose hidden columns were renamed or dropped."""

from collections.abc import Mapping
from typing import NamedTuple

from bot.app.access import AccessControl
from bot.app.settings import PolicySettings
from kg.knowledge_base import KnowledgeBase
from kg.store.hidden_history import LostColumns
from kg.view import View

_ADVICE = "In its hidden_columns, add the new name. If the column was dropped, remove or rewrite the old pattern."
_SUSPECT_ADVICE = (
    "Add them to its hidden_columns or, if they are harmless, rewrite the pattern, as docs/access.md shows."
)


class PolicyWarning(NamedTuple):
    """A policy that must be updated, because a table has lost a column that it hid."""

    policy: str
    loss: LostColumns
    withheld: list[str]

    def describe(self) -> str:
        loss = self.loss
        if self.withheld and not loss.lost:
            return (
                f"A column that the pattern “{loss.pattern}” of the policy “{self.policy}” hid may have a new name or "
                f"table. Until the policy is updated, these columns of {loss.table} are withheld: "
                f"{', '.join(self.withheld)}. {_SUSPECT_ADVICE}"
            )
        lost = ", ".join(sorted(loss.lost)) or "all that it hid"
        consequence = (
            f"the table's new columns are withheld: {', '.join(self.withheld)}"
            if self.withheld
            else "any column that the table gains is withheld"
        )
        return (
            f"The pattern “{loss.pattern}” of the policy “{self.policy}” no longer matches {lost} in {loss.table}. "
            f"Until the policy is updated, {consequence}. {_ADVICE}"
        )

    def describe_for(self, view: View) -> str:
        """Describe the problem without the names that a view hides."""
        loss = self.loss
        if view.can_read_columns([loss.table], [*loss.lost, *self.withheld]):
            return self.describe()
        place = f" of {loss.table}" if view.can_read_tables(loss.table) else ""
        return (
            f"A column{place} that the policy “{self.policy}” hides was renamed or dropped, so its table's new columns "
            "are withheld until the policy is updated. `askwell doctor` has the details."
        )


def list_policy_warnings(
    policies: Mapping[str, PolicySettings], access: AccessControl, knowledge_bases: Mapping[str | None, KnowledgeBase]
) -> list[PolicyWarning]:
    """List the lost columns that need attention, as of each graph's last build. This builds no graph."""
    warnings = []
    for name, policy in policies.items():
        for loss in knowledge_bases[policy.url].list_lost_columns():
            grant = access.build_grant(policy)
            withheld = loss.list_withheld(grant)
            if withheld or (loss.is_unmatched and loss.applies_to(grant)):
                warnings.append(PolicyWarning(name, loss, withheld))
    return warnings
