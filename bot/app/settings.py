"""Reads the settings from the environment, then .env, then askwell.toml in the current folder."""

import os
import tomllib
from collections.abc import Mapping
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
    EnvSettingsSource,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from agents.llm.roles import ROLES, STRONG_ROLES, Role
from data.errors import SetupError

DEFAULT_CONFIG_FILE = Path("askwell.toml")
CONFIG_VARIABLE = "ASKWELL_CONFIG"
VARIABLE_PREFIX = "askwell_"
EVERYONE = "*"
"""In a policy's users or channels, matches those that no other policy lists."""
ROLE_MODEL_SETTINGS: dict[Role, str] = {role: f"{role}_model" for role in ROLES}
"""The name under which each entry of `Settings.role_models` is configured."""

Interface = Literal["terminal", "mcp", "chat"]
"""The interfaces that are used on this machine, where nobody has a Slack identity."""
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


def _split_on_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",") if part.strip()]


def _pad_hour(value: object) -> object:
    """Turn 4:05 into 04:05."""
    return value.zfill(len("HH:MM")) if isinstance(value, str) else value


def _require_slack_id(text: str) -> str:
    """Reject names, because a name can pass to another person or channel."""
    if text != EVERYONE and not (text.isalnum() and text.isupper()):
        raise ValueError(f"“{text}” is not a Slack ID. Use an ID such as U024BE7LH")
    return text


SlackId = Annotated[str, AfterValidator(_require_slack_id)]
Megabytes = Annotated[float, Field(gt=0, le=1e9)]
CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split_on_commas)]


class ChannelSettings(BaseModel, extra="forbid"):
    """The people and tables that search favours in one channel."""

    people: list[str] = []
    tables: list[str] = []


class PolicySettings(BaseModel, extra="forbid"):
    """Who an access policy applies to, and what it lets them read."""

    users: list[SlackId] = []
    groups: list[SlackId] = []
    channels: list[SlackId] = []
    interfaces: list[Interface] = Field(default=[], validation_alias="ways")
    schemas: list[str] | None = None
    tables: list[str] | None = None
    hidden_columns: list[str] = []
    warehouse: SecretStr | None = None

    @property
    def url(self) -> str | None:
        """The policy's own warehouse URL, or None if it uses the default warehouse."""
        return self.warehouse.get_secret_value() if self.warehouse else None


class Settings(BaseSettings):
    """Every setting. docs/reference.md describes each one."""

    model_config = SettingsConfigDict(
        env_prefix=VARIABLE_PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
        frozen=True,
    )

    warehouse: SecretStr | None = None
    schemas: CommaSeparated = []
    exclude_schemas: CommaSeparated = []
    history_days: NonNegativeInt = 30
    scan_limit_gb: NonNegativeFloat = 100
    home: Path | None = None
    sources: Annotated[list[Path], NoDecode, BeforeValidator(_split_on_commas)] = []
    import_limit_mb: PositiveFloat = 500
    timezone: ZoneInfo = ZoneInfo("UTC")
    week_start: Annotated[Weekday, BeforeValidator(lambda day: str(day).lower())] = "monday"
    fiscal_year_start: Annotated[int, Field(ge=1, le=12)] = 1
    scan_seconds: NonNegativeFloat = 120
    build_scan_gb: NonNegativeFloat = 10
    value_budget: NonNegativeInt = 1_000_000
    describe_limit: NonNegativeInt = 200
    embeddings: str | None = None
    logins: dict[str, str] = {}
    channels: dict[str, ChannelSettings] = {}
    rebuild_at: Annotated[time, BeforeValidator(_pad_hour)] = time(3, 30)
    query_timeout: PositiveFloat = 30
    row_cap: PositiveInt = 1000
    csv_rows: PositiveInt = 50_000
    csv_mb: Megabytes = 25
    result_mb: Annotated[Megabytes, Field(ge=1)] = 100
    duckdb_memory_mb: Annotated[Megabytes, Field(ge=32)] = 256
    allowed_functions: CommaSeparated = []

    policies: dict[str, PolicySettings] = {}
    share_values: bool = True
    audit_days: PositiveInt = 90
    questions_per_hour: NonNegativeInt = 0
    daily_tokens: NonNegativeInt = 0

    provider: Literal["anthropic", "bedrock", "vertex"] = "anthropic"
    model: str = "claude-opus-5-6"
    fast_model: str = "claude-haiku-5-5"
    role_models: Annotated[dict[Role, str], NoDecode] = {}
    """The roles that have a model of their own, collected from `writer_model`, `router_model` and so on."""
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
    stewards: CommaSeparated = []
    data_channel: str | None = None
    workers: PositiveInt = 8

    @property
    def has_llm(self) -> bool:
        return bool(self.anthropic_api_key) or self.provider != "anthropic"

    def get_model(self, role: Role) -> str:
        """Return the role's own model, or else the model of its tier."""
        tier_model = self.model if role in STRONG_ROLES else self.fast_model
        return self.role_models.get(role) or tier_model

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Return the sources of settings, highest priority first."""
        file_settings = InitSettingsSource(settings_cls, _read_config_file())
        role_models: dict[Role, object] = {}
        for source in (file_settings, dotenv_settings, env_settings, init_settings):
            role_models |= _read_role_models(source)
        role_settings = InitSettingsSource(settings_cls, {"role_models": role_models})
        return init_settings, role_settings, env_settings, dotenv_settings, file_settings


def load_settings() -> Settings:
    """Read the settings, and raise `SetupError` if any is invalid."""
    try:
        return Settings()
    except ValidationError as error:
        problems = [
            f"{_describe_location(problem['loc'])}: {problem['msg'].removeprefix('Value error, ')}."
            for problem in error.errors()
        ]
        # The cause is dropped because it quotes the values, which may be secrets.
        raise SetupError(" ".join([*problems, "Correct it in the environment, .env or askwell.toml."])) from None
    except SettingsError as error:
        raise SetupError(
            "ASKWELL_LOGINS, ASKWELL_CHANNELS or ASKWELL_POLICIES is not valid JSON. "
            "Correct it in the environment or .env."
        ) from error
    except UnicodeDecodeError as error:
        raise SetupError(f".env or {DEFAULT_CONFIG_FILE} is not UTF-8 text. Save it as UTF-8.") from error


def list_setting_names() -> list[str]:
    """List the keys that askwell.toml accepts."""
    field_names = [name for name in Settings.model_fields if name != "role_models"]
    return [*field_names, *ROLE_MODEL_SETTINGS.values()]


def to_variable_name(setting: str) -> str:
    """Return the name of a setting's environment variable."""
    field = Settings.model_fields.get(setting)
    if field and field.validation_alias:
        return setting.upper()
    return f"{VARIABLE_PREFIX}{setting}".upper()


def _describe_location(location: tuple[int | str, ...]) -> str:
    """Name the setting that a validation error is about, such as ASKWELL_POLICIES.finance.users."""
    setting, *keys = [part for part in location if isinstance(part, str)]
    if setting == "role_models":
        return to_variable_name(f"{keys[0]}_model")
    return ".".join([to_variable_name(setting), *keys])


def _read_role_models(source: PydanticBaseSettingsSource) -> dict[Role, object]:
    """Return the models that one source sets for individual roles."""
    values: Mapping[str, object]
    if isinstance(source, EnvSettingsSource):
        # Calling this source would return only the variables that match a field.
        values = {name: source.env_vars.get(VARIABLE_PREFIX + name) for name in ROLE_MODEL_SETTINGS.values()}
    else:
        values = source()
    return {role: values[name] for role, name in ROLE_MODEL_SETTINGS.items() if values.get(name) is not None}


def _read_config_file() -> dict[str, Any]:
    """Return the values in askwell.toml. The file is optional, unless ASKWELL_CONFIG gives its path."""
    configured_path = os.environ.get(CONFIG_VARIABLE)
    path = Path(configured_path).expanduser() if configured_path else DEFAULT_CONFIG_FILE
    try:
        if not configured_path and not path.exists():
            return {}
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}. Check {CONFIG_VARIABLE}.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error

    values = {name.lower().removeprefix(VARIABLE_PREFIX): value for name, value in document.items()}
    known_names = list_setting_names()
    if unknown_names := sorted(values.keys() - known_names):
        raise SetupError(
            f"{path} has an unknown setting “{unknown_names[0]}”. The settings are {', '.join(known_names)}."
        )
    return values
