"""Person re-identification: find someone on other cameras, or learn that they are unknown."""

import reid_sdk.telemetry  # noqa: F401 (before anything can import a runtime)
from reid_sdk.errors import ReidError
from reid_sdk.gallery import Filter, Gallery, Match
from reid_sdk.reidentifier import ReIdentifier

__all__ = ["Filter", "Gallery", "Match", "ReIdentifier", "ReidError"]
