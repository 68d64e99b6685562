"""What a build estimates about a large table, and what it must know exactly. Here, 61 rows are large."""

import uuid

import pytest

from agents.tools.prompt_context import format_schema
from kg.build import measure_table, samples
from kg.search.values import match_value
from tests.fixtures import servers
from tests.kg.build.test_unreadable_tables import ask, block

ROWS = 150
ODD_ROW = 77


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for module in (measure_table, samples):
        monkeypatch.setattr(module, "MAX_ROWS_READ_IN_FULL", 60)
        monkeypatch.setattr(module, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(measure_table, "MIN_SAMPLE_ROWS", 5)


def write_script(**odd_values):
    """Write a table in which one row differs from the others."""
    rows = []
    for number in range(ROWS):
        values = {"id": number, "shop_id": 1 + number % 2, "created_on": "'2024-02-10'", "status": "'settled'"}
        values |= {"currency": "'EUR'", "amount": 2}
        if number == ODD_ROW:
            values |= {"created_on": "'2024-03-31'", "status": "'disputed'", **odd_values}
        rows.append(f"({', '.join(map(str, values.values()))})")
    return f"""
        CREATE TABLE shops (id INTEGER, name TEXT);
        CREATE TABLE payments (id INT, shop_id INT, created_on DATE, status TEXT, currency TEXT, amount INT);
        INSERT INTO shops VALUES (1, 'Harbour'), (2, 'Airport');
        INSERT INTO payments VALUES {", ".join(rows)};
    """


@pytest.mark.parametrize("engine", servers.ENGINES)
def test_the_key_the_dates_and_the_values_are_exact(tmp_path, engine):
    service = servers.open_service(engine, tmp_path, write_script())
    assert service.build().gaps == []
    view = service.open_view()
    table = view.find_table("payments")
    profiles = {name.lower(): profile for name, profile in table.profiles.items()}
    assert (table.rows, table.latest_date) == (ROWS, "2024-03-31")
    assert profiles["id"].is_unique
    assert profiles["status"].values == ["disputed", "settled"]
    assert profiles["amount"].distinct == 1
    assert (profiles["shop_id"].distinct, profiles["shop_id"].span) == (None, [])
    assert "Includes 1 and 2" in format_schema(table, view)
    assert ask(service, "how many payments") == [[ROWS]]
    assert ask(service, "how many disputed payments") == [[1]]
    assert ask(service, "how many payments in Harbour") == [[ROWS / 2]]
    assert ask(service, "total amount in February 2024") == [[2 * (ROWS - 1)]]


@pytest.mark.parametrize(
    ("odd_values", "question"),
    [
        ({"id": 5}, "how many payments"),
        ({"currency": "'USD'"}, "total amount"),
        ({"amount": "'1,234'"}, "total amount"),
        ({"created_on": "'10/02/2024'"}, "total amount in February 2024"),
    ],
)
def test_one_row_outside_the_sample_prevents_a_wrong_figure(serve, odd_values, question):
    assert "I cannot answer" in ask(serve(write_script(**odd_values)), question)


def test_a_sample_alone_proves_nothing(serve):
    service = serve(write_script())
    with block("MIN(created_on), MAX(created_on), MIN"), block("repeats"):
        [gap] = service.build().gaps[:1]
    table = service.open_view().find_table("payments")
    assert gap.endswith("payments (in part).")
    assert (table.rows, table.estimated_rows, table.latest_date) == (None, ROWS, None)
    assert not table.is_unique("id")
    assert table.profiles["amount"].kind == "other"
    assert "`payments` was not profiled in full" in ask(service, "how many payments")


def test_tables_that_the_engine_cannot_sample_are_read_from_the_start(serve):
    script = f"""{write_script()}
        CREATE VIEW charges AS SELECT * FROM payments;
        CREATE TABLE refunds (id INTEGER PRIMARY KEY, status TEXT) WITHOUT ROWID;
        CREATE TABLE fees (id INTEGER PRIMARY KEY, status TEXT);
        INSERT INTO refunds SELECT id, status FROM payments;
        INSERT INTO fees SELECT id + 1000000, status FROM payments"""
    service = serve(script)
    assert service.build().remarks == []
    assert [ask(service, f"how many disputed {name}") for name in ("charges", "refunds", "fees")] == [[[1]]] * 3


@pytest.mark.parametrize("rows", [3, 1_500])
def test_keys_are_not_indexed_and_codes_are(serve, rows):
    values = ", ".join(f"('{uuid.uuid5(uuid.NAMESPACE_OID, str(number))}', 'SKU-{number}')" for number in range(rows))
    service = serve(
        f"CREATE TABLE items (ref TEXT, item_id TEXT); INSERT INTO items VALUES {values}", value_budget=rows
    )
    report = service.build()
    assert report.summary.endswith(f"values: {rows:,}")
    assert report.remarks == []
    assert match_value("sku 2", service.open_view())[0].values == ("SKU-2",)
