"""A count that the draft leaves out is declined with its reason."""

import pytest

from agents.core.question import Question
from tests.kg.build.test_snapshots import SNAPSHOTS, write_script


@pytest.mark.parametrize("question", ["How many open tickets?", "number of open tickets last month"])
def test_a_count_of_a_snapshot_is_declined_with_the_reason(serve, question):
    answer = serve(write_script({"open_tickets": SNAPSHOTS["open_tickets"]})).answer(Question(question))
    assert answer.status == "declined"
    assert "`open_tickets` may hold the same thing once for each period" in answer.summary
