"""Settings, read once: the environment, then .env, then askwell.toml in the current folder."""

import os
import tomllib
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from data.errors import SetupError

FILE, CONFIG_VARIABLE = Path("askwell.toml"), "ASKWELL_CONFIG"
Interface = Literal["terminal", "mcp", "chat"]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _listed(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _padded(value: object) -> object:
    return value.zfill(5) if isinstance(value, str) else value


def _slack_id(text: str) -> str:
    if text != "*" and not (text.isalnum() and text.isupper()):
        raise ValueError(f"“{text}” is no Slack id. Names can change hands, so give the id, such as U024BE7LH")
    return text


class ChannelSettings(BaseModel, extra="forbid"):
    people: list[str] = []
    tables: list[str] = []


_Ids = list[Annotated[str, AfterValidator(_slack_id)]]


class PolicySettings(BaseModel, extra="forbid"):
    users: _Ids = []
    groups: _Ids = []
    channels: _Ids = []
    ways: list[Interface] = []
    schemas: list[str] | None = None
    tables: list[str] | None = None
    hidden_columns: list[str] = []
    warehouse: SecretStr | None = None

    @property
    def url(self) -> str:
        return self.warehouse.get_secret_value() if self.warehouse else ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ASKWELL_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
        frozen=True,
    )

    warehouse: SecretStr | None = None
    schemas: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []
    exclude_schemas: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []
    history_days: NonNegativeInt = 30
    scan_limit_gb: NonNegativeFloat = 100
    home: Path | None = None
    sources: Annotated[list[Path], NoDecode, BeforeValidator(_listed)] = []
    timezone: ZoneInfo = ZoneInfo("UTC")
    week_start: Annotated[Weekday, BeforeValidator(lambda day: str(day).lower())] = "monday"
    fiscal_year_start: Annotated[int, Field(ge=1, le=12)] = 1
    scan_seconds: NonNegativeFloat = 120
    value_budget: NonNegativeInt = 1_000_000
    describe_limit: NonNegativeInt = 200
    embeddings: str | None = None
    logins: dict[str, str] = {}
    channels: dict[str, ChannelSettings] = {}
    rebuild_at: Annotated[time, BeforeValidator(_padded)] = time(3, 30)
    query_timeout: PositiveFloat = 30
    row_cap: PositiveInt = 1000
    csv_rows: PositiveInt = 50_000
    allowed_functions: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []

    policies: dict[str, PolicySettings] = {}
    share_values: bool = True
    audit_days: PositiveInt = 90
    questions_per_hour: NonNegativeInt = 0
    daily_tokens: NonNegativeInt = 0

    provider: Literal["anthropic", "bedrock", "vertex"] = "anthropic"
    model: str = "claude-opus-5-6"
    fast_model: str = "claude-haiku-5-5"
    router_model: str | None = None
    ranker_model: str | None = None
    writer_model: str | None = None
    researcher_model: str | None = None
    finder_model: str | None = None
    fixer_model: str | None = None
    qa_model: str | None = None
    summary_model: str | None = None
    describer_model: str | None = None
    linker_model: str | None = None
    profiler_model: str | None = None
    explorer_model: str | None = None
    judge_model: str | None = None
    model_timeout: PositiveFloat = 120
    anthropic_api_key: SecretStr | None = Field(default=None, validation_alias="anthropic_api_key")
    anthropic_base_url: str | None = Field(default=None, validation_alias="anthropic_base_url")

    effort: Literal["quick", "auto", "deep"] = "auto"
    deep_candidates: Annotated[int, Field(ge=1, le=8)] = 3
    deep_selector: Literal["majority", "reward"] = "majority"
    deep_calls: PositiveInt = 80
    deep_tokens: PositiveInt = 1_000_000
    deep_queries: PositiveInt = 120
    deep_seconds: PositiveFloat = 300

    slack_bot_token: SecretStr | None = Field(default=None, validation_alias="slack_bot_token")
    slack_app_token: SecretStr | None = Field(default=None, validation_alias="slack_app_token")
    slack_api_url: str = "https://slack.com/api/"
    stewards: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []
    data_channel: str | None = None
    workers: PositiveInt = 8

    @property
    def has_llm(self) -> bool:
        return bool(self.anthropic_api_key) or self.provider != "anthropic"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, dotenv_settings, InitSettingsSource(settings_cls, _file_values())


def to_variable_name(field: str) -> str:
    """A setting's name in the environment."""
    return (field if Settings.model_fields[field].validation_alias else f"askwell_{field}").upper()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"{_place(it['loc'])}: {it['msg'].removeprefix('Value error, ')}." for it in error.errors()]
        raise SetupError(" ".join([*faults, "Correct it in the environment, .env or askwell.toml."])) from None
    except SettingsError as error:
        raise SetupError("In the environment, logins, channels and policies are JSON. Check them.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f".env or {FILE} is not UTF-8 text. Save it as UTF-8.") from error


def _place(location: tuple[int | str, ...]) -> str:
    return ".".join([to_variable_name(str(location[0])), *(part for part in location[1:] if isinstance(part, str))])


def _file_values() -> dict[str, Any]:
    named = os.environ.get(CONFIG_VARIABLE)
    path = Path(named).expanduser() if named else FILE
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Check {CONFIG_VARIABLE}.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error
    values = {name.lower().removeprefix("askwell_"): value for name, value in written.items()}
    if unknown := sorted(values.keys() - Settings.model_fields.keys()):
        raise SetupError(f"{path} has no setting “{unknown[0]}”. The settings are {', '.join(Settings.model_fields)}.")
    return values
