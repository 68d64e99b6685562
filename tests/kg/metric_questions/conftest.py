from datetime import UTC, datetime

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from kg.text.periods import Calendar
from tests.fixtures import shop, store

SCRIPT = """
CREATE TABLE clinics (id INTEGER PRIMARY KEY, name TEXT, city TEXT, beds INTEGER);
CREATE TABLE patients (id INTEGER PRIMARY KEY, name TEXT, insurer TEXT, joined_on DATE, left_on DATE);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, clinic_id INTEGER, patient_id INTEGER, booked_at TIMESTAMP, ward TEXT, kind TEXT,
    amount INTEGER, minutes INTEGER, rating INTEGER);
CREATE TABLE refunds (id TEXT PRIMARY KEY, visit_id INTEGER, paid_on DATE, amount INTEGER);
INSERT INTO clinics VALUES (1, 'Harbour', 'Oslo', 20), (2, 'Hillside', 'Bergen', 80), (3, 'Old Town', 'Oslo', 5);
INSERT INTO patients VALUES (1, 'Wren', 'Mutual', '2023-01-05', NULL), (2, 'Teal', 'Media', '2023-03-05', '2024-01-01');
INSERT INTO visits VALUES
    (1, 1, 1, '2023-02-01 09:00:00', 'dental', 'urgent', 100, 10, 5),
    (2, 2, 2, '2024-03-05 14:00:00', 'eyes', 'routine', 300, 45, 3),
    (3, 3, 2, '2024-05-05 14:00:00', 'skin', 'routine', 50, 20, NULL);
INSERT INTO refunds VALUES ('RF-7', 2, '2024-03-09', 30);
"""
MODEL = """
entities:
  - name: clinics
    table: clinics
    key: id
    label: name
    attributes: [{name: name}, {name: city}, {name: beds, type: number}]
  - name: patients
    table: patients
    key: id
    label: name
    time: joined_on
    attributes: [{name: name}, {name: insurer}, {name: joined_on, type: time}, {name: left_on, type: time}]
  - name: visits
    table: visits
    key: id
    time: booked_at
    attributes:
      - {name: booked_at, type: time}
      - {name: ward}
      - {name: kind}
      - {name: amount, type: number}
      - {name: minutes, type: number}
  - {name: refunds, table: refunds, key: id, time: paid_on, attributes: [{name: paid_on, type: time}]}
relationships:
  - {name: clinic, from: visits, to: clinics, columns: {clinic_id: id}}
  - {name: patient, from: visits, to: patients, columns: {patient_id: id}}
  - {name: visit, from: refunds, to: visits, columns: {visit_id: id}}
filters:
  - {name: long visits, entity: visits, sql: minutes > 30}
metrics:
  - {name: income, synonyms: [billings], entity: visits, sql: SUM(amount), unit: EUR}
  - {name: visit count, entity: visits, sql: COUNT(*)}
  - {name: seen patients, entity: visits, sql: COUNT(DISTINCT patient_id)}
  - {name: rating, entity: visits, sql: AVG(rating)}
  - {name: visit time, entity: visits, sql: AVG(minutes)}
  - {name: refunds, entity: refunds, sql: SUM(amount)}
  - {name: refund rate, numerator: refunds, denominator: income, unit: share}
  - {name: patient count, entity: patients, sql: COUNT(*)}
  - {name: departed patients, entity: patients, sql: COUNT(left_on), time: left_on}
"""


@pytest.fixture(scope="package")
def make_clinics(tmp_path_factory):
    def make():
        folder = tmp_path_factory.mktemp("clinics")
        service = Service(Settings(warehouse=shop.create(folder, script=SCRIPT), home=folder))
        service.knowledge_base.import_files([store.write(folder, MODEL)])
        return service.open_view()

    return make


@pytest.fixture(scope="package")
def view(make_clinics):
    return make_clinics()


@pytest.fixture(scope="package")
def calendar():
    return Calendar(datetime(2024, 5, 15, 12, tzinfo=UTC))
