import cv2
import numpy as np
import pytest

from reid_sdk.images import Size
from tests.shortcuts import list_operators_once
from tests.small_models import figures

list_operators_once()


@pytest.fixture(scope="session")
def crops_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    for number, crop in enumerate(figures(16, Size(128, 64))):
        cv2.imwrite(str(folder / f"{number}.png"), crop)
    return folder


@pytest.fixture(scope="session")
def extremes():
    noise = np.random.default_rng(0).integers(0, 256, (128, 64, 3), np.uint8)
    return [np.zeros_like(noise), np.full_like(noise, 255), noise]
