"""Labelled frames that show one eye."""

import cmath
import math
from dataclasses import replace

import cv2
import numpy as np

from ml.geometry.masks import trace
from ml.pupil import Array, Ellipse, Example, Polygon, Pupil, State
from ml.synthetic.anatomy import Lids, Pose, Style, paint_eye, paint_glasses, paint_lamp, paint_relief, random_pose
from ml.synthetic.camera import light_unevenly, photograph
from ml.synthetic.canvas import Canvas, log_uniform
from ml.synthetic.clutter import paint_cloth, paint_clutter, paint_fittings, paint_strands
from ml.synthetic.faces import random_face_eye
from ml.synthetic.heads import paint_person
from ml.synthetic.rodents import Rodent, paint_rodent, random_rodent

_LEAST_VISIBLE = 0.3  # of the pupil's area; with less, nobody could place it
_ZOOM = 4  # at which the visible outline is traced


def random_eye(seed: int) -> Example:
    """Render any eye from any camera: human or rodent, near or far, at any angle, dark or bright, or none at all."""
    rng = np.random.default_rng([seed, 1])
    scenes = {
        _human_close_up: 0.24,
        _human_from_afar: 0.2,
        _eye_on_a_face: 0.03,
        _human_in_wide_frame: 0.07,
        _rodent_close_up: 0.24,
        _rodent_head: 0.1,
        _no_eye: 0.12,
    }
    return list(scenes)[rng.choice(len(scenes), p=list(scenes.values()))](rng)


def clear_eye(seed: int, width: int = 320, height: int = 240) -> Example:
    """Render an eye as a good head-mounted camera sees it."""
    rng = np.random.default_rng([seed, 4])
    pose = random_pose(rng, closed=rng.random() < 0.15)
    origin = complex(width * rng.normal(0.5, 0.04), height * rng.normal(0.54, 0.04))
    scale = cmath.rect(width * rng.uniform(0.3, 0.45), rng.normal(0, 0.12))
    return _render(Canvas(width, height, origin, scale, rng), pose, Style.INFRARED, clear=True)


def covered_eye(seed: int, wobble: float = 0.04, side: int = 128) -> Example:
    """Render an eye whose upper lid hangs anywhere from above an irregular pupil to past its middle."""
    rng = np.random.default_rng([seed, 5])
    pose = random_pose(rng, closed=False)
    lids = replace(pose.lids, lower=rng.uniform(0.4, 0.5), upper=-rng.uniform(0.1, 0.35))
    across, radius = rng.uniform(-0.3, 0.3), pose.iris_radius * rng.uniform(0.25, 0.6)
    down = lids.upper * float(lids.arch(np.array(across))) + radius * rng.uniform(-0.25, 1.4)
    squash = 1 - 0.35 * rng.random() ** 2
    pose = replace(pose, lids=lids, iris=complex(across, down), pupil_radius=radius, squash=squash, wobble=wobble)
    scale = cmath.rect(side * rng.uniform(0.45, 0.65), rng.normal(0, 0.15))
    origin = complex(*(side * rng.normal(0.5, 0.07, 2)))
    return _render(Canvas(side, side, origin, scale, rng), pose, Style.INFRARED, clear=True)


def rodent_head(seed: int, bright: bool = False, width: int = 640, height: int = 480) -> Example:
    """Render the whole head of a mouse with an open eye, as a good camera of a rig sees it."""
    rng = np.random.default_rng([seed, 8])
    lids, pupil = Lids(-0.8, 0.8, 0, 0.55), complex(*rng.normal(0, 0.1, 2))
    iris, glow = (0.2, 4) if bright else (0.45, 0.2)
    rodent = Rodent(lids, 7 + 1.5j, pupil, rng.uniform(0.2, 0.4), iris, glow)
    canvas = Canvas(width, height, complex(0.3 * width, 0.35 * height), 0.06 * width, rng)
    return _render_rodent(canvas, rodent, clear=True)


def _human_close_up(rng: np.random.Generator, tight: float = 0.25) -> Example:
    pose = random_pose(rng, closed=rng.random() < 0.16)
    style = Style.DAYLIGHT if rng.random() < 0.05 else Style.INFRARED
    if style == Style.INFRARED and rng.random() < 0.08:
        pose = replace(pose, glow=log_uniform(rng, 1.4, 6))
    width = int(log_uniform(rng, 100, 256))
    height = width if rng.random() < 0.4 else int(width * rng.uniform(0.56, 0.85))
    # The `tight` share are so near that the iris fills the frame, and could pass for an eye.
    half_eye = width * (log_uniform(rng, 0.55, 1.7) if rng.random() < tight else log_uniform(rng, 0.15, 0.95))
    half_eye = min(half_eye, 0.47 * height / pose.pupil_radius)
    scale = cmath.rect(half_eye, rng.normal(0, 0.35) if rng.random() < 0.7 else rng.uniform(0, math.tau))
    room = 0.5 - 0.6 * half_eye * pose.pupil_radius / height
    dx, dy = np.clip(rng.normal(0, 0.17, 2), -room, room)
    origin = complex(width * (0.5 + dx), height * (0.5 + dy)) - pose.iris * scale
    return _render(Canvas(width, height, origin, scale, rng), pose, style, clear=False)


def _human_from_afar(rng: np.random.Generator) -> Example:
    """Render an eye as if cut from a remote camera's picture: of few pixels, often narrow, often behind glasses."""
    closed = rng.random() < 0.38
    pose = replace(random_pose(rng, closed), is_fair=rng.random() < 0.2)
    if closed:
        pose = replace(pose, lids=replace(pose.lids, upper=pose.lids.lower))
    elif rng.random() < 0.4:
        lower, gap = rng.uniform(0, 0.3), rng.uniform(0.26, 0.5)
        lids = replace(pose.lids, upper=lower - gap, lower=lower)
        pose = replace(pose, lids=lids, iris=complex(rng.normal(0, 0.2), lower - gap * rng.uniform(0.4, 0.8)))
    side = int(log_uniform(rng, 32, 120))
    scale = cmath.rect(side * rng.uniform(0.17, 0.44), rng.normal(0, 0.17))
    origin = complex(*(side * rng.normal(0.5, 0.08, 2)))
    style = Style.DAYLIGHT if rng.random() < 0.35 else Style.INFRARED
    blur = max(1.0, 0.09 * abs(scale))
    return _render(
        Canvas(side, side, origin, scale, rng), pose, style, clear=False, glasses=0.35, relief=0.75, blur=blur
    )


def _eye_on_a_face(rng: np.random.Generator) -> Example:
    example = random_face_eye(int(rng.integers(2**31)))
    return replace(example, pupil=Pupil(example.pupil.state))


def _human_in_wide_frame(rng: np.random.Generator) -> Example:
    """Render an eye that is a small part of a wide frame: seen through an opening, or one picture among others."""
    close_up = _human_close_up(rng, tight=0.45) if rng.random() < 0.85 else _human_from_afar(rng)
    width = 192
    frame = _background(rng, width, int(width * rng.uniform(0.56, 1))).astype(np.float32)
    frame *= log_uniform(rng, 0.4, 1.5) * (close_up.image.mean() + 1) / (frame.mean() + 1)
    if rng.random() < 0.4:
        frame[:] = rng.choice([0, close_up.image.mean(), rng.uniform(0, 255)])
    shrink = len(frame) * log_uniform(rng, 0.14, 0.8) / max(close_up.image.shape)
    small = cv2.resize(close_up.image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    top, left = (int(rng.integers(whole - part + 1)) for whole, part in zip(frame.shape, small.shape, strict=True))
    frame[top : top + small.shape[0], left : left + small.shape[1]] = small
    eye = close_up.eye.resized(shrink, shrink).moved(left, top) if close_up.eye else None
    pupil = close_up.pupil.resized(shrink, shrink).moved(left, top)
    return Example(frame.clip(0, 255).astype(np.uint8), pupil, eye=eye)


def _rodent_close_up(rng: np.random.Generator) -> Example:
    width = int(log_uniform(rng, 90, 200))
    height = int(width * min(1, rng.uniform(0.7, 1.3)))
    scale = cmath.rect(width * log_uniform(rng, 0.14, 0.62), _rodent_roll(rng))
    origin = complex(width * rng.normal(0.5, 0.07), height * rng.normal(0.5, 0.07))
    return _render_rodent(Canvas(width, height, origin, scale, rng), random_rodent(rng, rng.random() < 0.12))


def _rodent_head(rng: np.random.Generator) -> Example:
    width = 176
    height = int(width * rng.uniform(0.6, 1))
    origin = complex(width * rng.uniform(0.12, 0.88), height * rng.uniform(0.12, 0.88))
    scale = cmath.rect(width * log_uniform(rng, 0.03, 0.14), _rodent_roll(rng))
    return _render_rodent(Canvas(width, height, origin, scale, rng), random_rodent(rng, rng.random() < 0.15))


def _rodent_roll(rng: np.random.Generator) -> float:
    return rng.normal(0, 0.45) if rng.random() < 0.6 else rng.uniform(0, math.tau)


def _no_eye(rng: np.random.Generator) -> Example:
    """Render the view from a headset that has slipped or lies on the desk, or a part of an animal beside its eye."""
    scenes = {_room: 0.22, _things_like_eyes: 0.3, _below_a_face: 0.15, _beside_a_rodents_eye: 0.33}
    image = list(scenes)[rng.choice(len(scenes), p=list(scenes.values()))](rng)
    if rng.random() < 0.25:
        image = image[: int(len(image) * rng.uniform(0.3, 0.8))]
    return Example(
        np.ascontiguousarray(image.T) if rng.random() < 0.15 else image, Pupil(State.HIDDEN), shows_eye=False
    )


def _room(rng: np.random.Generator) -> Array:
    return _background(rng, 176, 132)


def _things_like_eyes(rng: np.random.Generator) -> Array:
    side = int(log_uniform(rng, 64, 150))
    canvas = Canvas(side, side, complex(side, side) / 2, side / 4, rng)
    (paint_cloth if rng.random() < 0.65 else paint_clutter)(canvas)
    (paint_fittings if rng.random() < 0.65 else paint_strands)(canvas)
    light_unevenly(canvas)
    return photograph(canvas.pixels, log_uniform(rng, 0.4, 1.6), rng, clear=False)


def _below_a_face(rng: np.random.Generator) -> Array:
    """Render a chin, a collar and shoulders."""
    width, height = 128, 96
    span = width * rng.uniform(0.2, 0.5)
    canvas = Canvas(width, height, complex(width * rng.normal(0.5, 0.1), -span * rng.uniform(1.3, 2.2)), span, rng)
    paint_clutter(canvas)
    paint_person(canvas)
    return photograph(canvas.pixels, log_uniform(rng, 0.4, 1), rng, clear=False)


def _beside_a_rodents_eye(rng: np.random.Generator) -> Array:
    side, rodent = 128, random_rodent(rng, closed=False)
    place = (
        rodent.nose * rng.uniform(0.6, 1.6) if rng.random() < 0.5 else cmath.rect(rng.uniform(3, 8), rng.normal(0, 2))
    )
    scale = cmath.rect(side * rng.uniform(0.75, 2) / (abs(place) - 1), rng.uniform(0, math.tau))
    canvas = Canvas(side, side, complex(side, side) / 2 - place * scale, scale, rng)
    return _render_rodent(canvas, rodent).image


def _background(rng: np.random.Generator, width: int, height: int) -> Array:
    canvas = Canvas(width, height, 0, 40, rng)
    if rng.random() < 0.6:
        paint_clutter(canvas)
    else:
        canvas.pixels += np.exp(rng.uniform(0, 0.3) * canvas.noise(log_uniform(rng, 0.03, 1.5)))
    light_unevenly(canvas)
    return photograph(canvas.pixels, log_uniform(rng, 0.4, 3), rng, clear=False)


def _render(
    canvas: Canvas, pose: Pose, style: Style, clear: bool, glasses: float = 0.2, relief: float = 0.15, blur: float = 1.1
) -> Example:
    """`glasses` and `relief` are the chances of each. Even a small pupil may be blurred by `blur` pixels."""
    rng = canvas.rng
    skin = rng.uniform(0.35, 0.8)
    ellipse, visible = paint_eye(canvas, pose, style, skin)
    if not clear and rng.random() < relief:
        paint_relief(canvas, pose.lids)
    dazzled, white = False, None
    if not clear and rng.random() < glasses:
        hidden = paint_glasses(canvas)
        if rng.random() < 0.35:  # The camera exposes for the lamp in the lens, and the face is dim.
            white = skin * log_uniform(rng, 1.5, 5)
            hidden = np.maximum(hidden, paint_lamp(canvas, white))
        dazzled = (visible * hidden).sum() > 0.8 * visible.sum()
    light_unevenly(canvas)
    blur = log_uniform(rng, 0.35, max(blur, min(2.5, ellipse.ry * 0.22)))
    pupil = Pupil(State.HIDDEN) if dazzled else _label(pose.lids.are_closed, ellipse, visible)
    if not (clear or white) and rng.random() < 0.12:  # The skin burns out.
        white = skin * rng.uniform(0.4, 0.8)
    return Example(
        photograph(canvas.pixels, 0.7 if clear else blur, rng, clear, white), pupil, eye=canvas.ellipse(0, 1, 1, 0)
    )


def _render_rodent(canvas: Canvas, rodent: Rodent, clear: bool = False) -> Example:
    rng = canvas.rng
    ellipse, visible = paint_rodent(canvas, rodent)
    blur = 0.7 if clear else log_uniform(rng, 0.35, max(0.7, min(2.5, ellipse.ry * 0.25)))
    # Many labs expose for the iris, and let the fur burn out.
    white = 1.2 if clear else float(np.clip(log_uniform(rng, 0.5, 2.2), 1.4 * rodent.iris, 8 * rodent.iris))
    if not clear and rodent.glow > 3 and rng.random() < 0.25:  # Or for the glow, and all else is nearly black.
        white = rodent.iris * rodent.glow * rng.uniform(0.5, 1)
    if not clear and rodent.glow > 1 and rodent.pupil_radius < 0.22 and rng.random() < 0.6:
        white = max(white, 1.3 * rodent.iris * rodent.glow)  # Burnt out, it could not be told from a glint.
    image = photograph(canvas.pixels, blur, rng, clear, white)
    return Example(image, _label(rodent.is_closed, ellipse, visible), eye=canvas.ellipse(0, 1, 1, 0))


def _label(is_closed: bool, ellipse: Ellipse, visible: Array) -> Pupil:
    if is_closed:
        return Pupil(State.CLOSED)
    if visible.sum() < _LEAST_VISIBLE * math.pi * ellipse.rx * ellipse.ry:
        return Pupil(State.HIDDEN)
    return Pupil(State.OPEN, ellipse.centre, ellipse, _visible_outline(ellipse, visible))


def _visible_outline(ellipse: Ellipse, visible: Array) -> Polygon | None:
    reach = max(ellipse.rx, ellipse.ry) + 2
    left, top = max(0, int(ellipse.cx - reach)), max(0, int(ellipse.cy - reach))
    near = visible[top : int(ellipse.cy + reach) + 1, left : int(ellipse.cx + reach) + 1]
    outline = trace(cv2.resize(near, None, fx=_ZOOM, fy=_ZOOM) > 0.5)
    if outline is None:
        return None
    points = cv2.approxPolyDP(outline.points.astype(np.float32), 0.7, True)[:, 0].astype(float)
    return Polygon.from_numbers((points + 0.5) / _ZOOM - 0.5 + (left, top)) if len(points) >= 3 else None
