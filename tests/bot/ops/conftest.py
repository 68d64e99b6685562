import json

import pytest


@pytest.fixture
def report(askwell):
    def run(*words):
        result = askwell("eval", *words, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run
