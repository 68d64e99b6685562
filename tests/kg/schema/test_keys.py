import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg.schema.keys import are_machine_keys


@given(st.lists(st.uuids(version=4), min_size=1), st.sampled_from(["{}", "{{{}}}", "order-{}"]), st.booleans())
def test_uuids_and_hashes_are_keys_whatever_the_column_is_called(uuids, pattern, in_capitals):
    texts = [pattern.format(value) for value in uuids]
    assert are_machine_keys("customer", [text.upper() if in_capitals else text for text in texts])
    assert are_machine_keys("customer", [hashlib.sha256(text.encode()).hexdigest() for text in texts])


@pytest.mark.parametrize("text", ["cus_Qx7TbK2mWzr9Lp", "01JB4Z8Q7M3XW5T9RKD2HNV6EC", "9f3a61c07be24d58"])
def test_random_strings_are_keys_in_a_column_that_is_named_as_one(text):
    assert are_machine_keys("accountId", [text])
    assert not are_machine_keys("tracking_number", [text])


@pytest.mark.parametrize("text", ["SKU-1042", "CUST000000012345", "INV-2024-000317", "DE", "42", "EnterpriseAnnual"])
def test_codes_that_people_type_are_not_keys(text):
    assert not are_machine_keys("product_id", [text])
