"""Runs in dbt's environment and the project's folder: MetricFlow's rows, or its compile times, for each request."""

import json
import sys
import time
from datetime import datetime
from pathlib import Path

from dbt_metricflow.cli.cli_configuration import CLIConfiguration
from metricflow.engine.metricflow_engine import MetricFlowQueryRequest


def make_request(fields):
    bounds = {name: datetime.fromisoformat(day) for name, day in fields.items() if name.startswith("time_")}
    return MetricFlowQueryRequest.create(**fields | bounds)


def seconds_to_compile(engine, fields):
    started = time.perf_counter()
    engine.explain(make_request(fields))
    return time.perf_counter() - started


def to_json_value(value):
    return str(value) if isinstance(value, datetime) else float(value)


if __name__ == "__main__":
    mode, output = sys.argv[1:]
    configuration = CLIConfiguration()
    configuration.setup()
    requests = json.load(sys.stdin)
    if mode == "rows":
        tables = [configuration.mf.query(make_request(fields)).result_df for fields in requests]
        found = [[dict(zip(table.column_names, row, strict=True)) for row in table.rows] for table in tables]
    else:
        found = [[seconds_to_compile(configuration.mf, fields) for fields in requests] for _ in range(2)][-1]
    Path(output).write_text(json.dumps(found, default=to_json_value))
