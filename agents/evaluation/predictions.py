"""BIRD's prediction format: a JSON object whose values are SQL, a marker and the database's name."""

import json
from collections.abc import Mapping
from pathlib import Path

from agents.evaluation.files import read_json
from agents.evaluation.suite import Case
from data.errors import SetupError

MARKER = "\t----- bird -----\t"


def read_predictions(path: Path, cases: list[Case]) -> dict[str, str]:
    """SQL by case id. Keys are the cases' positions, as BIRD writes them, or their ids."""
    given = read_json(path, dict[str, object])
    by_position, by_id = {str(at): case for at, case in enumerate(cases)}, {case.id: case for case in cases}
    readings = [it for it in (by_position, by_id) if given.keys() <= it.keys()]
    if not readings:
        stray = next(key for key in given if key not in (by_id if next(iter(given)) in by_id else by_position))
        raise SetupError(f"{path}: “{stray}” fits no case. Key all by position, 0 to {len(cases) - 1}, or all by id.")
    if len(given) < len(cases) and any(readings[0][key] != readings[-1][key] for key in given):
        raise SetupError(f"{path}: its keys could be positions or ids. Give an entry for every position.")
    found = {}
    for key, value in given.items():
        case, (sql, _, database) = readings[0][key], (value if isinstance(value, str) else "").partition(MARKER)
        if case.database and database.strip() not in ("", case.database):
            raise SetupError(
                f"{path}: “{key}” is for {database}, and that case is on {case.database}. Check the split."
            )
        found[case.id] = sql.strip()
    return found


def write_predictions(path: Path, cases: list[Case], predicted: Mapping[str, str]) -> None:
    """BIRD's scorer pairs entries with gold queries by position, so a case that was not asked has one too."""
    entries = {str(at): f"{predicted.get(it.id) or 'no answer'}{MARKER}{it.database}" for at, it in enumerate(cases)}
    path.write_text(json.dumps(entries, indent=1), encoding="utf-8")
