"""The product at work on drawn people, with no download and no data."""

from reid_sdk.demo.steps import follow_footage, search_crops

__all__ = ["follow_footage", "search_crops"]
