"""One ID for each person across cameras."""

from reid_sdk.cameras.adapters import Features, identify_detections
from reid_sdk.cameras.events import Event, History
from reid_sdk.cameras.settings import TrackerSettings
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.tracker import MultiCameraTracker, TrackedBoxes

__all__ = [
    "Event",
    "Features",
    "History",
    "MultiCameraTracker",
    "Site",
    "TrackedBoxes",
    "TrackerSettings",
    "identify_detections",
]
