from pathlib import Path

import pytest

from bot.app.settings import load_settings
from data.errors import SetupError


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ASKWELL_WAREHOUSE", "oracle://me:hunter2@localhost/db"),
        ("ASKWELL_TIMEZONE", "Mars/Olympus"),
        ("ASKWELL_ROW_CAP", "0"),
        ("ASKWELL_REBUILD_AT", "25:00"),
        ("ASKWELL_HOME", __file__),
    ],
)
def test_an_invalid_setting_is_named_without_its_secret(askwell, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = askwell("build")
    assert result.exit_code == 2
    assert name in result.stderr
    assert "hunter2" not in result.output


def test_the_environment_overrides_dotenv_which_overrides_the_toml_file(askwell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("askwell.toml").write_text('row_cap = 1\nworkers = 1\nrebuild_at = "4:05"\nanthropic_api_key = "a"')
    Path(".env").write_text("ASKWELL_ROW_CAP=2\nASKWELL_WORKERS=2\nANTHROPIC_API_KEY=b\nOTHER=x\nASKWELL_SOURCES=a, b")
    monkeypatch.setenv("ASKWELL_ROW_CAP", "3")
    settings = load_settings()
    assert (settings.row_cap, settings.workers, str(settings.rebuild_at)) == (3, 2, "04:05:00")
    assert (settings.anthropic_api_key.get_secret_value(), settings.sources) == ("b", [Path("a"), Path("b")])
    Path("askwell.toml").write_text('warehose = "x"')
    assert "unknown setting “warehose”" in askwell("build").stderr


def test_each_role_takes_its_model_from_the_highest_source_or_from_its_tier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("askwell.toml").write_text(
        'model = "strong"\nfast_model = "fast"\n'
        'writer_model = "toml"\nfixer_model = "toml"\nrouter_model = " toml "\nqa_model = ""'
    )
    Path(".env").write_text("ASKWELL_WRITER_MODEL=dotenv\nASKWELL_FIXER_MODEL=dotenv\nJUDGE_MODEL=unrelated")
    monkeypatch.setenv("ASKWELL_WRITER_MODEL", "environment")
    monkeypatch.setenv("ASKWELL_FIXER_MODEL", "")
    expected = {
        "writer": "environment",
        "fixer": "dotenv",
        "router": "toml",
        "qa": "strong",
        "judge": "strong",
        "ranker": "fast",
    }
    settings = load_settings()
    assert {role: settings.get_model(role) for role in expected} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("writer_model = 5", "ASKWELL_WRITER_MODEL: Input should be a valid string"),
        ('painter_model = "x"', "unknown setting “painter_model”"),
        ('role_models = {writer = "x"}', "unknown setting “role_models”"),
    ],
)
def test_an_invalid_role_model_is_named(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    Path("askwell.toml").write_text(line)
    with pytest.raises(SetupError, match=message):
        load_settings()
