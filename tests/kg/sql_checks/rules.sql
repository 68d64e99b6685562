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
