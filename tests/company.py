"""A warehouse with secrets, what a team has taught about them, and the policy that hides them."""

SCRIPT = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, dept TEXT, pay_band TEXT, base_pay INTEGER, hired_on DATE);
CREATE TABLE layoff_plans (id INTEGER PRIMARY KEY, staff_id INTEGER, motive TEXT);
CREATE TABLE desks (id INTEGER PRIMARY KEY, staff_id INTEGER, floor TEXT);
INSERT INTO staff VALUES
    (1, 'Design', 'Zirconium', 77777, '2024-01-05'), (2, 'Legal', 'Zirconium', 88888, '2024-02-05');
INSERT INTO layoff_plans VALUES (1, 2, 'Quagmire');
INSERT INTO desks VALUES (1, 1, 'Attic');
"""
SECRET_VALUES = ["77777", "88888", "77,777", "166665", "166,665", "zirconium", "quagmire"]
SECRETS = [*SECRET_VALUES, "pay_band", "base_pay", "layoff_plans", "motive", "payroll cost", "payroll_cost"]
NARROW = {"tables": ["staff", "desks"], "hidden_columns": ["staff.pay_band", "base_*"]}

MODEL = """
entities:
  - name: staff
    table: staff
    key: id
    time: hired_on
    attributes:
      - {name: hired_on, type: time}
      - {name: dept}
      - {name: pay_band}
      - {name: level, sql: lower(pay_band)}
      - {name: base_pay, type: number}
filters:
  - {name: well paid, entity: staff, sql: base_pay > 80000}
metrics:
  - {name: headcount, description: Everyone. See staff.base_pay too., entity: staff, sql: COUNT(*)}
  - {name: payroll cost, entity: staff, sql: SUM(base_pay)}
  - {name: cost per head, numerator: payroll cost, denominator: headcount}
  - {name: seniors, entity: staff, sql: COUNT(*), filters: well paid}
"""
TAUGHT = {
    "described": [
        {"table": "staff", "description": "Everyone. Leavers are in layoff_plans."},
        {"table": "staff", "column": "base_pay", "description": "Compensation; top earner refers to over 77777"},
    ],
    "jargon": [
        {"term": "leaver", "meaning": "staff with a row in `layoff_plans`"},
        {"term": "pay_band", "meaning": "Zirconium is the highest"},
    ],
    "log": [
        {
            "question": "Staff pay by dept",
            "sql": "SELECT dept, sum(base_pay) FROM staff GROUP BY 1",
            "verified_by": "ana",
        },
        {"question": "Staff who leave", "sql": "SELECT dept FROM staff s JOIN layoff_plans p ON p.staff_id = s.id"},
        {"question": "Staff depts", "sql": "SELECT dept FROM staff -- was: FROM layoff_plans"},
        {"sql": "SELECT 1 FROM staff JOIN desks ON floor = pay_band WHERE dept = 'Design'"},
    ],
}


def teach(service, jsonl, folder):
    (folder / "model.yml").write_text(MODEL)
    service.home.import_files([folder / "model.yml", *(jsonl(name, *rows) for name, rows in TAUGHT.items())])
    return service


def leaks(text, secrets=SECRETS):
    return [secret for secret in secrets if secret in text.lower()]
