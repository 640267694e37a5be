"""Which frames are meant, and in what order, as the grid's address says it."""

import json
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy import ColumnElement, Double, Select, String, case, cast, false, func, literal, nulls_last, or_, select
from sqlalchemy.orm import Session

from annotator.db.tables import LEAST_SUSPICION, SHUFFLE_KEYS, Dataset, Errand, Flag, Frame, Subject, User
from annotator.errors import UserError
from annotator.schema import Id
from ml.pupil import State

NONE = "(none)"  # as a value: the frames that have none
QUANTITIES: dict[str, Any] = {
    "confidence": Frame.confidence,
    "disagreement": Frame.disagreement,
    "size": Frame.size,
    "x": (Frame.x + 0.5) / Frame.width,
    "y": (Frame.y + 0.5) / Frame.height,
    "brightness": Frame.brightness,
    "blur": Frame.blur,
}
SORTS: dict[str, Any] = {
    "order": Frame.id,
    "shuffle": Frame.shuffle_key,
    "subject": Subject.name,
    "state": Frame.state,
    "labeller": Frame.labeller,
    "source": Frame.source,
    "review": Frame.reviewed,
    "suspicion": Frame.suspicion,
    "twins": Frame.duplicate_group,
    **QUANTITIES,
}
IN_REVIEW: dict[str, ColumnElement[bool]] = {
    "approved": Frame.reviewed.is_(True),
    "waiting": Frame.labelled & ~Frame.reviewed & Frame.errand.is_distinct_from(Errand.AGAIN),
    "sent back": Frame.labelled & (Frame.errand == Errand.AGAIN),
    "disputed": Frame.errand == Errand.DISPUTED,
    "flagged": Frame.id.in_(select(Flag.frame_id).where(Flag.resolved_at.is_(None))),
}
IS_SUSPECT = Frame.suspicion >= LEAST_SUSPICION
_LISTS = ("subject", "attribute", "state", "labeller", "source")
_NUMBER = r"\s*(-?\d{0,9}\.?\d{1,9})?\s*"


def _bounds(text: Any) -> Any:
    if not (found := re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", text.replace(",", "."))):
        raise UserError(f"{text!r} is no range. Write it like 0.5..0.9, and leave out an end that is open.")
    return found.groups()


Range = Annotated[tuple[float | None, float | None], BeforeValidator(_bounds)]  # the lower end counts, the upper not
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class Filter(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    subject: list[Text] = []
    attribute: list[Text] = []  # NAME=VALUE
    state: list[State | Literal["(none)"]] = []
    labeller: list[Text] = []
    source: list[Literal["drawn", "accepted", "bulk", "imported", "(none)"]] = []
    labelled: bool | None = None
    review: Literal["approved", "waiting", "sent back", "disputed", "flagged"] | None = None
    assignee: Text | None = None
    path: Text | None = None  # a part of it
    suspect: bool = False
    twins: Literal["any", "across"] | Id | None = None  # in any group, in one of several subjects, or in that one
    left_out: bool = False
    sample: float | None = Field(default=None, gt=0, le=100)  # percent, and always the same ones
    confidence: Range | None = None
    disagreement: Range | None = None
    size: Range | None = None
    x: Range | None = None
    y: Range | None = None
    brightness: Range | None = None
    blur: Range | None = None
    sort: Text = "order"  # with - in front for the largest first; attribute:NAME for an attribute

    @classmethod
    def parse(cls, query: str) -> Self:
        try:
            fields = parse_qs(query.removeprefix("?"), max_num_fields=2000)
        except ValueError as error:
            raise UserError("A filter has 2,000 parts at most.") from error
        if unknown := sorted(fields.keys() - {*cls.model_fields, "start", "count"}):  # Else it would select everything.
            raise UserError(f"There is no filter named {unknown[0]!r}. Choose from: {', '.join(cls.model_fields)}.")
        if any("=" not in text for text in fields.get("attribute", [])):
            raise UserError("Write a filter on an attribute like attribute=glasses=yes.")
        own = {name: values for name, values in fields.items() if name in cls.model_fields}
        return cls.model_validate({name: values if name in _LISTS else values[-1] for name, values in own.items()})

    def ids(self, session: Session, dataset: Dataset) -> Select[int]:
        """In order. Frames that lack what is sorted by come last."""
        query, name = select(Frame.id).where(*self.conditions(session, dataset)), self.sort.removeprefix("-")
        if name not in SORTS and not name.startswith("attribute:"):
            raise UserError(f"Frames cannot be sorted by {name!r}. Choose from: {', '.join(SORTS)}, attribute:NAME.")
        keys = [SORTS[name]] if name in SORTS else _from_attribute(session, name.partition(":")[2])
        ordered = [key.desc() if self.sort.startswith("-") else key.asc() for key in keys]
        query = query.outerjoin(Subject) if name == "subject" else query
        return query.order_by(*(ordered if name == "order" else [*map(nulls_last, ordered), Frame.id]))

    def conditions(self, session: Session, dataset: Dataset) -> list[ColumnElement[bool]]:
        # Given a range of ids, SQLite reads the rows in their own order, which is seven times faster than by any other.
        found = [Frame.dataset_id == dataset.id, Frame.id > 0, Frame.left_out == self.left_out]
        if self.subject:
            named = select(Subject.id).where(Subject.dataset_id == dataset.id, Subject.name.in_(self.subject))
            found.append(_among(Frame.subject_id, [*session.scalars(named), *{NONE} & {*self.subject}]))
        found += [_among(getattr(Frame, name), values) for name in _LISTS[2:] if (values := getattr(self, name))]
        pairs = [text.partition("=")[::2] for text in self.attribute]
        for name in dict(pairs):
            found.append(or_(*(_has_attribute(session, name, value) for other, value in pairs if other == name)))
        for name, quantity in QUANTITIES.items():
            low, high = getattr(self, name) or (None, None)
            found += ([] if low is None else [quantity >= low]) + ([] if high is None else [quantity < high])
        return found + [condition for condition in self._others(session, dataset) if condition is not None]

    def _others(self, session: Session, dataset: Dataset) -> list[ColumnElement[bool] | None]:
        assignee = select(User.id).where(User.name == self.assignee).scalar_subquery()
        mixed = select(Frame.duplicate_group).where(
            Frame.dataset_id == dataset.id, ~Frame.left_out, Frame.duplicate_group.is_not(None)
        )
        mixed = mixed.group_by(Frame.duplicate_group).having(func.min(Frame.subject_id) < func.max(Frame.subject_id))
        twins = {
            None: None,
            "any": Frame.duplicate_group.is_not(None),
            "across": Frame.duplicate_group.in_(mixed.correlate(None)),
        }
        return [
            None if self.labelled is None else Frame.labelled == self.labelled,
            IN_REVIEW[self.review] if self.review else None,
            Frame.assignee_id == (None if self.assignee == NONE else assignee) if self.assignee else None,
            _place_of(session, self.path, Frame.path) > 0 if self.path else None,
            IS_SUSPECT if self.suspect else None,
            Frame.duplicate_group == self.twins if isinstance(self.twins, int) else twins[self.twins],
            Frame.shuffle_key <= int(self.sample / 100 * (SHUFFLE_KEYS - 1)) if self.sample else None,
        ]


def _among(column: Any, values: list[Any]) -> ColumnElement[bool]:
    return or_(
        column.in_([value for value in values if value != NONE]), column.is_(None) if NONE in values else false()
    )


def _place_of(session: Session, part: str, text: Any) -> Any:
    return (func.instr if session.get_bind().dialect.name == "sqlite" else func.strpos)(text, literal(part, String))


def _has_attribute(session: Session, name: str, value: str) -> ColumnElement[bool]:
    """Looks for it in the JSON's text, which is several times faster than parsing that."""
    sought = f"{json.dumps(name)}: {'' if value == NONE else json.dumps(value)}"
    place: ColumnElement[int] = _place_of(session, sought, cast(Frame.attributes, String))
    return place == 0 if value == NONE else place > 0


def _from_attribute(session: Session, name: str) -> list[Any]:
    """The number that its value begins with, or else 0, and then the JSON's text from the value on."""
    text, sought = cast(Frame.attributes, String), f'{json.dumps(name)}: "'
    rest = func.substr(text, func.nullif(_place_of(session, sought, text), 0) + len(sought))
    if session.get_bind().dialect.name == "sqlite":  # whose cast reads as far as it can
        return [cast(rest, Double), rest]
    number = func.substring(rest, r"^(?:[-+]?(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[eE][-+]?\d\d?)?)?")
    return [cast(case((number == "", "0"), else_=number), Double), rest]
