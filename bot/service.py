"""Settings turned into the parts that answer. Every way in goes through here."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from platformdirs import user_data_path

from agents.answer import Answer, Question
from agents.describer import describe
from agents.model import STRONG_ROLES, Model, Role
from agents.run import Budget, Caller, Depth, Run, Watcher
from agents.turn import take_turn
from bot.settings import Channel, Settings
from data import sample
from data.engines import identity_of, open_engine
from data.errors import AskwellError
from data.policy import Policy
from data.results import Result
from data.warehouse import Warehouse
from kg.asker import NOBODY, Asker
from kg.embeddings import Embedder
from kg.home import Home
from kg.options import BuildOptions
from kg.semantic.periods import WEEKDAYS, Calendar
from kg.sql.issues import Issue
from kg.team.turns import Turns
from kg.view import View

if TYPE_CHECKING:
    from kg.build import Report

SAMPLE_NOTE = Issue("note", "sample_warehouse", "This is the sample warehouse. Set ASKWELL_WAREHOUSE to use your own.")


class Service:
    def __init__(
        self, settings: Settings, progress: Callable[[str], None] = lambda _: None, bare: bool = False
    ) -> None:
        """A `bare` graph has no made-up history, and none of the sample's files."""
        self.settings, self.is_sample = settings, settings.warehouse is None
        url = settings.warehouse.get_secret_value() if settings.warehouse else ""
        identity = identity_of(url) if url else "sample"
        folder = (settings.home or user_data_path("askwell") / identity).expanduser()
        engine = open_engine(url or f"duckdb:///{folder / sample.FILE_NAME}", settings.timezone)
        self._warehouse = Warehouse(engine, settings.query_timeout, settings.row_cap, settings.allowed_functions)
        self.dialect = engine.dialect
        files = [*(sample.sources() if self.is_sample and not bare else []), *map(Path.expanduser, settings.sources)]
        self._model = _model(settings)
        options = BuildOptions(
            source_files=files,
            scan_seconds=settings.scan_seconds,
            value_budget=settings.value_budget,
            describe_limit=settings.describe_limit,
            embed=Embedder(settings.embeddings) if settings.embeddings else None,
            calendar=self.calendar,
            progress=progress,
            invents_history=not bare,
        )
        self.home = Home(folder, identity, self._connect, options)

    def asker(self, login: str, channel: str = "") -> Asker:
        """A channel's people are those named in settings, and those who have asked there."""
        channel = channel.removeprefix("#")
        named = self.settings.channels.get(channel, Channel())
        people = [*named.people, *(Turns(self.home.team).logins_in(channel) if channel else [])]
        return Asker(login, channel, tuple(dict.fromkeys(people)), tuple(named.tables))

    def view(self, asker: Asker = NOBODY) -> View:
        return self.home.view(Policy(), asker)

    def fetch(self, sql: str, row_cap: int) -> Result:
        """Run a query without opening the graph."""
        return self._connect().run(sql, Policy(), row_cap)

    def build(self, full: bool = False) -> "Report":
        """A build that was asked for. Unlike one that a question waits on, it has the model describe tables."""
        new_caller = partial(Caller, model=self._model, dialect=self.dialect)
        return self.home.build(partial(describe, new_caller) if self._model else None, full)

    def run(self, asker: Asker = NOBODY, watcher: Watcher | None = None) -> Run:
        settings, view = self.settings, self.view(asker)
        budget = Budget(settings.deep_calls, settings.deep_tokens, settings.deep_queries, settings.deep_seconds)
        return Run(
            model=self._model,
            dialect=self.dialect,
            view=view,
            calendar=self.calendar(),
            depth=Depth(budget, settings.deep_candidates, settings.deep_selector),
            watcher=watcher or Watcher(),
        )

    def answer(self, question: Question, asker: Asker = NOBODY, watcher: Watcher | None = None) -> Answer:
        """Raises `NotForMe` for an overheard message that was meant for someone else."""
        try:
            answer = take_turn(question, self.run(asker, watcher))
        except AskwellError as error:
            answer = Answer("failed", str(error), question.intent or "other", question.text)
        if self.is_sample:
            answer.issues.append(SAMPLE_NOTE)
        return answer

    def calendar(self) -> Calendar:
        settings = self.settings
        return Calendar(
            datetime.now(settings.timezone), WEEKDAYS.index(settings.week_start), settings.fiscal_year_start
        )

    def _connect(self) -> Warehouse:
        if self.is_sample:
            sample.ensure(self.home.folder, self.calendar().now.date())
        return self._warehouse


def _model(settings: Settings) -> Model | None:
    if not settings.anthropic_api_key:
        return None
    names = {
        role: getattr(settings, f"{role}_model") or (settings.model if role in STRONG_ROLES else settings.fast_model)
        for role in get_args(Role)
    }
    key = settings.anthropic_api_key.get_secret_value().strip()
    return Model(key, settings.anthropic_base_url, names, settings.model_timeout)
