"""The explorer, the writer's last step: it tests hypotheses against the data before it writes SQL.

It follows APEX-SQL (arXiv:2602.16720). Start at `run.py`, which links the schema (`linking.py`), has several
candidates written (`candidate.py`), and chooses among them (`voting.py`).
"""
