import pytest

from bot.app.definitions import parse_definition


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("big order = total >= 100", ("big order", "total >= 100")),
        ("big order: total = 100", ("big order", "total = 100")),
        ("“big order” MEANS a: b", ("big order", "a: b")),
        ("1:1 call = a meeting", ("1:1 call", "a meeting")),
        ("aov:average", ("aov", "average")),
        ("big is total >= 10", ("big is total >= 10", None)),
        ("k-means", ("k-means", None)),
    ],
)
def test_a_definition_is_split_into_term_and_meaning(text, parsed):
    assert parse_definition(text) == parsed
