-- Each case is its expected warning codes (or "none"), the engines that it is for, and a query.
-- The tables are those of tests/fixtures/shop.py, and of VISITS_SCRIPT in test_rules.py.

-- inflated_total | sqlite duckdb
SELECT sum(o.total) FROM orders o JOIN order_lines l ON l.order_id = o.id;
-- inflated_total | sqlite duckdb
SELECT o.customer_id, avg(total) FROM orders o JOIN order_lines ON order_id = id GROUP BY 1;
-- inflated_total | sqlite duckdb
WITH x AS (SELECT count(c.id) AS n FROM customers c JOIN orders o ON o.customer_id = c.id) SELECT n FROM x;
-- none | sqlite duckdb
SELECT product_id, sum(total), sum(quantity * total) FROM orders JOIN order_lines ON order_id = id GROUP BY product_id;
-- none | sqlite duckdb
SELECT c.name, count(c.id), count(DISTINCT c.id) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.name;

-- inflated_total | sqlite duckdb
WITH o AS (SELECT id AS k, total / 100.0 AS paid FROM orders), l AS (SELECT * FROM order_lines)
SELECT sum(paid) FROM o JOIN l ON order_id = k;
-- inflated_total | duckdb
WITH orders AS (SELECT * FROM orders), j AS (SELECT * EXCLUDE (quantity) FROM orders JOIN order_lines ON order_id = id)
SELECT sum(total) FROM j;
-- inflated_total | sqlite duckdb
SELECT sum(total) FROM (SELECT o.* FROM orders o JOIN order_lines l ON l.order_id = o.id);
-- inflated_total | sqlite duckdb
WITH j (a, b) AS (SELECT o.id, total FROM orders o JOIN order_lines l ON l.order_id = o.id) SELECT sum(b) FROM j;
-- inflated_total | sqlite duckdb
SELECT sum(x) FROM (SELECT 5 * id AS x FROM products UNION ALL SELECT total FROM orders o JOIN order_lines l ON l.order_id = o.id) u;
-- inflated_total | sqlite duckdb
WITH j AS (SELECT DISTINCT o.id, total, product_id FROM orders o JOIN order_lines l ON l.order_id = o.id) SELECT sum(total) FROM j;
-- inflated_total | sqlite duckdb
WITH t AS (SELECT customer_id, sum(total) AS spent FROM orders GROUP BY 1)
SELECT sum(spent) FROM t JOIN orders USING (customer_id);
-- inflated_total | sqlite duckdb
SELECT (WITH j AS (SELECT total FROM orders o JOIN order_lines l ON l.order_id = o.id) SELECT sum(total) FROM j);
-- inflated_total | sqlite duckdb
SELECT sum(cents) FROM stg_orders JOIN order_lines USING (order_id);
-- inflated_total | sqlite duckdb
WITH orders AS (SELECT * FROM wide) SELECT sum(amount) FROM orders;
-- inflated_total | sqlite duckdb
SELECT * FROM spending;
-- inflated_total | duckdb
SELECT customer_id, sum(total) FROM orders o JOIN order_lines l ON l.order_id = o.id GROUP BY ROLLUP (customer_id);
-- none | sqlite duckdb
SELECT sum(quantity), sum(amount * quantity), count(DISTINCT number), max(amount) FROM wide;
-- none | sqlite duckdb
SELECT sum(units) FROM spending;
-- none | sqlite duckdb
WITH l AS (SELECT order_id, sum(quantity) AS units FROM order_lines GROUP BY 1)
SELECT sum(total), sum(units) FROM orders JOIN l ON order_id = id;
-- none | sqlite duckdb
WITH j AS (SELECT total, row_number() OVER (PARTITION BY o.id) AS n FROM orders o JOIN order_lines l ON l.order_id = o.id)
SELECT sum(CASE WHEN n = 1 THEN total ELSE 0 END), sum(total) FILTER (WHERE n = 1) FROM j;
-- none | sqlite duckdb
WITH j AS (SELECT 1.0 * total / count(*) OVER (PARTITION BY o.id) AS part
FROM orders o JOIN order_lines l ON l.order_id = o.id) SELECT sum(part) FROM j;
-- none | sqlite duckdb
SELECT sum(price) FROM sold_items JOIN products p ON p.id = product_id;
-- inflated_total | sqlite duckdb
SELECT sum(price) FROM order_lines JOIN products p ON p.id = product_id;
-- inflated_total | sqlite duckdb
SELECT country, count(c.id) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY country;
-- inflated_total | sqlite duckdb
SELECT country, count(*) AS customer_count FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY country;
-- inflated_total | sqlite duckdb
SELECT count(number) FROM wide;
-- none | sqlite duckdb
SELECT country, count(*) AS orders, count(o.id) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY country;
-- none | sqlite duckdb
SELECT o.customer_id, count(c.id) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1;

-- no_join_condition | sqlite duckdb
WITH c AS (SELECT * FROM customers), o AS (SELECT * FROM orders) SELECT name, total FROM c, o;
-- unrelated_join | sqlite duckdb
SELECT name, cents FROM customers c JOIN stg_orders o ON o.order_id = c.id;
-- no_join_condition | sqlite duckdb
SELECT name, total FROM customers, orders WHERE total > 5;
-- none | sqlite duckdb
SELECT name, total FROM customers c, orders o, (SELECT max(total) AS top FROM orders) WHERE o.customer_id = c.id;
-- none | sqlite duckdb
SELECT name, title FROM customers CROSS JOIN products;
-- unrelated_join | sqlite duckdb
SELECT name, total FROM customers c JOIN orders o ON o.id = c.id;
-- join_matches_nothing | sqlite duckdb
SELECT name, kind FROM customers LEFT JOIN tickets ON kind = name;

-- missing_value empty_result | sqlite duckdb
SELECT count(*) FROM customers WHERE country = 'germany';
-- missing_value | sqlite duckdb
SELECT name FROM customers WHERE country IN ('Brazil', 'Germny');
-- none | sqlite duckdb
SELECT id FROM customers WHERE name = 'North' AND country <> 'Brazil';
-- wrong_format empty_result | sqlite
SELECT id FROM orders WHERE strftime('%Y', placed_on) = 2024;
-- wrong_format | sqlite
SELECT id FROM orders WHERE placed_on > '01/02/2024';
-- wrong_format | sqlite
SELECT id FROM visits WHERE fee > 100;
-- none | sqlite
SELECT id FROM orders WHERE placed_on >= '2024-02' AND total > '5';

-- wrong_format | sqlite
SELECT id FROM events WHERE spaced >= '2024-03-05T00:00:00';
-- wrong_format | sqlite
SELECT id FROM events WHERE '2024-03-05 12:00:00' < created_at;
-- wrong_format | sqlite
SELECT id FROM events WHERE created_at > datetime('2024-03-05', '+12 hours');
-- wrong_format | sqlite
SELECT id FROM events WHERE spaced > '2024-03-06';
-- wrong_format | sqlite
SELECT id FROM events WHERE spaced >= 2024-01-01;
-- wrong_format | sqlite
SELECT id FROM events WHERE spaced < '2024/03/06';
-- wrong_format | sqlite
SELECT id FROM events WHERE day < '2024-03-05 00:00:00';
-- wrong_format | sqlite
SELECT id FROM events WHERE day >= '2024';
-- wrong_format | sqlite
SELECT id FROM events WHERE day BETWEEN '2023-01' AND '2024-03';
-- wrong_format | sqlite
SELECT id FROM events WHERE epoch_at < '2024-03-06';
-- wrong_format | sqlite
SELECT id FROM events WHERE epoch_at < date('2024-03-06');
-- wrong_format | sqlite
SELECT id FROM events WHERE epoch_at < 1709700000000;
-- wrong_format | sqlite
SELECT id FROM events WHERE epoch_at > 20240306;
-- wrong_format | sqlite
SELECT id FROM events WHERE us_date < '2024-01-01';
-- wrong_format | sqlite
SELECT id FROM events WHERE us_date > '01/01/2024';
-- wrong_format | sqlite
SELECT id FROM events WHERE created_at > unixepoch('2024-03-06');
-- wrong_format | sqlite
SELECT id FROM events WHERE substr(spaced, 1, 4) > 2024;
-- wrong_format | sqlite
SELECT CAST(spaced AS DATE), count(*) FROM events GROUP BY 1;
-- wrong_format | sqlite
SELECT date(epoch_at) FROM events;
-- wrong_format | sqlite
SELECT strftime('%Y', us_date) FROM events;
-- wrong_format | sqlite
WITH e AS (SELECT strftime('%Y', day) AS year FROM events) SELECT year FROM e WHERE year > 2023;
-- wrong_format | sqlite
SELECT a.id, b.id FROM events a LEFT JOIN events b ON a.day = b.created_at;
-- none | sqlite
SELECT id FROM events WHERE spaced >= '2024-03-05 00:00:00' AND created_at >= '2024-03-05' AND day <= '2024-03-05';
-- none | sqlite
SELECT id FROM events WHERE created_at > '2024-03-06T10:00:00' AND created_at >= '2024-03';
-- none | sqlite
SELECT id FROM events WHERE datetime(created_at) > '2024-03-05 12:00:00' AND date(spaced) = '2024-03-06';
-- none | sqlite
SELECT id FROM events WHERE epoch_at > strftime('%s', '2024-03-06') AND date(epoch_at, 'unixepoch') > '2024-03-05' AND epoch_at > 0;
-- none | sqlite
SELECT id FROM events WHERE CAST(strftime('%Y', day) AS INTEGER) = 2024 AND strftime('%Y-%m', day) = '2024-03' AND us_date = '03/05/2024';
-- none | sqlite
SELECT id FROM events WHERE julianday(created_at) - julianday(day) < 30 AND day < date('2024-03-05', '+1 day');
-- last_day_dropped | sqlite
SELECT id FROM events WHERE created_at IN ('2024-03-05', '2024-03-06T10:00:00.250');
-- last_day_dropped | sqlite duckdb
WITH v AS (SELECT coalesce(seen, seen) AS moment FROM visits) SELECT * FROM v WHERE moment <= '2024-01-31';

-- integer_division | sqlite
WITH t AS (SELECT sum(cents) AS paid, count(*) AS n FROM stg_orders) SELECT paid / n FROM t;
-- integer_division | sqlite
SELECT 100 * sum(CASE WHEN total > 20 THEN 1 ELSE 0 END) / count(*) FROM orders;
-- none | sqlite duckdb
SELECT 100.0 * sum(total) / count(*), CAST(sum(total) AS REAL) / count(*), CAST(max(total) / 7 AS INTEGER) FROM orders;
-- none | duckdb
SELECT sum(total) / count(*) FROM orders;
-- whole_share | sqlite duckdb
SELECT 1.0 * sum(CASE WHEN country = 'Brazil' THEN 1 END) / count(*) FROM customers WHERE country = 'Brazil';

-- not_in_null empty_result | sqlite duckdb
SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM visits);
-- none | sqlite duckdb
SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM visits WHERE customer_id IS NOT NULL);
-- equals_null empty_result | sqlite duckdb
SELECT id FROM visits WHERE customer_id = NULL;
-- left_join_undone | sqlite duckdb
SELECT name, total FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.total > 20;
-- none | sqlite duckdb
SELECT name FROM customers c LEFT JOIN tickets t ON t.customer_id = c.id WHERE t.id IS NULL;
-- mixed_and_or | sqlite duckdb
SELECT id FROM orders WHERE customer_id = 1 OR customer_id = 2 AND total > 20;
-- none | sqlite duckdb
SELECT id FROM orders WHERE customer_id = 1 OR customer_id = 2 AND total > 5;
-- none | sqlite duckdb
SELECT id FROM orders WHERE customer_id = 1 AND total < 20 OR customer_id = 2 AND total > 20;

-- ungrouped_column | sqlite
SELECT name, count(*) FROM customers GROUP BY country;
-- ungrouped_column | sqlite
SELECT name, count(*) FROM customers;
-- none | sqlite
SELECT name, count(*) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id;
-- none | sqlite
SELECT id, max(total) FROM orders;

-- last_day_dropped | sqlite duckdb
SELECT id FROM visits WHERE seen BETWEEN '2024-01-01' AND '2024-01-31';
-- none | sqlite duckdb
SELECT id FROM orders WHERE placed_on BETWEEN '2024-01-01' AND '2024-02-10';
-- cut_tie | sqlite duckdb
SELECT name FROM customers ORDER BY country DESC LIMIT 1;
-- none | sqlite duckdb
SELECT country, count(*) AS n FROM customers GROUP BY 1 ORDER BY n DESC LIMIT 1;
-- led_by_nulls | sqlite
SELECT id FROM visits ORDER BY customer_id LIMIT 1;

-- total_of_text | sqlite
SELECT sum(fee) FROM visits;
-- idle_join | sqlite duckdb
SELECT count(*) FROM visits v JOIN customers c ON c.id = v.customer_id;
-- none | sqlite duckdb
SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer_id;
-- id_for_name | sqlite duckdb
SELECT o.customer_id FROM orders o JOIN customers c ON c.id = o.customer_id;

-- stale_table empty_result | sqlite duckdb
SELECT count(*) FROM orders WHERE placed_on >= CURRENT_DATE;
-- beyond_the_data empty_result | sqlite duckdb
SELECT sum(total) FROM orders WHERE placed_on >= '2025-01-01';
-- empty_result | sqlite duckdb
SELECT name FROM customers WHERE country = 'Brazil' AND id = 9999;

-- no_time_of_day | sqlite
SELECT strftime('%H', placed_on), count(*) FROM orders GROUP BY 1;
-- no_time_of_day | duckdb
SELECT extract(hour FROM placed_on), count(*) FROM orders GROUP BY 1;
-- no_time_of_day | duckdb
WITH o AS (SELECT placed_on AS placed FROM orders) SELECT date_part('hour', placed), count(*) FROM o GROUP BY 1;
-- no_time_of_day | duckdb
SELECT hour(CAST(placed_on AS TIMESTAMP)), count(*) FROM orders GROUP BY 1;
-- none | duckdb
SELECT extract(month FROM placed_on), strftime(placed_on, '%Y-%m-%d %H'), count(*) FROM orders GROUP BY 1, 2;
