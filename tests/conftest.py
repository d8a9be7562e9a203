import socket

import pytest
from hypothesis import settings

from reid_sdk import ReIdentifier
from tests.shortcuts import (
    compile_networks_once,
    skip_curves,
    spare_modules_from_collection,
    use_fewer_pictures,
)
from tests.support import write_market

pytest_plugins = ["tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    spare_modules_from_collection()


@pytest.fixture(scope="session", autouse=True)
def networks_compiled_once():
    with pytest.MonkeyPatch.context() as patch:
        compile_networks_once(patch)
        yield


@pytest.fixture
def fewer_pictures(monkeypatch):
    use_fewer_pictures(monkeypatch)


@pytest.fixture
def no_plots(monkeypatch):
    skip_curves(monkeypatch)


@pytest.fixture(scope="session", autouse=True)
def no_downloads_from_makers():
    """Their files are asked of a port of ours, where nothing listens."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("REID_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture(scope="session")
def shared_reid():
    """For tests that leave the gallery alone."""
    with ReIdentifier() as reid:
        yield reid


@pytest.fixture
def reid():
    with ReIdentifier() as reid:
        yield reid


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    """Drawn figures in Market-1501's layout: 16 people to train on, and 14 to test on."""
    return write_market(tmp_path_factory.mktemp("sets") / "drawn")
