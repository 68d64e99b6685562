"""The dialect seam: every dialect is complete, and no other code depends on an engine's name."""

import ast
import re
from pkgutil import resolve_name

import pytest

from data.dialects import DIALECTS, Dialect, build_registry
from data.dialects.duckdb import DuckdbDialect
from data.engines import DRIVERS
from tests.fixtures.paths import ROOT

PACKAGES = ["bot", "agents", "kg", "data"]
ENGINE_FOLDERS = ("data/dialects/", "data/engines/", "data/sample/")
ENGINE_NAME = re.compile("|".join([*DIALECTS, "mariadb"]), re.IGNORECASE)
ALLOWED_FILES = {
    "bird.py",  # The benchmark ships as SQLite files.
}


def copy_dialect_without(omitted):
    members = {name: value for name, value in vars(DuckdbDialect).items() if not name.startswith("_")}
    members.pop(omitted, None)
    return type("NewDialect", (Dialect,), members)


def find_string_literals(path):
    """Yield a module's string literals, except docstrings."""
    pending = [ast.parse(path.read_text(encoding="utf-8"))]
    while pending:
        node = pending.pop()
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif not is_docstring:
            pending.extend(ast.iter_child_nodes(node))


def list_files_outside_engine_folders(pattern):
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob(pattern)]
    return [path for path in paths if not path.relative_to(ROOT).as_posix().startswith(ENGINE_FOLDERS)]


def test_a_complete_dialect_can_be_registered():
    assert list(build_registry(copy_dialect_without(None))) == ["duckdb"]


@pytest.mark.parametrize("omitted", ["convert_timezone", "keep_fractions", "prompt_notes", "has_dynamic_typing"])
def test_an_incomplete_dialect_cannot_be_registered(omitted):
    with pytest.raises(TypeError, match=omitted):
        build_registry(copy_dialect_without(omitted))


@pytest.mark.parametrize("driver", DRIVERS, ids=lambda driver: driver.name)
def test_each_driver_uses_the_dialect_of_its_name(driver):
    pytest.importorskip(driver.engine_class.partition(":")[0], exc_type=ImportError)
    assert resolve_name(driver.engine_class).dialect is DIALECTS[driver.name]


def test_no_other_code_names_an_engine():
    found = [
        (path.name, literal)
        for path in list_files_outside_engine_folders("*.py")
        if path.name not in ALLOWED_FILES
        for literal in find_string_literals(path)
        if ENGINE_NAME.search(re.sub(r"sqlite_\w+", "", literal))  # Those are about askwell's own SQLite files.
    ]
    assert found == []


def test_no_prompt_or_tip_names_an_engine():
    paths = [*list_files_outside_engine_folders("*.md"), *list_files_outside_engine_folders("*.toml")]
    assert [path.name for path in paths if ENGINE_NAME.search(path.read_text(encoding="utf-8"))] == []
