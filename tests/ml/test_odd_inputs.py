"""Whatever image or label can be stored, the code that computes with it gives finite results."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from annotator.formats.coordinates import fitted_ellipse
from annotator.label import check_pupil
from annotator.media.display import for_browser
from annotator.media.drawing import draw
from annotator.media.images import as_png
from ml.config import STARTERS
from ml.geometry.edges import snap
from ml.geometry.levels import usable_levels
from ml.metrics.matching import costs
from ml.metrics.scores import score
from ml.models.registry import ARCHITECTURES
from ml.pupil import Ellipse, Eye, Kind, Point, Polygon, Prediction, Pupil, State
from ml.quality.agreement import Opinion, biases
from ml.quality.embedding import embedding
from ml.quality.image_statistics import blur, brightness
from ml.quality.suspects import Case, rank

SIDE = 64
_sizes = st.sampled_from([(1, 1), (1, 900), (900, 1), (2, 3), (3, 2000), (40, 50)])
images = arrays(st.sampled_from([np.uint8, np.uint16, np.int32, np.float32]), _sizes)
_places = st.floats(-SIDE, 2 * SIDE) | st.sampled_from([0, 1e-300, 30])
_radii = st.floats(5e-324, 2 * SIDE) | st.sampled_from([1e-300, 1e-160, 1e-9])
_points = st.builds(Point, _places, _places)
_ellipses = st.builds(Ellipse, _places, _places, _radii, _radii, st.floats(allow_nan=False, allow_infinity=False))
_polygons = st.lists(_points, min_size=3, max_size=8).map(Polygon.from_numbers)
pupils = st.builds(Pupil, st.just(State.OPEN), *(st.none() | shape for shape in (_points, _ellipses, _polygons)))


@pytest.fixture(scope="module")
def starters():
    return [ARCHITECTURES["fast"].load(STARTERS / kind, kind) for kind in Kind]


@pytest.mark.slow
@settings(max_examples=40)
@given(images)
def test_any_image_gets_a_proposal_that_can_be_accepted(starters, stored):
    height, width = stored.shape
    image = usable_levels(stored)
    for starter in starters:
        [proposal] = starter([stored])
        for pupil in (*(each.pupil for each in proposal.values()), *starter.fits_at(image, Point(0, 0))):
            check_pupil(pupil, width, height)
        assert all(0 <= each.confidence <= 1 for each in proposal.values())
    assert np.isfinite([brightness(image), blur(image), *embedding(image)]).all()
    assert np.isfinite(snap(image, Ellipse(0, 0, 1, 1, 0)).numbers()).all()
    assert draw(image, []) and for_browser(as_png(image), 0)


@given(pupils, pupils)
def test_any_stored_label_can_be_scored_ranked_and_drawn(label, other):
    labels, others = {Eye.ONLY: label}, {Eye.ONLY: other}
    numbers = [*score([(labels, others)]).values(), *costs(labels, others, frozenset(), others)]
    cases = [
        Case("", eyes, {Eye.ONLY: Prediction(other, 0.5)}, SIDE, ("video", index), [(0, 1.0)])
        for index, eyes in enumerate((others, labels, others))
    ]
    assert all(map(math.isfinite, [*numbers, *(suspicion.odds for suspicion in rank(cases))]))
    biases([(Opinion("ann", label, None), Opinion("bob", other, None))])
    assert "null" not in str(draw(np.zeros((SIDE, SIDE), np.uint8), [label], [other]).shapes)
    assert label.resized(0.5, 2).rounded()
    assert not (label.ellipse and other.ellipse) or math.isfinite(label.ellipse.distance(other.ellipse))


@given(_polygons.filter(Polygon.circle))
def test_any_outline_has_its_centre_within_its_bounds_and_an_ellipse_near_it(outline):
    low, high = outline.points.min(axis=0), outline.points.max(axis=0)
    centre = Pupil(contour=outline).place()
    assert (low - 1e-6 <= centre).all() and (centre <= high + 1e-6).all()
    assert np.abs(fitted_ellipse(outline).outline() - centre).max() <= 2.5 * (high - low).max()
