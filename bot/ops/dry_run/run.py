"""Makes an import on a copy of the home folder, and compares that with a copy on which it was not made."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.app.factories import locate_home, locate_team_db, make_calendar
from bot.app.lifecycle import close_on_exit
from bot.app.service import Service
from bot.app.settings import Settings
from bot.ops.backup import write_backup
from bot.ops.dry_run.contents import describe_action, list_changes, read_contents
from bot.ops.dry_run.figures import Side
from bot.ops.dry_run.metrics import compare_metrics
from bot.ops.dry_run.verified import check_verified_queries
from data import sample
from data.answer_bill import AnswerBill
from data.errors import AskwellError, SetupError, format_gigabytes
from kg.semantic.model_diff import Change
from kg.store.damage import RESTORE_ADVICE, StoreDamaged, require_not_lost

CLOSING_LINE = "This was a dry run: nothing was imported."
_COPIED_FILES = ("graph*.db", sample.FILE_NAME, "sample.day", "policies-in-force")
"""What is needed beside team.db. None is changed in place, so a plain copy is whole even while the bot runs."""


def try_import(settings: Settings, paths: Sequence[Path], progress: Callable[[str], None]) -> list[str]:
    """Return the lines of a report on what importing `paths` would change. Raises what the import would raise."""
    with TemporaryDirectory(prefix="askwell-dry-run-") as scratch:
        old_home = Path(scratch, "before")
        new_home = Path(scratch, "after")
        _copy_home(settings, old_home)
        shutil.copytree(old_home, new_home)
        other_sources = [source for source in settings.sources if not _is_among(source, paths)]
        with (
            _open_copy(settings.model_copy(update={"sources": other_sources}), old_home, progress) as before,
            _open_copy(settings, new_home, progress) as after,
        ):
            return _import_and_compare(before, after, paths)


def _import_and_compare(before: Service, after: Service, paths: Sequence[Path]) -> list[str]:
    import_report = after.knowledge_base.import_files(paths)
    has_graph = after.knowledge_base.last_build_time() is not None
    obstacle = ""
    try:
        import_report += [line for line in after.build(describes=False).remarks if line not in import_report]
        if not has_graph:
            # A build drops the stored files that the settings do not name, and this copy's settings leave some out.
            before.team_db.write("UPDATE sources SET from_settings = 0")
            if cost := before.build(describes=False).cost:
                import_report.append(f"A graph without the import was built too, for this comparison. {cost}")
    except AskwellError as error:
        if has_graph:  # Only then does the real import build.
            raise
        obstacle = f"The graph could not be built. {error}"

    old = read_contents(before.team_db)
    new = read_contents(after.team_db)
    changes = list_changes(old, new)
    lines = []
    for action in ("added", "changed", "removed"):
        lines += _make_section(f"Would be {action}:", describe_action(action, changes, old, new))
    lines += _make_section("Figures were not compared:", [obstacle]) if obstacle else _compare(before, after, changes)
    return [
        *(lines or ["Nothing would change.", ""]),
        *_make_section("The import would report:", import_report),
        CLOSING_LINE,
    ]


def _compare(before: Service, after: Service, changes: list[Change]) -> list[str]:
    """Return the sections on the figures of metrics and of verified queries."""
    calendar = after.calendar()
    bill = AnswerBill()
    try:
        old = Side(before, calendar, bill)
        new = Side(after, calendar, bill)
    except AskwellError as error:
        return _make_section("Figures were not compared:", [str(error)])
    verified = check_verified_queries(old, new)
    lines = [
        *_make_section("Metric values, before → after:", compare_metrics(old, new, changes)),
        *_make_section("Verified queries that would break:", verified.breaking),
        *_make_section("Verified queries that are broken with or without this import:", verified.broken),
        *_make_section("Verified queries whose figures would change:", verified.changed),
        *_make_section("Verified queries that would not follow a changed metric:", verified.unmoved),
        *_make_section("Verified queries whose figures may change, but could not be compared:", verified.unknown),
    ]
    if bill.billed_bytes:
        lines += [f"Comparing the figures was billed for {format_gigabytes(bill.billed_bytes)} GB.", ""]
    return lines


def _make_section(heading: str, lines: Sequence[str]) -> list[str]:
    return [heading, *(f"  {line}" for line in lines), ""] if lines else []


def _is_among(source: Path, paths: Sequence[Path]) -> bool:
    """Return whether a file of ASKWELL_SOURCES is being imported, so that a build must not read it beforehand."""
    return any(source.expanduser().resolve().is_relative_to(path.expanduser().resolve()) for path in paths)


def _copy_home(settings: Settings, copy: Path) -> None:
    store = locate_team_db(settings)
    require_not_lost(store)
    copy.mkdir()
    for pattern in _COPIED_FILES:
        for path in locate_home(settings).glob(pattern):
            shutil.copy2(path, copy)
    if store.is_file() and store.stat().st_size:
        try:
            write_backup(store, copy.with_suffix(".db"))
        except StoreDamaged as error:
            raise StoreDamaged(store, RESTORE_ADVICE, error.state) from error
        copy.with_suffix(".db").rename(copy / store.name)  # A backup may not be written under that name.
    if settings.warehouse is None:  # Both copies then have the same sample.
        sample.ensure_generated(copy, make_calendar(settings).now.date())


@contextmanager
def _open_copy(settings: Settings, copy: Path, progress: Callable[[str], None]) -> Iterator[Service]:
    """Yield a service on a copy of the home folder. An error that names a file there names the original instead."""
    try:
        with close_on_exit(Service(settings.model_copy(update={"home": copy}), progress)) as service:
            yield service
    except SetupError as error:
        raise SetupError(str(error).replace(str(copy), str(locate_home(settings)))) from error
