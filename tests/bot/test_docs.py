import json
import re
from datetime import date
from pathlib import Path

from bot.cli import main
from bot.settings import CONFIG_VARIABLE, Settings, variable_of
from data import sample
from tests import store

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def test_the_reference_lists_every_setting_and_no_other():
    documented = set(re.findall(r"`((?:ASKWELL|ANTHROPIC|SLACK)_\w+)`", REFERENCE))
    assert documented == {CONFIG_VARIABLE, *map(variable_of, Settings.model_fields)}


def test_the_reference_lists_every_command_and_option():
    assert set(re.findall(r"^\| `askwell (\w+)", REFERENCE, re.MULTILINE)) == main.commands.keys()
    params = [it for command in main.commands.values() for it in command.params]
    options = {name for it in params for name in (*it.opts, *it.secondary_opts) if "--" in name}
    assert set(re.findall(r"--[a-z][a-z-]+", REFERENCE)) == options


def test_the_readmes_first_command_is_governed_and_needs_no_key(askwell):
    question = re.search(r'^uv run askwell ask "(.+)"', (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    answer = json.loads(askwell("ask", question[1], "--json").stdout)
    assert (answer["trust"], len(answer["rows"])) == ("governed", 3)


def test_the_samples_metrics_agree_with_its_verified_queries(askwell):
    def last_column(question):
        answer = json.loads(askwell("ask", question, "--json").stdout)
        return answer["trust"], sorted(round(row[-1], 2) for row in answer["rows"])

    for verified, governed in [
        ("What was revenue by region last month?", "last month's sales per region"),
        ("What was net revenue last month?", "net revenue in the previous month"),
        ("What was AOV by channel last month?", "AOV per channel last month"),
    ]:
        trust, figures = last_column(verified)
        assert (trust, last_column(governed)) == ("verified", ("governed", figures))


def test_the_documented_model_imports(askwell, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", f"duckdb:///{sample.ensure(tmp_path, date(2023, 1, 31))}")
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path))
    model = re.search(r"```yaml(.+?)```", (ROOT / "docs/metrics.md").read_text(encoding="utf-8"), re.DOTALL)
    assert askwell("import", store.write(tmp_path, model[1])).exit_code == 0
    assert "Governed" in askwell("ask", "AOV by city for shipped").stdout
