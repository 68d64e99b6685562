"""A team with a small dbt project, which imports through the command line."""

import json

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from tests.fixtures import shop
from tests.kg.importers.test_dbt_metrics import SCRIPT, make_filter, make_metric, make_model


class Team:
    def __init__(self, folder, askwell, monkeypatch, request):
        self.folder = folder
        self.run = askwell
        self._monkeypatch = monkeypatch
        self._request = request
        monkeypatch.setenv("ASKWELL_WAREHOUSE", shop.create(folder, "sqlite", SCRIPT))
        self.move_to("home")

    def move_to(self, home, *sources):
        self._monkeypatch.setenv("ASKWELL_HOME", str(self.folder / home))
        self._monkeypatch.setenv("ASKWELL_SOURCES", ",".join(str(self.folder / name) for name in sources))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
        return path

    def write_dbt(self, folder="target", expr="spend", project="", names=("spend", "paid_spend"), **fields):
        """Write a semantic manifest and, with a project, its manifest.json. All metrics but the first are filtered."""
        model = make_model()
        model["measures"] = [{"name": "spend", "agg": "sum", "expr": expr}]
        paid = make_filter("{{ Dimension('visit__kind') }} = 'paid'")
        metrics = [make_metric(names[0], **fields), *(make_metric(name, filter=paid) for name in names[1:])]
        self.write(f"{folder}/semantic_manifest.json", json.dumps({"semantic_models": [model], "metrics": metrics}))
        if project:
            metadata = {"dbt_schema_version": "/manifest/v12", "project_name": project, "invocation_id": folder}
            manifest = {"metadata": metadata, "nodes": {}, "semantic_models": {f"semantic_model.{project}.visits": {}}}
            self.write(f"{folder}/manifest.json", json.dumps(manifest))
        return self.folder / folder

    def load(self, *names, status=0):
        done = self.run("import", *(self.folder / name for name in names))
        assert done.exit_code == status, done.output
        return done.output

    def ask(self, question):
        rows = json.loads(self.run("ask", question, "--json").stdout)["rows"]
        return rows[0][0] if rows else None

    def list_times(self):
        return {
            source["name"]: source["time"] for source in json.loads(self.run("sources", "--json").stdout)["sources"]
        }

    def export(self):
        return self.run("export").stdout

    def open(self):
        service = Service(Settings())
        self._request.addfinalizer(service.close)
        return service

    @property
    def sources(self):
        return self.open().open_view().sources

    def find_metric(self, name):
        return next(metric for metric in self.sources.load_model_spec().metrics if metric.name == name)


@pytest.fixture
def team(tmp_path, askwell, monkeypatch, request):
    return Team(tmp_path, askwell, monkeypatch, request)
