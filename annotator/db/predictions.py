"""Writes predictions. Imported ones give way only to another import, or to a person's choice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from sqlalchemy import delete, exists, insert, select, update
from sqlalchemy.orm import Session

from annotator.db.frames import lock_frames, show_proposals, update_frames
from annotator.db.labels import pupil_columns, pupil_in, stored_proposals
from annotator.db.tables import OFFERED, Dataset, Frame, JudgePrediction, Model, StoredPrediction
from ml.pupil import Eye, Prediction, State

Proposals = Mapping[int, Mapping[Eye, Prediction]]  # by frame


def store_proposals(session: Session, proposals: Proposals, model: Model, keys: Mapping[int, int] | None) -> int:
    """Store the model's proposals, each with its `proposal_key`, and count them.

    Without keys they are offers, which stand in for its proposals until a newer model takes over.
    """
    replaceable = _only(proposals, lock_frames(session, proposals, ~Frame.has_imported_predictions))
    renewed = {"proposed_by": model.id, "judged_by": None}
    update_frames(session, [renewed | {"frame": n, "proposal_key": keys[n] if keys else OFFERED} for n in proposals])
    _replace(session, StoredPrediction, replaceable, model_id=model.id if keys else None)
    show_proposals(session, replaceable)
    return len(replaceable)


def store_imported(session: Session, proposals: Proposals, model: Model) -> int:
    """Store imported predictions beside any that were imported for a face's other eye. Count those that are new."""
    stored, new, count = stored_proposals(session, proposals), {}, 0
    with_imported = set(lock_frames(session, proposals, Frame.has_imported_predictions))
    for frame_id, eyes in proposals.items():
        old = stored[frame_id]
        changed = [eye for eye in eyes if not _is_same(eyes[eye], old.eyes.get(eye))]
        if frame_id in with_imported and changed:
            new[frame_id] = {**old.eyes, **eyes}
            count += len(changed)
        # The model's own proposals may come back with an export, and a newer model must still replace those.
        elif frame_id not in with_imported and (changed or not old.model_id):
            new[frame_id] = dict(eyes)
            count += len(eyes)
    _update(session, new, proposed_by=model.id, judged_by=None, has_imported_predictions=True)
    _replace(session, StoredPrediction, new, model_id=None)
    show_proposals(session, new)
    return count


def imported_as_json(session: Session, frame_ids: Collection[int]) -> dict[int, list[dict[str, Any]]]:
    """Return the frames' imported predictions, in the form that `restore_imported` takes."""
    stored = stored_proposals(session, lock_frames(session, frame_ids, Frame.has_imported_predictions))
    return {frame_id: [_as_json(*each) for each in proposal.eyes.items()] for frame_id, proposal in stored.items()}


def restore_imported(session: Session, earlier: Mapping[int, list[dict[str, Any]]]) -> int:
    """Put these in place of the frames' imported predictions, and count the frames. With none, the model proposes."""
    present = imported_as_json(session, earlier.keys())
    changed = [frame_id for frame_id, predictions in present.items() if predictions != earlier[frame_id]]
    proposals = {frame_id: dict(map(_from_json, earlier[frame_id])) for frame_id in changed}
    released = [frame_id for frame_id, eyes in proposals.items() if not eyes]
    _update(session, released, has_imported_predictions=False, proposed_by=None, judged_by=None)
    _replace(session, JudgePrediction, {frame_id: {} for frame_id in released})
    _replace(session, StoredPrediction, proposals, model_id=None)
    show_proposals(session, proposals)
    return len(proposals)


def has_imported(session: Session, dataset: Dataset) -> bool:
    return bool(session.scalar(select(exists().where(Frame.dataset_id == dataset.id, Frame.has_imported_predictions))))


def release_imported(session: Session, dataset: Dataset) -> None:
    """Let the dataset's model replace its imported predictions."""
    frames = update(Frame).where(Frame.dataset_id == dataset.id, Frame.has_imported_predictions)
    session.connection().execute(frames.values(has_imported_predictions=False, proposed_by=None, judged_by=None))
    of_dataset = select(Frame.id).where(Frame.dataset_id == dataset.id)
    session.connection().execute(delete(JudgePrediction).where(JudgePrediction.frame_id.in_(of_dataset)))


def store_judged(session: Session, proposals: Proposals, judge: str) -> None:
    """Store what the model with the hash `judge` predicts for labelled frames."""
    labelled = _only(proposals, lock_frames(session, proposals, Frame.labelled))
    with_imported = lock_frames(session, labelled, Frame.has_imported_predictions)
    _update(session, labelled, judged_by=judge)
    _replace(session, JudgePrediction, _only(labelled, with_imported))
    _replace(session, StoredPrediction, _only(labelled, labelled.keys() - with_imported), model_id=None)


def judged_predictions(session: Session, frame_ids: Collection[int]) -> defaultdict[int, dict[Eye, Prediction]]:
    """Return what each frame's label was compared with or, where it was not, the frame's proposal."""
    judged = select(Frame.id).where(Frame.id.in_(frame_ids), Frame.labelled, Frame.judged_by.is_not(None))
    apart = set(session.scalars(judged.where(Frame.has_imported_predictions)))
    proposals = stored_proposals(session, set(frame_ids) - apart)
    found = defaultdict(dict, {frame_id: proposal.eyes for frame_id, proposal in proposals.items()})
    for row in session.scalars(select(JudgePrediction).where(JudgePrediction.frame_id.in_(apart))):
        found[row.frame_id][row.eye] = Prediction(pupil_in(row), row.confidence, row.state_chance)
    return found


def _as_json(eye: Eye, prediction: Prediction) -> dict[str, Any]:
    columns = pupil_columns(prediction.pupil)
    contour = columns["contour"] and columns["contour"].hex()
    return columns | {"eye": eye, "confidence": prediction.confidence, "contour": contour}


def _from_json(columns: dict[str, Any]) -> tuple[Eye, Prediction]:
    state, contour = columns["state"], columns["contour"]
    row = SimpleNamespace(**columns | {"state": state and State(state), "contour": contour and bytes.fromhex(contour)})
    return Eye(row.eye), Prediction(pupil_in(row), row.confidence)


def _is_same(new: Prediction, old: Prediction | None) -> bool:
    return old is not None and (new.pupil, new.confidence) == (old.pupil, old.confidence)


def _only(proposals: Proposals, frame_ids: Iterable[int]) -> Proposals:
    return {frame_id: proposals[frame_id] for frame_id in frame_ids}


def _update(session: Session, frame_ids: Collection[int], **values: Any) -> None:
    if frame_ids:
        session.connection().execute(update(Frame).where(Frame.id.in_(frame_ids)).values(values))


def _replace(
    session: Session, table: type[StoredPrediction | JudgePrediction], proposals: Proposals, **columns: Any
) -> None:
    rows = [
        {"frame_id": frame_id, "eye": eye, "confidence": prediction.confidence, "state_chance": prediction.state_chance}
        | pupil_columns(prediction.pupil)
        | columns
        for frame_id, proposal in proposals.items()
        for eye, prediction in proposal.items()
    ]
    if proposals:
        session.connection().execute(delete(table).where(table.frame_id.in_(proposals)))
    if rows:
        session.connection().execute(insert(table), rows)
