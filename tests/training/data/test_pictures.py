import pytest

from reid_sdk import ReidError
from reid_sdk.images import Size
from training.data.pictures import Pictures


def test_pictures_that_would_fill_the_disk_are_refused(tmp_path):
    with pytest.raises(ReidError, match="MB free"):
        Pictures([], Size(128, 64), tmp_path, spare=10**15)
