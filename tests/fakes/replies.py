"""Scripted model replies, in the shapes that the agents ask for."""

from tests.fakes.messages_api import say


def route(intent="write", question="", reply=""):
    return say({"intent": intent, "question": question, "reply": reply})


def draft(*arguments, **fields):
    return say(draft_fields(*arguments, **fields))


def draft_fields(sql="", outcome="query", suggestions=(), **fields):
    blank = {"message": "", "assumptions": [], "tables": [], "definitions_used": [], "explanation": ""}
    offered = [{"label": label, "question": question} for label, question in suggestions]
    return blank | {"outcome": outcome, "sql": sql, "suggestions": offered} | fields


def ranking(*names):
    tables = [{"name": name, "score": 10 - rank, "why": f"Holds {name}."} for rank, name in enumerate(names)]
    return say({"tables": tables})


def findings(invented, table, column="", sure=True, advice=""):
    proposal = {"invented": invented, "table": table, "column": column, "sure": sure}
    return say({"proposals": [proposal], "advice": advice})


def repair(sql, message="One name was misspelt."):
    return say({"sql": sql, "message": message})


def qa(text, sql="", known=True, definitions_used=()):
    return say({"known": known, "text": text, "sql": sql, "definitions_used": list(definitions_used)})


def summary(text):
    return say({"text": text})
