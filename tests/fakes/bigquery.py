"""A loopback gateway in front of the BigQuery emulator. It adds what the service has and the emulator lacks.

- It bills by the table, from sizes that a test sets, and enforces `maximumBytesBilled` and required partition filters.
- It keeps keys and views' SQL, follows a query's time zone in CURRENT_DATE, and answers INFORMATION_SCHEMA.JOBS.
- It stands in for a job that never ends, because the emulator runs each query to its end, even in a dry run.
- It refuses a job that had no dry run, label or limit on its bytes, and any request with credentials.
"""

import atexit
import json
import re
import threading
import uuid
from collections import defaultdict
from contextlib import ExitStack
from functools import cache
from urllib.parse import parse_qs, unquote, urlsplit

import requests
import sqlglot
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from sqlglot import exp

from tests.fakes.loopback import serve_http
from tests.fixtures.scripted_tables import run_script

MIN_BYTES_PER_TABLE = 10 * 2**20
_MAX_CROSS_JOINS = 4
_API = "/bigquery/v2/projects/"
_JOBS_VIEW = re.compile(r"`[\w-]+`\.`region-us`\.INFORMATION_SCHEMA\.JOBS")
_TYPES = {
    "VARCHAR": "STRING",
    "BOOLEAN": "BOOL",
    "DOUBLE": "FLOAT64",
    "FLOAT": "FLOAT64",
    "DATE": "DATE",
    "TIMESTAMP": "DATETIME",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
}


class Project:
    """What a test sets for one project, and what was billed to it."""

    def __init__(self):
        self.resources = defaultdict(dict)
        """Further fields of each table's resource, by the table's name."""
        self.sizes = {}
        """The bytes that a query of each table reads, by name. A wildcard's name is for all its shards."""
        self.unestimated = set()
        """The tables that a dry run leaves out, as it does those with row-level security."""
        self.permissions = []
        self.has_jobs_view = False
        """Whether the table `history.jobs` stands in for INFORMATION_SCHEMA.JOBS. Otherwise, access is denied."""
        self.billed = []
        """The SQL and the bytes of each job that ran."""
        self.dry_runs = set()


class Gateway:
    def __init__(self, emulator):
        self.projects = defaultdict(Project)
        self.endless_jobs = {}
        self._emulator = emulator
        self._http = requests.Session()
        self._http.trust_env = False
        self._finished = {}
        self._stack = ExitStack()
        self.endpoint = self._stack.enter_context(serve_http(self._answer))
        atexit.register(self._stack.close)

    def create(self, name, script):
        """Load a script in DuckDB's SQL into a new project, and return its URL. The default dataset is `public`."""
        project = name.replace("_", "-")
        tables, views = run_script(script)
        client = self.connect(project)
        for dataset in {"public", *(table.schema for table in tables)} - {"main"}:
            client.create_dataset(dataset, retry=None)  # A broken emulator would be retried for ten minutes.
            atexit.register(client.delete_dataset, dataset, delete_contents=True, retry=None)
        for table in tables:
            self._load(table, client)
        for view in views:
            sql = view.expression.sql("bigquery")
            for source in view.expression.find_all(exp.Table):
                if source.name not in {cte.alias for cte in view.find_all(exp.CTE)}:
                    source.set("db", exp.to_identifier(source.db or "public"))
            self.execute(project, f"CREATE VIEW public.{view.this.name} AS {view.expression.sql('bigquery')}")
            self.projects[project].resources[view.this.name]["view"] = {"query": sql}
        return f"bigquery://{project}/public?api_endpoint={self.endpoint}"

    def connect(self, project):
        """A client of the emulator itself."""
        return bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": self._emulator})

    def execute(self, project, *statements):
        config = bigquery.QueryJobConfig(default_dataset=f"{project}.public")
        client = self.connect(project)
        return [[row.values() for row in client.query(sql, config).result()] for sql in statements][-1]

    def _load(self, table, client):
        dataset = "public" if table.schema == "main" else table.schema
        types = [_TYPES.get(kind, "INT64" if "INT" in kind else "NUMERIC") for _, kind, _ in table.columns]
        fields = [
            bigquery.SchemaField(name, kind, description=comment or None)
            for (name, _, comment), kind in zip(table.columns, types, strict=True)
        ]
        created = bigquery.Table(f"{client.project}.{dataset}.{table.name}", fields)
        created.description = table.comment
        client.create_table(created)
        if table.rows:
            names = [field.name for field in fields]
            rows = [dict(zip(names, row, strict=True)) for row in table.rows]
            assert client.insert_rows_json(created, rows) == []
        links = [
            {
                "referencedTable": {"projectId": client.project, "datasetId": dataset, "tableId": target},
                "columnReferences": [
                    {"referencingColumn": name, "referencedColumn": reference}
                    for name, reference in zip(names, references, strict=True)
                ],
            }
            for names, target, references in table.foreign_keys
        ]
        keys = {"foreignKeys": links} | ({"primaryKey": {"columns": table.primary_key}} if table.primary_key else {})
        self.projects[client.project].resources[table.name]["tableConstraints"] = keys

    def _answer(self, verb, path, headers, body):
        if "Authorization" in headers:
            return _refuse(401, "Tests must not send credentials.")
        name, kind, *rest = map(unquote, urlsplit(path).path.removeprefix(_API).split("/"))
        if kind == "jobs" and not rest:
            return self._insert_job(name, json.loads(body))
        if rest and rest[0] in self.endless_jobs:
            return self._answer_for_endless_job(kind, rest, path)
        if rest and rest[-1].endswith(":testIamPermissions"):
            return 200, {"permissions": self.projects[name].permissions}, {}
        status, reply, _ = self._forward(verb, path, json.loads(body) if body else None)
        if status == 200 and kind == "datasets" and len(rest) == 3:
            reply |= self.projects[name].resources[rest[2]]
        if status == 200 and kind == "jobs" and rest[0] in self._finished:
            reply = self._finished[rest[0]]
        return status, reply, {}

    def _insert_job(self, name, job):
        settings = job["configuration"]
        query = settings["query"]
        sql = query["query"]
        owner = query.get("defaultDataset", {}).get("projectId", name)
        project = self.projects[owner]
        if _JOBS_VIEW.search(sql) and not project.has_jobs_view:
            return _refuse(403, "Access Denied: User does not have the permission bigquery.jobs.listAll.")
        zone = next(entry["value"] for entry in query["connectionProperties"] if entry["key"] == "time_zone")
        query["query"] = re.sub(r"(?i)CURRENT_DATE(\(\)|(?!\())", f"CURRENT_DATE('{zone}')", sql)
        query["query"] = _JOBS_VIEW.sub("history.jobs", query["query"])
        sources = _list_sources(query["query"]) if project.sizes else []
        if unfiltered := _find_unfiltered_table(sources, project):
            return _refuse(400, f"Cannot query over table '{unfiltered}' without a filter over its partition column.")
        is_vast = len(re.findall(r"digits \w", sql)) > _MAX_CROSS_JOINS
        is_endless = is_vast and "max(" in sql
        if is_vast:
            query["query"] = "SELECT 1" if is_endless else f"{sql} LIMIT 30000"

        if settings.get("dryRun"):
            project.dry_runs.add(sql)
            estimated = [source for source in sources if source.name not in project.unestimated]
            status, reply, _ = self._forward("POST", f"{_API}{owner}/jobs", job)
            if status == 200:
                reply["configuration"]["query"]["query"] = sql
                statistics = reply["statistics"]["query"]
                statistics["totalBytesProcessed"] = str(_measure(estimated, project))
                if not statistics.get("statementType") and isinstance(sqlglot.parse_one(sql, "bigquery"), exp.Query):
                    statistics["statementType"] = "SELECT"  # The emulator gives a UNION no type.
            return status, reply, {}
        if sql not in project.dry_runs or not settings.get("labels") or not int(query.get("maximumBytesBilled", 0)):
            return _refuse(401, "A job needs a dry run, a label and a limit on the bytes billed.")
        scanned = _measure(sources, project)
        billed = max(scanned, MIN_BYTES_PER_TABLE) if scanned else 0
        if billed > (limit := int(query["maximumBytesBilled"])):
            return _refuse(400, f"Query exceeded limit for bytes billed: {limit}. {billed} or higher required.")
        project.billed.append((sql, billed))
        job_id = job["jobReference"].setdefault("jobId", uuid.uuid4().hex)
        if is_endless:
            self.endless_jobs[job_id] = (job | {"status": {"state": "RUNNING"}}, threading.Event())
            return 200, self.endless_jobs[job_id][0], {}
        status, reply, _ = self._forward("POST", f"{_API}{name}/jobs", job)
        if status == 200 and billed:
            reply["statistics"].setdefault("query", {})["totalBytesBilled"] = str(billed)
            self._finished[job_id] = reply
        return status, reply, {}

    def _answer_for_endless_job(self, kind, rest, path):
        job, cancelled = self.endless_jobs[rest[0]]
        if rest[-1] == "cancel":
            error = {"reason": "stopped", "message": "Job execution was cancelled: User requested cancellation"}
            job["status"] = {"state": "DONE", "errorResult": error, "errors": [error]}
            cancelled.set()
            return 200, {"job": job}, {}
        if kind == "jobs":
            return 200, job, {}
        if cancelled.wait(min(int(parse_qs(urlsplit(path).query).get("timeoutMs", [1000])[0]) / 1000, 1)):
            return _refuse(400, job["status"]["errorResult"]["message"])
        return 200, {"jobReference": job["jobReference"], "jobComplete": False}, {}

    def _forward(self, verb, path, body):
        response = self._http.request(verb, self._emulator + path, json=body, timeout=120)
        return response.status_code, response.json(), {}


@cache
def gateway(emulator):
    return Gateway(emulator)


def _refuse(status, message):
    return status, {"error": {"code": status, "message": message, "errors": [{"message": message}]}}, {}


def _list_sources(sql):
    return list(sqlglot.parse_one(sql, "bigquery").find_all(exp.Table))


def _find_unfiltered_table(sources, project):
    for source in sources:
        resource = project.resources[source.name]
        if resource.get("requirePartitionFilter"):
            column = resource["timePartitioning"].get("field", "_PARTITIONTIME")
            if not any(bound.this.name == column for bound in _list_bounds(source)):
                return source.name
    return None


def _list_bounds(source):
    """Return the comparisons of a bare column with a constant that may limit which partitions of a table are read."""
    clauses = filter(None, [source.parent_select.args.get("where"), source.parent.args.get("on")])
    bounds = (bound for clause in clauses for bound in clause.find_all(exp.GTE, exp.GT, exp.LT, exp.EQ, exp.Between))
    return [bound for bound in bounds if list(bound.find_all(exp.Column)) == [bound.this]]


def _measure(sources, project):
    """Add up what is read. Counting rows is free, a sample reads its share, and one shard a hundredth."""
    total = 0
    for source in sources:
        select = source.parent_select
        names = {column.name for column in select.find_all(exp.Column)} - {"_TABLE_SUFFIX"}
        if (not names and not select.is_star) or select.sql().endswith("LIMIT 0"):
            continue
        sample = source.args.get("sample")
        share = float(sample.args["percent"].name) / 100 if sample else 1
        is_one_shard = any(bound.this.name == "_TABLE_SUFFIX" and bound.key == "eq" for bound in _list_bounds(source))
        total += round(project.sizes.get(source.name, 0) * (0.01 if is_one_shard else share))
    return total
