"""Runs in dbt's environment and the project's folder: MetricFlow's rows, or its compile times, for each request."""

import json
import sys
import time
from datetime import datetime
from pathlib import Path

from dbt_metricflow.cli.cli_configuration import CLIConfiguration
from metricflow.engine.metricflow_engine import MetricFlowQueryRequest


def request_of(given):
    bounds = {name: datetime.fromisoformat(day) for name, day in given.items() if name.startswith("time_")}
    return MetricFlowQueryRequest.create(**given | bounds)


def seconds_to_compile(engine, given):
    started = time.perf_counter()
    engine.explain(request_of(given))
    return time.perf_counter() - started


if __name__ == "__main__":
    mode, output = sys.argv[1:]
    configuration = CLIConfiguration()
    configuration.setup()
    requests = json.load(sys.stdin)
    if mode == "rows":
        tables = [configuration.mf.query(request_of(given)).result_df for given in requests]
        found = [[dict(zip(table.column_names, row, strict=True)) for row in table.rows] for table in tables]
    else:
        found = [[seconds_to_compile(configuration.mf, given) for given in requests] for _ in range(2)][-1]
    Path(output).write_text(json.dumps(found, default=lambda it: str(it) if isinstance(it, datetime) else float(it)))
