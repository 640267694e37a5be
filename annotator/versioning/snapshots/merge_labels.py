"""Adds a snapshot's revisions to the database, and decides for each eye whose label stands.

An eye's head is its newest revision that is not in conflict. Both copies know a revision by when it was made.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import datetime
from enum import Enum, auto

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.labels import NewRevision, StoredLabel, add_revisions, revision_history
from annotator.db.opinions import compare_opinions, differing_eyes, opinion_history
from annotator.db.tables import Dataset, Revision
from annotator.db.users import user_named
from annotator.label import WITHDRAWN, Label
from annotator.versioning.snapshots.incoming import Incoming
from annotator.versioning.snapshots.layout import FrameKey, RevisionRow
from ml.parallel import chunks
from ml.pupil import Eye

EyeKey = tuple[int, Eye]  # a frame's id, and one of its eyes


class _Winner(Enum):
    OURS = auto()
    THEIRS = auto()
    NEITHER = auto()  # Ours stands until somebody has looked.


class LabelMerger:
    def __init__(self, session: Session, dataset: Dataset, incoming: Incoming, ids: Mapping[FrameKey, int]) -> None:
        self._session, self._dataset, self._incoming, self._ids = session, dataset, incoming, ids
        self.conflicts: list[RevisionRow] = []  # the snapshot's heads that differ from ours, and were put aside
        self._known: set[tuple[EyeKey, datetime]] = set()
        self._our_heads: dict[EyeKey, datetime] = {}
        self._unseen_opinions: defaultdict[EyeKey, set[datetime]] = defaultdict(set)  # ours, not yet met in theirs
        self._overtaken: dict[EyeKey, tuple[Label, set[datetime]]] = {}  # an approval, and the opinions it had not seen
        self._their_order: dict[tuple[EyeKey, datetime], int] = {}  # of the snapshot's opinions
        query = select(Revision.frame_id, Revision.eye, Revision.created_at, Revision.in_conflict, Revision.is_opinion)
        query = query.where(Revision.dataset_id == dataset.id).order_by(Revision.id)
        for frame_id, eye, created_at, in_conflict, is_opinion in session.execute(query):
            self._known.add(((frame_id, eye), created_at))
            if not in_conflict:
                self._our_heads[frame_id, eye] = created_at
            elif is_opinion:
                self._unseen_opinions[frame_id, eye].add(created_at)

    def add(self, as_revision: Callable[[RevisionRow], NewRevision]) -> int:
        """Add the missing revisions, and count them. Where our label stands, they come as revisions in conflict."""
        added, to_compare = 0, set[int]()
        for batch in chunks(self._new_revisions(as_revision)):
            add_revisions(self._session, self._dataset, batch)
            added += len(batch)
            to_compare.update(each.frame_id for each in batch if each.is_opinion or _is_approval(each))
        for batch in chunks(list(self._repeated_opinions())):
            add_revisions(self._session, self._dataset, batch)
        for frame_ids in chunks(sorted(to_compare)):
            add_revisions(self._session, self._dataset, list(self._displaced_opinions(frame_ids)))
            compare_opinions(self._session, frame_ids)
        return added

    def _new_revisions(self, as_revision: Callable[[RevisionRow], NewRevision]) -> Iterator[NewRevision]:
        winning = self._their_winning_heads() if self._our_heads else {}
        for row in self._incoming.revision_rows():
            eye = self._eye_of(row)
            if row.is_opinion:
                self._their_order[eye, row.created_at] = len(self._their_order)
            if unseen := self._unseen_opinions.get(eye):
                unseen.discard(row.created_at)
                if row.reviewed and row == winning.get(eye):
                    self._overtaken[eye] = row.label, set(unseen)
            if (eye, row.created_at) not in self._known:
                ours_stands = eye in self._our_heads and eye not in winning
                yield as_revision(row)._replace(in_conflict=row.in_conflict or ours_stands)
        for eye, head in winning.items():
            if (eye, head.created_at) in self._known:  # Revisions never change, so a new one has to repeat it.
                yield NewRevision(*eye, as_revision(head).label)

    def _repeated_opinions(self) -> Iterator[NewRevision]:
        """Repeat each opinion that differs from an approval which had not seen it.

        An approval settles the opinions that precede it, here and in each copy that takes this one's snapshot.
        """
        for batch in chunks(sorted(self._overtaken)):
            history = opinion_history(self._session, {frame_id for frame_id, _ in batch})
            for frame_id, eye in batch:
                approval, unseen = self._overtaken[frame_id, eye]
                for (_, of_eye), (*_, last) in history[frame_id].items():
                    is_unseen = of_eye == eye and last.created_at in unseen and not last.label.pupil.is_empty
                    if is_unseen and differing_eyes({eye: approval}, {eye: last.label}, self._dataset.kind):
                        yield self._opinion_again(frame_id, eye, last)

    def _displaced_opinions(self, frame_ids: Collection[int]) -> Iterator[NewRevision]:
        """Repeat a person's last opinion where only earlier ones have arrived, which would otherwise count as later."""
        for frame_id, history in opinion_history(self._session, frame_ids).items():
            for (_, eye), revisions in history.items():
                ours = [stored for stored in revisions if ((frame_id, eye), stored.created_at) in self._known]
                places = [self._their_order.get(((frame_id, eye), stored.created_at), -1) for stored in revisions]
                their_last = revisions[places.index(max(places))]
                if their_last in ours and ours[-1].label != revisions[-1].label:
                    yield self._opinion_again(frame_id, eye, ours[-1])

    def _opinion_again(self, frame_id: int, eye: Eye, opinion: StoredLabel) -> NewRevision:
        user_id = user_named(self._session, opinion.user).id if opinion.user else None
        return NewRevision(frame_id, eye, opinion.label, user_id, in_conflict=True, is_opinion=True)

    def _their_winning_heads(self) -> dict[EyeKey, RevisionRow]:
        """Return the snapshot's heads that take the place of ours, and note the conflicts."""
        differing: dict[EyeKey, RevisionRow] = {}
        seen_there: set[EyeKey] = set()  # The snapshot has our head, if only in conflict.
        for row in self._incoming.revision_rows():
            if (eye := self._eye_of(row)) not in self._our_heads:
                continue
            if row.created_at == self._our_heads[eye]:
                seen_there.add(eye)
            if not row.in_conflict:
                differing[eye] = row
                if row.created_at == self._our_heads[eye]:
                    del differing[eye]
        winning, changed_by_both = {}, set()
        for eye, head in differing.items():
            is_seen_here = (eye, head.created_at) in self._known
            # If each has put the other's head aside, the later one wins, so that both copies end up alike.
            if eye in seen_there and (not is_seen_here or head.created_at > self._our_heads[eye]):
                winning[eye] = head
            elif not is_seen_here:
                changed_by_both.add(eye)
        for eye, ours, theirs in self._histories(changed_by_both):
            winner = _winner(ours, theirs)
            if winner is _Winner.THEIRS:
                winning[eye] = differing[eye]
            elif winner is _Winner.NEITHER:
                self.conflicts.append(differing[eye])
        return winning

    def _histories(self, eyes: Collection[EyeKey]) -> Iterator[tuple[EyeKey, list[StoredLabel], list[RevisionRow]]]:
        """Yield each of the eyes with our revisions and theirs that are not in conflict, erased ones included."""
        theirs = defaultdict(list)
        for row in self._incoming.snapshot.revision_rows() if eyes else ():
            if not row.in_conflict and (eye := self._eye_of(row)) in eyes:
                theirs[eye].append(row)
        for batch in chunks(sorted(eyes)):
            ours = revision_history(self._session, {frame_id for frame_id, _ in batch})
            yield from (((frame_id, eye), ours[frame_id][eye], theirs[frame_id, eye]) for frame_id, eye in batch)

    def _eye_of(self, row: RevisionRow) -> EyeKey:
        return self._ids.get((row.path, row.index), 0), row.eye  # No frame has the id 0.


def _winner(ours: Sequence[StoredLabel], theirs: Sequence[RevisionRow]) -> _Winner:
    """Decide between two histories of an eye, each of which ends in a revision that the other copy lacks."""
    our_label, their_label = ours[-1].label, theirs[-1].label
    their_labels = {row.created_at: row.label for row in theirs}
    if shared := next((stored for stored in reversed(ours) if stored.created_at in their_labels), None):
        is_ours_old = _is_same(our_label, shared.label)
        is_theirs_old = _is_same(their_label, shared.label)
    else:  # as when both have imported the same labels
        is_ours_old = any(_is_same(our_label, label) for label in (WITHDRAWN, *their_labels.values()))
        is_theirs_old = any(_is_same(their_label, label) for label in (WITHDRAWN, *(each.label for each in ours)))
    if our_label.pupil == their_label.pupil:
        is_theirs_later = is_ours_old or (their_label.reviewed and not is_theirs_old)
        return _Winner.THEIRS if is_theirs_later else _Winner.OURS
    if is_ours_old == is_theirs_old:
        return _Winner.NEITHER
    return _Winner.THEIRS if is_ours_old else _Winner.OURS


def _is_approval(revision: NewRevision) -> bool:
    return revision.label.reviewed and not revision.in_conflict


def _is_same(one: Label, other: Label) -> bool:
    return (one.pupil, one.reviewed) == (other.pupil, other.reviewed)
