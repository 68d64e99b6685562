"""The entry point for every interface: identifies the asker, applies their access and answers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agents.core.answer import Answer, Status
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import BudgetedLLM, ProgressListener
from agents.pipeline.visibility import answer_for_audience
from agents.subtasks.describer import describe_tables
from bot.app import factories
from bot.app.access import AccessControl, AccessScope, NotAllowed, Principal, require_policies_once_used
from bot.app.person import Person
from bot.app.policy_warnings import PolicyWarning, list_policy_warnings
from bot.app.quotas import Quotas
from bot.app.settings import ChannelSettings, Interface, Settings
from bot.store.answers import AnswerStore
from bot.store.audit import AuditLog
from data import sample
from data.answer_bill import AnswerBill
from data.engines import identify_warehouse
from data.engines.running_calls import RunningCalls
from data.errors import AskwellError, SetupError
from data.policy import Policy
from data.warehouse import QueryContext, Warehouse
from kg.knowledge_base import KnowledgeBase
from kg.schema.issues import Issue
from kg.schema.records import SearchProfile
from kg.store.team_db import TeamStore
from kg.text.hashing import digest
from kg.text.periods import Calendar
from kg.view import View

if TYPE_CHECKING:
    from kg.build.pipeline import BuildReport


SAMPLE_NOTE = Issue("note", "sample_warehouse", "This is the sample warehouse. Set ASKWELL_WAREHOUSE to use your own.")


class Service:
    """Connects the warehouse, the knowledge base, the LLM and the access policies."""

    def __init__(
        self, settings: Settings, progress: Callable[[str], None] = lambda _: None, bare: bool = False
    ) -> None:
        """With `bare`, graphs are built without query history, real or synthetic, and without the sample's files."""
        self.settings = settings
        self.is_sample = settings.warehouse is None
        self.llm = factories.make_llm(settings)
        default_url = settings.warehouse.get_secret_value() if settings.warehouse else None
        self.folder = factories.locate_home(settings)
        self._progress = progress
        self._builds = RunningCalls()

        self._policy_name_by_url = _map_urls_to_policy_names(settings)
        self._warehouses = self._make_warehouses(default_url or sample.make_url(self.folder))
        self.dialect = self._warehouses[None].dialect

        self.team_db = TeamStore(factories.locate_team_db(settings))
        require_policies_once_used(self.folder, bool(settings.policies))
        self.access = AccessControl(settings.policies, lambda url: self._warehouses[url].default_schema)
        self.audit = AuditLog(self.team_db.with_relaxed_sync)
        self._quotas = Quotas(settings, self.audit)

        options = factories.make_build_options(settings, self.calendar, self._report_build_step, bare)
        warehouse_id = factories.identify_default_warehouse(settings)
        hiding_patterns = [pattern for policy in settings.policies.values() for pattern in policy.hidden_columns]
        self.graph_paths: dict[str | None, Path] = {None: self.folder / "graph.db"}
        self.knowledge_base = KnowledgeBase(
            self.graph_paths[None], self.team_db, warehouse_id, self.connect, options, hiding_patterns
        )
        self.knowledge_bases: dict[str | None, KnowledgeBase] = {None: self.knowledge_base}
        """By a policy's own URL, or None for the default warehouse. Each graph is built through its URL alone."""
        for url, policy_name in self._policy_name_by_url.items():
            self.graph_paths[url] = self.folder / f"graph-{digest(policy_name)}.db"
            self.knowledge_bases[url] = KnowledgeBase(
                self.graph_paths[url],
                self.team_db,
                identify_warehouse(url),
                partial(self.connect, url),
                options,
                hiding_patterns,
            )

    def close(self) -> None:
        """Stop the running queries and builds, then close the warehouses and team.db. Closing twice is harmless."""
        with ExitStack() as steps:  # They run from the last to the first, and all of them even if one fails.
            steps.callback(self.team_db.close)
            steps.callback(self._builds.stop)
            for warehouse in self._warehouses.values():
                steps.callback(warehouse.close)

    def identify_local_user(
        self, interface: Interface = "terminal", user: str = "", login: str | None = None, channel: str = ""
    ) -> Principal:
        """Return the principal for someone on this machine.

        `login` and `channel` affect search and definitions, but grant no access.
        """
        scope = self.access.resolve_interface(interface)
        if login is None:
            login = user
        person = Person(user, user, login, is_steward=True)
        search_profile = self.build_search_profile(self.settings.logins.get(login, login), channel)
        return Principal(interface, person, scope, audience_scope=scope, search_profile=search_profile)

    def identify_slack_user(
        self, person: Person, channel: str, is_shared: bool | None, *, is_direct_message: bool
    ) -> Principal:
        """Return the principal for someone in Slack, or raise `NotAllowed`.

        `is_shared` says whether the channel is shared with outsiders. It is None if nobody else reads the reply.
        """
        scope = self.access.resolve_person(person)
        audience_scope = scope if is_shared is None else self.access.resolve_audience(scope, channel, is_shared)
        if is_direct_message:  # It belongs to no team, so it has no people or definitions of its own.
            search_profile = self.build_search_profile(person.login)
        else:
            search_profile = self.build_search_profile(person.login, channel)
        return Principal("slack", person, scope, audience_scope, channel, search_profile, is_direct_message)

    def build_search_profile(self, login: str, channel: str = "") -> SearchProfile:
        """Return what personalises search. A channel's people are those in the settings and those who asked there."""
        channel = channel.removeprefix("#")
        channel_settings = self.settings.channels.get(channel, ChannelSettings())
        people = list(channel_settings.people)
        if channel:
            people += AnswerStore(self.team_db).list_channel_logins(channel)
        return SearchProfile(login, channel, tuple(dict.fromkeys(people)), tuple(channel_settings.tables))

    def open_view(self, principal: Principal | None = None, scope: AccessScope | None = None) -> View:
        """Return the graph as limited by `scope`, which defaults to the principal's own.

        To run statements, use `open_run`, which records them in the audit log.
        """
        principal = principal or self.identify_local_user()
        scope = scope or principal.scope
        view = self.knowledge_bases[scope.url].open_view(scope.policy, principal.search_profile)
        return replace(view, shares_values=self.settings.share_values)

    def warm_up(self) -> None:
        """Build each graph that is missing, and load what the first question would wait for."""
        self._quotas.delete_old_entries()
        with self._builds.track():
            for knowledge_base in self.knowledge_bases.values():
                knowledge_base.open_view(Policy())
            if self.llm:
                self.llm.preload()

    def build(self, full: bool = False, describes: bool = True) -> "BuildReport":
        """Rebuild every graph. With `describes`, the LLM describes the tables that have no description."""
        self._quotas.delete_old_entries()
        with self._builds.track(), self._quotas.open_audit_entry("build") as entry:
            quota = self._quotas.make_token_quota(entry)
            make_llm = partial(BudgetedLLM, llm=self.llm, dialect=self.dialect, quota=quota)
            describer = partial(describe_tables, make_llm) if self.llm and describes else None
            report = self.knowledge_base.build(describer, full)
            for url, policy_name in self._policy_name_by_url.items():
                try:
                    summary = self.knowledge_bases[url].build(describer, full).summary
                    report.remarks.append(f"Built the graph for the policy “{policy_name}” ({summary}).")
                except AskwellError as error:
                    report.remarks.append(f"The graph for the policy “{policy_name}” was not rebuilt: {error}")
        report.remarks += [warning.describe() for warning in self.list_policy_warnings()]
        return report

    def list_policy_warnings(self) -> list[PolicyWarning]:
        return list_policy_warnings(self.settings.policies, self.access, self.knowledge_bases)

    @contextmanager
    def open_run(
        self, principal: Principal, text: str, listener: ProgressListener | None = None
    ) -> Iterator[RunContext]:
        """Yield the context for one request, which is rate-limited and recorded in the audit log."""
        listener = listener or ProgressListener()
        person = principal.person
        with self._quotas.open_audit_entry(
            principal.interface, person.id, person.name, principal.channel, text
        ) as entry:
            self._quotas.check_rate_limit(person.id, entry)
            query_context = QueryContext(
                record_statement=entry.record_statement, cancel_event=listener.stop, answer_bill=AnswerBill()
            )
            yield RunContext(
                llm=self.llm,
                dialect=self.dialect,
                view=replace(self.open_view(principal), query_context=query_context),
                calendar=self.calendar(),
                explorer_config=factories.make_explorer_config(self.settings),
                listener=listener,
                quota=self._quotas.make_token_quota(entry),
            )

    def answer(
        self, question: Question, principal: Principal | None = None, listener: ProgressListener | None = None
    ) -> Answer:
        """Answer a question. A refusal or an expected failure is returned as an answer too.

        Raises `NotAddressedToBot` for an overheard message that was meant for someone else.
        """
        principal = principal or self.identify_local_user()
        question = replace(question, is_from_operator=principal.interface == "terminal")
        try:
            with self.open_run(principal, question.text, listener) as run:
                answer = self._answer_in_run(question, principal, run)
        except AskwellError as error:
            status: Status = "declined" if isinstance(error, NotAllowed) else "failed"
            answer = Answer(status, str(error), question.intent or "other", question.text, interrupted=True)
        if self.is_sample:
            answer.general_issues.append(SAMPLE_NOTE)
        return answer

    def calendar(self) -> Calendar:
        """Return the team's calendar as of now."""
        return factories.make_calendar(self.settings)

    def connect(self, url: str | None = None) -> Warehouse:
        """Return the warehouse at a policy's own URL, or the default one. The sample is generated on first use."""
        if self.is_sample and url is None:
            sample.ensure_generated(self.folder, self.calendar().now.date())
        return self._warehouses[url]

    def _report_build_step(self, step: str) -> None:
        self._builds.exit_if_stopped()
        self._progress(step)

    def _answer_in_run(self, question: Question, principal: Principal, run: RunContext) -> Answer:
        audience_scope = principal.audience_scope
        if not audience_scope:
            return answer_for_audience(None, question, run)
        if audience_scope.url != principal.scope.url:  # A channel's own URL is used for everyone who asks there.
            view = self.open_view(principal, replace(principal.scope, url=audience_scope.url))
            run.view = replace(view, query_context=run.view.query_context)
        return answer_for_audience(replace(run.view, policy=audience_scope.policy), question, run)

    def _make_warehouses(self, default_url: str) -> dict[str | None, Warehouse]:
        """Return a warehouse for each policy's own URL, and the default one under None."""
        default = factories.make_warehouse(default_url, self.settings)
        warehouses: dict[str | None, Warehouse] = {None: default}
        for url, policy_name in self._policy_name_by_url.items():
            warehouses[url] = factories.make_warehouse(url, self.settings, lists_unreadable=False)
            if warehouses[url].dialect != default.dialect:
                raise SetupError(
                    f"The `warehouse` of the policy “{policy_name}” uses a different engine from ASKWELL_WAREHOUSE. "
                    "Use the same engine for both."
                )
        return warehouses


def _map_urls_to_policy_names(settings: Settings) -> dict[str, str]:
    """Map each URL that a policy has of its own to the name of the first policy that has it."""
    names: dict[str, str] = {}
    for name, policy in settings.policies.items():
        if policy.url:
            names.setdefault(policy.url, name)
    return names
