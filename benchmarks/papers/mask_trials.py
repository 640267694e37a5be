"""One trial of a network that gives masks: its data, its training, and equation 9 on every test frame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.papers.study import frames_of
from benchmarks.truth import unseen_subjects
from ml.config import OptimizerConfig, TrainConfig
from ml.geometry.centres import Estimator
from ml.geometry.masks import enclosed_pixels
from ml.geometry.window import to_cells
from ml.inference.runners import torch_runner
from ml.models.resdensedilate.learner import Batch, MaskLearner
from ml.models.resdensedilate.loss import contours
from ml.models.resdensedilate.predictor import Mask, MaskPredictor
from ml.models.resdensedilate.settings import PRESETS
from ml.pupil import Example, Eye, Kind
from ml.shapes import Array, Point
from ml.synthetic.eyes import covered_eye
from ml.training.layers import floats
from ml.training.loop import fit

MASK_ALONE = replace(PRESETS["default"], centring_from=math.inf)
GROUPS = 12
_FRAMES_PER_GROUP = 150  # at most
_RENDERED_FRAMES = 4000
_MOST_COVERED = 0.6
READ_OUTS: dict[str, Callable[[Array], Point]] = {
    **{str(estimator): estimator.centre for estimator in Estimator},
    "box": lambda outline: Point(*(outline.min(axis=0) + outline.max(axis=0)) / 2),
}


@dataclass(frozen=True)
class Data:
    taught: list[Example]
    tested: list[tuple[str, Example]]  # with the group of each

    @classmethod
    def real(cls, folder: Path) -> Self:
        """nir-22k has eleven unseen subjects with masks; the frames of the other cameras are the twelfth group."""
        frames = [f for f in frames_of(folder / "nir-22k.zip") if Eye.ONLY in f.pupils]
        unseen = unseen_subjects(frame.subject for frame in frames)
        masked = [(f.subject, Example(f.image, f.pupils[Eye.ONLY])) for f in frames if f.pupils[Eye.ONLY].contour]
        groups = {name: [e for subject, e in masked if subject == name] for name in sorted(unseen)}
        groups["other-cameras"] = [
            Example(f.image, f.pupils[Eye.ONLY]) for f in frames_of(folder / "other-cameras.zip")
        ]
        tested = [(name, e) for name, all_ in groups.items() for e in all_[:: len(all_) // _FRAMES_PER_GROUP + 1]]
        return cls([e for subject, e in masked if subject not in unseen], [t for t in tested if t[1].pupil.extent()])

    @classmethod
    def rendered(cls) -> Self:
        """Every rendered eye is another subject."""
        eyes = covered_eyes(range(_RENDERED_FRAMES + GROUPS * _FRAMES_PER_GROUP))
        count = GROUPS * _FRAMES_PER_GROUP
        return cls(eyes[count:], [(f"{i % GROUPS + 1:02}", example) for i, example in enumerate(eyes[:count])])


@dataclass(frozen=True)
class Outcome:
    """Each array has a value for each test frame."""

    parameters: int
    errors: dict[str, Array]  # relative positioning error in percent, by read-out
    read_out: str  # the best on training frames
    iou: Array
    mean_iou: Array  # over both classes, pupil and background
    absolute_error: Array


class BoxLearner(MaskLearner):
    """Has a loss between the contour's box and the whole pupil's in place of the Contour Centering Loss."""

    def __init__(self, loss: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(replace(MASK_ALONE, centring_from=0))
        self.loss = loss

    def placing_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        images, points = contours(logits)
        boxes = []
        for example, window in zip(batch.examples, batch.windows, strict=True):
            whole = example.pupil.ellipse.outline() if example.pupil.ellipse else example.pupil.outline()
            cells = to_cells(window.from_frame(np.asarray(whole)), self.settings.pixels)
            boxes.append([*cells.min(axis=0), *cells.max(axis=0)])
        found = torch.cat([torch.view_as_real(points).amin(1), torch.view_as_real(points).amax(1)], 1)
        return self.loss(found, floats(np.array(boxes), self)[images]).sum() / len(logits)


def covered_share(example: Example) -> float:
    whole, seen = example.pupil.ellipse, example.pupil.contour and example.pupil.contour.circle()
    return max(0, 1 - seen.rx**2 / (whole.rx * whole.ry)) if whole and seen else 1


def covered_eyes(seeds: range, wobble: float = 0.04) -> list[Example]:
    return [eye for seed in seeds if covered_share(eye := covered_eye(seed, wobble)) <= _MOST_COVERED]


def teach(learner: MaskLearner, data: Data, recipe: OptimizerConfig, steps: int, seed: int = 0) -> nn.Module:
    fit(learner, data.taught, recipe, TrainConfig(Kind.EYE, steps, seed))
    return learner.network


def examine(network: nn.Module, data: Data) -> Outcome:
    model = MaskPredictor(torch_runner(network), MASK_ALONE)
    known, tested = data.taught[:: len(data.taught) // 200 + 1], [example for _, example in data.tested]
    on_known = _errors(known, model.masks([example.image for example in known]))
    masks = model.masks([example.image for example in tested])
    return Outcome(
        sum(weight.numel() for weight in network.parameters()),
        _errors(tested, masks),
        min(on_known, key=lambda name: on_known[name].mean()),
        *np.array(list(map(_overlaps, tested, masks))).T,
    )


def _errors(examples: Sequence[Example], masks: Sequence[Mask]) -> dict[str, Array]:
    """Capped at one diameter, as in the product's scores. The diameter is the whole pupil's, where that is known."""
    errors = {name: np.full(len(masks), 100.0) for name in READ_OUTS}
    for i, (example, mask) in enumerate(zip(examples, masks, strict=True)):
        if (found := mask.contour) and (extent := example.pupil.extent()) and (centre := example.pupil.place()):
            for name, read in READ_OUTS.items():
                errors[name][i] = min(
                    100, 50 * math.dist(read(found.points), centre) / math.sqrt(extent.rx * extent.ry)
                )
    return errors


def _overlaps(example: Example, mask: Mask) -> tuple[float, float, float]:
    pixels = np.indices(example.image.shape)[::-1].transpose(1, 2, 0)
    cells = to_cells(mask.window.from_frame(pixels), len(mask.logits)).astype(np.float32)
    chances = cv2.remap(0.5 + 0.5 * np.tanh(mask.logits / 2), cells, None, cv2.INTER_LINEAR)
    truth = np.isin((pixels[..., 1] << 32) + pixels[..., 0], enclosed_pixels(np.asarray(example.pupil.outline())))
    found = chances > 0.5
    pupil, background = ((a & b).sum() / max(1, (a | b).sum()) for a, b in ((found, truth), (~found, ~truth)))
    return pupil, (pupil + background) / 2, np.abs(chances - truth).mean()
