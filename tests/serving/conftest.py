import pytest

from tests.serving.support import running


@pytest.fixture
def server():
    with running() as server:
        yield server


@pytest.fixture(scope="module")
def idle_server():
    """For tests that leave the gallery empty."""
    with running() as server:
        yield server


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in ("REID_API_KEY", "REID_GALLERY"):
        monkeypatch.delenv(name, raising=False)
