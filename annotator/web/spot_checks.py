"""The page of a spot check, and what it calls."""

from dataclasses import dataclass
from typing import Annotated

from flask import Blueprint, render_template, request
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from annotator.db.spot_checks import find_spot_check
from annotator.db.tables import Role
from annotator.labelling.spot_checks import actions
from annotator.labelling.spot_checks.actions import SheetPlace, SheetVerdict
from annotator.labelling.spot_checks.findings import Bound, Findings
from annotator.labelling.spot_checks.frames import ProposedFrame, proposed_frames
from annotator.labelling.spot_checks.population import read_unlabelled, require_video
from annotator.messages.spot_checks import describe_pending_work, describe_remaining, describe_standing
from annotator.schema import Id, StrictModel
from annotator.web import current
from annotator.web.access import needs
from annotator.web.endpoints import endpoint

blueprint = Blueprint("spot_checks", __name__)
_CHECK = "/api/datasets/<name>/check"
_SHEETS_AHEAD = 2


class CheckParameters(BaseModel):
    path: str | None = None  # of a video; by default it is the whole dataset
    bound: Annotated[float, Field(gt=0, lt=100, description="The percentage that may be wrong")] = 1


class NewCheck(StrictModel):
    replaces: Id | None = None  # the id of the one that there is


@dataclass(frozen=True)
class Draw:
    number: int
    frame: ProposedFrame


@dataclass(frozen=True)
class DrawnSheet:
    start: int
    stop: int
    draws: list[Draw]


@dataclass(frozen=True)
class OwnSheet:
    start: int
    wrong: list[int]


@dataclass(frozen=True)
class CheckStatus:
    headline: str
    basis: str
    remaining: str
    proposals: int
    doubtful: int  # frames, and in a recording stretches
    caution: str  # why it is too soon to check, if it is
    sheets: list[DrawnSheet]  # the next ones; none once the bound is reached, or is out of reach
    id: int | None = None  # None before the first is started
    bound: Bound | None = None
    frames_to_check: int | None = None  # None if it must be started, or started again
    to_correct: int = 0
    last_sheet: OwnSheet | None = None  # the user's, which can be undone


class QueuedFrames(TypedDict):
    frames: list[int]


@blueprint.get("/datasets/<name>/check")
@needs(Role.LABELLER)
def page(name: str) -> str:
    query, dataset = CheckParameters.model_validate(request.args.to_dict()), current.dataset(name)
    with current.workspace().database.reading() as session:
        require_video(session, dataset, query.path)
    return render_template("check.html", dataset=dataset, path=query.path, bound=query.bound)


@blueprint.get(_CHECK)
@needs(Role.LABELLER)
@endpoint()
def status(name: str, query: CheckParameters) -> CheckStatus:
    """Give the bound that stands, what is left to do, and the next sheets."""
    return _status(query)


@blueprint.post(f"{_CHECK}/start")
@needs(Role.LABELLER)
@endpoint()
def start(name: str, query: CheckParameters, body: NewCheck) -> CheckStatus:
    """Start a spot check. To give up a bound on proposals that have not changed takes a reviewer."""
    old = _findings(query)
    if old and old.check.id == body.replaces and old.bound and not (old.changed or old.unproposed):
        current.require(Role.REVIEWER)
    actions.start_spot_check(current.workspace(), current.dataset(), query.path, body.replaces)
    return _status(query)


@blueprint.post(f"{_CHECK}/confirm")
@needs(Role.LABELLER)
@endpoint()
def confirm(name: str, query: CheckParameters, body: SheetVerdict) -> CheckStatus:
    """Record which of a sheet's proposals are right and which are wrong."""
    actions.confirm_sheet(current.workspace(), current.dataset(), current.user(), body)
    return _status(query)


@blueprint.post(f"{_CHECK}/undo")
@needs(Role.LABELLER)
@endpoint()
def undo(name: str, query: CheckParameters, body: SheetPlace) -> CheckStatus:
    """Take back one of the user's sheets."""
    actions.undo_sheet(current.workspace(), current.dataset(), current.user(), body)
    return _status(query)


@blueprint.post(f"{_CHECK}/corrections")
@needs(Role.LABELLER)
@endpoint()
def corrections(name: str, query: CheckParameters) -> QueuedFrames:
    """Put the frames that were marked wrong at the front of the queue."""
    findings = _findings(query)
    return {"frames": actions.queue_corrections(current.workspace(), current.dataset(), findings) if findings else []}


def _findings(query: CheckParameters) -> Findings | None:
    with current.workspace().database.reading() as session:
        check = find_spot_check(session, current.dataset(), query.path)
    return Findings.of(current.workspace(), current.dataset(), check) if check else None


def _status(query: CheckParameters) -> CheckStatus:
    findings = _findings(query)
    now = findings.now if findings else read_unlabelled(current.workspace(), current.dataset(), query.path)
    words = *describe_standing(findings, now), describe_remaining(findings, now, query.bound)
    caution = describe_pending_work(current.workspace(), current.dataset())
    if not findings:
        return CheckStatus(*words, len(now.population), now.doubtful, caution, [])
    left = findings.frames_to_check(query.bound / 100)
    own = [OwnSheet(each.start, each.wrong) for each in findings.sheets if each.user_id == current.user().id]
    return CheckStatus(
        *(*words, len(now.population), now.doubtful, caution, _next_sheets(findings) if left else []),
        id=findings.check.id,
        bound=findings.bound,
        frames_to_check=left,
        to_correct=len(findings.to_correct),
        last_sheet=own[-1] if own and not findings.has_lapsed else None,
    )


def _next_sheets(findings: Findings) -> list[DrawnSheet]:
    sheets = findings.next_sheets(_SHEETS_AHEAD)
    keys = {number: int(findings.keys[number]) for _, shown in sheets for number in shown}
    frames = proposed_frames(current.workspace(), current.dataset(), list(keys.values()))
    return [
        DrawnSheet(draws.start, draws.stop, [Draw(n, frames[keys[n]]) for n in shown if keys[n] in frames])
        for draws, shown in sheets
    ]
