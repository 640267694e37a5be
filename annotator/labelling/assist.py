"""Shapes that the server works out while a person corrects a frame. None of them is stored."""

from annotator.errors import UserError
from annotator.labelling.limits import check_pupil
from annotator.learning.models import current_model, load_model
from annotator.records.tables import Dataset, Frame
from annotator.workspace import Workspace
from ml.centres import Estimator, ellipse_about
from ml.edges import snap
from ml.faces import region_around
from ml.pupil import Contour, Ellipse, Kind, Point, Pupil, State


def fit_at(workspace: Workspace, frame: Frame, point: Point) -> Pupil:
    if not (-0.5 <= point.x <= frame.width - 0.5 and -0.5 <= point.y <= frame.height - 0.5):
        raise UserError("That point is outside the frame.")
    with workspace.database.reading() as session:
        dataset = session.get_one(Dataset, frame.dataset_id)
        model = load_model(workspace, current_model(session, dataset))
    image = workspace.frames.grey(frame.digest, frame.index)
    if dataset.kind == Kind.EYE:
        return model.fit_at(image, point).rounded()
    region = region_around(image, point, max(image.shape) / 6)
    found = model.fit_at(region.image, Point(point.x - region.left, point.y - region.top))
    return found.moved(region.left, region.top).rounded()


def snap_to_edge(workspace: Workspace, frame: Frame, ellipse: Ellipse) -> Pupil:
    check_pupil(Pupil(ellipse=ellipse), frame.width, frame.height)
    snapped = snap(workspace.frames.grey(frame.digest, frame.index), ellipse)
    return Pupil(State.OPEN, snapped.centre, snapped).rounded()


def snap_to_contour(frame: Frame, contour: Contour) -> Pupil:
    """The whole pupil of which a contour shows a part."""
    check_pupil(Pupil(contour=contour), frame.width, frame.height)
    centre = Estimator.NORMALS.centre(contour.points)
    if not (contour.circle() and (ellipse := ellipse_about(centre, contour.points))):
        raise UserError("No ellipse fits that contour.")
    return Pupil(State.OPEN, centre, ellipse).rounded()
