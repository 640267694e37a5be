"""The one registry of filters, by which the grid, review, edits and exports choose frames."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import parse_qs

from pydantic import BeforeValidator, Field, create_model
from sqlalchemy import (
    ColumnElement,
    Double,
    Select,
    and_,
    asc,
    case,
    cast,
    desc,
    exists,
    false,
    func,
    nulls_last,
    or_,
    select,
    true,
)
from sqlalchemy.orm import Session, aliased

from annotator.db.flags import IS_OPEN
from annotator.db.review import AWAITS_APPROVAL, IS_SENT_BACK
from annotator.db.tables import LEAST_SUSPICION, SHUFFLE_KEYS, Dataset, Flag, Frame, Revision, Subject
from annotator.db.users import find_user
from annotator.errors import UserError
from annotator.schema import SENT_AS_TEXT, Id, parse_options, query_fields
from annotator.wording import composed

Condition = ColumnElement[bool]

NONE = "(none)"  # as a value: the frames that have none
IS_SUSPECT = Frame.suspicion >= LEAST_SUSPICION
HAS_SEVERAL_SUBJECTS = func.min(Frame.subject_id) < func.max(Frame.subject_id)  # of a group of frames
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
IN_REVIEW: dict[str, Condition] = {
    "approved": Frame.reviewed.is_(True),
    "waiting": AWAITS_APPROVAL,
    "sent back": IS_SENT_BACK,
    "disputed": Frame.disputed == true(),
    "flagged": Frame.id.in_(select(Flag.frame_id).where(IS_OPEN)),
}
_MOST_FIELDS = 2000
_NUMBER = r"\s*(-?\d{0,9}\.?\d{1,9})?\s*"
_LEADING_NUMBER = r"^(?:[-+]?(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[eE][-+]?\d\d?)?)?"


def _parse_range(text: Any) -> Any:
    if not (found := re.fullmatch(rf"{_NUMBER}\.\.{_NUMBER}", text.replace(",", "."))):
        raise UserError(f"{text!r} is no range. Write it like 0.5..0.9, and leave out an end that is open.")
    return found.groups()


# The lower end counts, and the upper does not.
Range = Annotated[tuple[float | None, float | None], BeforeValidator(_parse_range), SENT_AS_TEXT]
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
_States = Literal["open", "closed", "hidden"]


@dataclass(frozen=True)
class Scope:
    session: Session
    dataset: Dataset

    @property
    def is_sqlite(self) -> bool:
        return self.session.get_bind().dialect.name == "sqlite"


@dataclass(frozen=True)
class FilterField:
    title: str
    type: Any  # of its value; a list if it may be repeated
    condition: Callable[[Any, Scope], Condition]
    in_versions: bool = True  # A version holds frames and labels, but no proposals, scans or queue.
    example: str = ""

    @property
    def choices(self) -> list[str]:
        """The values that the grid offers for it, if its type names them."""
        return _named_values(self.type)


def _named_values(annotation: Any) -> list[str]:
    if annotation is bool:
        return ["yes", "no"]
    if isinstance(annotation, str):
        return [annotation]
    return [value for argument in get_args(annotation) for value in _named_values(argument)]


def _among(column: Any, values: Sequence[Any], _: object = None) -> Condition:
    is_listed = column.in_([value for value in values if value != NONE])
    return or_(is_listed, column.is_(None) if NONE in values else false())


def _within(quantity: Any, bounds: tuple[float | None, float | None], _: Scope) -> Condition:
    low, high = bounds
    return (true() if low is None else quantity >= low) & (true() if high is None else quantity < high)


def _subject(names: list[str], scope: Scope) -> Condition:
    spellings = {*names, *map(composed, names)}
    named = select(Subject.id).where(Subject.dataset_id == scope.dataset.id, Subject.name.in_(spellings))
    ids = list(scope.session.scalars(named))
    return _among(Frame.subject_id, [*ids, NONE] if NONE in names else ids)


def _attribute_value(name: str, scope: Scope) -> Any:
    if scope.is_sqlite and json.dumps(name) != f'"{name}"':  # SQLite's paths cannot name a key that has escapes.
        pairs = func.json_each(Frame.attributes).table_valued("key", "value")
        return select(pairs.c.value).where(pairs.c.key == name).scalar_subquery()
    return Frame.attributes[name].as_string()


def _attributes(pairs: list[str], scope: Scope) -> Condition:
    values: dict[str, list[str]] = {}
    for name, sign, value in (pair.partition("=") for pair in pairs):
        if not sign:
            raise UserError("Write a filter on an attribute like attribute=glasses=yes.")
        values.setdefault(name, []).append(value)
    return and_(*(_among(_attribute_value(name, scope), admitted) for name, admitted in values.items()))


def _eye_state(states: list[str], _: Scope) -> Condition:
    later = aliased(Revision)
    same_eye = later.frame_id == Revision.frame_id, later.eye == Revision.eye
    is_replaced = exists().where(*same_eye, later.id > Revision.id, ~later.in_conflict)
    is_current = ~Revision.in_conflict & ~is_replaced
    return exists().where(Revision.frame_id == Frame.id, Revision.state.in_(states), is_current)


def _labelled(wanted: bool | str, _: Scope) -> Condition:
    return Frame.source.is_not(None) if wanted == "any" else Frame.labelled == wanted


def _assignee(name: str, scope: Scope) -> Condition:
    if name == NONE:
        return Frame.assignee_id.is_(None)
    user = find_user(scope.session, name)
    return Frame.assignee_id == user.id if user else false()


def _path(part: str, scope: Scope) -> Condition:
    return (func.instr if scope.is_sqlite else func.strpos)(Frame.path, part) > 0  # SQLite's LIKE ignores case.


def _duplicates(wanted: str | int, scope: Scope) -> Condition:
    if isinstance(wanted, int):
        return Frame.duplicate_group == wanted
    included = Frame.dataset_id == scope.dataset.id, ~Frame.left_out, Frame.duplicate_group.is_not(None)
    groups = select(Frame.duplicate_group).where(*included).group_by(Frame.duplicate_group)
    # Leaving out or erasing may have left a frame alone in its group.
    groups = groups.having(HAS_SEVERAL_SUBJECTS if wanted == "across" else func.count() > 1)
    return Frame.duplicate_group.in_(groups.correlate(None))


def is_sampled(percent: float, _: object = None) -> Condition:
    """Admit that share of the frames, and always the same ones."""
    return Frame.shuffle_key <= highest_sampled_key(percent)


def highest_sampled_key(percent: float) -> int:
    return int(percent / 100 * (SHUFFLE_KEYS - 1))


_Sources = Literal["drawn", "accepted", "bulk", "imported", "(none)"]
_Reviews = Literal["approved", "waiting", "sent back", "disputed", "flagged"]
FILTERS = {
    "subject": FilterField("Subject", list[Text], _subject),
    "attribute": FilterField("Attribute", list[Text], _attributes),
    "state": FilterField("State", list[Literal[_States, "(none)"]], partial(_among, Frame.state)),
    "eye_state": FilterField("Either eye's label", list[_States], _eye_state),
    "labeller": FilterField("Labeller", list[Text], partial(_among, Frame.labeller)),
    "source": FilterField("Source", list[_Sources], partial(_among, Frame.source)),
    "labelled": FilterField("Labelled", bool | Literal["any"], _labelled),
    "review": FilterField("Review", _Reviews, lambda name, _: IN_REVIEW[name], in_versions=False),
    "reviewed": FilterField("Approved", bool, lambda wanted, _: Frame.reviewed == wanted),
    "assignee": FilterField("Assigned to", Text, _assignee, in_versions=False),
    "path": FilterField("Path has", Text, _path),
    "suspect": FilterField("Suspects", bool, lambda wanted, _: IS_SUSPECT if wanted else true(), in_versions=False),
    "twins": FilterField("Duplicates", Literal["any", "across"] | Id, _duplicates, in_versions=False),
    "left_out": FilterField("Left out", bool, lambda wanted, _: Frame.left_out == wanted),
    "sample": FilterField("Sample (%)", Annotated[float, Field(gt=0, le=100)], is_sampled),
    **{
        name: FilterField(name.capitalize(), Range, partial(_within, quantity), name in ("size", "x", "y"), "from..to")
        for name, quantity in QUANTITIES.items()
    },
}
_FIELDS: dict[str, Any] = {name: (each.type, None) for name, each in FILTERS.items()}
FilterQuery = create_model("FilterQuery", **_FIELDS, sort=(Text, "order"))


@dataclass(frozen=True)
class Filter:
    values: Mapping[str, Any] = field(default_factory=dict)  # by the names of `FILTERS`
    sort: str = "order"  # with - in front for the largest first; attribute:NAME for an attribute

    @classmethod
    def parse(cls, query: str) -> Self:
        try:
            given = parse_qs(query.removeprefix("?"), max_num_fields=_MOST_FIELDS)
        except ValueError as error:
            raise UserError(f"A filter has {_MOST_FIELDS:,} parts at most.") from error
        known = FilterQuery.model_fields
        if unknown := sorted(given.keys() - {*known, "start", "count"}):  # Else it would select everything.
            raise UserError(f"There is no filter named {unknown[0]!r}. Choose from: {', '.join(known)}.")
        checked = parse_options(FilterQuery, query_fields(FilterQuery, given))
        values = {name: value for name, value in checked if value is not None}
        sort = values.pop("sort")
        if (name := sort.removeprefix("-")) not in SORTS and not name.startswith("attribute:"):
            raise UserError(f"Frames cannot be sorted by {name!r}. Choose from: {', '.join(SORTS)}, attribute:NAME.")
        return cls(values, sort)

    def conditions(self, session: Session, dataset: Dataset) -> list[Condition]:
        scope, values = Scope(session, dataset), {"left_out": False, **self.values}
        # Given a range of ids, SQLite reads the rows in their own order, which is seven times faster than by any other.
        in_dataset = [Frame.dataset_id == dataset.id, Frame.id > 0]
        return in_dataset + [FILTERS[name].condition(value, scope) for name, value in values.items()]

    def ids(self, session: Session, dataset: Dataset) -> Select[int]:
        """Select the frames' ids, in order. Frames that lack what is sorted by come last."""
        query = select(Frame.id).where(*self.conditions(session, dataset))
        name = self.sort.removeprefix("-")
        direction = desc if self.sort.startswith("-") else asc
        keys = list(map(direction, _sort_keys(name, Scope(session, dataset))))
        if name == "order":
            return query.order_by(*keys)
        return (query.outerjoin(Subject) if name == "subject" else query).order_by(*map(nulls_last, keys), Frame.id)


def passing_ids(session: Session, dataset: Dataset, filters: Iterable[Filter]) -> set[int]:
    """Return the frames that pass all of the filters."""
    conditions = [condition for chosen in filters for condition in chosen.conditions(session, dataset)]
    return set(session.scalars(select(Frame.id).where(*conditions)))


def _sort_keys(name: str, scope: Scope) -> list[Any]:
    """Return what to sort by. An attribute goes by the number that it begins with, or else 0, then by its text."""
    if name in SORTS:
        return [SORTS[name]]
    value = _attribute_value(name.removeprefix("attribute:"), scope)
    if scope.is_sqlite:  # whose cast reads as far as it can
        return [cast(value, Double), value]
    number = func.substring(value, _LEADING_NUMBER)
    return [cast(case((number == "", "0"), else_=number), Double), value]
