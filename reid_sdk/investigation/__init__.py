"""From a screenshot to something to hand over: scenes, matches, footage and reports."""

from reid_sdk.investigation.footage import Footage, FootageError
from reid_sdk.investigation.inquiry import Inquiry
from reid_sdk.investigation.report import Report

__all__ = ["Footage", "FootageError", "Inquiry", "Report"]
