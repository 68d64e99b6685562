"""Work out what a conversion between two time zones adds to a local time, for a server that knows no named zones."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_SECOND = int(datetime(2100, 1, 1, tzinfo=UTC).timestamp())
_SECONDS_PER_DAY = 86_400


class Shifts(NamedTuple):
    """A step function of a local time, which is given in seconds since 1970 on the source zone's clock."""

    starts: list[int]
    """The local times at which the shift changes, in order."""
    seconds: list[int]
    """What to add before the first of those times, and then from each of them."""


@lru_cache(maxsize=64)
def list_shifts(source: tzinfo, target: tzinfo) -> Shifts:
    """Return the shifts from 1970 to 2100. A local time that is skipped or repeated is read as Python reads it."""

    def measure_shift(local_seconds: int) -> int:
        moment = (_EPOCH + timedelta(seconds=local_seconds)).replace(tzinfo=source)
        return _get_offset(target, int(moment.timestamp())) - (local_seconds - int(moment.timestamp()))

    changes = [*list_offset_changes(source), *list_offset_changes(target)]
    candidates = {change + _get_offset(source, change + side) for change in changes for side in (-1, 0)}
    shifts = Shifts([], [measure_shift(0)])
    for start in sorted(candidates):
        if (seconds := measure_shift(start)) != shifts.seconds[-1]:
            shifts.starts.append(start)
            shifts.seconds.append(seconds)
    return shifts


@lru_cache(maxsize=64)
def list_offset_changes(zone: tzinfo) -> list[int]:
    """Return the moments at which a zone's offset changes, in seconds since 1970."""
    days = range(0, _LAST_SECOND, _SECONDS_PER_DAY)
    offsets = [_get_offset(zone, day) for day in days]
    return [_find_change(zone, days[at]) for at in range(len(days) - 1) if offsets[at] != offsets[at + 1]]


def _find_change(zone: tzinfo, day: int) -> int:
    before = _get_offset(zone, day)
    seconds = range(day, day + _SECONDS_PER_DAY + 1)
    return day + bisect_left(seconds, True, key=lambda second: _get_offset(zone, second) != before)


def _get_offset(zone: tzinfo, second: int) -> int:
    offset = (_EPOCH + timedelta(seconds=second)).astimezone(zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0
