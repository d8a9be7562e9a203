import pytest

from reid_sdk import ReidError
from reid_sdk.images import Size
from training.data.cache import ImageCache


def test_pictures_that_would_fill_the_disk_are_refused(tmp_path):
    with pytest.raises(ReidError, match="MB free"):
        ImageCache([], Size(128, 64), tmp_path).extend(10**15)
