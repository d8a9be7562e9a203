"""The API's requests and answers. Matches, entries and people are the SDK's own records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    GetPydanticSchema,
    Json,
    StrictInt,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from reid_sdk.gallery import Entry, Filter, Match, Person
from reid_sdk.gallery.checks import MAX_LABEL, TypedTime
from reid_sdk.gallery.reads import LAST_ID
from reid_sdk.gallery.records import Box, Kind, Who
from reid_sdk.investigation.report import MOST_ENTRIES, TITLE, Format
from reid_sdk.matching.open_set import DEFAULT_RATE
from reid_sdk.visits import Every
from serving.protocol.limits import MATCHES, PAGE, Limits


@dataclass(slots=True)
class Upload:
    """A picture's bytes. Only the form's parser makes one, so no client's text can be a path."""

    data: bytes
    label: str  # for messages


Picture = Annotated[
    Upload,
    GetPydanticSchema(lambda *_: core_schema.is_instance_schema(Upload)),
    WithJsonSchema({"type": "string", "format": "binary"}),
]
Id = Annotated[int, Field(ge=1, le=LAST_ID)]
JsonId = Annotated[StrictInt, Field(ge=1, le=LAST_ID)]
Label = Annotated[str, Field(min_length=1, max_length=MAX_LABEL)]
Boxes = Annotated[
    Json[list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]]],
    WithJsonSchema({"type": "string", "examples": ["[[527, 190, 559, 272]]"]}),
]
TrackId = Annotated[int, Field(ge=-LAST_ID, le=LAST_ID)]
TEXT = WithJsonSchema({"type": "string"})


class RequestModel(BaseModel):
    """A misspelt filter must not quietly widen a search."""

    model_config = ConfigDict(extra="forbid")


class Pictures(RequestModel):
    """Give `images`, or a `frame` and its `boxes`."""

    images: list[Picture] | None = Field(None, description="Crops, each of one person.")
    frame: Picture | None = None
    boxes: Boxes | None = Field(None, description="JSON: [[x1, y1, x2, y2], ...], in pixels.")

    @model_validator(mode="after")
    def _one_source(self) -> Pictures:
        if (self.frame is None) != (self.boxes is None):
            raise ValueError("frame and boxes go together")
        if len(sources := self._sources()) != sum(s is None for s in sources.values()) + 1:
            raise ValueError(f"give one of: {', '.join(sources)}")
        return self

    def _sources(self) -> dict[str, Any]:
        return {"images": self.images, "frame with boxes": self.frame}

    @property
    def count(self) -> int:
        return len(self.images or self.boxes or ())

    @property
    def of_people(self) -> bool:
        """Whether `images` must be crops. Only embedding takes a whole scene."""
        return type(self) is not Pictures


class Enrolment(Pictures):
    """Give a `name`, or the ID of a `person` who exists. All the pictures are kept, or none."""

    name: Label | None = None
    person: Id | None = None
    camera: Label | None = None
    time: TypedTime | None = Field(None, description="With its zone, or Unix seconds.")
    keep_pictures: bool = True
    once: bool = Field(False, description="Pass over what they have already, so a retry is safe.")

    @property
    def who(self) -> Who:
        return self.name or self.person or 0

    @model_validator(mode="after")
    def _one_person(self) -> Enrolment:
        if (self.name is None) == (self.person is None):
            raise ValueError("give one of: name, person")
        return self


class Where(RequestModel):
    """The fields of the SDK's `Filter`."""

    cameras: list[Label] | None = Field(None, description="Only entries from these cameras.")
    since: TypedTime | None = Field(None, description="In view at or after this time.")
    until: TypedTime | None = Field(None, description="In view before this time.")
    added_since: TypedTime | None = None
    added_until: TypedTime | None = None
    people: list[Id] | None = None
    kinds: list[Kind] | None = None
    named: bool | None = None
    source: str | None = Field(None, pattern=r"^[^\x00]*$", description="Compared, never opened.")

    @property
    def where(self) -> Filter | None:
        values = {name: getattr(self, name) for name in Where.model_fields}
        return Filter(**values) if any(v is not None for v in values.values()) else None


class Identification(Where, Pictures):
    """Give `images`, or a `frame` and its `boxes`."""

    camera: Label | None = Field(None, description="The camera that took these pictures.")
    pool: bool = Field(False, description="The pictures are of one person, and make one query.")
    rate: float = Field(DEFAULT_RATE, gt=0, lt=1, description="The most that strangers may pass.")


class Ranking(Identification):
    """Give `images`, a `frame` and its `boxes`, or `entries`. With `pool`, entries join either."""

    entries: list[Id] | None = Field(None, description="Search with these, and leave them out.")
    rejected: list[Id] | None = Field(None, description="Leave these out, and lower their like.")
    rerank: bool = False
    exact: bool = Field(False, description="For a model with a matcher: score every entry.")

    @property
    def ranking(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("camera", "rerank", "exact", "rate")}

    def _sources(self) -> dict[str, Any]:
        joining = self.pool and (self.images or self.frame)
        return super()._sources() | {"entries": None if joining else self.entries}

    @property
    def count(self) -> int:
        return len(self.entries or ()) + super().count


class OnePerson(Ranking):
    """Give `images` or a `frame` and its `boxes`, `entries`, or both. They make one query."""

    pool: Literal[True] = True


class Search(Ranking):
    """Give `images`, a `frame` and its `boxes`, or `entries`. With `pool`, entries join either."""

    k: int = Field(10, ge=1, le=MATCHES)
    each_camera: int = Field(
        0, ge=0, le=100, description="After the `k`, each camera's best so many."
    )

    @model_validator(mode="after")
    def _one_query(self) -> Search:
        if (self.each_camera or self.rejected) and not self.is_one_query:
            raise ValueError("each_camera and rejected are for one query")
        return self

    @property
    def is_one_query(self) -> bool:
        return self.pool or self.count == 1


class Track(RequestModel):
    """Without `boxes`, the server finds the people. For a frame with nobody in it, give []."""

    camera: Label
    frame: Picture
    boxes: Boxes | None = Field(None, description="JSON: [[x1, y1, x2, y2], ...], in pixels.")
    scores: Annotated[Json[list[FiniteFloat]], TEXT] | None = Field(
        None, description="JSON: the detector's score for each box, from 0 to 1."
    )
    track_ids: Annotated[Json[list[TrackId]], TEXT] | None = Field(
        None, description="JSON: your own tracker's ID for each box, or -1."
    )
    time: Annotated[FiniteFloat | AwareDatetime, TEXT] | None = Field(
        None, description="Seconds on the cameras' clock, or a time with its zone. By default, now."
    )

    @model_validator(mode="after")
    def _of_boxes(self) -> Track:
        if self.boxes is None and (self.scores, self.track_ids) != (None, None):
            raise ValueError("scores and track_ids go with boxes")
        return self


class Scene(RequestModel):
    frame: Picture


class Reporting(RequestModel):
    entries: list[Id] = Field(max_length=MOST_ENTRIES)
    format: Format = "html"
    zone: Label | None = Field(None, description="As in Europe/Paris. By default, UTC.")
    title: Label = TITLE
    frame: Picture | None = Field(None, description="A picture of who was sought.")


class EventsQuery(RequestModel):
    after: int = Field(
        0, ge=0, description="The last `id` that you have. 0 gives all that is held."
    )
    follow: bool = Field(True, description="Stay open for events to come.")


class Paging(RequestModel):
    after: int = Field(0, ge=0, le=LAST_ID, description="The `next` of the page before.")
    limit: int = Field(100, ge=1, le=PAGE)


class PeopleQuery(Paging):
    named: bool | None = None
    indexed: bool | None = Field(None, description="Has no name, and only indexed entries.")


class EntriesQuery(Paging, Where):
    pass


class VisitsQuery(RequestModel):
    since: str | None = Field(None, description="With its offset, or a date or time in `zone`.")
    until: str | None = Field(None, description="The same. It is not part of the period.")
    zone: Label | None = Field(None, description="As in Europe/Paris. By default, UTC.")
    cameras: list[Label] | None = None
    every: Every | None = Field(None, description="By default, as suits the period.")
    min_seconds: float = Field(0, ge=0, description="Leave out people in view for less.")


class Someone(RequestModel):
    """Names travel in bodies, so that they stay out of proxies' logs and browsers' histories."""

    who: JsonId | Label = Field(description="ID or name.")


class Renaming(Someone):
    name: Label


class Merging(Someone):
    into: JsonId | Label


class SomeEntries(RequestModel):
    entries: list[JsonId] = Field(max_length=MATCHES)


class Assignment(SomeEntries):
    who: JsonId | Label | None = Field(description="ID or name, or null for nobody.")
    new: bool = Field(False, description="Make the person, with `who` as their name if any.")


class Assigned(BaseModel):
    person: int | None


class Detected(BaseModel):
    boxes: list[list[int]]


class Version(BaseModel):
    version: int = Field(description="It changes with each write, by any process.")


class Embeddings(BaseModel):
    embeddings: list[list[float]]


class Enrolled(BaseModel):
    person: int
    added: int


class Found(BaseModel):
    matches: list[list[Match]] = Field(description="For each query, best first.")


class Sighted(BaseModel):
    matches: list[Match] = Field(description="In time order.")
    near: list[Match] = Field(description="Possible, but under the bar.")
    complete: bool = Field(description="False if more may lie past the limit.")


class Identified(BaseModel):
    matches: list[Match | None] = Field(description="For each query; null is nobody we know.")
    nearest: list[Match | None] = Field(
        default_factory=list, description="The same, but an unknown has its nearest named person."
    )


class Tracked(BaseModel):
    """The lists have an item for each box."""

    time: float = Field(description="Of the frame, in seconds on the clock of the events.")
    boxes: list[Box]
    scores: list[float] | None
    people: list[int] = Field(description="-1 while it is not known. Events may revise it.")
    tracks: list[int] = Field(description="The numbers that events use, or -1.")
    names: list[str | None]


class People(BaseModel):
    people: list[Person]
    next: int | None


class Entries(BaseModel):
    entries: list[Entry]
    next: int | None


class Cameras(BaseModel):
    cameras: dict[str, int] = Field(description="Each camera's number of entries.")
    entries: int = Field(description="In the whole gallery, with a camera or without.")


class Info(BaseModel):
    model: str
    space: str = Field(description="Embeddings can be compared only within one space.")
    height: int
    width: int
    dimension: int
    matcher: bool
    calibrated: bool = Field(description="Whether any match can be confident.")
    device: str
    can_enroll: bool
    limits: Limits


class Status(BaseModel):
    status: str = "ok"


class Problem(BaseModel):
    error: str = Field(description="The name of the error's class, such as BusyError.")
    detail: str
