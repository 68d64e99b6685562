from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from data.engines.zone_offsets import list_offset_changes, list_shifts

NAMES = ["UTC", "America/New_York", "America/Chicago", "Australia/Lord_Howe", "Pacific/Apia"]
ZONES = st.sampled_from([ZoneInfo(name) for name in NAMES])
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@given(ZONES, ZONES, st.data())
def test_a_shift_converts_as_zoneinfo_does_around_each_change(source, target, data):
    change = data.draw(st.sampled_from([0, *list_offset_changes(source), *list_offset_changes(target)]))
    seconds = change + 1800 * data.draw(st.integers(-30, 30)) - data.draw(st.integers(0, 1))
    local = (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None)
    starts, shifts = list_shifts(source, target)
    expected = local.replace(tzinfo=source).astimezone(UTC).astimezone(target).replace(tzinfo=None)
    assert local + timedelta(seconds=shifts[bisect_right(starts, seconds)]) == expected
