import pytest

from kg.schema.time_shapes import find_grain, read_iso_times, read_text_times


@pytest.mark.parametrize(
    ("texts", "time_format"),
    [
        (["2024-03-05 10:30:00"], "YYYY-MM-DD hh:mm:ss"),
        (["03/05/2024", "03/25/2024"], "MM/DD/YYYY"),
        (["03/05/2024"], "DD/MM/YYYY or MM/DD/YYYY"),
        (["2024-3-5"], "YYYY-MM-DD without leading zeros"),
        (["2024-03-05", "soon"], ""),
        ([], ""),
    ],
)
def test_a_format_must_fit_every_value(texts, time_format):
    assert read_text_times(texts)[0] == time_format


@pytest.mark.parametrize(
    ("texts", "grain"),
    [
        ("2024-03-05T00:00 2024-03-06T00:01", "moment"),
        ("2024-03-05T00:00 2024-03-06T09:00", "hour"),
        ("2024-01-01 2024-02-01", "day"),
        ("2024-01-01 2024-01-08 2024-01-15 2024-01-29", "week"),
        ("2024-01-01 2024-02-01 2024-03-01 2024-04-01", "month"),
        ("2024-01-01 2024-04-01 2024-07-01 2025-01-01", "quarter"),
    ],
)
def test_grain(texts, grain):
    assert find_grain(read_iso_times(texts.split())) == grain
