"""The one door for every way in: who is asking, what they may see, and their answer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from agents.core.answer import Answer, Question, Status
from agents.core.run_context import Run
from agents.llm.budget import Caller, Watcher
from agents.pipeline.visibility import answer_before
from agents.subtasks.describer import describe
from bot.app import factories
from bot.app.access import Access, Clearance, NotAllowed, Visitor, require_policies_once_used
from bot.app.person import Person
from bot.app.quotas import Ledger
from bot.app.settings import Channel, Settings, Way
from bot.store.answers import Turns
from bot.store.audit import Audit
from data import sample
from data.engines import identity_of
from data.errors import AskwellError, SetupError
from data.policy import Policy
from data.warehouse import Visit, Warehouse
from kg.knowledge_base import Home
from kg.schema.issues import Issue
from kg.schema.records import Asker
from kg.store.team_db import TeamStore
from kg.text.hashing import digest
from kg.text.periods import Calendar
from kg.view import View

if TYPE_CHECKING:
    from kg.build.pipeline import Report


SAMPLE_NOTE = Issue("note", "sample_warehouse", "This is the sample warehouse. Set ASKWELL_WAREHOUSE to use your own.")


class Service:
    def __init__(
        self, settings: Settings, progress: Callable[[str], None] = lambda _: None, bare: bool = False
    ) -> None:
        """A `bare` graph has no history, made up or real, and none of the sample's files."""
        self.settings, self.is_sample, self.model = settings, settings.warehouse is None, factories.model_of(settings)
        url = settings.warehouse.get_secret_value() if settings.warehouse else ""
        identity = identity_of(url) if url else "sample"
        self.folder = (settings.home or user_data_path("askwell") / identity).expanduser()
        own_urls = {policy.url: name for name, policy in reversed(settings.policies.items()) if policy.url}
        self._warehouses = {"": factories.warehouse_at(url or sample.make_url(self.folder), settings)}
        self._warehouses |= {own: factories.warehouse_at(own, settings, lists_unreadable=False) for own in own_urls}
        self.dialect = self._warehouses[""].dialect
        if any(it.dialect != self.dialect for it in self._warehouses.values()):
            raise SetupError("A policy's `warehouse` is another engine than ASKWELL_WAREHOUSE. Give it the same one.")

        self.team = TeamStore(self.folder / "team.db")
        require_policies_once_used(self.folder, bool(settings.policies))
        self.access = Access(settings.policies, lambda url: self._warehouses[url].default_schema)
        self.audit = Audit(self.team.unhurried)
        self._ledger = Ledger(settings, self.audit)
        options = factories.build_options(settings, self.calendar, progress, bare)
        self.home = Home(self.folder / "graph.db", self.team, identity, partial(self.connect, ""), options)
        self.homes = {"": self.home} | {
            own: Home(
                self.folder / f"graph-{digest(name)}.db",
                self.team,
                identity_of(own),
                partial(self.connect, own),
                options,
            )
            for own, name in own_urls.items()
        }
        """By a policy's own URL. Each has a graph that was built through that URL alone."""

    def operator(self, way: Way = "terminal", user: str = "", login: str | None = None, channel: str = "") -> Visitor:
        """Someone at this machine. `login` and `channel` shape search and definitions, and open nothing."""
        clearance, login = self.access.of_way(way), user if login is None else login
        return Visitor(
            way,
            Person(user, user, login, is_steward=True),
            clearance,
            clearance,
            asker=self.asker(self.settings.logins.get(login, login), channel),
        )

    def in_slack(self, person: Person, channel: str, is_shared: bool | None) -> Visitor:
        """`is_shared` is None where nobody else reads the reply. Raises `NotAllowed`."""
        own, is_direct = self.access.of_person(person), channel.startswith("D")
        audience = own if is_shared is None else self.access.in_channel(own, channel, is_shared)
        asker = self.asker(person.login, "" if is_direct else channel)  # A DM is no team's channel.
        return Visitor("slack", person, own, audience, channel, asker)

    def asker(self, login: str, channel: str = "") -> Asker:
        """A channel's people are those named in settings, and those who have asked there."""
        channel = channel.removeprefix("#")
        named = self.settings.channels.get(channel, Channel())
        people = [*named.people, *(Turns(self.team).logins_in(channel) if channel else [])]
        return Asker(login, channel, tuple(dict.fromkeys(people)), tuple(named.tables))

    def view(self, visitor: Visitor | None = None, clearance: Clearance | None = None) -> View:
        """By default, all that the visitor may see. To run statements, go through `working`, which logs them."""
        visitor = visitor or self.operator()
        clearance = clearance or visitor.own
        view = self.homes[clearance.url].view(clearance.policy, visitor.asker)
        return replace(view, shares_values=self.settings.share_values)

    def warm_up(self) -> None:
        """Build each graph that is missing, and load what the first question would wait for."""
        self._ledger.forget_old_entries()
        for home in self.homes.values():
            home.view(Policy())
        if self.model:
            self.model.load()

    def build(self, full: bool = False, describes: bool = True) -> "Report":
        """Rebuild every graph. With `describes`, the model describes the tables that have no description."""
        self._ledger.forget_old_entries()
        with self._ledger.entry("build") as entry:
            new_caller = partial(Caller, model=self.model, dialect=self.dialect, meter=self._ledger.meter(entry))
            describer = partial(describe, new_caller) if self.model and describes else None
            report = self.home.build(describer, full)
            for url, home in list(self.homes.items())[1:]:
                name = next(name for name, policy in self.settings.policies.items() if policy.url == url)
                try:
                    report.remarks.append(f"Through the policy “{name}”: {home.build(describer, full).summary}.")
                except AskwellError as error:
                    report.remarks.append(f"The graph of the policy “{name}” was not rebuilt: {error}")
        return report

    @contextmanager
    def working(self, visitor: Visitor, text: str, watcher: Watcher | None = None) -> Iterator[Run]:
        """One request's run, within the person's allowance and in the audit log."""
        watcher = watcher or Watcher()
        with self._ledger.entry(visitor.way, visitor.person.id, visitor.person.name, visitor.channel, text) as entry:
            self._ledger.require_turn(visitor.person.id, entry)
            yield Run(
                model=self.model,
                dialect=self.dialect,
                view=replace(self.view(visitor), visit=Visit(record=entry.ran, stop=watcher.stop)),
                calendar=self.calendar(),
                depth=factories.depth_of(self.settings),
                watcher=watcher,
                meter=self._ledger.meter(entry),
            )

    def answer(self, question: Question, visitor: Visitor | None = None, watcher: Watcher | None = None) -> Answer:
        """Raises `NotForMe` for an overheard message that was meant for someone else."""
        visitor = visitor or self.operator()
        try:
            with self.working(visitor, question.text, watcher) as run:
                shared = visitor.audience
                if shared and shared.url != visitor.own.url:  # The channel's own URL answers for all who ask there.
                    run.view = replace(self.view(visitor, replace(visitor.own, url=shared.url)), visit=run.view.visit)
                answer = answer_before(replace(run.view, policy=shared.policy) if shared else None, question, run)
        except AskwellError as error:
            status: Status = "declined" if isinstance(error, NotAllowed) else "failed"
            answer = Answer(status, str(error), question.intent or "other", question.text, interrupted=True)
        if self.is_sample:
            answer.issues.append(SAMPLE_NOTE)
        return answer

    def calendar(self) -> Calendar:
        return factories.calendar_of(self.settings)

    def connect(self, url: str = "") -> Warehouse:
        if self.is_sample and not url:
            sample.ensure(self.folder, self.calendar().now.date())
        return self._warehouses[url]
