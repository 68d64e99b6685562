"""Reads the day that a literal stands for, and writes another day in the same form."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

DAY = timedelta(days=1)

_ISO_DAY = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)(?P<suffix>%?)")
_ISO_MONTH = re.compile(r"(?P<month>\d{4}-\d\d)(?P<suffix>-?%|)")
_ISO_MOMENT = re.compile(
    r"(?P<clock>\d{4}-\d\d-\d\d(?P<separator>[ T])\d\d:\d\d(?P<seconds>:\d\d)?)(?P<fraction>\.\d+)?"
    r"(?P<offset> ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?))?"
)
_COMPACT_DAY = re.compile(r"(?:19|20)\d{6}")
_COMPACT_MONTH = re.compile(r"(?:19|20)\d{4}")
_YEAR = re.compile(r"(?P<year>(?:19|20)\d\d)(?P<suffix>-?%|)")
_EPOCH = re.compile(r"(?P<seconds>[1-4]\d{9})(?P<fraction>(?:\d{3}){0,3})")
_LAST_MINUTE = time(23, 59)


@dataclass(frozen=True)
class DateForm:
    """A literal as a day, with the way to write another."""

    day: date
    """The first day of its unit."""
    write: Callable[[date], str]
    unit: str = "day"
    moment: str = ""
    """If it has a time of day: "first" or "last" for the ends of the day, and otherwise "other"."""


def read_date(text: str, zones: Sequence[tzinfo], team_zone: tzinfo, *, may_be_year: bool) -> DateForm | None:
    """Read a literal's text, or return None if it is no date.

    `zones` are those in which a time without an offset may be written, the likeliest first.
    """
    try:
        if match := _ISO_DAY.fullmatch(text):
            return _read_pattern(text, "%Y-%m-%d", match["suffix"], "day")
        if match := _ISO_MONTH.fullmatch(text):
            return _read_pattern(text, "%Y-%m", match["suffix"], "month")
        if match := _ISO_MOMENT.fullmatch(text):
            return _read_moment(match, zones, team_zone)
        if _COMPACT_DAY.fullmatch(text):
            return _read_pattern(text, "%Y%m%d", "", "day")
        if may_be_year and _COMPACT_MONTH.fullmatch(text):
            return _read_pattern(text, "%Y%m", "", "month")
        if (match := _YEAR.fullmatch(text)) and (may_be_year or match["suffix"]):
            return _read_pattern(text, "%Y", match["suffix"], "year")
        if match := _EPOCH.fullmatch(text):
            return _read_epoch(match, zones)
    except (ValueError, OverflowError):
        pass
    return None


def _read_pattern(text: str, pattern: str, suffix: str, unit: str) -> DateForm:
    day = datetime.strptime(text.removesuffix(suffix), pattern).date()  # noqa: DTZ007
    return DateForm(day, lambda other: f"{other:{pattern}}{suffix}", unit)


def _read_epoch(match: re.Match[str], zones: Sequence[tzinfo]) -> DateForm:
    readings = [datetime.fromtimestamp(int(match["seconds"]), zone) for zone in zones]
    local = next((reading for reading in readings if _name_moment(reading) != "other"), readings[0])

    def write(day: date) -> str:
        return f"{int(datetime.combine(day, local.timetz()).timestamp())}{match['fraction']}"

    return DateForm(local.date(), write, moment=_name_moment(local))


def _read_moment(match: re.Match[str], zones: Sequence[tzinfo], team_zone: tzinfo) -> DateForm:
    offset = match["offset"] or ""
    written = datetime.fromisoformat(match["clock"] + offset.strip().replace("UTC", "Z"))
    follows_team = offset.strip()[:1] in ("+", "-") and written.utcoffset() == written.astimezone(team_zone).utcoffset()
    if written.tzinfo:
        zones = [team_zone if follows_team else written.tzinfo]
    readings = [(zone, written.replace(tzinfo=zone).astimezone(team_zone)) for zone in zones]
    readings.append((zones[0], written.replace(tzinfo=zones[0])))
    zone, local = next((reading for reading in readings if _name_moment(reading[1]) != "other"), readings[-1])

    def write(day: date) -> str:
        moment = datetime.combine(day, local.timetz()).astimezone(UTC).astimezone(zone)
        clock = moment.replace(tzinfo=None).isoformat(match["separator"], "seconds" if match["seconds"] else "minutes")
        is_same_offset = not follows_team or moment.utcoffset() == written.utcoffset()
        return f"{clock}{match['fraction'] or ''}{offset if is_same_offset else moment.isoformat()[-6:]}"

    return DateForm(local.date(), write, moment=_name_moment(local))


def _name_moment(moment: datetime) -> str:
    if moment.time() == time():
        return "first"
    return "last" if moment.time() >= _LAST_MINUTE else "other"
