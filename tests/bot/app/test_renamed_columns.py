"""A hidden column stays hidden under a new name, and stewards are told."""

import sqlite3
from contextlib import closing

import pytest

from agents.core.question import Question
from bot.app.definitions import save_definition, show_definition
from bot.app.service import Service
from bot.app.settings import Settings
from bot.conversation.home_tab import render_for_stewards
from bot.ops.doctor import run_checks
from data.errors import QueryError
from tests.fixtures import shop

SCRIPT = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, dept TEXT, salary INTEGER, email TEXT);
CREATE TABLE leads (id INTEGER PRIMARY KEY, email TEXT);
INSERT INTO staff VALUES (1, 'Design', 98765, 'ann@example.com');
"""
RENAME = "ALTER TABLE staff RENAME salary TO pay;"
ADD = "ALTER TABLE staff ADD nickname TEXT;"


@pytest.fixture
def start(tmp_path):
    """Start a service whose terminal is under a policy with these hidden columns."""
    url = shop.create(tmp_path, script=SCRIPT)

    def start(*hidden):
        policies = {"narrow": {"ways": ["terminal"], "hidden_columns": hidden}, "wide": {"ways": ["mcp"]}}
        return Service(Settings(warehouse=url, home=tmp_path / "home", policies=policies))

    return start


@pytest.fixture
def alter(tmp_path):
    def alter(script):
        with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
            db.executescript(script)

    return alter


def list_columns(service, table="staff", interface="terminal"):
    view = service.open_view(service.identify_local_user(interface))
    columns = view.run(f"SELECT * FROM {table}").columns
    assert columns == [column.name for column in view.find_table(table).columns]
    return columns


def test_new_columns_are_withheld_until_the_policy_is_updated(start, alter):
    service = start("staff.salary")
    service.build()
    alter(RENAME + ADD)
    service.build()
    assert list_columns(service) == ["id", "dept", "email"]
    assert "98,765" not in repr(service.answer(Question("total pay")))
    with pytest.raises(QueryError):
        service.open_view().run("SELECT pay FROM staff")
    assert "pay" in list_columns(service, interface="mcp")

    service.build(full=True)
    (service.folder / "graph.db").unlink()
    assert list_columns(start("staff.salary")) == ["id", "dept", "email"]
    assert list_columns(start("staff.salary", "staff.dept")) == ["id", "email"]
    for hidden in (["staff.pay"], ["staff.salary", "staff.pay"]):
        updated = start(*hidden)
        assert list_columns(updated) == ["id", "dept", "email", "nickname"]
        assert updated.list_policy_warnings() == []


@pytest.mark.parametrize(
    ("hidden", "changes", "visible"),
    [
        (["email"], ["ALTER TABLE staff RENAME email TO contact"], ["id", "dept", "salary"]),
        (["SAL*"], ['ALTER TABLE staff RENAME salary TO "Pay [k]"'], ["id", "dept", "email"]),
        (["sal*"], ["ALTER TABLE staff RENAME salary TO salary_usd;" + ADD], ["id", "dept", "email", "nickname"]),
        (["salary"], [RENAME + "ALTER TABLE staff ADD salary;" + ADD, ""], ["id", "dept", "email", "nickname"]),
        (["email"], ["ALTER TABLE staff RENAME email TO x; ALTER TABLE staff ADD email"], ["id", "dept", "salary"]),
        (
            ["salary"],
            [RENAME + "ALTER TABLE staff ADD salary", "ALTER TABLE staff RENAME pay TO x"],
            ["id", "dept", "email"],
        ),
        (["salary"], ["ALTER TABLE staff ADD salary_old"], ["id", "dept", "email"]),
        (["email"], ["ALTER TABLE staff ADD email_opt_in"], ["id", "dept", "salary", "email_opt_in"]),
        (
            ["salary"],
            ["DROP TABLE staff; CREATE TABLE staff (id, dept, x, salary, email)"],
            ["id", "dept", "x", "email"],
        ),
        (["salary"], [ADD], ["id", "dept", "email", "nickname"]),
        (["salary"], [ADD, RENAME], ["id", "dept", "email", "nickname"]),
        (["salary"], ["ALTER TABLE staff DROP salary", "ALTER TABLE staff ADD pay"], ["id", "dept", "email"]),
        (["salary"], [RENAME, "ALTER TABLE staff RENAME pay TO wage"], ["id", "dept", "email"]),
        (["salary"], [RENAME, "ALTER TABLE staff ADD salary"], ["id", "dept", "email"]),
        (["salary"], [RENAME, "ALTER TABLE staff RENAME pay TO salary", ADD], ["id", "dept", "email", "nickname"]),
        (["salary"], [RENAME + "ALTER TABLE staff DROP dept", "ALTER TABLE staff RENAME pay TO dept"], ["id", "email"]),
        (["salary"], ["DROP TABLE staff", "CREATE TABLE staff (id, dept, pay)"], ["id", "dept"]),
    ],
)
def test_each_change_to_a_table_withholds_only_what_may_be_the_hidden_column(start, alter, hidden, changes, visible):
    service = start(*hidden)
    service.build()
    for change in changes:
        alter(change)
        service.build()
    assert list_columns(service) == visible


def test_a_policy_that_is_newer_than_the_graph_is_protected(start, alter):
    start().build()
    alter(RENAME)
    service = start("salary")
    service.build()
    assert list_columns(service) == ["id", "dept", "email"]


def test_naming_one_of_two_renamed_columns_releases_nothing(start, alter):
    start("salary", "email").build()
    alter(RENAME + "ALTER TABLE staff RENAME email TO contact;" + ADD)
    start("salary", "email").build()
    assert list_columns(start("pay", "email")) == ["id", "dept"]
    assert list_columns(start("pay", "email", "staff.contact")) == ["id", "dept", "nickname"]


def test_a_renamed_table_keeps_its_columns_hidden(start, alter):
    service = start("staff.salary")
    service.build()
    alter("ALTER TABLE staff RENAME TO people")
    for _ in range(2):
        assert "withheld: salary" in service.build().remarks[-1]
        assert list_columns(service, "people") == ["id", "dept", "email"]
    assert start("people.salary").list_policy_warnings() == []


def test_text_with_the_old_name_stays_hidden(start, alter):
    service = start("salary")
    save_definition("star", "salary > 98765", "Bo", "", service.open_view(service.identify_local_user("mcp")))
    alter(RENAME)
    service.build()
    for current in (service, start("pay")):
        assert "cannot be applied" in show_definition("star", current.open_view()).text


def test_stewards_are_told_in_the_build_the_doctor_and_the_home_tab(start, alter):
    service = start("email")
    service.build()
    alter("ALTER TABLE staff RENAME email TO contact")
    service.build()
    warning = service.build().remarks[-1]
    assert "“narrow” no longer matches email in main.staff" in warning
    assert "withheld: contact" in warning
    assert warning in [check.message for check in run_checks(lambda: service) if check.level == "error"]
    assert warning in str(render_for_stewards(service, service.identify_local_user("mcp")))
    under_the_policy = str(render_for_stewards(service, service.identify_local_user("terminal")))
    assert "was renamed or dropped" in under_the_policy
    assert "contact" not in under_the_policy


def test_a_column_whose_name_was_taken_over_is_withheld_until_the_policy_is_updated(start, alter):
    service = start("staff.salary")
    service.build()
    alter("ALTER TABLE staff RENAME salary TO salary_old; ALTER TABLE staff ADD salary")
    assert "withheld: salary_old." in service.build().remarks[-1]
    updated = start("staff.salary", "staff.salary_old")
    alter(ADD)
    updated.build()
    assert (list_columns(updated), updated.list_policy_warnings()) == (["id", "dept", "email", "nickname"], [])
    assert "salary_old" in list_columns(start("*.staff.salary"))


@pytest.mark.parametrize("pattern", ["email", "staff.email"])
def test_a_column_that_is_renamed_with_its_table_is_withheld_there_alone(start, alter, pattern):
    alter("CREATE TABLE budgets (id, dept, salary, year)")
    service = start(pattern)
    service.build()
    alter(
        "ALTER TABLE staff RENAME TO people; ALTER TABLE people RENAME email TO contact; CREATE TABLE pets (id, kind)"
    )
    for _ in range(2):
        assert "main.people are withheld: contact." in service.build().remarks[-1]
        assert list_columns(service, "people") == ["id", "dept", "salary"]
        assert [warning.loss.table for warning in service.list_policy_warnings()] == ["main.people"]
    assert start(pattern, "people.contact").list_policy_warnings() == []
