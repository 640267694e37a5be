"""A frame's earlier saves, how much of them a new save's sender had seen, and whether the new one is in conflict."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, false, select, union_all
from sqlalchemy.orm import Session

from annotator.db.labels import StoredLabel, current_labels, revision_history
from annotator.db.tables import Flag, ReviewChange, Revision, User
from annotator.label import WITHDRAWN, Label
from annotator.labelling.schemas import Save
from ml.pupil import Eye

# Each save that the frame has had, and the newest revision that its sender then knew of.
_SAVES: Any = union_all(
    select(
        Revision.save_id,
        Revision.user_id,
        Revision.id.label("seen"),
        Revision.in_conflict,
        Revision.is_opinion,
    ).where(Revision.frame_id == bindparam("frame")),
    select(ReviewChange.save_id, ReviewChange.user_id, ReviewChange.seen_revision_id, false(), false()).where(
        ReviewChange.frame_id == bindparam("frame")
    ),
)


@dataclass(frozen=True)
class Conflict:
    title: str  # of its frame
    labellers: frozenset[str | None]  # who has labelled the frame meanwhile; None for an import that names nobody
    version: int  # of the label that stands


class SaveHistory:
    """What a frame has been through before a save. Make it with the frame locked, and before the save is recorded."""

    def __init__(self, session: Session, user: User, save: Save) -> None:
        self.session, self.user, self.save = session, user, save
        self.saves = session.connection().execute(_SAVES, {"frame": save.frame}).all()
        self.revisions = revision_history(session, [save.frame])[save.frame] if self.saves else {}
        self.latest = {eye: revisions[-1] for eye, revisions in self.revisions.items()}
        self.current = current_labels(self.latest)
        # By save, not by user: the same person's other tab is as much a stranger to this one.
        followed = (row for row in self.own_saves(save.follows or save.undoes) if not row.in_conflict)
        self.seen_revision_id = max([save.base, *(row.seen for row in followed)])

    def own_saves(self, save_id: str | None) -> list[Any]:
        return [row for row in self.saves if save_id and (row.save_id, row.user_id) == (save_id, self.user.id)]

    def seen_labels(self) -> dict[Eye, Label]:
        return self._labels_at(self.seen_revision_id)

    def is_in_conflict(self) -> bool:
        """Tell whether the save rests on a label that has changed since. A mere comment rests on none."""
        save = self.save
        if save.undoes:
            return self._rested_on_label(save.undoes) and bool(self._unseen())
        return bool((save.eyes or save.approve or save.checked or save.send_back) and self._unseen())

    def conflict(self, title: str) -> Conflict:
        labellers = frozenset(stored.user or stored.label.labeller for stored in self._unseen())
        return Conflict(title, labellers, max(stored.revision_id for stored in self.latest.values()))

    def _rested_on_label(self, save_id: str) -> bool:
        """Tell whether an earlier save was a label or a decision that stood, and no opinion or mere comment."""
        if any(stored.save_id == save_id for each in self.revisions.values() for stored in each):
            return True
        rows = self.own_saves(save_id)
        is_comment = self.session.scalar(select(Flag.id).where(Flag.save_id == save_id, ~Flag.sends_back))
        return bool(rows) and not is_comment and not any(row.in_conflict for row in rows)

    def _labels_at(self, revision_id: int) -> dict[Eye, Label]:
        known = ((eye, stored) for eye, revisions in self.revisions.items() for stored in revisions)
        return current_labels({eye: stored for eye, stored in known if stored.revision_id <= revision_id})

    def _unseen(self) -> list[StoredLabel]:
        """Return the revisions that have changed the label since the sender saw it."""
        save, unseen = self.save, []
        seen = self._labels_at(max(self.seen_revision_id, save.replaces or 0))
        for eye, stored in self.latest.items():
            label, known = self.current.get(eye, WITHDRAWN), seen.get(eye, WITHDRAWN)
            is_same = label.pupil == known.pupil if save.approve else label == known
            is_free_to_label = eye not in self.current and save.eyes and not save.approve
            if not is_same and not is_free_to_label:
                unseen.append(stored)
        return unseen
