"""Checks of a set-up, each with how to mend what it finds."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

from bot.app.service import SAMPLE_NOTE, Service
from bot.slack.auth import require_scopes, sign_in, verify_app_token
from data.catalog import Table
from data.errors import AskwellError
from data.policy import Grant

Level = Literal["ok", "warning", "error"]
Verdict = tuple[Level, str]

OLD_GRAPH = timedelta(hours=48)
LITTLE_ROOM = 500e6


@dataclass(frozen=True)
class CheckResult:
    check: str
    level: Level
    message: str


def run_checks(service: Service) -> Iterator[CheckResult]:
    """One check's failure does not keep the others from running."""
    checks: dict[str, Callable[[Service], Iterator[Verdict]]] = {"slack": _slack, "model": _models}
    for name, url in {"": "", **{name: it.url for name, it in service.settings.policies.items() if it.url}}.items():
        of_policy = name and f" of the policy {name}"
        checks |= {f"warehouse{of_policy}": partial(_warehouse, url), f"graph{of_policy}": partial(_graph, url)}
    for name, check in (checks | {"policies": _policies, "disk": _disk}).items():
        try:
            yield from (CheckResult(name, *verdict) for verdict in check(service))
        except AskwellError as error:
            yield CheckResult(name, "error", str(error))


def _slack(service: Service) -> Iterator[Verdict]:
    settings = service.settings
    if not settings.slack_bot_token and not settings.slack_app_token:
        yield "warning", "No tokens are set. For `askwell slack`, set SLACK_BOT_TOKEN and SLACK_APP_TOKEN."
        return
    client, identity = sign_in(settings)
    yield "ok", f"The bot token signs in to {identity.get('team')} as @{identity.get('user')}."
    verify_app_token(settings, client)
    yield "ok", "The app token opens a connection."
    require_scopes(identity)
    yield "ok", "No scope is reported missing."


def _models(service: Service) -> Iterator[Verdict]:
    if not (model := service.llm):
        yield "warning", "No key is set, so no new SQL is written. Set ANTHROPIC_API_KEY."
        return
    for name, role in {name: role for role, name in model.model_by_role.items()}.items():
        try:
            model.send(role, {}, messages=[{"role": "user", "content": "Reply with the word ok."}])
            yield "ok", f"{name} answers."
        except AskwellError as error:
            yield "error", f"{name}: {error}"


def _warehouse(url: str, service: Service) -> Iterator[Verdict]:
    warehouse = service.connect(url)
    if service.is_sample and not url:
        yield "warning", SAMPLE_NOTE.message
    if count := len(warehouse.list_tables()):
        yield "ok", f"It lists {count:,} tables and views."
    else:
        yield "error", "It lists no tables. Check the login's grants, ASKWELL_SCHEMAS and ASKWELL_EXCLUDE_SCHEMAS."
    if rights := warehouse.list_write_rights():
        yield "warning", f"This login may {'; '.join(rights)}. askwell never does, but give it one that can only read."
    else:
        yield "ok", "No right to write was found."


def _graph(url: str, service: Service) -> Iterator[Verdict]:
    if not (built := service.knowledge_bases[url].last_build_time()):
        yield "warning", "There is none yet, so the first question would wait. Run `askwell build`."
    elif (age := datetime.now(UTC) - built) > OLD_GRAPH:
        yield (
            "warning",
            f"It is {age.days} days old. Run `askwell build`, and see the log for why the nightly one did not.",
        )
    else:
        yield "ok", f"It was built {age / timedelta(hours=1):.0f} h ago."


def _policies(service: Service) -> Iterator[Verdict]:
    """A mistyped hidden column hides nothing, and nothing else would show it."""
    policies, catalogs = service.settings.policies, dict[str, list[Table]]()
    if not policies:
        yield "ok", "None is set, so every full member can read the whole warehouse."
    elif not any(policy.channels for policy in policies.values()):
        yield "warning", 'None names a channel, so every answer goes to a DM. Add channels = ["*"] to one.'
    for name, policy in policies.items():
        if policy.url not in catalogs:
            catalogs[policy.url] = service.connect(policy.url).list_tables()
        tables, grant = (
            {f"{it.schema}.{it.name}": it for it in catalogs[policy.url]},
            service.access.build_grant(policy),
        )
        columns = [(label, column.name) for label, table in tables.items() for column in table.columns]
        idle = [it for it in grant.tables if not any(map(Grant((it,)).shows, tables))]
        idle += [it for it in grant.hidden if all(Grant(hidden=(it,)).shows(*column) for column in columns)]
        if idle:
            yield "error", f"In {name}, nothing matches {', '.join(idle)}. Check the spelling."
        else:
            yield "ok", f"{name} opens {sum(map(grant.shows, tables)):,} of {len(tables):,} tables."


def _disk(service: Service) -> Iterator[Verdict]:
    free = shutil.disk_usage(service.folder).free
    advice = " Make room, or move ASKWELL_HOME." if free < LITTLE_ROOM else ""
    yield "warning" if advice else "ok", f"{service.folder} has {free / 1e9:,.1f} GB free.{advice}"
