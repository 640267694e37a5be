"""The page on which regions are drawn, and what it calls."""

from typing import Literal

from flask import Blueprint, render_template, request
from pydantic import BaseModel
from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session
from typing_extensions import TypedDict

from annotator.db.origins import Origins
from annotator.db.regions import OwnRegions, list_own_regions, regions_of, set_dataset_regions, set_own_regions
from annotator.db.tables import Dataset, Frame, Role
from annotator.errors import UserError
from annotator.media.regions import parse_regions
from annotator.messages.regions import describe_regions
from annotator.schema import Id, StrictModel
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import endpoint
from annotator.wording import counted
from ml.geometry.regions import Regions, from_text

blueprint = Blueprint("regions", __name__)
Scope = Literal["dataset", "recording", "subject"]
_MOST_LISTED = 500


class PageParameters(BaseModel):
    frame: Id | None = None


class NewRegions(StrictModel):
    regions: list[tuple[int, int, int, int]]  # left, top, width and height. An empty list removes the setting.
    of: Scope = "dataset"
    frame: Id | None = None  # any one of that recording or subject


class AllRegions(TypedDict):
    dataset: Regions
    own: list[OwnRegions]


class Changed(TypedDict):
    message: str


@blueprint.get("/datasets/<name>/regions")
@needs(Role.OWNER)
def page(name: str) -> str:
    dataset, query = current.dataset(name), PageParameters.model_validate(request.args.to_dict())
    with current.workspace().database.reading() as session:
        first = select(Frame).where(Frame.dataset_id == dataset.id, ~Frame.left_out).order_by(Frame.id).limit(1)
        frame = current.frame(query.frame, dataset) if query.frame else session.scalar(first)
        origin = Origins(session, dataset).of(frame) if frame else None
        own, scope = list_own_regions(session, dataset), _scope_of(session, dataset, frame) if frame else None
    shown = {"own": own[:_MOST_LISTED], "own_count": len(own), "of_dataset": from_text(dataset.regions), "scope": scope}
    regions = regions_of(dataset, frame) if frame else ()
    return render_template("regions.html", dataset=dataset, frame=frame, origin=origin, regions=regions, **shown)


def _scope_of(session: Session, dataset: Dataset, frame: Frame) -> Scope:
    """Return what the frame's regions were set for, so that changing them leaves the other subjects' alone."""
    if frame.regions is None:
        return "dataset"
    if frame.subject_id is None:
        return "recording"

    def has_frame(*conditions: ColumnElement[bool]) -> bool:
        return bool(session.scalar(select(exists().where(*conditions))))

    origins, of_subject = Origins(session, dataset), Frame.subject_id == frame.subject_id
    in_recording, differs = origins.in_recording(origins.of(frame)), Frame.regions.is_distinct_from(frame.regions)
    spans_recordings = has_frame(of_subject, ~in_recording) and not has_frame(of_subject, differs)
    return "subject" if spans_recordings or has_frame(in_recording, differs) else "recording"


@blueprint.get("/api/datasets/<name>/regions")
@needs(Role.LABELLER)
@endpoint()
def listed(name: str) -> AllRegions:
    """List the dataset's regions, and those of its recordings and subjects."""
    dataset = current.dataset(name)
    with current.workspace().database.reading() as session:
        return {"dataset": from_text(dataset.regions), "own": list_own_regions(session, dataset)}


@blueprint.post("/api/datasets/<name>/regions")
@needs(Role.OWNER)
@endpoint()
def change(name: str, body: NewRegions) -> Changed:
    """Set the regions of the dataset, or of a frame's recording or subject."""
    dataset, database = current.dataset(name), current.workspace().database
    regions = parse_regions(",".join(map(str, numbers)) for numbers in body.regions)
    if body.of == "dataset":
        with database.writing() as session:
            set_dataset_regions(session, dataset, regions)
        return {
            "message": f"The model now looks at {describe_regions(regions)}, in all frames that have none of their own."
        }
    if body.frame is None:
        raise UserError(f"Give a frame of the {body.of}.")
    frame = current.frame(body.frame, dataset)
    if body.of == "subject" and frame.subject_id is None:
        raise UserError(f"{frame.title} has no subject.")
    with database.writing() as session:
        origins = Origins(session, dataset)
        chosen = (
            Frame.subject_id == frame.subject_id if body.of == "subject" else origins.in_recording(origins.of(frame))
        )
        count = set_own_regions(session, dataset, chosen, regions)
    looked_at = describe_regions(regions or from_text(dataset.regions))
    return {"message": f"The model now looks at {looked_at} in the {counted(count, 'frame')} of this {body.of}."}
