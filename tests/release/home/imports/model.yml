entities:
  - name: orders
    table: orders
    key: id
    time: placed_on
    attributes:
      - {name: placed_on, type: time}
      - {name: region, values: {North: [Nordics]}}
filters:
  - {name: real orders, entity: orders, sql: is_test = 0}
metrics:
  - {name: revenue, description: Money taken., synonyms: turnover, entity: orders, sql: SUM(total), filters: real orders}
