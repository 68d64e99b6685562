"""The BigQuery driver."""

import base64
import json
import math
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import google.auth
import requests
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials, Credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.oauth2 import service_account
from sqlglot import exp
from sqlglot.tokenizer_core import Token

from data.catalog import Column, ForeignKey, LoggedQuery, SchemaFilter, Table, Wildcard, make_table_label
from data.dialects import DIALECTS
from data.engines.base_server import (
    APPLICATION_NAME,
    CATALOG_SECONDS,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    FetchedRows,
    Row,
    ServerEngine,
    make_engine_error,
)
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.errors import QueryError, QueryTimeout, SetupError, TooExpensive, not_read_only_error
from data.results import Bill, MemoryLimits, Result, make_result
from data.sql.parsing import find_table_references, parse

_OPTIONS = ("location", "billing_project_id", "credentials_path", "credentials_base64", "maximum_bytes_billed")
_ENDPOINT_OPTION = "api_endpoint"
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_LABELS = {"application": APPLICATION_NAME}
_RETRY = bigquery.DEFAULT_RETRY.with_timeout(CONNECT_SECONDS)
_CALL = {"retry": _RETRY, "timeout": 60}
_CATALOG_THREADS = 8
_MAX_FIELD_DEPTH = 3
"""With a table's name before it, such a path still fits in one of sqlglot's columns."""
_PAGE_ROWS = 10_000
_MIN_BYTES_PER_TABLE = 10 * 2**20
"""What is billed at least for each table of a query that reads anything."""
_HEADROOM_BYTES = 10**11
"""How far a query without a limit may go over its estimate, which leaves out external and row-secured tables."""
_BYTES_REQUIRED = re.compile(r"limit for bytes billed.*?(\d+) or higher required")
_CLIENT_ERRORS = (exceptions.GoogleAPIError, GoogleAuthError, requests.RequestException)
_QUERY_ERRORS = (exceptions.BadRequest, exceptions.NotFound, exceptions.Forbidden, exceptions.MethodNotImplemented)
_WRITE_PERMISSIONS = {"bigquery.tables.updateData": "change rows", "bigquery.tables.delete": "drop tables"}
_MAX_DATASETS_TRIED_FOR_WRITES = 10

_SHARD = re.compile(r"(?P<prefix>.*\D)(?P<suffix>(19|20)\d\d[01]\d[0-3]\d)")
_STANDARD_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}

_QUERY_LOG = """
    SELECT query, user_email, creation_time,
      ARRAY(SELECT AS STRUCT t.dataset_id, t.table_id FROM UNNEST(referenced_tables) t WHERE t.project_id = {project})
    FROM {jobs}
    WHERE creation_time >= TIMESTAMP_SECONDS({since}) AND job_type = 'QUERY' AND statement_type = 'SELECT'
      AND state = 'DONE' AND error_result IS NULL
      AND EXISTS (SELECT 1 FROM UNNEST(referenced_tables) t WHERE t.project_id = {project})
      AND NOT EXISTS (SELECT 1 FROM UNNEST(labels) l WHERE l.key = 'application' AND l.value = {application})
    ORDER BY creation_time DESC LIMIT {limit}
"""


class BigquerySession:
    """Runs one job at a time. Each is tried as a dry run first, and has a label and a limit on the bytes billed."""

    def __init__(self, client: bigquery.Client, job_options: dict[str, Any], ceiling: float) -> None:
        self.client = client
        self._job_options = job_options
        self._ceiling = ceiling
        self._job: Any = None

    def fetch(self, sql: str, seconds: float, *, parameters: Row = (), bill: Bill | None = None) -> FetchedRows:
        with _convert_errors():
            rows = self._run(sql, seconds, bill or Bill(), self.dry_run(sql, seconds), None)
            return FetchedRows([field.name for field in rows.schema], [row.values() for row in rows])

    def fetch_result(
        self,
        sql: str,
        seconds: float,
        row_cap: int,
        limits: MemoryLimits,
        bill: Bill | None = None,
        plan: bigquery.QueryJob | None = None,
    ) -> Result:
        """`plan` is the query's dry run, if that has just been made."""
        with _convert_errors():
            rows = self._run(sql, seconds, bill or Bill(), plan or self.dry_run(sql, seconds), row_cap + 1)
            return make_result([field.name for field in rows.schema], (row.values() for row in rows), row_cap, limits)

    def dry_run(self, sql: str, seconds: float) -> bigquery.QueryJob:
        with _convert_errors():
            plan = self._submit(sql, seconds, dry_run=True)
        if plan.statement_type != "SELECT":
            raise not_read_only_error("BigQuery does not take this for a plain SELECT")
        return plan

    def interrupt(self) -> None:
        if self._job:
            self._job.cancel(**_CALL)

    def close(self) -> None:
        """Do nothing: the client belongs to the engine."""

    def _run(self, sql: str, seconds: float, bill: Bill, plan: bigquery.QueryJob, max_rows: int | None) -> Any:
        estimate = _estimate_bytes(plan)
        if estimate > self._ceiling:
            raise _make_ceiling_error(estimate)
        if estimate > bill.max_bytes:
            raise TooExpensive(estimate, bill.max_bytes)
        limit = min(bill.max_bytes if math.isfinite(bill.max_bytes) else estimate + _HEADROOM_BYTES, self._ceiling)
        job_timeout = math.ceil(1000 * (seconds + GRACE_SECONDS))
        bill.billed_bytes = estimate  # A job that is stopped may be billed in full.
        try:
            # To BigQuery, a limit of 0 is no limit.
            self._job = self._submit(sql, seconds, maximum_bytes_billed=max(int(limit), 1), job_timeout_ms=job_timeout)
            wait = seconds + GRACE_SECONDS + CONNECT_SECONDS
            rows = self._job.result(_PAGE_ROWS, max_rows, _RETRY, wait, job_retry=None)
            bill.billed_bytes = self._job.total_bytes_billed or 0
            return rows
        except TimeoutError:
            raise QueryTimeout(seconds) from None
        except exceptions.GoogleAPICallError as error:
            if not (required := _BYTES_REQUIRED.search(error.message)):
                raise
            bill.billed_bytes = 0
            needed = int(required[1])
            raise (TooExpensive(needed, limit) if limit == bill.max_bytes else _make_ceiling_error(needed)) from None
        finally:
            self._job = None

    def _submit(self, sql: str, seconds: float, **options: Any) -> bigquery.QueryJob:
        config = bigquery.QueryJobConfig(**self._job_options, **options)
        return self.client.query(sql, config, retry=_RETRY, timeout=seconds + GRACE_SECONDS, job_retry=None)


class BigqueryEngine(ServerEngine[BigquerySession]):
    """One project, whose datasets are the schemas. There is no read-only session, so only a plain SELECT is sent."""

    dialect = DIALECTS["bigquery"]
    _builtin_namespaces = frozenset({"safe", "net", "hll_count"})

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        if url.user or url.port or not url.host or len(url.path) > 1:
            raise SetupError("Write ASKWELL_WAREHOUSE as bigquery://project/dataset. The dataset is optional.")
        url.require_known_options("BigQuery", [*_OPTIONS, _ENDPOINT_OPTION])
        self.database = url.host
        ceiling = url.options.get("maximum_bytes_billed")
        if ceiling is not None and not ceiling.isdecimal():
            raise SetupError("In ASKWELL_WAREHOUSE, write `maximum_bytes_billed` as a whole number of bytes.")
        self._ceiling = int(ceiling) if ceiling else math.inf
        self._last_estimate = threading.local()

    @property
    def default_schema(self) -> str:
        return self._url.path[0] if self._url.path else ""

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        """Read the catalog through the API, which costs nothing, unlike INFORMATION_SCHEMA."""
        datasets = [name for name in self._list_datasets() if name in schemas]
        with ThreadPoolExecutor(_CATALOG_THREADS) as pool:
            return [table for dataset in datasets for table in self._list_tables_in(dataset, pool)]

    def explain(self, sql: str, seconds: float) -> None:
        self._dry_run(sql, seconds)

    def list_output_types(self, sql: str, seconds: float) -> list[str]:
        return [_name_type(field) for field in self._dry_run(sql, seconds).schema or []]

    def estimate(self, sql: str, seconds: float) -> int | None:
        plan = self._dry_run(sql, seconds)
        self._last_estimate.plans = {plan.query: plan}  # The run that follows needs no dry run of its own.
        return _estimate_bytes(plan)

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        """Return the queries that ran in the billing project, in the default dataset's location, on this project."""
        quote = exp.to_identifier
        project = self._url.options.get("billing_project_id", self.database)
        try:
            path = [quote(project, quoted=True), quote(f"region-{self._find_location().lower()}", quoted=True)]
            sql = _QUERY_LOG.format(
                jobs=".".join([*(part.sql(self.dialect.name) for part in path), "INFORMATION_SCHEMA.JOBS"]),
                project=exp.convert(self.database).sql(self.dialect.name),
                application=exp.convert(APPLICATION_NAME).sql(self.dialect.name),
                since=int(since.timestamp()),
                limit=limit,
            )
            deadline = Deadline(CATALOG_SECONDS)
            rows = self._use_session(deadline, lambda session: session.fetch(sql, CATALOG_SECONDS, bill=bill)).rows
        except TooExpensive:
            raise
        except QueryError as error:
            raise QueryError(f"{error} Give this login the role BigQuery Resource Viewer on the project.") from None
        log_rows = ((self._qualify_tables(text, tables), user, time) for text, user, time, tables in rows)
        return self._collect_logged_reads(log_rows, limit)

    def list_write_rights(self) -> list[str]:
        """Ask what the login may do to the first table of some datasets. Grants cannot be listed without rights."""
        rights = []
        datasets = sorted(self._list_datasets(), key=lambda name: name != self.default_schema)
        for dataset in datasets[:_MAX_DATASETS_TRIED_FOR_WRITES]:
            with suppress(QueryError):
                granted = self._call(_test_write_permissions, f"{self.database}.{dataset}")
                rights += [f"{_WRITE_PERMISSIONS[permission]} in {dataset}" for permission in granted]
        return rights

    def close(self) -> None:
        super().close()
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> Any:
        options = self._url.options
        endpoint = options.get(_ENDPOINT_OPTION) or os.environ.get("BIGQUERY_EMULATOR_HOST")
        # A token is never sent without TLS, and only an emulator does without it.
        is_emulator = endpoint is not None and endpoint.startswith("http://")
        return bigquery.Client(
            project=options.get("billing_project_id", self.database),
            credentials=AnonymousCredentials() if is_emulator else _load_credentials(options),  # type: ignore[no-untyped-call]
            location=options.get("location"),
            client_options={"api_endpoint": endpoint} if endpoint else None,
        )

    def _connect(self) -> BigquerySession:
        job_options: dict[str, Any] = {
            "labels": _LABELS,
            "connection_properties": [bigquery.ConnectionProperty("time_zone", self._zone.key)],
        }
        if self.default_schema:
            job_options["default_dataset"] = f"{self.database}.{self.default_schema}"
        if "billing_project_id" in self._url.options:  # Otherwise `dataset.table` would be looked up in that project.
            job_options["connection_properties"].append(
                bigquery.ConnectionProperty("dataset_project_id", self.database)
            )
        return BigquerySession(self._client, job_options, self._ceiling)

    def _fetch_result(self, session: BigquerySession, sql: str, seconds: float, row_cap: int, bill: Bill) -> Result:
        plan = vars(self._last_estimate).pop("plans", {}).get(sql)
        return session.fetch_result(sql, seconds, row_cap, self._limits, bill, plan)

    def _dry_run(self, sql: str, seconds: float) -> bigquery.QueryJob:
        return self._check_and_send(sql, Deadline(seconds), lambda session, text: session.dry_run(text, seconds))

    def _check_engine_rules(
        self, tree: exp.Expr, tokens: list[Token], session: BigquerySession, seconds: float
    ) -> None:
        for unnest in tree.find_all(exp.Unnest):
            paths = [column for column in unnest.expressions if isinstance(column, exp.Column)]
            if any(len(path.parts) > 1 and all(part.args.get("quoted") for part in path.parts) for path in paths):
                # sqlglot takes `a.b` in FROM for an array if a table has the alias `a`. BigQuery may read a table.
                raise QueryError("Write an array's path without backticks, as in UNNEST(orders.items).", "syntax")

    def _call(self, function: Any, *arguments: object) -> Any:
        """Call a function with the client and these arguments, and convert its errors."""

        def call(session: BigquerySession) -> Any:
            with _convert_errors():
                return function(session.client, *arguments)

        return self._use_session(Deadline(CATALOG_SECONDS), call)

    def _list_datasets(self) -> list[str]:
        try:
            datasets = self._call(lambda client: list(client.list_datasets(self.database, **_CALL)))
        except QueryError as error:
            raise SetupError(f"{error} Check the project in ASKWELL_WAREHOUSE, and the login's roles.") from None
        names = sorted(dataset.dataset_id for dataset in datasets)
        if self.default_schema and self.default_schema not in names:
            raise SetupError(
                f"This login sees no dataset `{self.default_schema}` in the project `{self.database}`. Check its "
                "spelling and letter case in ASKWELL_WAREHOUSE, and give the login the role BigQuery Data Viewer."
            )
        return names

    def _find_location(self) -> str:
        dataset = self.default_schema or next(iter(self._list_datasets()), None)
        if "location" in self._url.options or not dataset:
            return self._url.options.get("location", "US")
        return self._call(lambda client: client.get_dataset(f"{self.database}.{dataset}", **_CALL).location) or "US"

    def _list_tables_in(self, dataset: str, pool: ThreadPoolExecutor) -> list[Table]:
        """List a dataset's tables, with a wildcard table for each set of daily shards. Of those, the newest is read."""
        try:
            items = self._call(lambda client: list(client.list_tables(f"{self.database}.{dataset}", **_CALL)))
        except QueryError:  # The login may see that a dataset exists, and nothing in it.
            return []
        names = sorted(item.table_id for item in items)
        shards_by_prefix = _group_shards([item.table_id for item in items if item.table_type == "TABLE"])
        older = {name for shards in shards_by_prefix.values() for name in shards[:-1]}
        read = [name for name in names if name not in older]
        tables = dict(zip(read, pool.map(lambda name: self._read_table(dataset, name), read), strict=True))
        for prefix, shards in shards_by_prefix.items():
            newest = tables[shards[-1]]
            for name in [*shards[:-1], f"{prefix}*"]:
                label = make_table_label(dataset, name, self.default_schema)
                columns = [replace(column) for column in newest.columns]
                tables[name] = Table(dataset, name, label, False, newest.description, columns)
            _describe_wildcard(tables[f"{prefix}*"], shards, [name for name in names if name.startswith(prefix)])
        return [tables[name] for name in sorted(tables)]

    def _read_table(self, dataset: str, name: str) -> Table:
        table = Table(dataset, name, make_table_label(dataset, name, self.default_schema))
        reference = bigquery.DatasetReference(self.database, dataset).table(name)
        try:
            found = self._call(lambda client: client.get_table(reference, **_CALL))
        except QueryError:
            return table
        table.is_view = found.table_type in ("VIEW", "MATERIALIZED_VIEW")
        table.description = found.description or ""
        table.columns = list(_list_columns(found.schema))
        table.definition = found.view_query or found.mview_query or ""
        table.estimated_rows = None if table.is_view else found.num_rows or None
        _add_partitioning(table, found.to_api_repr())
        _add_keys(table, found.to_api_repr().get("tableConstraints", {}), self.database)
        return table

    def _qualify_tables(self, sql: str, referenced: Sequence[dict[str, str]]) -> str:
        """Add the dataset to each name that has none, going by the tables that the job read."""
        try:
            tree = parse(sql, self.dialect)
        except QueryError:
            return sql
        references = find_table_references(tree)
        if any(reference.catalog not in ("", self.database) for reference in references):
            return ""
        datasets = {table["table_id"]: table["dataset_id"] for table in referenced}
        unqualified = [reference for reference in references if not reference.db and reference.name in datasets]
        for reference in unqualified:
            reference.set("db", exp.to_identifier(datasets[reference.name]))
        return tree.sql(self.dialect.name) if unqualified else sql


@contextmanager
def _convert_errors() -> Iterator[None]:
    try:
        yield
    except _QUERY_ERRORS as error:
        message = error.errors[0].get("message", "") if error.errors else re.sub(r"^\w+ \S+: ", "", error.message)
        raise make_engine_error(BigqueryEngine.dialect, message or error.message) from None
    except _CLIENT_ERRORS as error:
        raise Disconnected(str(getattr(error, "cause", None) or error)) from None


def _load_credentials(options: dict[str, str]) -> Credentials:
    """Load a service account's key or, without one, Google's application default credentials."""
    try:
        if "credentials_path" in options:
            key = Path(options["credentials_path"]).expanduser().read_bytes()
        elif "credentials_base64" in options:
            key = base64.b64decode(options["credentials_base64"].replace(" ", "+"))  # A URL reads + as a space.
        else:
            return google.auth.default(_SCOPES)[0]
        load: Any = service_account.Credentials.from_service_account_info
        credentials: Credentials = load(json.loads(key), scopes=_SCOPES)
        return credentials
    except (GoogleAuthError, OSError, ValueError, AttributeError) as error:
        raise SetupError(
            f"No credentials for BigQuery could be loaded: {str(error).rstrip('.')}. Add ?credentials_path=… with a "
            "service account's key file to ASKWELL_WAREHOUSE, or run: gcloud auth application-default login"
        ) from None


def _estimate_bytes(plan: bigquery.QueryJob) -> int:
    scanned = plan.total_bytes_processed or 0
    return max(scanned, _MIN_BYTES_PER_TABLE * max(len(plan.referenced_tables), 1)) if scanned else 0


def _make_ceiling_error(needed_bytes: int) -> QueryError:
    return QueryError(
        f"BigQuery would bill {needed_bytes:,} bytes for this query, which is over `maximum_bytes_billed`. Narrow the "
        "query, or raise that option in ASKWELL_WAREHOUSE and ASKWELL_SCAN_LIMIT_GB."
    )


def _test_write_permissions(client: bigquery.Client, dataset: str) -> list[str]:
    for table in client.list_tables(dataset, max_results=1, **_CALL):  # type: ignore[arg-type]
        return list(client.test_iam_permissions(table, list(_WRITE_PERMISSIONS), **_CALL).get("permissions", []))  # type: ignore[arg-type]
    return []


def _name_type(field: bigquery.SchemaField) -> str:
    name = _STANDARD_TYPES.get(field.field_type, field.field_type)
    return f"ARRAY<{name}>" if field.mode == "REPEATED" else name


def _list_columns(
    fields: Sequence[bigquery.SchemaField], path: tuple[str, ...] = (), array: str = ""
) -> Iterator[Column]:
    """Yield each column, followed by its nested fields under dotted names. `array` is the nearest one around them."""
    for field in fields:
        name = ".".join([*path, field.name])
        declared_type = f"{_name_type(field)} IN ARRAY {array}" if array else _name_type(field)
        yield Column(name, declared_type, field.description or "", is_field=bool(path))
        if len(path) + 1 < _MAX_FIELD_DEPTH:
            yield from _list_columns(field.fields, (*path, field.name), name if field.mode == "REPEATED" else array)


def _add_partitioning(table: Table, resource: dict[str, Any]) -> None:
    partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning")
    if not partitioning or not table.columns:
        return
    table.partition_column = partitioning.get("field") or "_PARTITIONTIME"
    if not table.find_column(table.partition_column):
        table.columns.append(Column(table.partition_column, "TIMESTAMP", "When the row was loaded.", is_pseudo=True))
    table.requires_partition_filter = any(part.get("requirePartitionFilter") for part in (resource, partitioning))


def _add_keys(table: Table, constraints: dict[str, Any], project: str) -> None:
    table.primary_key = constraints.get("primaryKey", {}).get("columns", [])
    for key in constraints.get("foreignKeys", []):
        target = key["referencedTable"]
        if target["projectId"] == project:
            columns = [pair["referencingColumn"] for pair in key["columnReferences"]]
            references = [pair["referencedColumn"] for pair in key["columnReferences"]]
            table.foreign_keys.append(ForeignKey(columns, target["datasetId"], target["tableId"], references))


def _group_shards(names: list[str]) -> dict[str, list[str]]:
    """Return the names that differ only in a final date, oldest first, by the part before it."""
    shards_by_prefix = defaultdict(list)
    for shard in filter(None, map(_SHARD.fullmatch, sorted(names))):
        shards_by_prefix[shard["prefix"]].append(shard.string)
    return {prefix: shards for prefix, shards in shards_by_prefix.items() if len(shards) > 1}


def _describe_wildcard(table: Table, shards: list[str], matched: list[str]) -> None:
    """Add what a wildcard table has beyond its newest shard. `matched` has all the tables with its prefix."""
    first, last = (name[len(table.name) - 1 :] for name in (shards[0], shards[-1]))
    description = f"The date in each table's name, as YYYYMMDD, from {first} to {last}. Filter on it to read less."
    if len(matched) > len(shards):
        description += " The wildcard also matches other tables, so always give it both bounds, with BETWEEN."
    if table.columns:
        table.columns.append(Column("_TABLE_SUFFIX", "STRING", description, is_pseudo=True))
    table.wildcard = Wildcard("_TABLE_SUFFIX", shards, [name for name in matched if name not in shards])
