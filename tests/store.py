"""A small store with a semantic model, the same on every engine."""

SCRIPT = """
CREATE TABLE countries (code TEXT PRIMARY KEY, name TEXT);
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, country TEXT, city TEXT, joined_on DATE);
CREATE TABLE bands (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE sales (
    id INTEGER PRIMARY KEY, customer_id INTEGER, band_id INTEGER, ship_to TEXT, sold_at TIMESTAMP,
    status INTEGER, cents INTEGER, grade TEXT);
CREATE TABLE returns (id INTEGER PRIMARY KEY, sale_id INTEGER, returned_on DATE, cents INTEGER);
CREATE TABLE targets (month DATE, cents INTEGER);
INSERT INTO countries VALUES ('DE', 'Germany'), ('AT', 'Austria'), ('BR', 'Brazil'), ('IE', 'Ireland');
INSERT INTO customers VALUES
    (1, 'Quill', 'q@example.com', 'DE', 'Berlin', '2023-01-01'), (2, 'Quill', 'r@example.com', 'BR', 'São Paulo', NULL),
    (3, 'Rowan', 's@example.com', 'AT', 'Marion', NULL), (4, 'Sorrel', 't@example.com', NULL, 'Marlon', NULL);
INSERT INTO bands VALUES (1, 'AC/DC'), (2, 'Rock And Roll');
INSERT INTO sales VALUES
    (1, 1, 1, 'DE', '2024-01-31 23:30:00', 1, 1050, 'A+'), (2, 1, 2, 'AT', '2024-02-01 00:00:00', 1, 2000, 'A-'),
    (3, 2, 1, 'BR', '2024-02-29 12:00:00', 2, 4000, 'A+'), (4, 3, 1, 'IE', '2024-03-03 08:00:00', 1, 8000, NULL),
    (5, 4, 2, 'DE', '2024-03-04 08:00:00', 9, 16000, NULL), (6, 77, NULL, NULL, '2024-04-01 08:00:00', 1, 25, NULL);
INSERT INTO returns VALUES (1, 3, '2024-03-01', 500), (2, 3, '2024-03-02', 700);
INSERT INTO targets VALUES ('2024-02-01', 5000);
"""

MODEL = """
entities:
  - name: countries
    table: countries
    key: code
    label: name
    attributes: [{name: name, values: {Germany: [Deutschland]}}]
  - name: customers
    table: customers
    key: id
    label: name
    attributes: [{name: name}, {name: city}]
  - {name: bands, table: bands, key: id, label: name, attributes: [{name: name}]}
  - name: sales
    table: sales
    key: id
    time: sold_at
    attributes:
      - {name: sold_at, type: time}
      - {name: status, values: {2: [gifted], 9: [cancelled]}}
      - {name: size, sql: "CASE WHEN cents >= 4000 THEN 'large' ELSE 'small' END"}
      - {name: cents, type: number}
      - {name: grade}
  - {name: returns, table: returns, time: returned_on, attributes: [{name: returned_on, type: time}]}
  - {name: targets, table: targets, time: month, attributes: [{name: month, type: time, grain: month}]}
relationships:
  - {name: customer, from: sales, to: customers, columns: {customer_id: id}}
  - {name: band, from: sales, to: bands, columns: {band_id: id}}
  - {name: destination, from: sales, to: countries, columns: {ship_to: code}}
  - {name: country, from: customers, to: countries, columns: {country: code}}
  - {name: returned, from: sales, to: returns, columns: {id: sale_id}, cardinality: one_to_many}
filters:
  - {name: kept, entity: sales, sql: status <> 9}
  - {name: early sales, entity: sales, sql: id = 1 OR id = 2}
metrics:
  - {name: revenue, description: Money taken., synonyms: turnover, entity: sales, sql: SUM(cents) / 100, filters: kept}
  - {name: sale count, entity: sales, sql: COUNT(*), filters: kept}
  - {name: returns, entity: returns, sql: SUM(cents) / 100}
  - {name: return count, entity: returns, sql: COUNT(*)}
  - {name: target, entity: targets, sql: SUM(cents) / 100}
  - {name: RPS, numerator: return count, denominator: sale count}
  - {name: net revenue, formula: revenue - returns}
"""


def write(folder, text=MODEL, name="model.yml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name
