"""What light, lens, sensor and codec do to a painted scene."""

import cv2
import numpy as np

from ml.pupil import Array
from ml.synthetic.canvas import Canvas, log_uniform


def light_unevenly(canvas: Canvas) -> None:
    rng = canvas.rng
    height, width = canvas.pixels.shape
    field = rng.normal(0, rng.uniform(0, 0.35), (3, 3)).astype(np.float32)
    canvas.pixels *= np.exp(cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC))
    if rng.random() < 0.4:  # A head-mounted light leaves the corners dark, often darker than the pupil.
        across = np.linspace(-1, 1, width, dtype=np.float32) - rng.normal(0, 0.3)
        down = np.linspace(-1, 1, height, dtype=np.float32)[:, None] - rng.normal(0, 0.3)
        canvas.pixels /= 1 + rng.uniform(0, 1.5) * (across**2 + down**2) ** 2


def photograph(scene: Array, blur: float, rng: np.random.Generator, clear: bool, white: float | None = None) -> Array:
    """Return an 8-bit frame, blurred by about `blur` pixels. A clear one is well lit, and not compressed.

    `white` is the level that the exposure is set for, by default a light one of the scene's own.
    """
    light: Array = cv2.GaussianBlur(np.maximum(scene, 0), (0, 0), blur * rng.uniform(0.8, 1.4), sigmaY=blur)
    light /= white or np.percentile(light[::4, ::4], 85)
    exposure = 0.7
    if not clear:
        exposure = log_uniform(rng, 0.1, 0.3) if rng.random() < 0.25 else rng.uniform(0.3, 1.05)
    grey = light ** rng.uniform(0.7, 1.4) * exposure + rng.uniform(0, 0.12)
    grain = cv2.GaussianBlur(rng.standard_normal(scene.shape, np.float32), (3, 3), rng.uniform(0.2, 0.9))
    grey += grain * ((0.012 if clear else log_uniform(rng, 0.004, 0.05)) * exposure)
    if not clear and rng.random() < 0.15:  # Many cameras sharpen, which leaves a halo along every edge.
        grey += rng.uniform(0.3, 1.2) * (grey - cv2.GaussianBlur(grey, (0, 0), blur + rng.uniform(0.5, 1.5)))
    frame = (np.clip(grey, 0, 1) * 255 + 0.5).astype(np.uint8)
    if not clear and rng.random() < 0.4:
        worst = max(40, 100 - 80 * exposure)  # Compressed as hard as a bright one, a dim frame would show nothing.
        _, jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(worst, 97))])
        frame = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return frame
