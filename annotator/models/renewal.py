"""Notices when new labels or regions have left proposals out of date, without reading every frame after every save."""

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.origins import ORIGIN_COLUMNS
from annotator.db.tables import Dataset, Frame, Model, Revision
from annotator.db.teachers import Teachers
from annotator.models.proposals import has_proposals_to_renew

_MOST_FOLLOWED = 200  # labels since the last look; after more, all frames are read


class RenewalWatch:
    """Watches one dataset."""

    def __init__(self) -> None:
        self._stamp: object = None
        self._last_revision_id = 0
        self._keys: dict[object, int] = {}  # by origin, size and regions, as they were at the last look

    def is_due(self, session: Session, dataset: Dataset, model: Model) -> bool:
        """Tell whether what has happened since the last call has left some of the model's proposals out of date."""
        of_dataset, stamp = Revision.dataset_id == dataset.id, change_stamp(session, dataset)
        since = select(*ORIGIN_COLUMNS, Frame.labelled, Frame.proposal_key).join(Revision)
        since = since.where(of_dataset, Revision.id > self._last_revision_id)
        labelled = session.execute(since.limit(_MOST_FOLLOWED)).all()
        self._last_revision_id = session.scalar(select(func.max(Revision.id)).where(of_dataset)) or 0
        in_dataset = Frame.dataset_id == dataset.id
        if stamp != self._stamp or len(labelled) == _MOST_FOLLOWED:
            self._stamp, self._keys = stamp, {}
            return has_proposals_to_renew(session, model, in_dataset)
        teachers, taught = Teachers(session, dataset), []
        for frame in labelled:
            group, key = (teachers.origins.of(frame), frame.width, frame.height, frame.regions), teachers.key(frame)
            # A frame keeps the key that its group had before it was labelled.
            if self._keys.get(group, frame.proposal_key if frame.labelled else None) != key:
                taught += [Frame.subject_id == frame.subject_id, Frame.path == frame.path]
            self._keys[group] = key
        return bool(taught) and has_proposals_to_renew(session, model, in_dataset & or_(*taught))
