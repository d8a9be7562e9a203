"""Fitting the judge of strangers to a site, from labelled crops or from footage."""

from reid_sdk.calibrating.site import SiteCalibration, SitePeople, calibrate_site

__all__ = ["SiteCalibration", "SitePeople", "calibrate_site"]
