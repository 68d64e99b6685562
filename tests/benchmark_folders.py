"""The tiny shop in BIRD's and in Spider 2.0-Snow's folder layout."""

import json

from tests import shop

BIRD = [
    ("How many real orders?", "real refers to is_test = 0", "SELECT count(*) FROM orders WHERE NOT is_test", "simple"),
    ("Which lands buy?", "", "SELECT country FROM customers JOIN orders ON customer_id = customers.id", "moderate"),
    ("The dearest product?", "", "SELECT title FROM products ORDER BY price DESC LIMIT 1", "moderate"),
    ("Which is gone?", "", "SELECT gone FROM orders", "simple"),
]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def bird(folder):
    database = folder / "dev_databases" / "shop"
    described = "original_column_name,column_name,column_description,data_format,value_description\r\n"
    described += 'total ,order total,What was paid,integer,"in £,\r\nwith tax"\r\nid,,,integer,\r\n'
    put(database / "database_description" / "Orders.csv", described.encode("cp1252"))
    shop.create(database)
    keys = ("question", "evidence", "SQL", "difficulty")
    cases = [
        {"question_id": 70 + at, "db_id": "shop", **dict(zip(keys, it, strict=True))} for at, it in enumerate(BIRD)
    ]
    put(folder / "dev.json", json.dumps(cases))
    return folder


def spider(folder):
    shop.create(folder, "duckdb")
    asked = {"sf1": ("Who buys most?", "buying.md"), "sf2": ("List the totals in order.", None), "sf3": ("Lost?", None)}
    questions = (
        {"instance_id": key, "instruction": text, "db_id": "shop", "external_knowledge": notes}
        for key, (text, notes) in asked.items()
    )
    put(folder / "spider2-snow.jsonl", lines(*questions))
    put(folder / "resource/documents/buying.md", "Buying is counted in orders. " * 1000)
    table = {"table_name": "MAIN.ORDERS", "column_names": ["id", "total"], "description": [None, "Paid in pence"]}
    put(folder / "resource/databases/shop/MAIN/ORDERS.json", json.dumps(table))
    gold = folder / "evaluation_suite/gold"
    rules = {"sf1": ([[0], [1]], True), "sf2": ([], False), "sf3": ([], True)}
    put(
        gold / "spider2snow_eval.jsonl",
        lines(*({"instance_id": key, "condition_cols": it[0], "ignore_order": it[1]} for key, it in rules.items())),
    )
    put(gold / "exec_result/sf1_a.csv", "id,n\n1,2\n")
    put(gold / "exec_result/sf1_b.csv", "n,name\n2,North\n")
    put(gold / "exec_result/sf2.csv", "total\n10\n30\n60\n900\n")
    put(gold / "sql/sf2.sql", "SELECT total FROM orders ORDER BY 1")
    return folder
