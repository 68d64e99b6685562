"""Read and write BIRD's prediction format: a JSON object whose values are SQL, a separator and a database name."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from agents.evaluation.files import read_json
from agents.evaluation.suite import Case
from data.errors import SetupError

SEPARATOR = "\t----- bird -----\t"
_SEPARATOR_PATTERN = re.compile(r"\s*-----\sbird\s-----\s*")
"""An editor may have turned the separator's tabs into spaces."""


def read_predictions(path: Path, cases: list[Case]) -> dict[str, str]:
    """Return the predicted SQL by case id. The file's keys are positions, as BIRD writes them, or case ids."""
    entries = read_json(path, dict[str, object])
    cases_by_key = _match_keys_to_cases(path, list(entries), cases)
    predictions = {}
    for key, value in entries.items():
        case = cases_by_key[key]
        text = value if isinstance(value, str) else ""
        sql, _, database = _SEPARATOR_PATTERN.sub(SEPARATOR, text).partition(SEPARATOR)
        if case.database and database.strip() not in ("", case.database):
            raise SetupError(
                f"{path}: “{key}” is for {database}, but that case uses {case.database}. "
                "Check that the predictions are for this split."
            )
        predictions[case.id] = sql.strip()
    return predictions


def write_predictions(path: Path, cases: list[Case], predicted: Mapping[str, str]) -> None:
    """Write an entry for every case, asked or not, because BIRD's scorer pairs entries with cases by position."""
    entries = {
        str(position): f"{predicted.get(case.id) or 'no answer'}{SEPARATOR}{case.database}"
        for position, case in enumerate(cases)
    }
    path.write_text(json.dumps(entries, indent=1), encoding="utf-8")


def _match_keys_to_cases(path: Path, keys: list[str], cases: list[Case]) -> dict[str, Case]:
    """Decide whether the keys are positions or ids, and return the cases keyed in that way."""
    by_position = {str(position): case for position, case in enumerate(cases)}
    by_id = {case.id: case for case in cases}
    are_positions = all(key in by_position for key in keys)
    are_ids = all(key in by_id for key in keys)
    if not are_positions and not are_ids:
        intended = by_id if keys[0] in by_id else by_position
        unknown_key = next(key for key in keys if key not in intended)
        raise SetupError(
            f"{path}: “{unknown_key}” does not match any case. "
            f"The keys must all be positions, from 0 to {len(cases) - 1}, or all be case ids."
        )
    is_partial = len(keys) < len(cases)
    if are_positions and are_ids and is_partial and any(by_position[key] != by_id[key] for key in keys):
        raise SetupError(f"{path}: its keys could be positions or ids. Give an entry for every position.")
    return by_position if are_positions else by_id
