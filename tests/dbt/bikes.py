"""The bike hire project, built by real dbt, and metric queries to run in both askwell and MetricFlow."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from kg.semantic.query import Condition, MetricQuery

HERE = Path(__file__).parent
ARTIFACTS = ["manifest.json", "catalog.json", "semantic_manifest.json"]
DIMENSIONS = {
    "rides.bike": "ride__bike",
    "rides.length": "ride__length",
    "riders.plan": "rider__plan",
    "cities.country": "rider__city__country",
    "cities.city_name": "rider__city__city_name",
}
SIMPLE = """ride_count revenue minutes timed_rides mean_minutes median_minutes longest shortest active_riders free_rides
    electric_rides member_revenue austrian_rides rides_since_spring electric_share cargo_share"""
ACROSS = "credit_rate annual_credit_rate net_revenue net_per_ride"
SNAPSHOTS = """last_fare fare_on_last_day closing_total opening_total closing_balance opening_balance frozen_balance
    frozen_share"""
CUMULATIVE = """revenue_so_far revenue_ever weekly_riders recent_electric_revenue rides_this_far_in_month
    rides_this_far_in_year share_so_far"""
OFFSET = "revenue_growth fortnight_gain balance_gain earlier_revenue_ever earlier_net_revenue"
SPRING = "2024-03-10 to 2024-05-20"
HALF_YEAR = "2024-04-01 to 2024-09-30"
WHOLE_WEEKS = "2024-04-01 to 2024-06-30"

REQUESTS = [
    *(MetricQuery(metrics=[name]) for name in f"{SIMPLE} {ACROSS} riders_joined".split()),
    *(
        MetricQuery(metrics=[name], dimensions=["cities.country"], grain="quarter")
        for name in f"{SIMPLE} {ACROSS}".split()
    ),
    *(MetricQuery(metrics=["revenue", "active_riders"], dimensions=[name], period=SPRING) for name in DIMENSIONS),
    *(MetricQuery(metrics=["net_revenue", "credited"], grain=grain) for grain in ("day", "week", "month", "year")),
    MetricQuery(metrics=["ride_count", "credited", "riders_joined"], dimensions=["riders.plan"], grain="month"),
    MetricQuery(metrics=["minutes"], dimensions=["rides.bike", "rides.length", "riders.plan"]),
    MetricQuery(metrics=["credit_rate"], conditions=[Condition(dimension="riders.plan", values=["annual", "casual"])]),
    MetricQuery(metrics=["revenue"], conditions=[Condition(dimension="rides.bike", values=["cargo"])], period=SPRING),
    MetricQuery(metrics=["revenue"], dimensions=["cities.city_name"], order="highest", limit=2),
    *(MetricQuery(metrics=[name]) for name in [*SNAPSHOTS.split(), "revenue_so_far"]),
    *(MetricQuery(metrics=[name], dimensions=["riders.plan"], period=SPRING) for name in SNAPSHOTS.split()),
    *(
        MetricQuery(metrics=[name], dimensions=["riders.plan"], grain="month", period=HALF_YEAR)
        for name in f"{SNAPSHOTS} {CUMULATIVE} {OFFSET}".split()
    ),
    *(MetricQuery(metrics=CUMULATIVE.split(), grain=grain, period=HALF_YEAR) for grain in ("day", "quarter")),
    MetricQuery(metrics=[*CUMULATIVE.split(), "fortnight_gain"], grain="week", period=WHOLE_WEEKS),
    # MetricFlow shifts day by day, so it repeats or drops days where an offset in months meets a 31st or a week.
    MetricQuery(
        metrics=["revenue_growth", "fortnight_gain", "balance_gain"], grain="day", period="2024-04-01 to 2024-05-29"
    ),
    MetricQuery(metrics=["earlier_net_revenue"], grain="quarter", period=HALF_YEAR),
]


def run(tool, *words, folder, stdin=None):
    command = [Path(os.environ["DBT_VENV"], "bin", tool), *words]
    done = subprocess.run(
        command, cwd=folder, input=stdin, text=True, capture_output=True, env=os.environ | {"DO_NOT_TRACK": "1"}
    )
    assert done.returncode == 0, done.stdout + done.stderr


def build(folder):
    shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)
    run("dbt", "build", folder=folder)
    run("dbt", "docs", "generate", folder=folder)


def group_by(metric_query):
    time = [f"metric_time__{metric_query.grain}"] if metric_query.grain else []
    return [*time, *(DIMENSIONS[dimension] for dimension in metric_query.dimensions)]


def to_metricflow_request(metric_query):
    where = [
        f"{{{{ Dimension('{DIMENSIONS[condition.dimension]}') }}}} IN ({', '.join(map(repr, condition.values))})"
        for condition in metric_query.conditions
    ]
    request = {
        "metric_names": metric_query.metrics,
        "group_by_names": group_by(metric_query),
        "where_constraints": where,
    }
    if metric_query.period:
        start, end = metric_query.period.split(" to ")
        request |= {"time_constraint_start": start, "time_constraint_end": end}
    if metric_query.limit:
        request |= {"limit": metric_query.limit, "order_by_names": [f"-{metric_query.metrics[0]}"]}
    return request


def ask_metricflow(mode, folder):
    stdin = json.dumps([to_metricflow_request(metric_query) for metric_query in REQUESTS])
    run("python", HERE / "metricflow_driver.py", mode, "found.json", folder=folder, stdin=stdin)
    return json.loads((folder / "found.json").read_text())
