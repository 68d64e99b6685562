"""Tell from two paths whether they are one file in two checkouts of a repository."""

import re
from pathlib import Path

_REMOTE_NAME = re.compile(r"^\s*url\s*=.*?([^/:\\\s]+?)(?:\.git)?/?\s*$", re.MULTILINE)


def are_in_one_checkout(first: Path, second: Path) -> bool:
    root = _find_root(first)
    return root is not None and root == _find_root(second)


def have_same_place(first: Path, second: Path) -> bool:
    """Return whether two files lie in the same folder of one repository or, outside git, in folders of one name."""
    first_root, second_root = _find_root(first), _find_root(second)
    if not first_root or not second_root:
        return first.parent.name == second.parent.name
    first_names, second_names = _list_remote_names(first_root), _list_remote_names(second_root)
    if first_names and second_names and {first_root.name, *first_names}.isdisjoint({second_root.name, *second_names}):
        return False
    return first.parent.relative_to(first_root) == second.parent.relative_to(second_root)


def _find_root(path: Path) -> Path | None:
    return next((folder for folder in path.parents if (folder / ".git").exists()), None)


def _list_remote_names(root: Path) -> list[str]:
    """Return the last part of each remote's address, which is the same over any protocol and in a fork."""
    try:
        return _REMOTE_NAME.findall((root / ".git" / "config").read_text("utf-8", "replace"))
    except OSError:
        return []
