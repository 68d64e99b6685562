"""Which tables with an id a draft may sum."""

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from tests.fixtures import servers, store

DAYS = ["'2024-03-01'", "'2024-03-02'", "'2024-03-03'"]
PANEL = [f"{day}, '{thing}', 10" for day in DAYS for thing in "ab"]
SCATTERED = ["'2024-03-01', 'a', 10", "'2024-03-01', 'b', 10", "'2024-03-04', 'a', 10", "'2024-03-09', 'c', 10"]
SERIES = [f"{day}, 10" for day in DAYS]

SNAPSHOTS = {
    "staffing": ("date DATE, team TEXT, size INT", PANEL),
    "open_tickets": ("created_at DATE, team TEXT, size INT", PANEL),
    "fleet": ("month TEXT, depot TEXT, size INT", [f"'2024-0{n}', '{thing}', 10" for n in "12" for thing in "ab"]),
    "herd": ("date_key INT, farm_id INT, size INT", [f"2024030{n}, {farm}, 10" for n in "12" for farm in "12"]),
    "seats": (
        "year INT, month INT, team TEXT, size INT",
        [f"{year}, {month}, '{team}', 10" for year, month in [(2023, 11), (2023, 12), (2024, 1)] for team in "ab"],
    ),
    "shelves": (
        "day DATE, shop TEXT, product TEXT, size INT",
        [f"{day}, '{shop}', '{product}', 10" for day in DAYS for shop, product in ("ax", "ay", "bx")],
    ),
    "queues": ("day DATE, queue TEXT, size INT, state TEXT", [f"{row}, 's{n % 3}'" for n, row in enumerate(PANEL)]),
    "balances": ("date DATE, account TEXT, size INT", SCATTERED),
    "funds": ("as_of DATE, fund TEXT, size INT", SCATTERED),
    "audience": ("date DATE, size INT", SERIES),
}
SUMMABLE = {
    "payments": ("date DATE, payer TEXT, size INT", PANEL),
    "harvests": ("date DATE, field TEXT, size INT", SCATTERED),
    "catches": ("date DATE, boat TEXT, size INT", [*PANEL, PANEL[0]]),
    "campaigns": ("date DATE, channel TEXT, spend INT", PANEL),
    "launches": ("name TEXT, day DATE, channel TEXT, size INT", [f"'n{n}', {row}" for n, row in enumerate(PANEL)]),
    "gifts": ("date DATE, amount INT", SERIES),
    "accounts": ("opened_on DATE, owner TEXT, balance INT", SCATTERED),
    "inventory": ("date DATE, product TEXT, size INT", PANEL[:2]),
}


def write_script(tables):
    statements = []
    for name, (columns, rows) in tables.items():
        values = ", ".join(f"({number}, {row})" for number, row in enumerate(rows))
        statements.append(f"CREATE TABLE {name} (id INTEGER, {columns}); INSERT INTO {name} VALUES {values};")
    return "\n".join(statements)


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def drafted(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshots")
    url = servers.create_warehouse(request.param, folder, write_script(SNAPSHOTS | SUMMABLE))
    return Service(Settings(warehouse=url, home=folder))


@pytest.mark.parametrize("table", SNAPSHOTS)
def test_a_snapshot_is_neither_summed_nor_counted(drafted, table):
    assert "once for each period" in drafted.answer(Question(f"total {table} size")).summary
    assert drafted.answer(Question(f"how many {table}")).status == "declined"


@pytest.mark.parametrize("table", SUMMABLE)
def test_events_and_things_keep_their_sums(drafted, table):
    columns, rows = SUMMABLE[table]
    answer = drafted.answer(Question(f"total {table} {columns.split()[-2]}"))
    assert (answer.trust, answer.result.rows) == ("drafted", [[10 * len(rows)]])


def test_only_the_teams_own_metrics_sum_a_snapshot_in_its_model(serve, tmp_path):
    service = serve(write_script(SNAPSHOTS))
    model = """
entities: [{name: staffing, table: staffing, key: id, attributes: [{name: size, type: number}]}]
metrics: [{name: person days, entity: staffing, sql: SUM(size)}]
"""
    service.knowledge_base.import_files([store.write(tmp_path, model)])
    assert service.answer(Question("total staffing size")).status == "declined"
    assert service.answer(Question("person days")).result.rows == [[60]]
