-- An online shop for outdoor gear. All money is in US cents.
-- Three relationships have no foreign key, on purpose, so that only past queries reveal them:
-- orders.campaign_id, shipments.carrier and support_tickets.order_id.

-- Sales

CREATE TABLE regions (
    region_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL
);

CREATE TABLE countries (
    country_code VARCHAR PRIMARY KEY,
    name VARCHAR NOT NULL,
    region_id INTEGER NOT NULL REFERENCES regions (region_id)
);

CREATE TABLE customers (
    customer_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL,
    email VARCHAR NOT NULL,
    country_code VARCHAR NOT NULL REFERENCES countries (country_code),
    city VARCHAR,
    segment VARCHAR NOT NULL,
    acquisition_channel VARCHAR,
    signup_date DATE NOT NULL
);

CREATE TABLE categories (
    category_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL
);

CREATE TABLE products (
    product_id INTEGER PRIMARY KEY,
    sku VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    category_id INTEGER NOT NULL REFERENCES categories (category_id),
    brand VARCHAR,
    list_price_cents INTEGER NOT NULL,
    unit_cost_cents INTEGER NOT NULL
);

CREATE TABLE orders (
    order_id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (customer_id),
    ordered_at TIMESTAMP NOT NULL,
    status INTEGER NOT NULL,
    channel VARCHAR NOT NULL,
    campaign_id INTEGER,
    subtotal_cents INTEGER NOT NULL,
    shipping_fee_cents INTEGER NOT NULL,
    total_cents INTEGER NOT NULL,
    is_test BOOLEAN NOT NULL
);

CREATE TABLE order_items (
    order_item_id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (order_id),
    product_id INTEGER NOT NULL REFERENCES products (product_id),
    quantity INTEGER NOT NULL,
    unit_price_cents INTEGER NOT NULL,
    discount_cents INTEGER NOT NULL,
    line_total_cents INTEGER NOT NULL
);

CREATE TABLE product_reviews (
    review_id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL REFERENCES products (product_id),
    customer_id INTEGER NOT NULL REFERENCES customers (customer_id),
    reviewed_at TIMESTAMP NOT NULL,
    rating INTEGER NOT NULL
);

CREATE TABLE orders_legacy (
    order_id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL,
    ordered_at TIMESTAMP NOT NULL,
    status INTEGER NOT NULL,
    channel VARCHAR NOT NULL,
    subtotal_cents INTEGER NOT NULL,
    shipping_fee_cents INTEGER NOT NULL,
    total_cents INTEGER NOT NULL
);

CREATE SCHEMA staging;

CREATE TABLE staging.orders_raw (
    order_id VARCHAR,
    customer_id VARCHAR,
    ordered_at VARCHAR,
    status VARCHAR,
    channel VARCHAR,
    total_cents VARCHAR,
    is_test VARCHAR,
    loaded_at TIMESTAMP
);

-- Finance

CREATE TABLE payments (
    payment_id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (order_id),
    attempted_at TIMESTAMP NOT NULL,
    method VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    amount_cents INTEGER NOT NULL
);

CREATE TABLE refunds (
    refund_id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (order_id),
    refunded_at TIMESTAMP NOT NULL,
    reason VARCHAR,
    amount_cents INTEGER NOT NULL
);

CREATE TABLE revenue_targets (
    target_month DATE NOT NULL,
    region_id INTEGER NOT NULL REFERENCES regions (region_id),
    target_cents INTEGER NOT NULL,
    PRIMARY KEY (target_month, region_id)
);

CREATE TABLE expenses (
    expense_id INTEGER PRIMARY KEY,
    booked_on DATE NOT NULL,
    cost_center VARCHAR NOT NULL,
    amount_cents INTEGER NOT NULL
);

-- Marketing

CREATE TABLE campaigns (
    campaign_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL,
    channel VARCHAR NOT NULL,
    started_on DATE NOT NULL,
    ended_on DATE
);

CREATE TABLE ad_spend (
    spend_date DATE NOT NULL,
    campaign_id INTEGER NOT NULL REFERENCES campaigns (campaign_id),
    impressions INTEGER NOT NULL,
    clicks INTEGER NOT NULL,
    spend_cents INTEGER NOT NULL,
    PRIMARY KEY (spend_date, campaign_id)
);

CREATE TABLE web_traffic (
    visit_date DATE NOT NULL,
    source VARCHAR NOT NULL,
    device VARCHAR NOT NULL,
    sessions INTEGER NOT NULL,
    bounces INTEGER NOT NULL,
    page_views INTEGER NOT NULL,
    PRIMARY KEY (visit_date, source, device)
);

CREATE TABLE customer_features (
    customer_id INTEGER PRIMARY KEY REFERENCES customers (customer_id),
    computed_on DATE NOT NULL,
    first_order_date DATE,
    last_order_date DATE,
    days_since_last_order INTEGER,
    tenure_days INTEGER NOT NULL,
    churn_risk DOUBLE,
    lifetime_orders INTEGER, lifetime_units INTEGER,
    lifetime_revenue_cents INTEGER, lifetime_discount_cents INTEGER,
    last_30d_orders INTEGER, last_30d_units INTEGER,
    last_30d_revenue_cents INTEGER, last_30d_discount_cents INTEGER,
    last_90d_orders INTEGER, last_90d_units INTEGER,
    last_90d_revenue_cents INTEGER, last_90d_discount_cents INTEGER,
    last_365d_orders INTEGER, last_365d_units INTEGER,
    last_365d_revenue_cents INTEGER, last_365d_discount_cents INTEGER,
    web_orders INTEGER, web_units INTEGER,
    web_revenue_cents INTEGER, web_discount_cents INTEGER,
    app_orders INTEGER, app_units INTEGER,
    app_revenue_cents INTEGER, app_discount_cents INTEGER,
    marketplace_orders INTEGER, marketplace_units INTEGER,
    marketplace_revenue_cents INTEGER, marketplace_discount_cents INTEGER,
    tents_orders INTEGER, tents_units INTEGER,
    tents_revenue_cents INTEGER, tents_discount_cents INTEGER,
    sleeping_orders INTEGER, sleeping_units INTEGER,
    sleeping_revenue_cents INTEGER, sleeping_discount_cents INTEGER,
    backpacks_orders INTEGER, backpacks_units INTEGER,
    backpacks_revenue_cents INTEGER, backpacks_discount_cents INTEGER,
    footwear_orders INTEGER, footwear_units INTEGER,
    footwear_revenue_cents INTEGER, footwear_discount_cents INTEGER,
    clothing_orders INTEGER, clothing_units INTEGER,
    clothing_revenue_cents INTEGER, clothing_discount_cents INTEGER,
    cooking_orders INTEGER, cooking_units INTEGER,
    cooking_revenue_cents INTEGER, cooking_discount_cents INTEGER,
    climbing_orders INTEGER, climbing_units INTEGER,
    climbing_revenue_cents INTEGER, climbing_discount_cents INTEGER,
    navigation_orders INTEGER, navigation_units INTEGER,
    navigation_revenue_cents INTEGER, navigation_discount_cents INTEGER
);

-- Logistics

CREATE TABLE warehouses (
    warehouse_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL,
    country_code VARCHAR NOT NULL REFERENCES countries (country_code)
);

CREATE TABLE carriers (
    carrier_code VARCHAR PRIMARY KEY,
    name VARCHAR NOT NULL,
    promised_days INTEGER NOT NULL
);

CREATE TABLE shipments (
    shipment_id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (order_id),
    warehouse_id INTEGER NOT NULL REFERENCES warehouses (warehouse_id),
    carrier VARCHAR NOT NULL,
    shipped_at TIMESTAMP NOT NULL,
    delivered_at TIMESTAMP,
    cost_cents INTEGER NOT NULL
);

CREATE TABLE inventory_snapshots (
    snapshot_date DATE NOT NULL,
    warehouse_id INTEGER NOT NULL REFERENCES warehouses (warehouse_id),
    product_id INTEGER NOT NULL REFERENCES products (product_id),
    units_on_hand INTEGER NOT NULL,
    PRIMARY KEY (snapshot_date, warehouse_id, product_id)
);

-- Support

CREATE TABLE support_agents (
    agent_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL,
    team VARCHAR NOT NULL
);

CREATE TABLE support_tickets (
    ticket_id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (customer_id),
    order_id INTEGER,
    agent_id INTEGER NOT NULL REFERENCES support_agents (agent_id),
    topic VARCHAR,
    channel VARCHAR NOT NULL,
    priority INTEGER NOT NULL,
    opened_at TIMESTAMP NOT NULL,
    resolved_at TIMESTAMP
);

CREATE TABLE ticket_surveys (
    ticket_id INTEGER PRIMARY KEY REFERENCES support_tickets (ticket_id),
    answered_at TIMESTAMP NOT NULL,
    score INTEGER NOT NULL
);

CREATE VIEW daily_sales AS
SELECT
    CAST(ordered_at AS DATE) AS sales_date,
    COUNT(*) AS order_count,
    SUM(subtotal_cents) AS revenue_cents
FROM orders
WHERE NOT is_test AND status <> 9
GROUP BY 1;

COMMENT ON TABLE orders IS 'One row per order, test and cancelled orders included.';
COMMENT ON COLUMN orders.status IS '1 = placed, 2 = shipped, 3 = delivered, 9 = cancelled.';
COMMENT ON COLUMN orders.shipping_fee_cents IS 'Charged once per order, in US cents.';
COMMENT ON TABLE orders_legacy IS 'Deprecated: not loaded after June 2024. Use orders.';
COMMENT ON COLUMN shipments.delivered_at IS 'NULL while the parcel is in transit.';
COMMENT ON VIEW daily_sales IS 'Orders and revenue per day, without test and cancelled orders.';
