# The sample shop's semantic model. Money is stored in US cents and reported in dollars.
entities:
  - name: orders
    table: orders
    key: order_id
    time: ordered_at
    attributes:
      - {name: ordered_at, type: time}
      - {name: channel, synonyms: [sales channel]}
      - name: status
        sql: CASE status WHEN 1 THEN 'placed' WHEN 2 THEN 'shipped' WHEN 3 THEN 'delivered' WHEN 9 THEN 'cancelled' END
  - name: order_items
    table: order_items
    key: order_item_id
  - name: refunds
    table: refunds
    key: refund_id
    time: refunded_at
    attributes:
      - {name: refunded_at, type: time}
      - {name: reason}
  - name: customers
    table: customers
    key: customer_id
    label: name
    attributes:
      - {name: name, personal: true}
      - {name: city}
      - {name: segment}
      - {name: acquisition_channel}
  - name: countries
    table: countries
    key: country_code
    label: name
    attributes:
      - name: name
        values:
          United States: [US, USA, the States]
          United Kingdom: [UK, Britain]
  - name: regions
    table: regions
    key: region_id
    label: name
    attributes:
      - name: name
        values:
          Asia Pacific: [APAC]
  - name: products
    table: products
    key: product_id
    label: name
    attributes:
      - {name: name}
      - {name: brand}
  - name: categories
    table: categories
    synonyms: [product category]
    key: category_id
    label: name
    attributes:
      - {name: name}
  - name: campaigns
    table: campaigns
    key: campaign_id
    label: name
    attributes:
      - {name: name}
  - name: ad_spend
    table: ad_spend
    time: spend_date
    attributes:
      - {name: spend_date, type: time}
  - name: support_tickets
    table: support_tickets
    synonyms: [ticket]
    key: ticket_id
    time: opened_at
    attributes:
      - {name: opened_at, type: time}
      - {name: topic}
      - {name: channel}
      - {name: priority}

relationships:
  - {name: customer, from: orders, to: customers, columns: {customer_id: customer_id}}
  - {name: campaign, from: orders, to: campaigns, columns: {campaign_id: campaign_id}}
  - {name: order, from: order_items, to: orders, columns: {order_id: order_id}}
  - {name: product, from: order_items, to: products, columns: {product_id: product_id}}
  - {name: order, from: refunds, to: orders, columns: {order_id: order_id}}
  - {name: country, from: customers, to: countries, columns: {country_code: country_code}}
  - {name: region, from: countries, to: regions, columns: {region_id: region_id}}
  - {name: category, from: products, to: categories, columns: {category_id: category_id}}
  - {name: campaign, from: ad_spend, to: campaigns, columns: {campaign_id: campaign_id}}
  - {name: customer, from: support_tickets, to: customers, columns: {customer_id: customer_id}}

filters:
  - name: real orders
    description: Orders that are neither tests nor cancelled.
    entity: orders
    sql: NOT is_test AND status <> 9
  - name: big orders
    description: Orders of 500 dollars or more, without shipping.
    entity: orders
    sql: subtotal_cents >= 50000
  - name: open tickets
    description: Tickets that are not resolved.
    synonyms: [open support tickets]
    entity: support_tickets
    sql: resolved_at IS NULL

metrics:
  - name: revenue
    description: Sales in US dollars after discounts, without shipping, tests or cancelled orders.
    unit: USD
    synonyms: [sales]
    entity: order_items
    sql: SUM(line_total_cents) / 100
    filters: [real orders]
    time: orders.ordered_at
  - name: units sold
    description: Items in orders that are neither tests nor cancelled.
    entity: order_items
    sql: SUM(quantity)
    filters: [real orders]
    time: orders.ordered_at
  - name: cost of goods
    description: What the items sold cost the shop, in US dollars.
    unit: USD
    entity: order_items
    sql: SUM(quantity * products.unit_cost_cents) / 100
    filters: [real orders]
    time: orders.ordered_at
  - name: order count
    description: Orders that are neither tests nor cancelled.
    entity: orders
    sql: COUNT(*)
    filters: [real orders]
  - name: shipping fees
    description: Shipping charged to customers, in US dollars.
    unit: USD
    entity: orders
    sql: SUM(shipping_fee_cents) / 100
    filters: [real orders]
  - name: refunded amount
    description: Money paid back, in US dollars, by the day of the refund.
    unit: USD
    synonyms: [refunds]
    entity: refunds
    sql: SUM(amount_cents) / 100
  - {name: refund count, entity: refunds, sql: COUNT(*)}
  - {name: ticket count, entity: support_tickets, sql: COUNT(*)}
  - name: ad spend
    description: What campaigns cost, in US dollars.
    unit: USD
    entity: ad_spend
    sql: SUM(spend_cents) / 100
  - name: AOV
    description: Revenue per order, in US dollars.
    unit: USD
    synonyms: [average order value]
    numerator: revenue
    denominator: order count
  - name: net revenue
    description: Revenue less refunds, in US dollars.
    unit: USD
    formula: revenue - refunded_amount
  - name: gross margin
    description: The percentage of revenue left after cost of goods.
    unit: percent
    formula: 100 * (revenue - cost_of_goods) / revenue
