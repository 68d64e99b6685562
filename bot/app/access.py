"""Works out from the access policies what a person may see, and what may be shown in a channel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bot.app.person import Person
from bot.app.settings import EVERYONE, Interface, PolicySettings
from data.errors import AskwellError, SetupError
from data.policy import Grant, Policy
from kg.schema.records import ANONYMOUS_PROFILE, SearchProfile


class NotAllowed(AskwellError):
    """The request is refused because of who is asking."""


class IdentityUnavailable(NotAllowed):
    """The asker could not be looked up just now, so their access is unknown."""


@dataclass(frozen=True)
class AccessScope:
    """The data that may be read, and the connection to read it through."""

    policy: Policy = field(default_factory=Policy)
    url: str | None = field(default=None, repr=False)
    """A policy's own warehouse URL, or None for the default warehouse."""


@dataclass(frozen=True)
class Principal:
    """Who is asking, where, and with what access."""

    interface: str
    person: Person
    scope: AccessScope
    audience_scope: AccessScope | None
    """What both the person and everyone who reads the reply may see, or None if that is nothing."""
    channel: str = ""
    search_profile: SearchProfile = ANONYMOUS_PROFILE
    is_direct_message: bool = False


class AccessControl:
    """Resolves an interface, a person or a channel to an access scope."""

    def __init__(self, policies: Mapping[str, PolicySettings], get_default_schema: Callable[[str | None], str]) -> None:
        """`get_default_schema` is given a policy's URL."""
        self._policies = list(policies.values())
        self._get_default_schema = get_default_schema

    def resolve_interface(self, interface: Interface) -> AccessScope:
        """Return the scope of a local interface, or raise `SetupError` if it has none."""
        if not self._policies:
            return AccessScope()
        matching = [policy for policy in self._policies if interface in policy.interfaces]
        if not matching:
            raise SetupError(
                f"No policy allows access from the {interface} interface. "
                f'Add ways = ["{interface}"] to a policy in askwell.toml.'
            )
        return self._merge(matching)

    def resolve_person(self, person: Person) -> AccessScope:
        """Return a person's scope, or raise `NotAllowed`. A guest needs a policy that lists them or their group."""
        matching = [
            policy
            for policy in self._policies
            if person.id in policy.users or not person.groups.isdisjoint(policy.groups)
        ]
        if matching:
            return self._merge(matching)
        if not person.is_member:
            raise NotAllowed("I answer only full members of this workspace. Ask one of them to get this for you.")
        if not self._policies:
            return AccessScope()
        defaults = [policy for policy in self._policies if EVERYONE in policy.users]
        if not defaults:
            raise NotAllowed("No access policy includes you, so I cannot answer. Ask whoever runs askwell to add you.")
        return self._merge(defaults)

    def resolve_audience(self, asker_scope: AccessScope, channel: str, is_shared: bool) -> AccessScope | None:
        """Return what both the asker and the channel may see, or None if that is nothing."""
        channel_scope = self._resolve_channel(channel, is_shared)
        if not channel_scope:
            return None
        # The row security of two logins cannot be intersected, so the channel must use the asker's own URL too.
        if asker_scope.url and asker_scope.url != channel_scope.url:
            return None
        return AccessScope(asker_scope.policy & channel_scope.policy, channel_scope.url)

    def build_grant(self, policy: PolicySettings) -> Grant:
        """Turn a policy's schemas and tables into patterns over `schema.table`. With neither, it grants all tables."""
        hidden = tuple(policy.hidden_columns)
        if policy.schemas is None and policy.tables is None:
            return Grant(("*",), hidden)
        patterns = [f"{schema}.*" for schema in policy.schemas or []]
        for table in policy.tables or []:
            needs_schema = "." not in table and table != "*"
            patterns.append(f"{self._get_default_schema(policy.url)}.{table}" if needs_schema else table)
        return Grant(tuple(patterns), hidden)

    def _resolve_channel(self, channel: str, is_shared: bool) -> AccessScope | None:
        """Return a channel's scope. A channel shared with outsiders has one only if a policy lists it."""
        matching = [policy for policy in self._policies if channel in policy.channels]
        if matching:
            return self._merge(matching)
        if is_shared:
            return None
        if not self._policies:
            return AccessScope()
        defaults = [policy for policy in self._policies if EVERYONE in policy.channels]
        return self._merge(defaults) if defaults else None

    def _merge(self, policies: list[PolicySettings]) -> AccessScope:
        """Combine the grants of the policies that have the same URL as the first."""
        url = policies[0].url
        grants = [self.build_grant(policy) for policy in policies if policy.url == url]
        return AccessScope(Policy.from_grants(*grants), url)


def require_policies_once_used(folder: Path, has_policies: bool) -> None:
    """Refuse to run without policies in a home that has had them.

    askwell.toml is found in the current folder, so starting in another folder would otherwise lift every restriction.
    """
    marker = folder / "policies-in-force"
    if has_policies and not marker.exists():
        marker.touch()
    elif not has_policies and marker.exists():
        raise SetupError(
            "This ASKWELL_HOME has been used with access policies, but none are set now. Point ASKWELL_CONFIG at "
            f"the askwell.toml that has them or, to run without policies, delete {marker}."
        )
