import re
from pathlib import Path

from bot.cli import main
from bot.settings import Settings, variable_of

REFERENCE = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")


def test_the_reference_lists_every_setting_and_no_other():
    documented = set(re.findall(r"`((?:ASKWELL|ANTHROPIC|SLACK)_\w+)`", REFERENCE))
    assert documented == set(map(variable_of, Settings.model_fields))


def test_the_reference_lists_every_command_and_option():
    assert set(re.findall(r"^\| `askwell (\w+)", REFERENCE, re.MULTILINE)) == main.commands.keys()
    options = {name for command in main.commands.values() for it in command.params for name in it.opts if "--" in name}
    assert set(re.findall(r"--[a-z]+", REFERENCE)) == options
