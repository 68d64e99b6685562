"""Settings turned into the parts that answer. Every way in goes through here."""

import hashlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import get_args

from platformdirs import user_data_path

from agents.answer import Answer, Question
from agents.model import STRONG_ROLES, Model, Role
from agents.run import Run
from agents.turn import take_turn
from bot.settings import Settings
from data import sample
from data.engines import open_engine, split_url
from data.errors import AskwellError
from data.policy import Policy
from data.warehouse import Warehouse
from kg.home import BuildOptions, Home
from kg.semantic.periods import WEEKDAYS, Calendar
from kg.sql.issues import Issue
from kg.view import View

SAMPLE_NOTE = Issue("note", "sample_warehouse", "This is the sample warehouse. Set ASKWELL_WAREHOUSE to use your own.")


class Service:
    def __init__(self, settings: Settings, progress: Callable[[str], None] = lambda _: None) -> None:
        self.settings, self.is_sample = settings, settings.warehouse is None
        url = settings.warehouse.get_secret_value() if settings.warehouse else ""
        identity = _identity(url) if url else "sample"
        folder = (settings.home or user_data_path("askwell") / identity).expanduser()
        engine = open_engine(url or f"duckdb:///{folder / sample.FILE_NAME}", settings.timezone)
        self._warehouse = Warehouse(engine, settings.query_timeout, settings.row_cap, settings.allowed_functions)
        files = [*(sample.sources() if self.is_sample else []), *map(Path.expanduser, settings.sources)]
        options = BuildOptions(files, settings.scan_seconds, settings.value_budget, self.calendar, progress)
        self.home = Home(folder, identity, self._connect, options)
        self._model = _model(settings)

    def view(self, login: str = "") -> View:
        return self.home.view(Policy(), login)

    def run(self, login: str = "", on_step: Callable[[str], None] = lambda _: None) -> Run:
        return Run(self.view(login), self._model, self.calendar(), on_step=on_step)

    def answer(self, question: Question, login: str = "", on_step: Callable[[str], None] = lambda _: None) -> Answer:
        """Raises `NotForMe` for an overheard message that was meant for someone else."""
        try:
            answer = take_turn(question, self.run(login, on_step))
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


def _identity(url: str) -> str:
    """A name for the warehouse that is fit for a folder and holds no secret."""
    scheme, path = split_url(url)
    return f"{path.stem}-{hashlib.sha256(f'{scheme}:{path}'.encode()).hexdigest()[:10]}"


def _model(settings: Settings) -> Model | None:
    if not settings.anthropic_api_key:
        return None
    names = {
        role: getattr(settings, f"{role}_model") or (settings.model if role in STRONG_ROLES else settings.fast_model)
        for role in get_args(Role)
    }
    key = settings.anthropic_api_key.get_secret_value().strip()
    return Model(key, settings.anthropic_base_url, names, settings.model_timeout)
