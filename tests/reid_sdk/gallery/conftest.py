import itertools

import pytest

from reid_sdk import Gallery
from reid_sdk.gallery import held_rows, local_index
from reid_sdk.model import ModelFile


@pytest.fixture(scope="session")
def model():
    return ModelFile.load("default")


@pytest.fixture(params=["sqlite", "sqlite-codes", "postgres"])
def new_location(request, tmp_path, monkeypatch):
    """Makes places for galleries. "sqlite-codes" has the large index from the 17th entry on."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    if request.param == "sqlite-codes":
        monkeypatch.setattr(local_index, "EXACT_UP_TO", 16)
        monkeypatch.setattr(held_rows, "UNSCANNED", 8)
    numbers = itertools.count()
    return lambda: str(tmp_path / f"gallery{next(numbers)}.db")


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture
def gallery(location, model):
    with Gallery(location, model) as opened:
        yield opened
