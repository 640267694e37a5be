import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.geometry.window import Window, from_cells, to_frames


@given(
    st.builds(
        Window,
        st.floats(390, 410),
        st.floats(290, 310),
        st.floats(8, 300),
        st.floats(-3, 3),
        st.sampled_from([1, -1.1]),
    )
)
def test_a_cut_shows_the_pixels_that_its_window_names(window):
    cells = np.array([[0, 0], [31, 5], [16, 31]])
    points = window.to_frame(from_cells(cells, 32))
    for axis, ramp in enumerate(np.meshgrid(np.arange(800.0), np.arange(600.0))):
        assert window.cut(ramp, 32)[cells[:, 1], cells[:, 0]] == pytest.approx(points[:, axis], abs=0.2)
        assert window.cut((80 * ramp).astype(np.uint16), 32) == pytest.approx(80 * window.cut(ramp, 32), abs=16)
    assert to_frames([window], from_cells(cells, 32)[None] @ [1, 1j])[0] == pytest.approx(points @ [1, 1j])
    assert window.from_frame(points) == pytest.approx(from_cells(cells, 32))
