"""Keeps what the conformance checks showed on one warehouse, and refuses the queries that rest on a difference."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from data.warehouse import Warehouse
from kg.semantic.conformance.features import CHECK_PARAMETERS, Feature
from kg.semantic.conformance.run import Outcomes, run_checks, write_columns
from kg.semantic.query import WarehouseDiffers
from kg.text.hashing import digest
from kg.text.periods import Calendar

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Entry:
    feature: Feature
    fingerprint: str
    """Of the warehouse, the team's calendar and the check's SQL. The outcome counts only while they last."""
    difference: str


_ENTRIES = TypeAdapter(list[_Entry])


class Conformance:
    """Checks each feature when a query first needs it, and keeps the outcome in a file that every process shares.

    The file is derived: if it is lost or damaged, the checks run again.
    """

    def __init__(
        self, path: Path, identity: str, connect: Callable[[], Warehouse], calendar: Callable[[], Calendar]
    ) -> None:
        self._path = path
        self._identity = identity
        self._connect = connect
        self._calendar = calendar
        self._fingerprints: dict[Feature, str] = {}
        self._save_lock = threading.Lock()

    def require(self, features: Iterable[Feature], cancel_event: threading.Event | None = None) -> None:
        """Raise `WarehouseDiffers` if a feature is known to differ. One that cannot be checked now passes."""
        features = list(features)
        differences = self._select_current(features, self._load()) if features else {}
        if not any(differences.values()):
            unchecked = [feature for feature in features if feature not in differences]
            differences = self._check(unchecked, cancel_event).differences
        if difference := next(filter(None, differences.values()), ""):
            raise WarehouseDiffers(difference)

    def recheck(self, features: Iterable[Feature] | None = None) -> Outcomes:
        """Check some features anew and forget the others. By default, check those that were checked before.

        A feature that cannot be checked now keeps its last outcome.
        """
        self._fingerprints.clear()
        stored = self._load()
        features = list(self._select_current(stored, stored) if features is None else features)
        outcomes = self._check(features)
        if not outcomes.interruption:
            self._save({}, without=stored.keys() - features)
        return outcomes

    def _select_current(self, features: Iterable[Feature], stored: Mapping[Feature, _Entry]) -> dict[Feature, str]:
        """Return the stored differences, or empty text, for those features whose outcome still counts."""
        return {
            feature: stored[feature].difference
            for feature in features
            if feature in stored and stored[feature].fingerprint == self._find_fingerprint(feature)
        }

    def _check(self, features: list[Feature], cancel_event: threading.Event | None = None) -> Outcomes:
        if not features:
            return Outcomes()
        warehouse = self._connect()
        checks = {feature: feature.make_check(warehouse.dialect, self._calendar()) for feature in features}
        outcomes = run_checks(checks, warehouse, cancel_event)
        if outcomes.interruption:
            log.warning("The warehouse's SQL could not be checked: %s", outcomes.interruption)
        self._save(
            {
                feature: _Entry(feature, self._find_fingerprint(feature), difference)
                for feature, difference in outcomes.differences.items()
                if not checks[feature].depends_on_clock
            }
        )
        return outcomes

    def _find_fingerprint(self, feature: Feature) -> str:
        if fingerprint := self._fingerprints.get(feature):
            return fingerprint
        dialect = self._connect().dialect
        calendar = self._calendar()
        columns = write_columns(feature.make_check(dialect, calendar), dialect)
        settings = f"{self._identity} {calendar.now.tzinfo} {calendar.week_start} {calendar.year_start}"
        self._fingerprints[feature] = fingerprint = digest(f"{settings} {columns}")
        return fingerprint

    def _load(self) -> dict[Feature, _Entry]:
        try:
            entries = _ENTRIES.validate_json(self._path.read_bytes())
        except (OSError, ValidationError):
            return {}
        return {entry.feature: entry for entry in entries if _has_check(entry.feature)}

    def _save(self, changed: Mapping[Feature, _Entry], without: Iterable[Feature] = ()) -> None:
        """Swap in a file with these changes. If it cannot be written, the checks only run more often."""
        draft = self._path.with_suffix(f".{uuid.uuid4().hex}")
        with self._save_lock:
            stored = self._load()
            entries = stored | dict(changed)
            for feature in without:
                entries.pop(feature, None)
            if entries == stored:
                return
            try:
                draft.write_bytes(_ENTRIES.dump_json(list(entries.values())))
                draft.replace(self._path)
            except OSError as error:
                log.warning("%s could not be written: %s", self._path, error)
                draft.unlink(missing_ok=True)


def _has_check(feature: Feature) -> bool:
    """Return False for a feature that another version of askwell stored."""
    return feature.name in CHECK_PARAMETERS and len(feature.arguments) == len(CHECK_PARAMETERS[feature.name])
