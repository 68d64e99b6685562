"""The sample warehouse: an online shop for outdoor gear, and what its data team wrote about it."""

import shutil
from datetime import date
from pathlib import Path

FILE_NAME = "sample.duckdb"
_SOURCES = ("descriptions.csv", "jargon.csv", "verified.jsonl", "history.jsonl", "metrics.yml")


def list_source_files() -> list[Path]:
    """Return the files that describe the sample warehouse, in the formats that the importer reads."""
    return [Path(__file__).with_name(name) for name in _SOURCES]


def make_url(folder: Path) -> str:
    """Return the URL of the sample warehouse in `folder`."""
    return f"duckdb:///{folder / FILE_NAME}"


def ensure_generated(folder: Path, today: date) -> Path:
    """Return the path of the sample warehouse in `folder`. Generate it first, unless it already ends on `today`."""
    warehouse = folder / FILE_NAME
    stamp = folder / "sample.day"
    day = today.isoformat().encode()
    if _is_current(warehouse, stamp, day):
        return warehouse

    from filelock import FileLock

    from data.sample.generate import generate

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "sample.lock"):
        if _is_current(warehouse, stamp, day):
            return warehouse
        # The name is fixed so that each run clears whatever an interrupted run left behind.
        scratch = folder / "sample.partial"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        generate(scratch / warehouse.name, today)
        # Remove the stamp during the swap, so that it never describes another day's file.
        stamp.unlink(missing_ok=True)
        # DuckDB would replay the old file's write-ahead log onto the new one.
        (folder / f"{warehouse.name}.wal").unlink(missing_ok=True)
        (scratch / warehouse.name).replace(warehouse)
        stamp.write_bytes(day)
        shutil.rmtree(scratch)
    return warehouse


def _is_current(warehouse: Path, stamp: Path, day: bytes) -> bool:
    """Return whether the warehouse exists, and the stamp file says that it was generated for `day`."""
    try:
        return stamp.read_bytes() == day and warehouse.is_file()
    except FileNotFoundError:
        return False
