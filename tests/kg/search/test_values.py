import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.app import definitions
from kg.search.values import find_mentioned_values, match_value
from kg.text.tokens import normalize_value
from tests.fixtures import store


def list_matches(text, view):
    return [(*match.values, match.is_certain) for match in match_value(text, view)]


@pytest.mark.parametrize(
    ("typed", "matches"),
    [
        ("germny", [("Germany", True)]),
        ("Gemrany", [("Germany", True)]),
        ("germamy", [("Germany", True)]),
        ("SAO PAULO", [("São Paulo", True)]),
        ("acdc", [("AC/DC", True)]),
        ("deutschland", [("Germany", True)]),
        ("gifted", [(2, True)]),
        ("Large", [("large", True)]),
        ("a+", [("A+", True)]),
        ("Iceland", [("Ireland", False)]),
        ("Australia", [("Austria", False)]),
        ("marilon", [("Marion", True), ("Marlon", True)]),
        ("a", []),
        ("!= Germany", [("Germany", False)]),
        ("Quill", []),
        ("q@example.com", []),
    ],
)
def test_what_is_typed_resolves_to_what_is_stored(governed, typed, matches):
    assert list_matches(typed, governed.open_view()) == matches


def test_jargon_reaches_values_only_when_all_are_stored(own_store):
    view = own_store().open_view()
    definitions.save_definition("GAT", "Germany and Austria.", "Bo", "", view)
    definitions.save_definition("DACH", "Germany, Austria, Switzerland", "Bo", "", view)
    assert (list_matches("gat", view), list_matches("dach", view)) == ([("Germany", "Austria", True)], [])


def test_spellings_of_one_value_stay_together(serve):
    view = serve("CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('Peru'), ('PERU '), ('a.b'), ('ab')").open_view()
    assert (list_matches("peru", view), list_matches("A.B", view)) == ([("PERU ", "Peru", True)], [("a.b", True)])


def test_personal_data_and_prose_are_not_indexed(own_store, serve, tmp_path):
    own_store(store.MODEL.replace("{name: city}", "{name: city, personal: true}")).open_view()
    script = f"""CREATE TABLE t (contact TEXT, FirstName TEXT, owner_name TEXT, notes TEXT, colour TEXT);
        INSERT INTO t VALUES ('+49 30 1234 5678', 'Tamsin', 'Umber', '{"Verbose " * 20}', 'Teal')"""
    serve(script, "duckdb").open_view()
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("home-*/graph.db")).lower()
    assert b"teal" in stored
    excluded = [b"quill", b"example.com", b"berlin", b"1234", b"tamsin", b"umber\x00", b"verbose"]
    assert [value for value in excluded if value in stored] == []


def test_the_budget_skips_whole_columns_and_says_so(serve):
    service = serve(
        "CREATE TABLE t (few TEXT, many TEXT); INSERT INTO t VALUES ('x1', 'a1'), ('x1', 'b1'), ('x1', 'c1')",
        value_budget=3,
    )
    assert service.knowledge_base.build().remarks == [
        "Values not indexed, because ASKWELL_VALUE_BUDGET or ASKWELL_SCAN_SECONDS ran out: t.many."
    ]
    assert (list_matches("x1", service.open_view()), list_matches("a1", service.open_view())) == ([("x1", True)], [])


def test_no_scan_time_means_no_reading_of_rows(serve):
    service = serve(store.SCRIPT, scan_seconds=0)
    assert "Not profiled" in service.knowledge_base.build().remarks[0]
    assert list_matches("Germany", service.open_view()) == []


def test_values_are_found_within_a_question(governed):
    found = find_mentioned_values("Did Rock and Roll sell in germny, or in São Paulo's shops?", governed.open_view())
    assert {text: matches[0].values for text, matches in found.items()} == {
        "Rock and Roll": ("Rock And Roll",),
        "São Paulo": ("São Paulo",),
        "germny": ("Germany",),
    }


@given(st.text())
def test_any_text_has_a_stable_key_and_resolves_without_a_crash(governed, text):
    assert "\n" not in normalize_value(text)
    assert all(match.values for match in match_value(text, governed.open_view()))
