"""What needs a steward. An item goes from the list once it is mended."""

from collections import Counter
from datetime import timedelta

from agents.writer.no_llm import find_unrecognized_words
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.render.blocks import home
from bot.render.blocks.home import Chore
from bot.render.blocks.kit import Block
from bot.store.answers import AnswerStore, StoredAnswer
from data.policy import Policy
from kg.search.verified import find_verified_query, list_broken_queries
from kg.text.hashing import digest
from kg.text.normalize import normalize_question

WEEK, MONTH = timedelta(days=7), timedelta(days=30)


def stewardship(service: Service, visitor: Principal) -> list[Block]:
    view, calendar, turns = service.open_view(visitor), service.calendar(), AnswerStore(service.team_db)
    sees_all = view.shows_at_least(service.knowledge_base.open_view(Policy()))

    def is_open(turn: StoredAnswer) -> bool:
        mended = find_verified_query(turn.question, view)
        is_seen = sees_all or (turn.is_as_typed and AnswerHistory(service).is_open_to(visitor, turn))
        return is_seen and not (mended and mended.time > turn.time)

    unanswered = list(
        {
            normalize_question(it.question): it for it in turns.list_unanswered(calendar.now - MONTH) if is_open(it)
        }.values()
    )
    wrong = [(turn, comment) for turn, comment in turns.list_marked_wrong(calendar.now - MONTH) if is_open(turn)]
    terms = Counter(word for turn in unanswered for word in find_unrecognized_words(turn.question, view, calendar))
    chores = {
        "Marked wrong": [
            Chore(f"“{it.question}”{said and f': {said}'}", "Correct it", "verify", str(it.id)) for it, said in wrong
        ],
        "Unanswered": [Chore(f"“{it.question}”", "Write the SQL", "verify", str(it.id)) for it in unanswered],
        "Unknown terms": [
            Chore(f"“{term}”, in {count} of those", "Define it", "define", term) for term, count in terms.most_common()
        ],
        "Verified queries that no longer run": [
            Chore(f"“{it.question}”, by {it.verified_by}", "Repair it", "repair", digest(it.question))
            for it in list_broken_queries(view)
        ],
    }
    use = service.audit.sum_usage(calendar.now - WEEK)
    summary = (
        f"In the last 7 days: requests {use.requests:,}, people {use.people:,}, model calls {use.calls:,}, "
        f"tokens {use.tokens:,}, warehouse queries {use.statements:,} in {use.seconds:,.0f} s."
    )
    return home.for_stewards(summary, chores)
