import pytest

from realtime import shipped
from realtime.eigen.model import Model


@pytest.fixture(scope="session")
def model():
    return Model.load(shipped.MODEL)
