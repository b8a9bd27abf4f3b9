import pytest

import ad_table
from ad_table import detect

from .tables import ROWS, invoices


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "invoices.ad"
    detect(invoices(1, first=ROWS), save=path)
    return ad_table.load(path)
