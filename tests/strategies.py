"""Hypothesis strategies for labels. They go by the table of parts, so they cover any part that is added to it."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from ml.pupil import PARTS, Ellipse, Point, Points, Polygon, Pupil, State

WIDTH, HEIGHT = 301, 187  # of a frame that every shape fits
_MARGIN = 50

# For a test that runs commands, where shrinking a failure would take minutes.
few_examples = settings(max_examples=2, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


points = st.builds(Point, st.floats(_MARGIN, WIDTH - _MARGIN), st.floats(_MARGIN, HEIGHT - _MARGIN))
_radii = st.floats(2, _MARGIN - 5)
SHAPES = {
    Point: points,
    Ellipse: st.builds(lambda centre, *rest: Ellipse(*centre, *rest), points, _radii, _radii, st.floats(-400, 400)),
    Points: st.lists(points, max_size=4).map(Points.from_numbers),
    Polygon: st.lists(points, min_size=3, max_size=9).map(Polygon.from_numbers).filter(Polygon.circle),
}


def _pupil(state, centre, ellipse, **parts):
    return Pupil(state, centre or (ellipse.centre if ellipse else None), ellipse, **parts)


states = st.sampled_from(State)
pupils = st.builds(_pupil, st.none() | states, **{part: st.none() | SHAPES[shape] for part, shape in PARTS.items()})
whole_pupils = st.builds(_pupil, states, **{part: SHAPES[shape] for part, shape in PARTS.items()})
