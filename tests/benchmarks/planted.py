"""A generated warehouse of planted teams, with a query log and questions whose tables are known.

Each team owns 100 tables that keys connect. Names come from one shared vocabulary, so that many teams have a table
for the same subject, and only who asks tells which one is meant.
"""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate

TABLES_A_TEAM, PEOPLE, DISTINCT_QUERIES, LOGGED_QUERIES = 100, 2000, 50_000, 1_000_000


@dataclass
class Planted:
    name: str
    subject: list[str]
    columns: list[str]
    parent: "Planted | None"


class Warehouse:
    def __init__(self, size, seed=0):
        self.dice = dice = random.Random(seed)
        syllables = [a + b for a in "bdfgklmnprtvz" for b in "aiou"]
        vocabulary = list(dict.fromkeys("".join(dice.choices(syllables, k=3)) + "k" for _ in range(4000)))
        self._words = vocabulary, list(accumulate(1 / (rank + 10) for rank in range(len(vocabulary))))
        codes = dice.sample(
            [a + b + c + "x" for a in syllables for b in syllables for c in "bcd"], size // TABLES_A_TEAM
        )
        subjects = [self._some(2) for _ in range(size // 20)]
        self.teams = [self._team(code, dice.sample(subjects, TABLES_A_TEAM)) for code in codes]

    def _some(self, count):
        return self.dice.choices(self._words[0], cum_weights=self._words[1], k=count)

    def _team(self, code, subjects):
        tables = {}
        for subject in subjects:
            columns = list(dict.fromkeys("_".join(self._some(2)) for _ in range(self.dice.randint(4, 16))))
            parent = self.dice.choice(list(tables.values())[:10]) if tables else None
            name = "_".join([code, *subject])
            tables.setdefault(name, Planted(name, subject, columns, parent))
        return list(tables.values())

    def tables(self):
        return [table for team in self.teams for table in team]

    def write(self, path):
        """All tables are empty and share one page: creating 100,000 one by one takes SQLite many minutes."""
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE first (id)")
            db.execute("PRAGMA writable_schema = ON")
            db.execute("DELETE FROM sqlite_master")
            rows = ((table.name, table.name, self._definition(table)) for table in self.tables())
            db.executemany("INSERT INTO sqlite_master VALUES ('table', ?, ?, 2, ?)", rows)

    def write_log(self, path, distinct=DISTINCT_QUERIES, logged=LOGGED_QUERIES):
        dice, queries = self.dice, []
        for number in range(distinct):
            team = number % len(self.teams)
            table = self._busy(team)
            shown, filtered = dice.sample(table.columns, 2)
            join = f" JOIN {table.parent.name} p ON p.id = t.parent_id" if table.parent and number % 3 else ""
            queries.append(
                (team, f"SELECT t.{shown}, count(*) FROM {table.name} t{join} WHERE t.{filtered} > {number} GROUP BY 1")
            )
        with path.open("w") as log:
            for number in range(logged):
                team, sql = queries[number] if number < distinct else dice.choice(queries)
                user = self.person(team if dice.random() < 0.95 else dice.randrange(len(self.teams)))
                log.write(json.dumps({"sql": sql, "user": user}) + "\n")

    def person(self, team):
        return f"team{team}_{self.dice.randrange(max(2, PEOPLE // len(self.teams)))}"

    def questions(self, count):
        """The asker, the question, and the table meant. Half name a column too."""
        for number in range(count):
            team = self.dice.randrange(len(self.teams))
            table = self._busy(team)
            column = f" by {self.dice.choice(table.columns).replace('_', ' ')}" if number % 2 else ""
            yield self.person(team), f"What is the total {' '.join(table.subject)}{column} last month?", table.name

    def _busy(self, team):
        tables = self.teams[team]
        return tables[int(len(tables) * self.dice.random() ** 2)]

    @staticmethod
    def _definition(table):
        key = [f"parent_id INT REFERENCES {table.parent.name} (id)"] if table.parent else []
        columns = ["id INTEGER PRIMARY KEY", *key, *(f"{column} TEXT" for column in table.columns)]
        return f"CREATE TABLE {table.name} ({', '.join(columns)})"
