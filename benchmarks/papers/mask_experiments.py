"""One experiment with a network that gives masks: its data, its training, and equation 9 on every test frame."""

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
from ml.models.resdensedilate.loss import contours
from ml.models.resdensedilate.predictor import Mask, MaskPredictor
from ml.models.resdensedilate.settings import PRESETS
from ml.models.resdensedilate.train import Batch, MaskLearner
from ml.pupil import Array, Example, Eye, Kind, Point
from ml.synthetic.eyes import covered_eye
from ml.training.layers import to_tensor
from ml.training.loop import fit

MASK_ALONE = replace(PRESETS["default"], centring_from=math.inf)
GROUPS = 12
_FRAMES_PER_GROUP = 150  # at most
_RENDERED_FRAMES = 4000
_MOST_COVERED = 0.6
_CHOOSING_FRAMES = 200  # of the training set, on which the read-out is chosen
READ_OUTS: dict[str, Callable[[Array], Point]] = {
    **{str(estimator): estimator.centre for estimator in Estimator},
    "box": lambda outline: Point(*(outline.min(axis=0) + outline.max(axis=0)) / 2),
}


@dataclass(frozen=True)
class ExperimentData:
    train_set: list[Example]
    test_set: list[tuple[str, Example]]  # with the group of each

    @classmethod
    def real(cls, folder: Path) -> Self:
        """Split real frames. nir-22k has eleven unseen subjects with masks; the other cameras are the twelfth group."""
        frames = [f for f in frames_of(folder / "nir-22k.zip") if Eye.ONLY in f.pupils]
        unseen = unseen_subjects(frame.subject for frame in frames)
        masked = [(f.subject, Example(f.image, f.pupils[Eye.ONLY])) for f in frames if f.pupils[Eye.ONLY].contour]
        groups = {name: [e for subject, e in masked if subject == name] for name in sorted(unseen)}
        others = frames_of(folder / "other-cameras.zip")
        groups["other-cameras"] = [Example(frame.image, frame.pupils[Eye.ONLY]) for frame in others]
        test_set = [
            (name, example)
            for name, group in groups.items()
            for example in group[:: len(group) // _FRAMES_PER_GROUP + 1]
            if example.pupil.extent()
        ]
        return cls([example for subject, example in masked if subject not in unseen], test_set)

    @classmethod
    def rendered(cls) -> Self:
        """Render frames. Every eye is another subject."""
        eyes = covered_eyes(range(_RENDERED_FRAMES + GROUPS * _FRAMES_PER_GROUP))
        count = GROUPS * _FRAMES_PER_GROUP
        return cls(eyes[count:], [(f"{i % GROUPS + 1:02}", example) for i, example in enumerate(eyes[:count])])


@dataclass(frozen=True)
class Evaluation:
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

    def centring_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        images, points = contours(logits)
        boxes = []
        for example, window in zip(batch.examples, batch.windows, strict=True):
            whole = example.pupil.ellipse.outline() if example.pupil.ellipse else example.pupil.outline()
            cells = to_cells(window.from_frame(np.asarray(whole)), self.settings.pixels)
            boxes.append([*cells.min(axis=0), *cells.max(axis=0)])
        found = torch.cat([torch.view_as_real(points).amin(1), torch.view_as_real(points).amax(1)], 1)
        return self.loss(found, to_tensor(np.array(boxes), self)[images]).sum() / len(logits)


def covered_share(example: Example) -> float:
    whole, contour = example.pupil.ellipse, example.pupil.contour
    if whole and contour and (visible := contour.circle()):
        return max(0, 1 - (visible.diameter / whole.diameter) ** 2)
    return 1


def covered_eyes(seeds: range, wobble: float = 0.04) -> list[Example]:
    return [eye for seed in seeds if covered_share(eye := covered_eye(seed, wobble)) <= _MOST_COVERED]


def train_network(
    learner: MaskLearner, data: ExperimentData, recipe: OptimizerConfig, steps: int, seed: int = 0
) -> nn.Module:
    fit(learner, data.train_set, recipe, TrainConfig(Kind.EYE, steps, seed))
    return learner.network


def evaluate(network: nn.Module, data: ExperimentData) -> Evaluation:
    model = MaskPredictor(torch_runner(network), MASK_ALONE)
    known = data.train_set[:: len(data.train_set) // _CHOOSING_FRAMES + 1]
    test_set = [example for _, example in data.test_set]
    on_known = _errors(known, model.masks([example.image for example in known]))
    masks = model.masks([example.image for example in test_set])
    return Evaluation(
        sum(weight.numel() for weight in network.parameters()),
        _errors(test_set, masks),
        min(on_known, key=lambda name: on_known[name].mean()),
        *np.array(list(map(_overlaps, test_set, masks))).T,
    )


def _errors(examples: Sequence[Example], masks: Sequence[Mask]) -> dict[str, Array]:
    """Measure the errors, capped at one diameter as in the product. That is the whole pupil's, where it is known."""
    errors = {name: np.full(len(masks), 100.0) for name in READ_OUTS}
    for i, (example, mask) in enumerate(zip(examples, masks, strict=True)):
        if (found := mask.contour) and (extent := example.pupil.extent()) and (centre := example.pupil.place()):
            for name, read in READ_OUTS.items():
                errors[name][i] = min(100, 100 * math.dist(read(found.points), centre) / extent.diameter)
    return errors


def _overlaps(example: Example, mask: Mask) -> tuple[float, float, float]:
    pixels = np.indices(example.image.shape)[::-1].transpose(1, 2, 0)
    cells = to_cells(mask.window.from_frame(pixels), len(mask.logits)).astype(np.float32)
    chances = cv2.remap(0.5 + 0.5 * np.tanh(mask.logits / 2), cells, None, cv2.INTER_LINEAR)
    truth = np.isin((pixels[..., 1] << 32) + pixels[..., 0], enclosed_pixels(np.asarray(example.pupil.outline())))
    found = chances > 0.5
    pupil, background = ((a & b).sum() / max(1, (a | b).sum()) for a, b in ((found, truth), (~found, ~truth)))
    return pupil, (pupil + background) / 2, np.abs(chances - truth).mean()
