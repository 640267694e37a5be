"""What counts as open, closed and hidden in a dataset."""

from sqlalchemy import update
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset
from annotator.errors import UserError

MAX_LENGTH = 10_000
STANDARD = """\
Open: you can make out the pupil, even if a lid covers part of it. The ellipse is the whole pupil, the covered \
part included. The contour, if you give one, is only what is visible.

Closed: the lids meet, or so nearly that none of the iris shows.

Hidden: the eye is not closed, yet you cannot make out a pupil: glare, blur, lashes, or it is out of the frame.

Left and right are the subject's own: on a face, the left eye is on the right of the picture."""


def guide_of(dataset: Dataset) -> str:
    return dataset.guide or STANDARD


def set_guide(session: Session, dataset: Dataset, text: str) -> None:
    """An empty text brings the standard guide back."""
    text = text.replace("\r\n", "\n").replace("\0", "").strip()
    if len(text) > MAX_LENGTH:
        raise UserError(f"The guide has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
    session.execute(update(Dataset).where(Dataset.id == dataset.id).values(guide=text or None))
