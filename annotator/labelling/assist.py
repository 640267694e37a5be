"""Shapes that the server works out while a person corrects a frame. None of them is stored."""

from annotator.db.regions import regions_of
from annotator.db.tables import Dataset, Frame
from annotator.db.teachers import Teachers
from annotator.errors import UserError
from annotator.label import check_pupil
from annotator.labelling.opinions import hides_proposal
from annotator.models.history import current_model, load_model
from annotator.models.rigs import label_priors
from annotator.workspace import Workspace
from ml.geometry.edges import snap
from ml.geometry.ellipses import arc_ellipse
from ml.inference import rigs
from ml.pupil import Ellipse, Point, Polygon, Pupil, State

_BLIND = "This frame is drawn without the model's help. Drag across the pupil, or use the edge points (R)."


def fits_at(workspace: Workspace, frame: Frame, point: Point) -> list[Pupil]:
    """Return the pupils that a click may mean, the likeliest first."""
    if not (-0.5 <= point.x <= frame.width - 0.5 and -0.5 <= point.y <= frame.height - 0.5):
        raise UserError("That point is outside the frame.")
    with workspace.database.reading() as session:
        dataset = session.get_one(Dataset, frame.dataset_id)
        if hides_proposal(dataset, frame):
            raise UserError(_BLIND)
        model = load_model(workspace, current_model(session, dataset), dataset.kind)
        teachers, regions = Teachers(session, dataset), regions_of(dataset, frame)
        # Its own label may be what the click corrects.
        others = teachers.of(teachers.origins.of(frame), frame.width, frame.height, but=frame.id)
        rig = rigs.Rig(regions, label_priors(workspace, session, others, regions))
    return rigs.fits_at(model, workspace.frames.grey(frame.digest, frame.index), rig, point)


def snap_to_edge(workspace: Workspace, frame: Frame, ellipse: Ellipse) -> Pupil:
    check_pupil(Pupil(ellipse=ellipse), frame.width, frame.height)
    snapped = snap(workspace.frames.grey(frame.digest, frame.index), ellipse)
    return Pupil(State.OPEN, snapped.centre, snapped).rounded()


def snap_to_contour(frame: Frame, contour: Polygon) -> Pupil:
    """Return the whole pupil of which a contour shows a part."""
    check_pupil(Pupil(contour=contour), frame.width, frame.height)
    if not (ellipse := arc_ellipse(contour.points)):
        raise UserError("No ellipse fits that contour.")
    return Pupil(State.OPEN, ellipse.centre, ellipse).rounded()
