from zoneinfo import ZoneInfo

import pytest

from data.engines import open_engine
from data.warehouse import Warehouse
from tests.fixtures import shop


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def url(request, tmp_path_factory):
    return shop.create(tmp_path_factory.mktemp("shop"), request.param)


@pytest.fixture(scope="module")
def engine(url):
    return open_engine(url, ZoneInfo("UTC"))


@pytest.fixture(scope="module")
def warehouse(engine):
    return Warehouse(engine)
