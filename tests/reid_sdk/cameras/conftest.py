import pytest

from reid_sdk import ReIdentifier
from reid_sdk.cameras import MultiCameraTracker
from tests.scenes import band_model


@pytest.fixture
def reid():
    with ReIdentifier(band_model()) as reid:
        yield reid


@pytest.fixture
def tracker(reid):
    return MultiCameraTracker(reid)
