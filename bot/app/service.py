"""The one door for every way in: who is asking, what they may see, and their answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from agents.core.answer import Answer, Status
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import BudgetedLLM, ProgressListener
from agents.pipeline.visibility import answer_for_audience
from agents.subtasks.describer import describe_tables
from bot.app import factories
from bot.app.access import AccessControl, AccessScope, NotAllowed, Principal, require_policies_once_used
from bot.app.person import Person
from bot.app.quotas import Quotas
from bot.app.settings import ChannelSettings, Interface, Settings
from bot.store.answers import AnswerStore
from bot.store.audit import AuditLog
from data import sample
from data.engines import identify_warehouse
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
    def __init__(
        self, settings: Settings, progress: Callable[[str], None] = lambda _: None, bare: bool = False
    ) -> None:
        """A `bare` graph has no history, made up or real, and none of the sample's files."""
        self.settings, self.is_sample, self.llm = settings, settings.warehouse is None, factories.make_llm(settings)
        url = settings.warehouse.get_secret_value() if settings.warehouse else ""
        identity = identify_warehouse(url) if url else "sample"
        self.folder = (settings.home or user_data_path("askwell") / identity).expanduser()
        own_urls = {policy.url: name for name, policy in reversed(settings.policies.items()) if policy.url}
        self._warehouses = {"": factories.make_warehouse(url or sample.make_url(self.folder), settings)}
        self._warehouses |= {own: factories.make_warehouse(own, settings, lists_unreadable=False) for own in own_urls}
        self.dialect = self._warehouses[""].dialect
        if any(it.dialect != self.dialect for it in self._warehouses.values()):
            raise SetupError("A policy's `warehouse` is another engine than ASKWELL_WAREHOUSE. Give it the same one.")

        self.team_db = TeamStore(self.folder / "team.db")
        require_policies_once_used(self.folder, bool(settings.policies))
        self.access = AccessControl(settings.policies, lambda url: self._warehouses[url].default_schema)
        self.audit = AuditLog(self.team_db.with_relaxed_sync)
        self._ledger = Quotas(settings, self.audit)
        options = factories.make_build_options(settings, self.calendar, progress, bare)
        self.knowledge_base = KnowledgeBase(
            self.folder / "graph.db", self.team_db, identity, partial(self.connect, ""), options
        )
        self.knowledge_bases = {"": self.knowledge_base} | {
            own: KnowledgeBase(
                self.folder / f"graph-{digest(name)}.db",
                self.team_db,
                identify_warehouse(own),
                partial(self.connect, own),
                options,
            )
            for own, name in own_urls.items()
        }
        """By a policy's own URL. Each has a graph that was built through that URL alone."""

    def identify_local_user(
        self, way: Interface = "terminal", user: str = "", login: str | None = None, channel: str = ""
    ) -> Principal:
        """Someone at this machine. `login` and `channel` shape search and definitions, and open nothing."""
        clearance, login = self.access.resolve_interface(way), user if login is None else login
        return Principal(
            way,
            Person(user, user, login, is_steward=True),
            clearance,
            clearance,
            search_profile=self.build_search_profile(self.settings.logins.get(login, login), channel),
        )

    def identify_slack_user(
        self, person: Person, channel: str, is_shared: bool | None, *, is_direct_message: bool
    ) -> Principal:
        """`is_shared` is None where nobody else reads the reply. Raises `NotAllowed`."""
        own = self.access.resolve_person(person)
        audience = own if is_shared is None else self.access.resolve_audience(own, channel, is_shared)
        asker = self.build_search_profile(
            person.login, "" if is_direct_message else channel
        )  # A DM is no team's channel.
        return Principal("slack", person, own, audience, channel, asker, is_direct_message)

    def build_search_profile(self, login: str, channel: str = "") -> SearchProfile:
        """A channel's people are those named in settings, and those who have asked there."""
        channel = channel.removeprefix("#")
        named = self.settings.channels.get(channel, ChannelSettings())
        people = [*named.people, *(AnswerStore(self.team_db).list_channel_logins(channel) if channel else [])]
        return SearchProfile(login, channel, tuple(dict.fromkeys(people)), tuple(named.tables))

    def open_view(self, visitor: Principal | None = None, clearance: AccessScope | None = None) -> View:
        """By default, all that the visitor may see. To run statements, go through `working`, which logs them."""
        visitor = visitor or self.identify_local_user()
        clearance = clearance or visitor.scope
        view = self.knowledge_bases[clearance.url].open_view(clearance.policy, visitor.search_profile)
        return replace(view, shares_values=self.settings.share_values)

    def warm_up(self) -> None:
        """Build each graph that is missing, and load what the first question would wait for."""
        self._ledger.delete_old_entries()
        for home in self.knowledge_bases.values():
            home.open_view(Policy())
        if self.llm:
            self.llm.preload()

    def build(self, full: bool = False, describes: bool = True) -> "BuildReport":
        """Rebuild every graph. With `describes`, the model describes the tables that have no description."""
        self._ledger.delete_old_entries()
        with self._ledger.open_audit_entry("build") as entry:
            new_caller = partial(
                BudgetedLLM, llm=self.llm, dialect=self.dialect, quota=self._ledger.make_token_quota(entry)
            )
            describer = partial(describe_tables, new_caller) if self.llm and describes else None
            report = self.knowledge_base.build(describer, full)
            for url, home in list(self.knowledge_bases.items())[1:]:
                name = next(name for name, policy in self.settings.policies.items() if policy.url == url)
                try:
                    report.remarks.append(f"Through the policy “{name}”: {home.build(describer, full).summary}.")
                except AskwellError as error:
                    report.remarks.append(f"The graph of the policy “{name}” was not rebuilt: {error}")
        return report

    @contextmanager
    def open_run(self, visitor: Principal, text: str, watcher: ProgressListener | None = None) -> Iterator[RunContext]:
        """One request's run, within the person's allowance and in the audit log."""
        watcher = watcher or ProgressListener()
        with self._ledger.open_audit_entry(
            visitor.interface, visitor.person.id, visitor.person.name, visitor.channel, text
        ) as entry:
            self._ledger.check_rate_limit(visitor.person.id, entry)
            yield RunContext(
                llm=self.llm,
                dialect=self.dialect,
                view=replace(
                    self.open_view(visitor),
                    query_context=QueryContext(record_statement=entry.record_statement, cancel_event=watcher.stop),
                ),
                calendar=self.calendar(),
                explorer_config=factories.make_explorer_config(self.settings),
                listener=watcher,
                quota=self._ledger.make_token_quota(entry),
            )

    def answer(
        self, question: Question, visitor: Principal | None = None, watcher: ProgressListener | None = None
    ) -> Answer:
        """Raises `NotForMe` for an overheard message that was meant for someone else."""
        visitor = visitor or self.identify_local_user()
        try:
            with self.open_run(visitor, question.text, watcher) as run:
                shared = visitor.audience_scope
                if shared and shared.url != visitor.scope.url:  # The channel's own URL answers for all who ask there.
                    run.view = replace(
                        self.open_view(visitor, replace(visitor.scope, url=shared.url)),
                        query_context=run.view.query_context,
                    )
                answer = answer_for_audience(replace(run.view, policy=shared.policy) if shared else None, question, run)
        except AskwellError as error:
            status: Status = "declined" if isinstance(error, NotAllowed) else "failed"
            answer = Answer(status, str(error), question.intent or "other", question.text, interrupted=True)
        if self.is_sample:
            answer.general_issues.append(SAMPLE_NOTE)
        return answer

    def calendar(self) -> Calendar:
        return factories.make_calendar(self.settings)

    def connect(self, url: str = "") -> Warehouse:
        if self.is_sample and not url:
            sample.ensure_generated(self.folder, self.calendar().now.date())
        return self._warehouses[url]
