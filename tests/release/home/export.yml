# A semantic model for askwell. A part with `drafted: true` is the build's guess from names and keys, and import
# leaves it out. Check it and delete that line, and its answers are labelled as governed.
entities:
  - name: orders
    table: orders
    key: [id]
    time: placed_on
    attributes:
      - name: placed_on
        type: time
      - name: region
        values:
          North: [Nordics]
  - name: customers
    table: customers
    key: [id]
    label: [name]
    attributes:
      - name: name
        personal: true
      - name: country
      - name: email
        personal: true
    drafted: true
  - name: old_orders
    description: Deprecated. Purchases from the first shop system.
    table: old_orders
    key: [id]
    attributes:
      - name: total
        type: number
    drafted: true
  - name: refunds
    table: refunds
    key: [id]
    attributes:
      - name: amount
        description: Money handed back as goodwill.
        type: number
      - name: reason
    drafted: true
  - name: salaries
    table: salaries
    attributes:
      - name: role
      - name: amount
        type: number
    drafted: true
  - name: visits
    table: visits
    key: [id]
    attributes:
      - name: seen
        type: time
      - name: fee
    drafted: true
relationships:
  - name: order
    from: refunds
    to: orders
    columns:
      order_id: id
    drafted: true
  - name: customer
    from: visits
    to: customers
    columns:
      customer_id: id
    drafted: true
metrics:
  - name: revenue
    description: Money taken.
    synonyms: [turnover]
    entity: orders
    sql: SUM(total)
    filters: [real_orders]
  - name: customer_count
    entity: customers
    sql: COUNT(*)
    drafted: true
  - name: refund_count
    entity: refunds
    sql: COUNT(*)
    drafted: true
  - name: salary_count
    entity: salaries
    sql: COUNT(*)
    drafted: true
  - name: visit_count
    entity: visits
    sql: COUNT(*)
    drafted: true
filters:
  - name: real_orders
    entity: orders
    sql: is_test = 0
--- # taught, format 1, model 938a4ab459379402f5e77726. Leave what follows as it is.
- ["sources", {"path": "{{FOLDER}}/imports/descriptions.csv", "time": "2026-09-17T09:49:25.204052+00:00"}]
- ["descriptions", {"table": "orders", "column": "", "description": "One row for each purchase."}]
- ["descriptions", {"table": "refunds", "column": "amount", "description": "Money handed back as goodwill."}]
- ["descriptions", {"table": "old_orders", "column": "", "description": "Purchases from the first shop system."}]
- ["facts", {"table": "orders", "kind": "owner", "value": "\"finance\""}]
- ["facts", {"table": "orders", "kind": "certified", "value": "\"\""}]
- ["facts", {"table": "old_orders", "kind": "deprecated", "value": "\"\""}]
- ["sources", {"path": "{{FOLDER}}/imports/jargon.csv", "time": "2026-09-17T09:49:25.205347+00:00"}]
- ["jargon", {"term": "clawback", "meaning": "money paid out in refunds", "channel": ""}]
- ["sources", {"path": "{{FOLDER}}/imports/queries.jsonl", "time": "2026-09-17T09:49:25.206140+00:00"}]
- ["queries", {"sql": "SELECT count(*) FROM visits", "question": "footfall so far", "user": "support_1", "time": "2026-01-05T09:00:00+00:00", "verified_by": ""}]
- ["queries", {"sql": "SELECT reason, count(*) FROM refunds GROUP BY reason", "question": "", "user": "support_1", "time": "2026-01-06T09:00:00+00:00", "verified_by": ""}]
- ["sources", {"path": "{{FOLDER}}/imports/verified.jsonl", "time": "2026-09-17T09:49:25.206771+00:00"}]
- ["queries", {"sql": "SELECT max(amount) AS largest FROM refunds", "question": "what is the largest refund", "user": "", "time": "", "verified_by": "data_team"}]
- ["queries", {"sql": "SELECT sum(postage) AS postage FROM refunds", "question": "what did postage cost", "user": "", "time": "", "verified_by": "data_team"}]
- ["sources", {"path": "{{FOLDER}}/imports/model.yml", "time": "2026-09-17T09:49:25.207368+00:00"}]
- ["models", {"json": "{\"entities\":[{\"place\":\"model.yml:2\",\"name\":\"orders\",\"table\":\"orders\",\"key\":[\"id\"],\"time\":\"placed_on\",\"attributes\":[{\"place\":\"model.yml:7\",\"name\":\"placed_on\",\"type\":\"time\"},{\"place\":\"model.yml:8\",\"name\":\"region\",\"values\":[[\"North\",[\"Nordics\"]]]}]}],\"metrics\":[{\"place\":\"model.yml:12\",\"name\":\"revenue\",\"description\":\"Money taken.\",\"synonyms\":[\"turnover\"],\"entity\":\"orders\",\"sql\":\"SUM(total)\",\"filters\":[\"real_orders\"]}],\"filters\":[{\"place\":\"model.yml:10\",\"name\":\"real_orders\",\"entity\":\"orders\",\"sql\":\"is_test = 0\"}]}"}]
- ["sources", {"path": "{{FOLDER}}/imports/verified_later.csv", "time": "2026-09-17T09:49:40.656727+00:00"}]
- ["queries", {"sql": "SELECT min(amount) AS smallest FROM refunds", "question": "what is the smallest refund", "user": "", "time": "", "verified_by": "data_team"}]
- ["sources", {"path": "helpful answers 740714fe9237134f69eea2e6", "time": "2026-09-17T09:49:32.882961+00:00"}]
- ["queries", {"sql": "SELECT sum(amount) AS refunded FROM refunds", "question": "what went back to buyers", "user": "finance_1", "time": "2026-09-17T09:49:32.882961+00:00", "verified_by": ""}]
- ["definitions", {"term": "whale", "meaning": "a customer who spent over 5000", "author": "data_team", "time": "2026-09-17T09:49:26.933629+00:00", "table": "", "author_id": "", "channel": "", "locked": 0}]
- ["definitions", {"term": "visits", "meaning": "leave out visits by staff", "author": "data_team", "time": "2026-09-17T09:49:27.692501+00:00", "table": "visits", "author_id": "", "channel": "", "locked": 0}]
- ["definitions", {"term": "whale", "meaning": "a customer who spent over 9000", "author": "Finance One", "time": "2026-09-17T09:49:30.581231+00:00", "table": "", "author_id": "U1", "channel": "", "locked": 0}]
- ["definitions", {"term": "dormant", "meaning": "no order in a year", "author": "Finance One", "time": "2026-09-17T09:49:30.611319+00:00", "table": "", "author_id": "U1", "channel": "", "locked": 0}]
- ["definitions", {"term": "dormant", "meaning": "", "author": "Finance One", "time": "2026-09-17T09:49:30.663548+00:00", "table": "", "author_id": "U1", "channel": "", "locked": 0}]
- ["definitions", {"term": "churn", "meaning": "no order in 90 days", "author": "Support One", "time": "2026-09-17T09:49:30.676420+00:00", "table": "", "author_id": "U2", "channel": "", "locked": 0}]
- ["definitions", {"term": "churn", "meaning": "no order in 90 days", "author": "Support One", "time": "2026-09-17T09:49:30.676420+00:00", "table": "", "author_id": "U2", "channel": "", "locked": 1}]
- ["definitions", {"term": "active", "meaning": "ordered this month", "author": "Finance One", "time": "2026-09-17T09:49:30.703716+00:00", "table": "", "author_id": "U1", "channel": "C1", "locked": 0}]
- ["definitions", {"term": "active", "meaning": "wrote to support this month", "author": "Support One", "time": "2026-09-17T09:49:30.712911+00:00", "table": "", "author_id": "U2", "channel": "C2", "locked": 0}]
- ["definitions", {"term": "promo", "meaning": "an order with a voucher", "author": "Finance One", "time": "2026-09-17T09:49:30.722168+00:00", "table": "", "author_id": "U1", "channel": "C1", "locked": 0}]
- ["verified", {"sql": "SELECT\n  SUM(orders.total) AS revenue\nFROM orders\nWHERE\n  orders.is_test = 0\n  AND orders.region = 'North'\n  AND orders.placed_on >= '2026-08-01'\n  AND orders.placed_on < '2026-09-01'", "question": "how did the home market do last month", "user": "support_1@example.com", "time": "2026-09-17T09:49:32.702063+00:00", "verified_by": "Support One", "request": "{\"metrics\":[\"revenue\"],\"dimensions\":[],\"conditions\":[{\"dimension\":\"orders.region\",\"operator\":\"is\",\"values\":[\"North\"]}],\"filters\":[],\"period\":\"last month\",\"grain\":\"\",\"compare\":false,\"order\":\"\",\"limit\":0}"}]
- ["verified", {"sql": "SELECT sum(amount) AS cost FROM refunds WHERE reason = 'late'", "question": "what did lateness cost us", "user": "support_1@example.com", "time": "2026-09-17T09:49:33.269034+00:00", "verified_by": "Support One", "request": ""}]
... # end
