"""Creates the warehouse, the LLM, the calendar and other parts from the settings."""

import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from platformdirs import user_data_path

from agents.core.run_context import ExplorerConfig
from agents.llm.anthropic import LLM
from agents.llm.budget import Budget
from agents.llm.roles import ROLES
from bot.app.settings import Settings
from data import sample
from data.catalog import SchemaFilter
from data.engines import identify_warehouse, open_engine
from data.results import MemoryLimits
from data.warehouse import Warehouse, WarehouseLimits
from kg.build.options import BuildOptions
from kg.text.embeddings import Embedder
from kg.text.periods import WEEKDAYS, Calendar

BYTES_PER_MB = 1e6
BYTES_PER_GB = 1e9


def identify_default_warehouse(settings: Settings) -> str:
    return identify_warehouse(settings.warehouse.get_secret_value()) if settings.warehouse else "sample"


def locate_home(settings: Settings) -> Path:
    """Return the folder of askwell's own files, which may not exist yet."""
    return (settings.home or user_data_path("askwell") / identify_default_warehouse(settings)).expanduser()


def locate_team_db(settings: Settings) -> Path:
    return locate_home(settings) / "team.db"


def make_warehouse(url: str, settings: Settings, lists_unreadable: bool = True) -> Warehouse:
    memory = MemoryLimits(round(settings.result_mb * BYTES_PER_MB), round(settings.duckdb_memory_mb * BYTES_PER_MB))
    engine = open_engine(url, settings.timezone, memory)
    schemas = SchemaFilter(tuple(settings.schemas or engine.default_scope.include), tuple(settings.exclude_schemas))
    scan_limit = settings.scan_limit_gb * BYTES_PER_GB if settings.scan_limit_gb else math.inf
    limits = WarehouseLimits(settings.query_timeout, settings.row_cap, scan_limit, schemas, lists_unreadable)
    return Warehouse(engine, limits, settings.allowed_functions)


def make_llm(settings: Settings) -> LLM | None:
    """Return the LLM client, or None if no key or provider is set."""
    if not settings.has_llm:
        return None
    model_by_role = {role: settings.get_model(role) for role in ROLES}
    key = settings.anthropic_api_key.get_secret_value().strip() if settings.anthropic_api_key else ""
    return LLM(key, settings.anthropic_base_url, model_by_role, settings.model_timeout, settings.provider)


def make_calendar(settings: Settings) -> Calendar:
    return Calendar(datetime.now(settings.timezone), WEEKDAYS.index(settings.week_start), settings.fiscal_year_start)


def make_explorer_config(settings: Settings) -> ExplorerConfig:
    budget = Budget(settings.deep_calls, settings.deep_tokens, settings.deep_queries, settings.deep_seconds)
    return ExplorerConfig(budget, settings.deep_candidates, settings.deep_selector)


def make_build_options(
    settings: Settings, calendar: Callable[[], Calendar], progress: Callable[[str], None], bare: bool
) -> BuildOptions:
    """Return the options for building a graph. A `bare` graph uses no query history and no sample files."""
    sample_files = sample.list_source_files() if settings.warehouse is None and not bare else []
    return BuildOptions(
        source_files=[*sample_files, *map(Path.expanduser, settings.sources)],
        max_file_bytes=settings.import_limit_mb * BYTES_PER_MB,
        scan_seconds=settings.scan_seconds,
        scan_bytes=settings.build_scan_gb * BYTES_PER_GB,
        value_budget=settings.value_budget,
        describe_limit=settings.describe_limit,
        history_days=0 if bare else settings.history_days,
        embed=Embedder(settings.embeddings) if settings.embeddings else None,
        calendar=calendar,
        progress=progress,
        use_synthetic_history=not bare,
    )
