"""A tiny warehouse, the same on every engine, whose right answers are known."""

import sqlite3
from contextlib import closing

import duckdb

SCRIPT = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, title TEXT, price DECIMAL(12, 2));
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), placed_on DATE,
    total INTEGER, is_test BOOLEAN);
CREATE TABLE order_lines (
    order_id INTEGER REFERENCES orders (id), product_id INTEGER REFERENCES products (id), quantity INTEGER);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id INTEGER, kind TEXT, "update" TEXT, last_update TEXT);
CREATE TABLE salaries (person TEXT, amount INTEGER);
CREATE VIEW big_orders AS SELECT id, total FROM orders WHERE total > 20;
INSERT INTO customers VALUES (1, 'North', 'Germany'), (2, 'South', 'Brazil'), (3, '<!channel>', 'Germany');
INSERT INTO products VALUES (1, 'Tent', 120.50), (2, 'up;down', 3.25);
INSERT INTO orders VALUES
    (1, 1, '2024-01-05', 10, false), (2, 1, '2024-02-10', 30, false),
    (3, 2, '2024-02-20', 60, false), (4, 3, '2024-03-01', 900, true);
INSERT INTO order_lines VALUES (1, 1, 1), (1, 2, 2), (2, 1, 1), (3, 2, 5);
INSERT INTO tickets VALUES (1, 1, 'drop off', 'none', '2024-04-01');
INSERT INTO salaries VALUES ('lead', 77777);
"""


def create(folder, engine="sqlite", script=SCRIPT):
    """Write the warehouse, and return its URL."""
    path = folder / f"shop.{engine}"
    if engine == "sqlite":
        with closing(sqlite3.connect(path)) as db:
            db.executescript(script)
    else:
        with duckdb.connect(path) as db:
            db.execute(script)
    return f"{engine}:///{path}"
