import pytest

from reid_sdk import ReidError
from reid_sdk.visualize.sheets import Tile, write_sheet


def test_a_sheet_too_tall_for_webp_is_refused_with_the_cure(tmp_path):
    with pytest.raises(ReidError, match=r"too tall for WebP: write a \.png"):
        write_sheet([[Tile(None)] * 600], tmp_path / "sheet.webp")
