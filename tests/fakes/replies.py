"""Scripted model replies, in the shapes that the agents ask for."""

from tests.fakes.messages_api import call, say


def route(intent="write", question="", reply=""):
    return say({"intent": intent, "question": question, "reply": reply})


def draft(*arguments, **fields):
    return say(draft_fields(*arguments, **fields))


def draft_fields(sql="", outcome="query", suggestions=(), **fields):
    blank = {"message": "", "assumptions": [], "tables": [], "definitions_used": [], "explanation": "", "doubt": ""}
    offered = [{"label": label, "question": question} for label, question in suggestions]
    return blank | {"outcome": outcome, "sql": sql, "suggestions": offered} | fields


def written(sql, text="", explanation="", title="", **fields):
    """The two steps in which the writer's loop runs one query and answers with it."""
    return [call("run_sql", sql=sql), worded(text, [section(1, title, explanation=explanation)], **fields)]


def section(query, title="", finding="", explanation=""):
    return {"query": query, "title": title, "finding": finding, "explanation": explanation}


def worded(text="", sections=(), outcome="answer", suggestions=(), **fields):
    """The reply that ends the writer's loop."""
    blank = {"doubt": None, "answered_warnings": [], "assumptions": [], "definitions_used": []}
    offered = [{"label": label, "question": question} for label, question in suggestions]
    return say(blank | {"outcome": outcome, "text": text, "sections": list(sections), "suggestions": offered} | fields)


def doubt(point, other_reading=None, other_query=0, data_can_settle=False):
    offered = other_reading and {"label": other_reading[0], "question": other_reading[1]}
    return {"point": point, "other_reading": offered, "other_query": other_query, "data_can_settle": data_can_settle}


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
