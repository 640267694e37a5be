"""The shapes of the HTTP API's answers, for its description."""

from typing import Literal

from annotator.db import tables
from annotator.label import Source
from annotator.labelling.pace import Pace
from annotator.labelling.saves import SaveResult
from annotator.labelling.schemas import ProposalMessage, SentPupil
from annotator.media.drawing import Overlay
from annotator.schema import Message
from ml.pupil import Eye, Kind, State


class Refusal(Message):
    error: str


class Session(Message):
    user: str
    csrf: str


class DatasetEntry(Message):
    name: str
    kind: Kind
    role: tables.Role


class Datasets(Message):
    datasets: list[DatasetEntry]


class ModelEntry(Message):
    id: int
    title: str


class Status(Message):
    frames: int
    labelled: int
    model: ModelEntry
    training: bool
    pace: Pace | None


class LabelEntry(Message):
    pupil: SentPupil
    source: Source
    labeller: str | None
    reviewed: bool


class FlagEntry(Message):
    by: str
    comment: str


class OtherOpinion(Message):
    by: str | None
    eyes: dict[Eye, SentPupil]


class _Named(Message):
    id: int
    path: str
    index: int
    time: float | None
    subject: str | None
    errand: tables.Errand | None


class FrameDetail(_Named):
    width: int
    height: int
    version: int
    labels: dict[Eye, LabelEntry]
    flags: list[FlagEntry]
    proposal: ProposalMessage
    blind: bool
    aside: bool
    second: bool = False
    doubt: str | None
    other: OtherOpinion | None


class FrameDetails(Message):
    frames: list[FrameDetail]


class FrameSummary(_Named):
    state: State | None
    source: Source | None
    labeller: str | None
    reviewed: bool
    confidence: float | None
    disagreement: float | None
    twin: int | None
    reason: str | None
    view: tuple[float, float, float]
    shapes: list[Overlay]


class FrameSummaries(Message):
    frames: list[FrameSummary]


class Count(Message):
    count: int


class Lost(Message):
    lost: list[int]


class Trace(Message):
    id: list[int]
    index: list[int]
    time: list[float]
    x: list[float | None]
    y: list[float | None]
    size: list[float | None]
    state: list[State | None]
    labelled: list[bool]
    blink: list[bool]


class Fitted(Message):
    pupil: SentPupil


class SaveResults(Message):
    outcomes: list[SaveResult]


class Started(Message):
    job: int


class Done(Message):
    message: str
    edit: int | None


Edited = Done | Started


class JobProgress(Message):
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float
    message: str
