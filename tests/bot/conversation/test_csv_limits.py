"""A CSV file that a limit on bytes cuts short."""

import pytest

WIDE_ROWS = "SELECT printf('%.*c', 50000, 'x') AS body FROM orders a CROSS JOIN orders b CROSS JOIN orders c"


@pytest.mark.parametrize(
    ("bot_settings", "count", "limit"),
    [({"csv_mb": 0.2}, 3, "ASKWELL_CSV_MB"), ({"result_mb": 1}, 19, "ASKWELL_RESULT_MB")],
)
def test_the_file_holds_whole_rows_and_its_title_and_name_say_that_it_was_cut(bot, slack, count, limit):
    slack.click(slack.command("/fix", WIDE_ROWS).wait_response(), "Get CSV")
    file = slack.wait_file()
    assert file["content"].decode("utf-8-sig").split() == ["body", *["x" * 50_000] * count]
    assert file["title"].startswith(f"The first {count} rows (the limit, {limit})")
    assert f"first-{count}-rows" in file["name"]
