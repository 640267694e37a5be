"""What a person does in a spot check. None of it makes a label, and each counts once if it is sent twice."""

import secrets
from typing import Annotated, Self

from pydantic import Field, model_validator
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.frames import lock_frames, update_frames
from annotator.db.review import ReviewEvent, apply_event
from annotator.db.spot_checks import delete_spot_checks, find_spot_check
from annotator.db.tables import CheckedSheet, Dataset, Frame, SpotCheck, User
from annotator.errors import UserError
from annotator.labelling.spot_checks.findings import SHEET_EYES, Findings
from annotator.labelling.spot_checks.frames import listed_ids
from annotator.labelling.spot_checks.population import Population, read_unlabelled
from annotator.schema import Id, StrictModel
from annotator.workspace import Workspace
from ml.parallel import chunks

_Draws = Annotated[list[Id], Field(max_length=SHEET_EYES)]


class SheetPlace(StrictModel):
    check: Id
    start: Id


class SheetVerdict(SheetPlace):
    stop: Id
    right: _Draws
    wrong: _Draws

    @model_validator(mode="after")
    def _check_draws(self) -> Self:
        if self.stop <= self.start or not all(self.start <= draw < self.stop for draw in (*self.right, *self.wrong)):
            raise ValueError("a sheet's draws lie from its start to before its stop")
        return self


def start_spot_check(workspace: Workspace, dataset: Dataset, path: str | None, replaces: int | None = None) -> None:
    """Begin one in place of that with this id. If there is another by now, that one stays."""
    with workspace.database.reading() as session:
        stamp = change_stamp(session, dataset)
    population = read_unlabelled(workspace, dataset, path).population
    if not population.is_proposed.any():
        raise UserError("No unlabelled frame has a proposal that could be checked.")
    proposals, in_dataset = population.packed(), Frame.dataset_id == dataset.id
    with workspace.database.writing() as session:
        # On PostgreSQL this waits for an erasure that is under way, and makes the next one wait.
        frames = select(Frame.id).where(in_dataset).order_by(Frame.id).with_for_update(read=True, key_share=True)
        last_frame_id = session.scalar(select(func.max(frames.subquery().c.id))) or 0
        session.execute(select(Dataset.id).where(Dataset.id == dataset.id).with_for_update(key_share=True))
        old = find_spot_check(session, dataset, path)
        if old and old.id != replaces:
            return
        if change_stamp(session, dataset) != stamp:
            raise UserError("The dataset's frames have just changed. Try again.")
        delete_spot_checks(session, [old.id] if old else [])
        drawing = {"attempt": old.attempt + 1 if old else 1, "seed": secrets.randbits(31), "proposals": proposals}
        session.add(SpotCheck(dataset_id=dataset.id, path=path, last_frame_id=last_frame_id, **drawing))


def confirm_sheet(workspace: Workspace, dataset: Dataset, user: User, verdict: SheetVerdict) -> None:
    """Record it beside any other of the same sheet. A frame is wrong if anybody has marked it, in any tab."""
    with workspace.database.writing() as session:
        check = _locked(session, dataset, verdict.check)
        if verdict.stop > len(Population.unpacked(check.proposals)):
            raise UserError("That sheet goes beyond the spot check's frames.")
        place = {"spot_check_id": check.id, "user_id": user.id, "start": verdict.start}
        sheet = session.scalar(select(CheckedSheet).filter_by(**place))
        sheet = sheet or CheckedSheet(**place, stop=0, right=[], wrong=[])
        sheet.stop, sheet.wrong = max(sheet.stop, verdict.stop), sorted({*sheet.wrong, *verdict.wrong})
        sheet.right = sorted({*sheet.right, *verdict.right} - {*sheet.wrong})
        session.add(sheet)


def undo_sheet(workspace: Workspace, dataset: Dataset, user: User, place: SheetPlace) -> None:
    with workspace.database.writing() as session:
        check = _locked(session, dataset, place.check)
        session.execute(delete(CheckedSheet).filter_by(spot_check_id=check.id, user_id=user.id, start=place.start))


def queue_corrections(workspace: Workspace, dataset: Dataset, findings: Findings) -> list[int]:
    """Put the frames that were marked wrong at the front of the queue, and return their ids."""
    queued = []
    for batch in chunks(listed_ids(workspace, dataset, findings.to_correct.tolist())):
        with workspace.database.writing() as session:
            queued += (ids := lock_frames(session, batch, ~Frame.labelled))
            update_frames(session, [{"frame": frame_id, "doubted": True} for frame_id in ids])
            apply_event(session, ReviewEvent.REQUEUED, ids)
    return queued


def _locked(session: Session, dataset: Dataset, check_id: int) -> SpotCheck:
    if check := session.scalar(select(SpotCheck).filter_by(id=check_id, dataset_id=dataset.id).with_for_update()):
        return check
    raise UserError("That spot check has ended, or was started again meanwhile.")
