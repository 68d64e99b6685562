-- Finance

-- An order can have a failed attempt, a gift card part and a main payment. Those that succeed add up
-- to its total; a cancelled order has only the failed attempt.
INSERT INTO payments
WITH bills AS (
    SELECT
        *,
        pick('method', order_id, ['card', 'card', 'card', 'wallet', 'wallet', 'bank_transfer']) AS method,
        if(draw('gift card', order_id) < 0.1, least(2500, total_cents // 2), 0) AS gift_cents
    FROM orders
    WHERE NOT is_test
), attempts AS (
    SELECT order_id, ordered_at + INTERVAL 1 MINUTE AS attempted_at, method, 'failed', total_cents
    FROM bills WHERE status = 9 OR draw('declined', order_id) < 0.05
    UNION ALL
    SELECT order_id, ordered_at + INTERVAL 2 MINUTE, 'gift_card', 'succeeded', gift_cents
    FROM bills WHERE status <> 9 AND gift_cents > 0
    UNION ALL
    SELECT order_id, ordered_at + INTERVAL 3 MINUTE, method, 'succeeded', total_cents - gift_cents
    FROM bills WHERE status <> 9
)
SELECT row_number() OVER (ORDER BY order_id, attempted_at) AS id, * FROM attempts ORDER BY id;

INSERT INTO refunds
WITH returned AS (
    SELECT *, delivered_at + to_hours(draw_int('refund delay', order_item_id, 48, 600)) AS refunded_at
    FROM order_lines
    JOIN order_plans USING (order_id)
    WHERE draw('refunded', order_item_id) < 0.05
)
SELECT
    row_number() OVER (ORDER BY refunded_at, order_item_id) AS id,
    order_id,
    refunded_at,
    pick('reason', order_item_id, ['changed_mind', 'changed_mind', 'wrong_size', 'wrong_size', 'damaged',
        'not_as_described', NULL]),
    line_total_cents
FROM returned
WHERE so_far(refunded_at) IS NOT NULL
ORDER BY id;

-- Targets follow the trend and ignore the seasons, so some months miss them and some beat them.
INSERT INTO revenue_targets
SELECT day, region_id, round(trend * 8600 * sum(weight), -4)
FROM calendar, markets
WHERE day(day) = 1
GROUP BY day, trend, region_id
ORDER BY ALL;

INSERT INTO expenses
SELECT
    row_number() OVER (ORDER BY day, cost_center) AS id,
    day,
    cost_center,
    round(trend * weight * (0.9 + 0.2 * draw(cost_center, day)))
FROM calendar, (VALUES ('payroll', 110000), ('rent', 30000), ('software', 12000), ('packaging', 9000))
    AS _(cost_center, weight)
WHERE day(day) = 1
ORDER BY id;

-- Marketing: four campaigns run in each quarter.

INSERT INTO campaigns
SELECT
    quarter_number * 4 + n AS id,
    concat_ws(' ', ['Winter Trails', 'Spring Thaw', 'Summer Camp', 'Holiday Gifts'][quarter(day)],
        year(day), label),
    lower(label),
    day,
    so_far(day + INTERVAL 3 MONTH - INTERVAL 1 DAY)
FROM calendar, (VALUES (1, 'Search'), (2, 'Social'), (3, 'Video'), (4, 'Affiliate')) AS _(n, label)
WHERE day = date_trunc('quarter', day)
ORDER BY id;

INSERT INTO ad_spend
SELECT
    day,
    quarter_number * 4 + n AS campaign_id,
    round(demand * draw_int('impressions', day_number * 4 + n, 200, 400)) AS impressions,
    impressions * draw_int('clicks', day_number * 4 + n, 10, 30) // 1000 AS clicks,
    clicks * [120, 85, 140, 55][n]
FROM calendar, generate_series(1, 4) AS _(n)
ORDER BY day, campaign_id;

INSERT INTO web_traffic
SELECT
    day,
    source,
    device,
    round(demand * source_weight * device_weight * (0.8 + 0.4 * draw(source || device, day))) AS sessions,
    round(sessions * (0.3 + 0.2 * draw('bounces' || source || device, day))),
    round(sessions * (3 + 2 * draw('views' || source || device, day)))
FROM
    calendar,
    (VALUES ('organic', 16), ('paid', 18), ('direct', 8), ('referral', 3)) AS sources(source, source_weight),
    (VALUES ('mobile', 0.6), ('desktop', 0.4)) AS devices(device, device_weight)
ORDER BY day, source, device;

-- Logistics

INSERT INTO shipments
SELECT
    row_number() OVER (ORDER BY shipped_at, order_id) AS id,
    order_id,
    region_id,
    carrier,
    shipped_at,
    so_far(delivered_at),
    CASE carrier WHEN 'KES' THEN 1100 WHEN 'HER' THEN 600 ELSE 350 END + draw_int('postage', order_id, 0, 500)
FROM order_plans
JOIN customers USING (customer_id)
JOIN countries USING (country_code)
WHERE so_far(shipped_at) IS NOT NULL
ORDER BY id;

INSERT INTO inventory_snapshots
SELECT day, warehouse_id, product_id,
    greatest(0, draw_int('stock', (day_number, warehouse_id, product_id), -5, 80))
FROM calendar, warehouses, products
WHERE day(day) = 1
ORDER BY ALL;

-- Support

CREATE TEMP TABLE ticket_plans AS
SELECT
    order_id,
    customer_id,
    pick('topic', order_id, ['delivery', 'delivery', 'delivery', 'returns', 'returns', 'billing', 'product',
        'account', NULL]) AS topic,
    ordered_at + to_minutes(draw_int('opened', order_id, 30, 14400)) AS opened_at,
    opened_at + to_minutes(20 + floor(12000 * draw('resolved', order_id) ^ 3)::INTEGER) AS resolved_at,
    row_number() OVER (ORDER BY opened_at, order_id) AS ticket_id
FROM order_plans
WHERE NOT is_test AND draw('ticket', order_id) < 0.16;

INSERT INTO support_tickets
SELECT
    ticket_id,
    customer_id,
    CASE WHEN topic IS DISTINCT FROM 'account' THEN order_id END,
    draw_int('agent', order_id, 1, 8),
    topic,
    pick('contact', order_id, ['email', 'email', 'chat', 'chat', 'phone']),
    pick('priority', order_id, [1, 2, 2, 3, 3, 3, 3, 3, 4, 4]),
    opened_at,
    so_far(resolved_at)
FROM ticket_plans
WHERE so_far(opened_at) IS NOT NULL
ORDER BY ticket_id;

-- A ticket that took over three days scores a point lower.
INSERT INTO ticket_surveys
SELECT
    ticket_id,
    resolved_at + to_hours(draw_int('answered', order_id, 1, 48)) AS answered_at,
    pick('score', order_id, [2, 3, 4, 4, 4, 5, 5, 5, 5, 5])
        - (resolved_at > opened_at + INTERVAL 3 DAY)::INTEGER
FROM ticket_plans
WHERE draw('surveyed', order_id) < 0.5 AND so_far(answered_at) IS NOT NULL
ORDER BY ticket_id;
