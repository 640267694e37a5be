import numpy as np

from ml.data.samples import EyeDataset, Sample
from ml.inference.calibration import Calibration
from ml.pupil import Eye, Point, Polygon, Pupil, State


def test_an_outline_without_a_state_teaches_an_open_eye_and_a_centre_does_not():
    outline = Polygon.from_numbers(np.array([(1, 1), (6, 1), (4, 6)]))
    labels = [Pupil(contour=outline), Pupil(State.CLOSED, contour=outline), Pupil(centre=Point(4, 4))]
    samples = [Sample(lambda: np.zeros((9, 9)), {Eye.ONLY: label}, None, 0) for label in labels]
    examples = EyeDataset(samples, Calibration(), lambda _: {})
    assert [example.pupil.state for example in examples] == [State.OPEN, State.CLOSED, None]
