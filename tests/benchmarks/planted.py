"""A generated warehouse of planted teams, with a query log and questions whose tables are known.

Each team owns 100 tables that keys connect. Names come from one shared vocabulary, so many teams have a table for the
same subject, and only the asker's identity tells which one is meant.
"""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

TABLES_PER_TEAM = 100
TABLES_PER_SUBJECT = 20
VOCABULARY_SIZE = 4000
PEOPLE = 2000
DISTINCT_QUERIES = 50_000
LOGGED_QUERIES = 1_000_000
OWN_TEAM_SHARE = 0.95
"""The share of a team's queries that its own members run."""


@dataclass
class PlantedTable:
    name: str
    subject: list[str]
    columns: list[str]
    parent: "PlantedTable | None"


class PlantedQuestion(NamedTuple):
    user: str
    text: str
    table: str
    """The table that the question means."""


class PlantedWarehouse:
    def __init__(self, size, seed=0):
        self._rng = rng = random.Random(seed)
        syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
        words = ("".join(rng.choices(syllables, k=3)) + "k" for _ in range(VOCABULARY_SIZE))
        self._vocabulary = list(dict.fromkeys(words))
        self._cumulative_weights = list(accumulate(1 / (rank + 10) for rank in range(len(self._vocabulary))))
        all_codes = [f"{first}{second}{last}x" for first in syllables for second in syllables for last in "bcd"]
        team_codes = rng.sample(all_codes, size // TABLES_PER_TEAM)
        subjects = [self._pick_two_words() for _ in range(size // TABLES_PER_SUBJECT)]
        self._teams = [self._make_team_tables(code, rng.sample(subjects, TABLES_PER_TEAM)) for code in team_codes]
        self.tables = [table for team in self._teams for table in team]

    def write(self, path):
        """Write the warehouse as a SQLite file.

        All tables are empty and share one page: creating 100,000 one by one takes SQLite many minutes.
        """
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("CREATE TABLE first (id)")
            db.execute("PRAGMA writable_schema = ON")
            db.execute("DELETE FROM sqlite_master")
            rows = ((table.name, table.name, _make_create_statement(table)) for table in self.tables)
            db.executemany("INSERT INTO sqlite_master VALUES ('table', ?, ?, 2, ?)", rows)

    def write_log(self, path, distinct=DISTINCT_QUERIES, logged=LOGGED_QUERIES):
        """Write a query log as JSON Lines: each distinct query once, and then random repeats."""
        rng = self._rng
        queries = [self._make_query(number) for number in range(distinct)]
        with path.open("w") as log:
            for number in range(logged):
                team, sql = queries[number] if number < distinct else rng.choice(queries)
                users_team = team if rng.random() < OWN_TEAM_SHARE else rng.randrange(len(self._teams))
                log.write(json.dumps({"sql": sql, "user": self._pick_member(users_team)}) + "\n")

    def make_questions(self, count):
        """Make questions that name a table's subject. Half of them name a column too."""
        questions = []
        for number in range(count):
            team = self._rng.randrange(len(self._teams))
            table = self._pick_table(team)
            group_by = f" by {self._rng.choice(table.columns).replace('_', ' ')}" if number % 2 else ""
            text = f"What is the total {' '.join(table.subject)}{group_by} last month?"
            questions.append(PlantedQuestion(self._pick_member(team), text, table.name))
        return questions

    def _make_team_tables(self, code, subjects):
        tables = {}
        for subject in subjects:
            columns = list(dict.fromkeys("_".join(self._pick_two_words()) for _ in range(self._rng.randint(4, 16))))
            parent = self._rng.choice(list(tables.values())[:10]) if tables else None
            name = "_".join([code, *subject])
            tables.setdefault(name, PlantedTable(name, subject, columns, parent))
        return list(tables.values())

    def _make_query(self, number):
        """Return a team and one of its queries. Two in three join the table's parent."""
        team = number % len(self._teams)
        table = self._pick_table(team)
        shown, filtered = self._rng.sample(table.columns, 2)
        join = f" JOIN {table.parent.name} p ON p.id = t.parent_id" if table.parent and number % 3 else ""
        return team, f"SELECT t.{shown}, count(*) FROM {table.name} t{join} WHERE t.{filtered} > {number} GROUP BY 1"

    def _pick_two_words(self):
        return self._rng.choices(self._vocabulary, cum_weights=self._cumulative_weights, k=2)

    def _pick_member(self, team):
        return f"team{team}_{self._rng.randrange(max(2, PEOPLE // len(self._teams)))}"

    def _pick_table(self, team):
        """Pick one of a team's tables. Its first tables are the busiest."""
        tables = self._teams[team]
        return tables[int(len(tables) * self._rng.random() ** 2)]


def _make_create_statement(table):
    columns = ["id INTEGER PRIMARY KEY"]
    if table.parent:
        columns.append(f"parent_id INT REFERENCES {table.parent.name} (id)")
    columns += [f"{column} TEXT" for column in table.columns]
    return f"CREATE TABLE {table.name} ({', '.join(columns)})"
