"""The page on which proposals are checked many at a time."""

from collections.abc import Sequence
from typing import Annotated, Literal

from flask import Blueprint, render_template, request
from pydantic import BaseModel, Field

from annotator.db.leases import Client
from annotator.db.tables import Frame, Role
from annotator.labelling.frame_details import frame_details
from annotator.labelling.queue import lease_frames
from annotator.labelling.sheets import list_for_sheets, renew_outdated, sheet_frames
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.api import FrameDetails, Tab
from annotator.web.endpoints import endpoint
from ml.pupil import State

blueprint = Blueprint("sheets", __name__)
_MOST_ROUNDS = 4
_MOST_LISTINGS = 8  # in one request, in case the frames turn out not to fit


class SheetParameters(BaseModel):
    state: Literal["open", "closed"] = "open"
    after: Id = 0
    count: Annotated[int, Field(ge=1, le=100)] = 50
    tab: Tab = ""


@blueprint.get("/datasets/<name>/sheet")
@needs(Role.LABELLER)
def page(name: str) -> str:
    query = SheetParameters.model_validate(request.args.to_dict())
    return render_template("sheet.html", dataset=current.dataset(name), state=query.state)


@blueprint.get("/api/datasets/<name>/sheet")
@needs(Role.LABELLER)
@endpoint()
def frames(name: str, query: SheetParameters) -> FrameDetails:
    """Lease frames whose proposals can be checked together."""
    dataset = current.dataset(name)
    client, workspace = Client(current.user(), query.tab), current.workspace()
    held = _lease(client, query)
    # To get fewer tells a client that the sheets have ended.
    for _ in range(_MOST_LISTINGS):
        missing = query.count - len(held)
        if not (missing and list_for_sheets(workspace, dataset, State(query.state), missing)):
            break
        held = _lease(client, query)
    with workspace.database.reading() as session:
        return {"frames": frame_details(session, dataset, held)}


def _lease(client: Client, query: SheetParameters) -> Sequence[Frame]:
    workspace, dataset = current.workspace(), current.dataset()
    wanted = dataset, client, State(query.state), query.after, query.count
    for rounds_left in reversed(range(_MOST_ROUNDS)):  # A proposal that is renewed may no longer be one for a sheet.
        held = lease_frames(workspace, client, lambda session: sheet_frames(session, *wanted), is_slow=True)
        if not (rounds_left and renew_outdated(workspace, dataset, held)):
            break
    return held
