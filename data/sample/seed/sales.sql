-- Customers and their orders. Ids rise with time, so a later day only adds ids at the end.

INSERT INTO customers
WITH signups AS (
    SELECT day, row_number() OVER (ORDER BY day) AS id
    FROM calendar, range(ceil(demand * (0.15 + 0.25 * draw('signups', day)))::INTEGER)
), shares AS (
    SELECT *, sum(weight) OVER (ORDER BY country_code) - weight AS threshold FROM markets
)
SELECT
    id,
    printf('Customer %05d', id),
    printf('customer%05d@example.com', id),
    country_code,
    CASE WHEN draw('has city', id) < 0.96 THEN pick('city', id, cities) END,
    pick('segment', id, ['consumer', 'consumer', 'consumer', 'consumer', 'club', 'business']),
    pick('acquired', id, ['organic', 'organic', 'organic', 'search', 'search', 'social', 'referral', NULL]),
    day
FROM (SELECT *, draw_int('country', id, 0, 99) AS lot FROM signups)
JOIN shares ON lot >= threshold AND lot < threshold + weight
ORDER BY id;

-- The whole life of each order, future included; the tables show only the part that has happened.
-- The first order of a day is never a test or cancelled, so every day has revenue.
CREATE TEMP TABLE order_plans AS
WITH days AS (
    SELECT
        day,
        quarter_number,
        greatest(3, round(demand * (0.75 + 0.5 * draw('orders', day))))::INTEGER AS order_count,
        (SELECT max(customer_id) FROM customers WHERE signup_date <= day) AS customer_count
    FROM calendar
), slots AS (
    SELECT *, row_number() OVER (ORDER BY day, slot) AS order_id
    FROM (SELECT *, unnest(range(order_count)) AS slot FROM days)
)
SELECT
    order_id,
    -- The square root favours recent customers.
    1 + floor(customer_count * sqrt(draw('customer', order_id)))::INTEGER AS customer_id,
    -- Between 06:00 and 23:00.
    day + to_seconds(21600 + floor(61200 * (slot + draw('time', order_id)) / order_count)) AS ordered_at,
    pick('channel', order_id, ['web', 'web', 'web', 'app', 'app', 'marketplace']) AS channel,
    quarter_number * 4 + pick('campaign', order_id, [1, 1, 2, 3, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL])
        AS campaign_id,
    slot > 0 AND draw('test', order_id) < 0.02 AS is_test,
    slot > 0 AND draw('cancelled', order_id) < 0.04 AS is_cancelled,
    pick('carrier', order_id, ['KES', 'HER', 'HER', 'TOR']) AS carrier,
    CASE WHEN NOT (is_test OR is_cancelled)
        THEN ordered_at + to_minutes(draw_int('packing', order_id, 240, 2880)) END AS shipped_at,
    shipped_at + to_hours(draw_int(
        'transit', order_id, 20, CASE carrier WHEN 'KES' THEN 76 WHEN 'HER' THEN 132 ELSE 240 END
    )) AS delivered_at
FROM slots;

CREATE TEMP TABLE order_lines AS
WITH chosen AS (
    -- The power makes some products popular; the stride of 11 spreads those over the 48 products.
    SELECT DISTINCT
        order_id,
        1 + (floor(48 * draw('product', order_id * 10 + n) ^ 1.6)::INTEGER * 11 + 24) % 48 AS product_id
    FROM order_plans, range(pick('lines', order_id, [1, 1, 1, 2, 2, 3, 4])) AS _(n)
)
SELECT
    row_number() OVER (ORDER BY order_id, product_id) AS order_item_id,
    order_id,
    product_id,
    pick('quantity', order_id * 100 + product_id, [1, 1, 1, 1, 1, 1, 1, 2, 2, 3]) AS quantity,
    list_price_cents AS unit_price_cents,
    quantity * unit_price_cents * pick('discount', order_id, [0, 0, 0, 0, 0, 10, 15, 25]) // 100
        AS discount_cents,
    quantity * unit_price_cents - discount_cents AS line_total_cents
FROM chosen
JOIN products USING (product_id);

INSERT INTO orders
SELECT
    order_id,
    customer_id,
    ordered_at,
    CASE
        WHEN is_cancelled THEN 9
        WHEN so_far(delivered_at) IS NOT NULL THEN 3
        WHEN so_far(shipped_at) IS NOT NULL THEN 2
        ELSE 1
    END,
    channel,
    campaign_id,
    subtotal,
    CASE WHEN carrier = 'KES' THEN 1495 WHEN subtotal < 20000 THEN 695 ELSE 0 END AS fee,
    subtotal + fee,
    is_test
FROM order_plans
JOIN (SELECT order_id, sum(line_total_cents) AS subtotal FROM order_lines GROUP BY ALL) USING (order_id)
ORDER BY order_id;

INSERT INTO order_items FROM order_lines ORDER BY order_item_id;

INSERT INTO product_reviews
WITH reviews AS (
    SELECT *, delivered_at + to_hours(draw_int('review delay', order_item_id, 24, 500)) AS reviewed_at
    FROM order_lines
    JOIN order_plans USING (order_id)
    WHERE draw('reviewed', order_item_id) < 0.1
)
SELECT
    row_number() OVER (ORDER BY reviewed_at, order_item_id) AS id,
    product_id,
    customer_id,
    reviewed_at,
    least(5, pick('rating', order_item_id, [1, 2, 3, 4, 4, 4, 5, 5, 5])
        + draw_int('quality', product_id, 0, 1))
FROM reviews
WHERE so_far(reviewed_at) IS NOT NULL
ORDER BY id;
