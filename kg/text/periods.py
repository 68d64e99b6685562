"""Periods as people name them, bound to dates by the team's calendar."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_DAY = timedelta(days=1)
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_UNIT = r"(?P<kind>fiscal |calendar )?(?P<unit>day|week|month|quarter|year)"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_ALIASES = {"today": "this day", "yesterday": "last day"} | {
    f"{unit[0]}td": f"{unit} to date" for unit in ("week", "month", "quarter", "year")
}


def make_duration(unit: str, count: int) -> relativedelta:
    if unit in MONTHS_PER_UNIT:
        return relativedelta(months=count * MONTHS_PER_UNIT[unit])
    return relativedelta(days=count * (7 if unit == "week" else 1))


@dataclass(frozen=True)
class Period:
    start: date | None
    end: date | None
    """The day after its last one."""
    unit: str = "day"
    count: int = 1
    """How many units back the period before it starts."""

    def previous(self) -> "Period | None":
        """The period before. For one to date, the same days of the unit before."""
        if not self.start or not self.end:
            return None
        shift = make_duration(self.unit, self.count)
        whole = self.start + shift == self.end
        return replace(self, start=self.start - shift, end=self.start if whole else self.end - _DAY - shift + _DAY)

    def __str__(self) -> str:
        last = self.end and self.end - _DAY
        if self.start and last:
            return str(last) if last == self.start else f"{self.start} to {last}"
        return f"from {self.start} on" if self.start else f"up to {last}"


@dataclass(frozen=True)
class Calendar:
    now: datetime
    week_start: int = 0
    """Monday is 0."""
    year_start: int = 1
    """The first month of the fiscal year, which quarters and years follow. It is named for the year it ends in."""

    def truncate(self, day: date, unit: str) -> date:
        if unit in MONTHS_PER_UNIT:
            return day.replace(day=1) - relativedelta(months=(day.month - self.year_start) % MONTHS_PER_UNIT[unit])
        return day - timedelta(days=(day.weekday() - self.week_start) % 7 if unit == "week" else 0)

    def is_unfinished(self, period: Period) -> bool:
        return period.end is None or period.end > self.now.date()

    def parse_period(self, phrase: str) -> Period | None:
        """The period that the whole of `phrase` names."""
        text = " ".join(word for word in phrase.lower().replace(",", " ").split() if word != "the")
        try:
            return self._single(text) or self._range(text)
        except (ValueError, OverflowError):  # A day that does not exist.
            return None

    def _range(self, text: str) -> Period | None:
        if found := re.fullmatch(r"(since|before|after) (.+)", text):
            if not (edge := self._single(found[2])):
                return None
            bounds = {"since": (edge.start, None), "before": (None, edge.start), "after": (edge.end, None)}
            return Period(*bounds[found[1]])
        found = re.fullmatch(r"(?:from )?(.+) (?:to|through) (.+)", text) or re.fullmatch(
            r"between (.+) and (.+)", text
        )
        last = found and self._single(found[2])
        if not found or not last or not last.end:
            return None
        # In "March to May 2024", the start takes its year from the end.
        first = (self if re.search(r"\d|this|last|day", found[1]) else self._on(last.end - _DAY))._single(found[1])
        if not first or not first.start or first.start >= last.end:
            return None
        if first.start.day == last.end.day == 1:
            months = (last.end.year - first.start.year) * 12 + last.end.month - first.start.month
            return Period(first.start, last.end, "month", months)
        return Period(first.start, last.end, "day", (last.end - first.start).days)

    def _single(self, text: str) -> Period | None:
        text = _ALIASES.get(text, text)
        if found := re.fullmatch(rf"(?:this )?{_UNIT} (?P<end>to date|so far|to yesterday)", text):
            last = self.now.date() - _DAY * (found["end"] == "to yesterday")
            return Period(self._of_kind(found["kind"]).truncate(last, found["unit"]), last + _DAY, found["unit"])
        if found := re.fullmatch(rf"(?P<which>this|current|last|previous) {_UNIT}", text):
            return self._of_kind(found["kind"])._whole(found["unit"], 1, found["which"] in ("this", "current"))
        if found := re.fullmatch(
            rf"(?:last|past|previous) (?P<count>[1-9]\d{{0,3}}|{'|'.join(_COUNTS)}) {_UNIT}s?", text
        ):
            count = int(found["count"]) if found["count"].isdigit() else _COUNTS.index(found["count"]) + 1
            return self._of_kind(found["kind"])._whole(found["unit"], count, False)
        return self._named(text)

    def _named(self, text: str) -> Period | None:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return _starting(date.fromisoformat(text), "day")
        if found := re.fullmatch(rf"{_YEAR}(?:-(?P<month>\d\d))?", text):
            return _starting(
                date(int(found["year"]), int(found["month"] or 1), 1), "month" if found["month"] else "year"
            )
        if found := re.fullmatch(rf"(?:fy ?|fiscal (?:year )?){_YEAR}", text):
            return _starting(self._fiscal_year(int(found["year"])), "year")
        if found := re.fullmatch(rf"q(?P<quarter>[1-4])(?: (?:of )?(?:fy ?)?{_YEAR})?", text):
            year = self._fiscal_year(int(found["year"])) if found["year"] else self.truncate(self.now.date(), "year")
            start = year + make_duration("quarter", int(found["quarter"]) - 1)
            return _starting(start if found["year"] else self._latest(start), "quarter")
        found = re.fullmatch(rf"(?P<month>[a-z]+)(?: {_YEAR})?", text)
        number = found and next((at for at, name in enumerate(MONTHS, 1) if found["month"] in (name, name[:3])), None)
        if not found or not number:
            return None
        start = date(int(found["year"] or self.now.year), number, 1)
        return _starting(start if found["year"] else self._latest(start), "month")

    def _whole(self, unit: str, count: int, current: bool) -> Period:
        """The current unit, or the `count` finished ones before it."""
        end = self.truncate(self.now.date(), unit) + make_duration(unit, int(current))
        return Period(end - make_duration(unit, count), end, unit, count)

    def _latest(self, start: date) -> date:
        return start if start <= self.now.date() else start - relativedelta(years=1)

    def _fiscal_year(self, year: int) -> date:
        return date(year - (self.year_start > 1), self.year_start, 1)

    def _of_kind(self, kind: str | None) -> "Calendar":
        return replace(self, year_start=1) if kind == "calendar " else self

    def _on(self, day: date) -> "Calendar":
        return replace(self, now=datetime.combine(day, self.now.timetz()))


def _starting(start: date, unit: str) -> Period:
    return Period(start, start + make_duration(unit, 1), unit)
