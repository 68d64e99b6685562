"""From the policies in settings to what one person, in one place, may see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bot.app.person import Person
from bot.app.settings import Interface, PolicySettings
from data.errors import AskwellError, SetupError
from data.policy import Grant, Policy
from kg.schema.records import ANONYMOUS_PROFILE, SearchProfile

EVERYONE = "*"


class NotAllowed(AskwellError):
    """The asker gets nothing."""


class IdentityUnavailable(NotAllowed):
    """For now it cannot be told what they may get."""


@dataclass(frozen=True)
class AccessScope:
    policy: Policy = field(default_factory=Policy)
    url: str = field(default="", repr=False)
    """A warehouse URL in place of the usual one."""


@dataclass(frozen=True)
class Principal:
    interface: str
    person: Person
    scope: AccessScope
    audience_scope: AccessScope | None
    """What both they and all who read along may see, or None if that is nothing."""
    channel: str = ""
    search_profile: SearchProfile = ANONYMOUS_PROFILE
    is_direct_message: bool = False


class AccessControl:
    def __init__(self, policies: Mapping[str, PolicySettings], default_schema: Callable[[str], str]) -> None:
        """`default_schema` is that of a policy's URL, or with "" of the usual one."""
        self._policies, self._default_schema = list(policies.values()), default_schema

    def resolve_interface(self, way: Interface) -> AccessScope:
        if found := self._merged(lambda it: way in it.ways, None):
            return found
        raise SetupError(f'No policy names this way in. Add ways = ["{way}"] to one in askwell.toml.')

    def resolve_person(self, person: Person) -> AccessScope:
        def names(it: PolicySettings) -> bool:
            return person.id in it.users or not person.groups.isdisjoint(it.groups)

        if found := self._merged(names, lambda it: EVERYONE in it.users, is_ours=person.is_member):
            return found
        if person.is_member:
            raise NotAllowed("No access policy names you, so I cannot answer. Ask whoever runs askwell to add you.")
        raise NotAllowed("I only answer full members of this workspace. Ask one of them to get this for you.")

    def resolve_audience(self, own: AccessScope, channel: str, is_shared: bool) -> AccessScope | None:
        """Row security cannot be intersected, so a person's own URL answers only in channels that have it too."""
        place = self._merged(lambda it: channel in it.channels, lambda it: EVERYONE in it.channels, not is_shared)
        if not place or own.url not in ("", place.url):
            return None
        return AccessScope(own.policy & place.policy, place.url)

    def _merged(
        self,
        names: Callable[[PolicySettings], bool],
        otherwise: Callable[[PolicySettings], bool] | None,
        is_ours: bool = True,
    ) -> AccessScope | None:
        """The policies that name someone add up, as far as they share the first one's URL."""
        found = list(filter(names, self._policies))
        if not found and is_ours and otherwise:
            found = list(filter(otherwise, self._policies))
        if not found:
            return AccessScope() if is_ours and not self._policies else None
        return AccessScope(
            Policy.from_grants(*(self.build_grant(it) for it in found if it.url == found[0].url)), found[0].url
        )

    def build_grant(self, policy: PolicySettings) -> Grant:
        named = [f"{schema}.*" for schema in policy.schemas or []]
        named += [
            it if "." in it or it == "*" else f"{self._default_schema(policy.url)}.{it}" for it in policy.tables or []
        ]
        is_whole = policy.schemas is None and policy.tables is None
        return Grant(("*",) if is_whole else tuple(named), tuple(policy.hidden_columns))


def require_policies_once_used(folder: Path, has_policies: bool) -> None:
    """Settings are found by the current folder, so starting in another must not quietly lift every restriction."""
    mark = folder / "policies-in-force"
    if has_policies and not mark.exists():
        mark.touch()
    elif not has_policies and mark.exists():
        raise SetupError(
            "This ASKWELL_HOME has been used with access policies, and none is set now. Point ASKWELL_CONFIG at "
            f"their askwell.toml or, to do without policies, delete {mark}."
        )
