"""Random schemas for the compiler, with an independent way to their answers."""

import random
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import pytest
from sqlglot import exp

from kg.semantic.request import Condition, Request


class Star:
    """A random snowflake with two fact tables, NULLs and orphans, and its answers worked out in plain Python."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.dims = [f"d{at}" for at in range(dice.randint(1, 3))]
        self.parents = {name: dice.choice([None, f"{name}p"]) for name in self.dims}
        self.tables = {}
        for name in [*self.dims, *filter(None, self.parents.values())]:
            self.tables[name] = [
                {"id": at, "tag": dice.choice(["a", "b", "c", None]), "up": self._key()} for at in range(5)
            ]
        for name in ("f", "g"):
            self.tables[name] = [
                {dim: self._key() for dim in self.dims}
                | {"n": dice.choice([None, 0, -3, 1, 2, 7]), "seen": self._moment()}
                for _ in range(dice.choice([0, 15, 40, 40]))
            ]

    def _key(self):
        return self.dice.choice([None, 99, 0, 1, 2, 3, 4])

    def _moment(self):
        moment = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(hours=self.dice.randrange(11_000))
        return None if self.dice.random() < 0.1 else f"{moment:%Y-%m-%d %H:%M:%S}"

    def script(self):
        fact = ", ".join([*(f"{dim} INTEGER" for dim in self.dims), "n INTEGER", "seen TIMESTAMP"])
        lines = [
            f"CREATE TABLE {it} ({fact if it in 'fg' else 'id INTEGER, tag TEXT, up INTEGER'})" for it in self.tables
        ]
        lines += [
            f"INSERT INTO {it} VALUES {exp.convert(tuple(row.values())).sql()}"
            for it, rows in self.tables.items()
            for row in rows
        ]
        return ";".join(lines)

    def model(self):
        lines = ["entities:"]
        for name in self.tables:
            shape = (
                "time: seen, attributes: [{name: seen, type: time}]" if name in "fg" else "attributes: [{name: tag}]"
            )
            lines.append(f"- {{name: {name}, table: {name}, {shape}}}")
        links = [(fact, dim, dim) for fact in "fg" for dim in self.dims] + [
            (a, b, "up") for a, b in self.parents.items() if b
        ]
        lines += [
            "relationships:",
            *(f"- {{name: {b}, from: {a}, to: {b}, columns: {{{by}: id}}}}" for a, b, by in links),
        ]
        return (
            "\n".join(lines)
            + """
metrics:
- {name: total, entity: f, sql: SUM(n)}
- {name: events, entity: f, sql: COUNT(*)}
- {name: mean, entity: f, sql: AVG(n)}
- {name: kinds, entity: f, sql: COUNT(DISTINCT n)}
- {name: tagged, entity: f, sql: SUM(n), where: "d0.tag = 'a' OR n > 1"}
- {name: other, entity: g, sql: SUM(n)}
- {name: peak, entity: g, sql: MAX(n)}
- {name: ratio, numerator: total, denominator: events}
- {name: crossed, numerator: other, denominator: total}
- {name: mixed, formula: total - 2 * (other - tagged)}
"""
        )

    def request(self):
        dice, tags = self.dice, [f"{name}.tag" for name in self.tables if name not in "fg"]
        return Request(
            metrics=dice.sample(list(self.FORMULAS), dice.randint(1, 3)),
            dimensions=dice.sample(tags, dice.randint(0, min(2, len(tags)))),
            conditions=[
                Condition(
                    dimension=name,
                    operator=dice.choice(["is", "is_not"]),
                    values=dice.sample("abc", dice.randint(1, 2)),
                )
                for name in dice.sample(tags, dice.randint(0, 1))
            ],
            period=dice.choice(["", "", "2023", "last quarter", "since 2023-09-17", "last 20 weeks"]),
            grain=dice.choice(["", "", "", "day", "week", "month", "quarter", "year"]),
        )

    MEASURES = {  # noqa: RUF012
        "total": ("f", lambda ns, _: sum(ns) if ns else None),
        "events": ("f", lambda _, rows: len(rows)),
        "mean": ("f", lambda ns, _: sum(ns) / len(ns) if ns else None),
        "kinds": ("f", lambda ns, _: len(set(ns))),
        "tagged": ("f+", lambda ns, _: sum(ns) if ns else None),
        "other": ("g", lambda ns, _: sum(ns) if ns else None),
        "peak": ("g", lambda ns, _: max(ns, default=None)),
    }
    FORMULAS = {name: ([name], lambda it: it) for name in MEASURES} | {
        "ratio": (["total", "events"], lambda a, b: a / b if b else None),
        "crossed": (["other", "total"], lambda a, b: a / b if b else None),
        "mixed": (["total", "other", "tagged"], lambda a, b, c: a - 2 * (b - c)),
    }

    def expected(self, request, calendar):
        needed = {name for metric in request.metrics for name in self.FORMULAS[metric][0]}
        groups = {
            source: self._groups(source, request, calendar) for source in {self.MEASURES[name][0] for name in needed}
        }
        keys = {key for found in groups.values() for key in found} if request.grain or request.dimensions else {()}

        def measure(name, key):
            source, aggregate = self.MEASURES[name]
            rows = groups[source].get(key, [])
            value = aggregate([row["n"] for row in rows if row["n"] is not None], rows)
            return 0 if value is None and len(groups) > 1 and name not in ("mean", "peak") else value

        def metric(name, key):
            inputs = [measure(it, key) for it in self.FORMULAS[name][0]]
            return None if None in inputs else self.FORMULAS[name][1](*inputs)

        return {key: pytest.approx([metric(name, key) for name in request.metrics]) for key in keys}

    def _groups(self, source, request, calendar):
        period, groups = calendar.period(request.period), defaultdict(list)
        for row in self.tables[source[0]]:
            day = row["seen"] and date.fromisoformat(row["seen"][:10])
            if source == "f+" and not (self._tag(row, "d0") == "a" or (row["n"] or 0) > 1):
                continue
            if period and not (day and period.start <= day < (period.end or date.max)):
                continue
            if all(
                (self._tag(row, it.dimension[:-4]) in it.values) == (it.operator == "is") for it in request.conditions
            ):
                when = [day and self._bucket(day, request.grain, calendar)] if request.grain else []
                groups[(*when, *(self._tag(row, name[:-4]) for name in request.dimensions))].append(row)
        return groups

    def _tag(self, row, table):
        found = next((it for it in self.tables[table[:2]] if it["id"] == row[table[:2]]), None)
        if found and table.endswith("p"):
            found = next((it for it in self.tables[table] if it["id"] == found["up"]), None)
        return found and found["tag"]

    @staticmethod
    def _bucket(day, grain, calendar):
        months = {"month": 1, "quarter": 3, "year": 12}.get(grain)
        while (grain == "week" and day.weekday() != calendar.week_start) or (
            months and (day.day != 1 or (day.month - calendar.year_start) % months)
        ):
            day -= timedelta(days=1)
        return str(day)[: 7 if grain == "month" else 4 if (grain, calendar.year_start) == ("year", 1) else 10]
