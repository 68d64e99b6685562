"""Another engine's functions are repaired in the same way by every supported version of sqlglot."""

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from kg.sql_checks.repairs import repair_without_llm
from tests.fixtures import shop

QUERY = "SELECT {} FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = 2"


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    def open_view(engine):
        folder = tmp_path_factory.mktemp(engine)
        return Service(Settings(warehouse=shop.create(folder, engine), home=folder)).open_view()

    return {engine: open_view(engine) for engine in ("sqlite", "duckdb")}


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("nvl(NULL, name)", "North"),
        ("nvl2(NULL, 'a', 'b')", "b"),
        ("iff(total > 20, 'big', 'small')", "big"),
        ("zeroifnull(nullifzero(total - 30))", 0),
        ("div0(total, 0)", 0),
        ("safe_divide(total, 4)", 7.5),
        ("safe_divide(total, 0)", None),
        ("charindex('r', name)", 3),
        ("ucase(btrim(name, 'h'))", "NORT"),
        ("month(placed_on)", 2),
        ("date_format(placed_on, '%Y-%m')", "2024-02"),
        ("to_char(placed_on, 'YYYY-MM')", "2024-02"),
        ("countif(total > 20)", 1),
        ("listagg(name, ';')", "North"),
        ("nvl(CAST(total AS TEXT), 'none')", "30"),
        ("nvl(lcase(name), name)", "north"),
    ],
)
def test_a_translated_call_keeps_its_meaning(views, engine, call, expected):
    view = views[engine]
    assert view.run(repair_without_llm(QUERY.format(call), view).sql).rows == [[expected]]


@pytest.mark.parametrize(
    ("engine", "call"),
    [
        # Some version of sqlglot translates each of these into SQL that runs and gives a different result.
        ("sqlite", "try_cast(name AS INT)"),
        ("sqlite", "nvl(safe_cast(name AS INT), -1)"),
        ("sqlite", "rand()"),
        ("sqlite", "listagg(name)"),
        ("sqlite", "monthname(placed_on)"),
        ("duckdb", "regexp_substr(name, 'x')"),
        ("duckdb", "2 * months_between(placed_on, placed_on)"),
        # Only some versions translate these, or they do so in different ways.
        ("sqlite", "to_days(placed_on)"),
        ("sqlite", "convert(total, char)"),
        ("duckdb", "div0null(total, 0)"),
        # This is not a misspelling of strftime.
        ("sqlite", "strptime(placed_on, '%Y')"),
        # sqlglot crashes on these, which lack an argument.
        ("sqlite", "div0(total)"),
        ("duckdb", "format_date(placed_on)"),
    ],
)
def test_a_call_without_a_certain_translation_is_not_repaired(views, engine, call):
    assert repair_without_llm(QUERY.format(call), views[engine]) is None
