"""Which tables with an id a draft may sum."""

import pytest

from agents.core.question import Question
from tests.fixtures import servers, store

DAYS = ["'2024-03-01'", "'2024-03-02'", "'2024-03-03'"]
PANEL = [f"{day}, '{thing}', 10" for day in DAYS for thing in "ab"]
SCATTERED = ["'2024-03-01', 'a', 10", "'2024-03-01', 'b', 10", "'2024-03-04', 'a', 10", "'2024-03-09', 'c', 10"]
SERIES = [f"{day}, 10" for day in DAYS]


def fill_periods(value, period="2024-03-0{}"):
    """Return a row for each of 3 things in each of 9 periods."""
    return [f"'{period.format(n)}', {thing}, {value(thing, n)}" for n in range(1, 10) for thing in (11, 12, 13)]


CHANGING = fill_periods(lambda thing, n: 10 + (n - 5) * (thing - 10))
STEADY = fill_periods(lambda thing, n: thing - 2)
MONTHLY = fill_periods(lambda thing, n: thing - 2, "2024-0{}-01")
MOSTLY_ZERO = fill_periods(lambda thing, n: 90 if n == thing - 7 else 0)

SNAPSHOTS = {
    "term_deposits": ("date DATE, account_id INT, balance INT", CHANGING),
    "unpaid_invoices": ("report_date DATE, invoice_id INT, amount_due INT", CHANGING),
    "warehouse_items": ("date DATE, product_id INT, quantity INT", CHANGING),
    "pipeline_items": ("date DATE, deal_id INT, deal_value INT", CHANGING),
    "credit_lines": ("date DATE, account_id INT, drawn INT", MONTHLY),
    "plans": ("date DATE, account_id INT, monthly_fee INT", CHANGING),
    "leases": ("date DATE, flat_id INT, cost INT", STEADY),
    "standing_orders": ("date DATE, account_id INT, size INT", STEADY),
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
    "takings": ("date DATE, store_id INT, revenue INT", CHANGING),
    "daily_sales": ("date DATE, store_id INT, quantity INT", CHANGING),
    "traffic": ("date DATE, store_id INT, visitors INT", CHANGING),
    "trips": ("date DATE, driver_id INT, distance INT", CHANGING),
    "refunds": ("date DATE, store_id INT, amount INT", MOSTLY_ZERO),
    "bills": ("date DATE, customer_id INT, amount_due INT", MONTHLY),
    "bill_lines": ("date DATE, customer_id INT, amount INT", MONTHLY),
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
    return servers.open_service(request.param, folder, write_script(SNAPSHOTS | SUMMABLE))


@pytest.mark.parametrize("table", SNAPSHOTS)
def test_a_snapshot_is_neither_summed_nor_counted(drafted, table):
    columns, _ = SNAPSHOTS[table]
    number = "size" if "size" in columns else columns.split()[-2]
    assert "once for each period" in drafted.answer(Question(f"total {table} {number}")).summary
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
