"""What training and prediction must agree on."""

from ml.geometry.window import Window
from ml.inference.model_folder import Network
from ml.pupil import Array, State

STATES = tuple(State)
CROP_PIXELS, CROP_CELLS = 64, 32
NETWORKS: dict[Network, tuple[int, int]] = {"segmenter": (CROP_PIXELS, CROP_PIXELS)}
_CROP = 0.6  # of an eye's region


def face_crop(region: Array, margin: int = 0) -> Window:
    """Return a window from one corner of the eye to the other."""
    whole = Window.around(region)
    return Window(whole.x, whole.y, _CROP * (whole.side - 2 * margin))
