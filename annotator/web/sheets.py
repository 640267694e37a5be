"""The page on which proposals are checked many at a time."""

from typing import Annotated, Literal

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from annotator.labelling.cards import frame_cards
from annotator.labelling.messages import Id
from annotator.labelling.sheets import sheet_frames
from annotator.web import current
from ml.pupil import State

blueprint = Blueprint("sheets", __name__)


class _Query(BaseModel):
    state: Literal["open", "closed"] = "open"
    after: Id = 0
    count: Annotated[int, Field(ge=1, le=100)] = 50


@blueprint.get("/datasets/<name>/sheet")
def page(name: str) -> str:
    query = _Query.model_validate(request.args.to_dict())
    return render_template("sheet.html", dataset=current.dataset(name), state=query.state)


@blueprint.get("/api/datasets/<name>/sheet")
def frames(name: str) -> ResponseReturnValue:
    query, dataset = _Query.model_validate(request.args.to_dict()), current.dataset(name)
    with current.workspace().database.reading() as session:
        found = sheet_frames(session, dataset, State(query.state), query.after, query.count)
        return {"frames": frame_cards(session, found)}
