"""The server's own errors, and the status that each of ours is answered with."""

from __future__ import annotations

from reid_sdk import errors
from reid_sdk.errors import ReidError
from reid_sdk.investigation import FootageError


class RequestError(ReidError):
    """A request that is not of the form that the API describes."""


class AuthError(ReidError):
    """A missing or wrong API key."""


class ForeignError(ReidError):
    """A request from another site's page, or for another host, to a server with no key."""


class LimitError(ReidError):
    """A request that is too large ever to be served."""


class SlowUploadError(ReidError):
    """A body that did not arrive in time."""


class BusyError(ReidError):
    """The server is full. Nothing was done, so sending the request again is safe."""


class NoGalleryError(ReidError):
    """An enrolment to a server that has nowhere to keep it."""


class MissedEventsError(ReidError):
    """A stream of events that cannot carry on where its reader left off."""


STATUSES: dict[type[ReidError], int] = {
    ReidError: 400,
    errors.GalleryError: 400,
    AuthError: 401,
    ForeignError: 403,
    errors.UnknownPersonError: 404,
    errors.UnknownEntryError: 404,
    FootageError: 404,
    SlowUploadError: 408,
    NoGalleryError: 409,
    errors.ModelError: 409,
    MissedEventsError: 410,
    LimitError: 413,
    RequestError: 422,
    errors.ImageError: 422,
    BusyError: 503,
    errors.StoreError: 503,
    errors.DeviceError: 503,
}
