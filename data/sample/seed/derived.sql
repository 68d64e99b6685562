-- Copies and summaries of the orders.

INSERT INTO orders_legacy BY NAME
SELECT * EXCLUDE (campaign_id, is_test) FROM orders WHERE ordered_at < DATE '2024-07-01' ORDER BY order_id;

-- The feed delivers some orders twice.
INSERT INTO staging.orders_raw
SELECT
    order_id,
    customer_id,
    ordered_at,
    status,
    channel,
    total_cents,
    if(is_test, 'Y', 'N'),
    ordered_at + to_minutes(15 * delivery)
FROM orders, generate_series(1, 2) AS _(delivery)
WHERE delivery = 1 OR draw('resent', order_id) < 0.06
ORDER BY order_id, delivery;

-- Four measures for each slice of a customer's purchases: a period, a sales channel or a category.
INSERT INTO customer_features BY NAME
WITH purchases AS (
    SELECT orders.*, order_items.* EXCLUDE (order_id), lower(categories.name) AS category,
        getvariable('today') - ordered_at::DATE AS age
    FROM orders
    JOIN order_items USING (order_id)
    JOIN products USING (product_id)
    JOIN categories USING (category_id)
    WHERE NOT is_test AND status <> 9
), slices AS (
    SELECT
        customer_id,
        slice,
        count(DISTINCT order_id) AS orders,
        sum(quantity) AS units,
        sum(line_total_cents) AS revenue,
        sum(discount_cents) AS discount
    FROM (
        SELECT *, unnest(['lifetime', channel, category, if(age <= 30, 'last_30d', NULL),
            if(age <= 90, 'last_90d', NULL), if(age <= 365, 'last_365d', NULL)]) AS slice
        FROM purchases
    )
    WHERE slice IS NOT NULL
    GROUP BY ALL
), measures AS (
    PIVOT slices
    ON slice IN ('lifetime', 'last_30d', 'last_90d', 'last_365d', 'web', 'app', 'marketplace', 'tents',
        'sleeping', 'backpacks', 'footwear', 'clothing', 'cooking', 'climbing', 'navigation')
    USING max(orders) AS orders, max(units) AS units, max(revenue) AS revenue_cents,
        max(discount) AS discount_cents
    GROUP BY customer_id
), recency AS (
    SELECT customer_id, min(ordered_at) AS first_order, max(ordered_at) AS last_order, min(age) AS idle_days
    FROM purchases
    GROUP BY ALL
)
SELECT
    customer_id,
    getvariable('today') AS computed_on,
    first_order::DATE AS first_order_date,
    last_order::DATE AS last_order_date,
    idle_days AS days_since_last_order,
    getvariable('today') - signup_date AS tenure_days,
    round(1 - exp(-idle_days / 365), 3) AS churn_risk,
    coalesce(COLUMNS('_(?:orders|units|cents)$'), 0)
FROM customers
LEFT JOIN recency USING (customer_id)
LEFT JOIN measures USING (customer_id)
ORDER BY customer_id;
