import json
import re
import shlex
import tomllib
from datetime import date
from itertools import cycle, takewhile

from bot.app.settings import CONFIG_VARIABLE, Settings, list_setting_names, to_variable_name
from bot.cli import main
from data import sample
from tests.fixtures import benchmark_folders, store
from tests.fixtures.benchmark_folders import write_file
from tests.fixtures.paths import ROOT

REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_every_source_path_in_the_docs_exists():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    paths = re.findall(r"`((?:bot|agents|kg|data|tests)/[\w/.]*)`", text)
    assert len(paths) > 30
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_every_link_between_pages_has_its_target():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([\w/.]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_lists_every_setting_and_no_other():
    documented = set(re.findall(r"`((?:ASKWELL|ANTHROPIC|SLACK)_\w+)`", REFERENCE))
    assert documented == {CONFIG_VARIABLE, *map(to_variable_name, list_setting_names())}


def test_the_reference_lists_every_command_and_option():
    assert set(re.findall(r"^\| `askwell (\w+)", REFERENCE, re.MULTILINE)) == main.commands.keys()
    params = [param for command in main.commands.values() for param in command.params]
    options = {name for param in params for name in (*param.opts, *param.secondary_opts) if "--" in name}
    assert set(re.findall(r"--[a-z][a-z-]+", REFERENCE)) == options


def test_the_readmes_first_command_is_governed_and_needs_no_key(askwell):
    question = re.search(r'^uv run askwell ask "(.+)"', (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    answer = json.loads(askwell("ask", question[1], "--json").stdout)
    assert (answer["trust"], len(answer["rows"])) == ("governed", 3)


def test_the_samples_metrics_agree_with_its_verified_queries(askwell, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path))

    def last_column(question):
        answer = json.loads(askwell("ask", question, "--json").stdout)
        return answer["trust"], sorted(round(row[-1], 2) for row in answer["rows"])

    for subject in ["revenue by region", "net revenue", "AOV by channel"]:
        question = f"What was {subject} last month?"
        trust, figures = last_column(question)
        askwell("verify", question, "--remove")
        assert (trust, last_column(question)) == ("verified", ("governed", figures))


def test_the_documented_model_imports(askwell, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", f"duckdb:///{sample.ensure_generated(tmp_path, date(2023, 1, 31))}")
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path))
    model = re.search(r"```yaml(.+?)```", (ROOT / "docs/metrics.md").read_text(encoding="utf-8"), re.DOTALL)
    assert askwell("import", store.write(tmp_path, model[1])).exit_code == 0
    assert "Governed" in askwell("ask", "AOV by city for shipped").stdout


def documented_commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.+?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            lines = (shlex.split(line.removeprefix("uv run "), comments=True) for line in block.splitlines())
            yield from (words[1:] for words in lines if words[:1] == ["askwell"])


def test_every_documented_command_runs(askwell, tmp_path, monkeypatch):
    """In a folder that has the files which they name. The two servers have tests of their own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
    benchmark_folders.create_bird_folder(tmp_path / "bird/dev")
    write_file(tmp_path / "other.json", "{}")
    write_file(
        tmp_path / "questions.jsonl", json.dumps({"question": "refund count", "sql": "SELECT count(*) FROM refunds"})
    )
    askwell("eval", "questions.jsonl", "--out", "last-week.jsonl")
    for name in ("manifest", "catalog"):
        artifact = {"metadata": {"dbt_schema_version": f"/{name}/"}, "nodes": {}, "sources": {}}
        write_file(tmp_path / f"target/{name}.json", json.dumps(artifact))
    write_file(tmp_path / "target/semantic_manifest.json", '{"semantic_models": [], "metrics": []}')
    commands = list(documented_commands())
    for words in commands:
        arguments = list(takewhile(lambda word: word != ">", words))
        done = askwell(*arguments, *(["--help"] if words[0] in ("slack", "chat") else []))
        assert done.exit_code == 0, (words, done.output)
        if arguments != words:
            write_file(tmp_path / words[-1], done.stdout)
    assert {words[0] for words in commands} >= {"ask", "chat", "doctor", "eval", "export", "find", "import", "slack"}


def test_the_documented_policies_are_valid_settings():
    written = re.search(r"```toml(.+?)```", (ROOT / "docs/access.md").read_text(encoding="utf-8"), re.DOTALL)
    assert Settings(**tomllib.loads(written[1])).policies.keys() == {"everyone", "finance"}


def test_the_references_defaults_are_the_codes():
    defaults = {to_variable_name(name): field.default for name, field in Settings.model_fields.items()}
    rows = [
        (re.findall(r"`(\w+)`", names), re.findall(r"`(.+?)`", given))
        for names, given in re.findall(r"^\| (`ASKWELL.+?) \|(.*?)\|", REFERENCE, re.MULTILINE)
    ]
    stated = {name: value for names, values in rows for name, value in zip(names, cycle(values), strict=False)}
    assert len(stated) > 25
    assert {name: str(defaults[name]).removesuffix(":00").lower() for name in stated} == {
        name: value.lower() for name, value in stated.items()
    }
