-- Orders lie in this month and the three before it, whenever this runs. Visits ended long ago.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, email TEXT);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), region TEXT, placed_on DATE,
    total INTEGER, is_test INTEGER);
CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders (id), amount INTEGER, reason TEXT);
CREATE TABLE visits (id INTEGER PRIMARY KEY, customer_id INTEGER, seen TIMESTAMP, fee TEXT);
CREATE TABLE old_orders (id INTEGER PRIMARY KEY, total INTEGER);
CREATE TABLE salaries (role TEXT, amount INTEGER);

INSERT INTO customers VALUES
    (1, 'Shop A', 'Germany', 'a@example.com'), (2, 'Shop B', 'Brazil', 'b@example.com'),
    (3, 'Shop C', 'Germany', 'c@example.com');
INSERT INTO orders VALUES
    (1, 1, 'North', date('now', 'start of month', '-3 months'), 3101, 0),
    (2, 1, 'North', date('now', 'start of month', '-2 months'), 4203, 0),
    (3, 2, 'South', date('now', 'start of month', '-2 months', '+14 days'), 5307, 0),
    (4, 2, 'North', date('now', 'start of month', '-1 months'), 6411, 0),
    (5, 3, 'South', date('now', 'start of month', '-1 months', '+14 days'), 7523, 0),
    (6, 3, 'South', date('now', 'start of month', '-1 months', '+20 days'), 90047, 1),
    (7, 1, 'North', date('now', 'start of month'), 8659, 0);
INSERT INTO refunds VALUES (1, 2, 311, 'late'), (2, 2, 423, 'broken'), (3, 5, 557, 'late');
INSERT INTO visits VALUES (1, 1, '2024-01-05 09:00:00', '1,200'), (2, NULL, '2024-01-31 18:00:00', '30');
INSERT INTO old_orders VALUES (1, 611);
INSERT INTO salaries VALUES ('lead', 77777);
