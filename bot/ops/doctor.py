"""Checks an installation, and says how to fix each problem that it finds."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from agents.llm.trial import send_trial_request
from bot.app.factories import BYTES_PER_GB
from bot.app.service import SAMPLE_NOTE, Service
from bot.ops.slack_checks import Finding, Level, check_slack
from data.catalog import Table
from data.errors import AskwellError
from data.policy import Grant
from kg.store.damage import REBUILD_ADVICE, RESTORE_ADVICE, StoreDamaged, require_intact

MAX_GRAPH_AGE = timedelta(hours=48)
MIN_FREE_GB = 0.5


@dataclass(frozen=True)
class CheckResult:
    """One line of the report. The field names are part of the public JSON."""

    check: str
    level: Level
    message: str


def run_checks(open_service: Callable[[], Service]) -> Iterator[CheckResult]:
    """Run every check, even if an earlier one fails. If team.db is too damaged to open, only that is reported."""
    try:
        service = open_service()
    except StoreDamaged as error:
        yield CheckResult("store", "error", str(error))
        return
    checks: dict[str, Callable[[Service], Iterator[Finding]]] = {
        "slack": check_slack,
        "model": _check_models,
        "warehouse": _check_warehouse,
        "sql": _check_sql,
        "store": _check_store,
        "graph": _check_graph,
    }
    for name, policy in service.settings.policies.items():
        if policy.url:
            checks[f"warehouse of the policy {name}"] = partial(_check_warehouse, url=policy.url)
            checks[f"sql of the policy {name}"] = partial(_check_sql, url=policy.url)
            checks[f"graph of the policy {name}"] = partial(_check_graph, url=policy.url)
    checks["policies"] = _check_policies
    checks["disk"] = _check_disk

    first_check_by_error: dict[str, str] = {}
    for name, check in checks.items():
        try:
            for level, message in check(service):
                yield CheckResult(name, level, message)
        except AskwellError as error:
            first = first_check_by_error.setdefault(str(error), name)
            yield CheckResult(name, "error", str(error) if first == name else f"Not checked: see “{first}” above.")


def _check_models(service: Service) -> Iterator[Finding]:
    llm = service.llm
    if not llm:
        yield "warning", "No API key is set, so askwell cannot write new SQL. Set ANTHROPIC_API_KEY."
        return
    role_by_model = {model: role for role, model in llm.model_by_role.items()}  # Each model is called only once.
    for model, role in role_by_model.items():
        try:
            if send_trial_request(llm, role):
                yield "ok", f"{model} responded to a request with tools and structured output."
            else:
                advice = "Check that the model, and any gateway in ANTHROPIC_BASE_URL, supports structured output."
                yield "warning", f"{model} responded, but not in the form that was asked for. {advice}"
        except AskwellError as error:
            yield "error", f"{model}: {error}"


def _check_warehouse(service: Service, url: str | None = None) -> Iterator[Finding]:
    warehouse = service.connect(url)
    if service.is_sample and url is None:
        yield "warning", SAMPLE_NOTE.message
    if tables := warehouse.list_tables():
        yield "ok", f"Found {len(tables):,} tables and views."
    else:
        yield "error", "Found no tables. Check the login's grants, ASKWELL_SCHEMAS and ASKWELL_EXCLUDE_SCHEMAS."
    if rights := warehouse.list_write_rights():
        yield "warning", f"This login may {'; '.join(rights)}. askwell never writes, but a read-only login is safer."
    else:
        yield "ok", "No write privileges were found."


def _check_sql(service: Service, url: str | None = None) -> Iterator[Finding]:
    outcomes = service.knowledge_bases[url].check_conformance()
    differences = outcomes.list_differences()
    for difference in differences:
        yield "error", f"{difference} Until then, metric queries that rest on it are refused."
    if outcomes.interruption:
        yield "warning", f"Not every check could be run, so run `askwell doctor` again. {outcomes.interruption}"
    elif not differences:
        count = len(outcomes.differences)
        yield "ok", f"All {count} checks of dates, time zones, arithmetic, order and quoting gave the expected values."


def _check_store(service: Service) -> Iterator[Finding]:
    require_intact(service.team_db.path, RESTORE_ADVICE)
    yield "ok", f"No damage was found in {service.team_db.path}."


def _check_graph(service: Service, url: str | None = None) -> Iterator[Finding]:
    if service.graph_paths[url].exists():
        require_intact(service.graph_paths[url], REBUILD_ADVICE)
    last_built = service.knowledge_bases[url].last_build_time()
    if not last_built:
        yield "warning", "The graph has not been built yet, so the first question will be slow. Run `askwell build`."
        return
    age = datetime.now(UTC) - last_built
    if age > MAX_GRAPH_AGE:
        advice = "Run `askwell build`, and check the log to see why the nightly build did not update it."
        yield "warning", f"The graph is {age.days} days old. {advice}"
    else:
        yield "ok", f"The graph was built {age / timedelta(hours=1):.0f} h ago."
    for gap in service.knowledge_bases[url].list_build_gaps():
        yield "warning", gap


def _check_policies(service: Service) -> Iterator[Finding]:
    """Check that every pattern matches something. A mistyped hidden column would otherwise stay visible unnoticed."""
    policies = service.settings.policies
    if not policies:
        yield "ok", "No policies are set, so every full member can read the whole warehouse."
        return
    if not any(policy.channels for policy in policies.values()):
        yield "warning", 'No policy lists a channel, so every answer goes to a DM. Add channels = ["*"] to a policy.'
    for warning in service.list_policy_warnings():
        yield "error", warning.describe()

    tables_by_url: dict[str | None, dict[str, Table]] = {}
    for name, policy in policies.items():
        if policy.url not in tables_by_url:
            catalog = service.connect(policy.url).list_tables()
            tables_by_url[policy.url] = {f"{table.schema}.{table.name}": table for table in catalog}
        tables = tables_by_url[policy.url]
        grant = service.access.build_grant(policy)
        if unmatched := _list_unmatched_patterns(grant, tables):
            yield "error", f"In the policy “{name}”, nothing matches {', '.join(unmatched)}. Check the spelling."
        else:
            allowed_count = sum(map(grant.shows, tables))
            yield "ok", f"The policy “{name}” allows {allowed_count:,} of {len(tables):,} tables."


def _list_unmatched_patterns(grant: Grant, tables: dict[str, Table]) -> list[str]:
    """List the table patterns that match no table, and the hidden-column patterns that match no column."""
    columns = [(table_name, column.name) for table_name, table in tables.items() for column in table.columns]
    unmatched = []
    for pattern in grant.tables:
        allowing = Grant(tables=(pattern,))
        if not any(allowing.shows(table_name) for table_name in tables):
            unmatched.append(pattern)
    for pattern in grant.hidden:
        hiding = Grant(hidden=(pattern,))
        if all(hiding.shows(table_name, column_name) for table_name, column_name in columns):
            unmatched.append(pattern)
    return unmatched


def _check_disk(service: Service) -> Iterator[Finding]:
    free_gb = shutil.disk_usage(service.folder).free / BYTES_PER_GB
    message = f"{service.folder} has {free_gb:,.1f} GB free."
    if free_gb < MIN_FREE_GB:
        yield "warning", f"{message} Free some space, or move ASKWELL_HOME."
    else:
        yield "ok", message
