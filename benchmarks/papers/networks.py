"""ResDenseDilateNet's table 1: the same steps, frames and mask loss for it and for four other networks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from benchmarks.papers.mask_trials import MASK_ALONE, Data, Outcome, examine, teach
from benchmarks.papers.rivals import RIVALS
from benchmarks.papers.study import print_table, run_all, study_arguments, with_interval
from ml.models.resdensedilate.learner import MaskLearner
from ml.models.resdensedilate.network import ResDenseDilateNet

_RECIPE = replace(MASK_ALONE.recipe, learning_rate=1e-3, batch_size=16)


def main() -> None:
    options = study_arguments(__doc__, steps=200).parse_args()
    data = Data.real(options.data)
    networks = RIVALS | {"ResDenseDilateNet": ResDenseDilateNet}
    outcomes = run_all({name: partial(_trial, build, data, options.steps) for name, build in networks.items()}, options)
    groups = [group for group, _ in data.tested]
    print_table(
        f"{options.steps} steps of {_RECIPE.batch_size} images, {len(groups)} test frames",
        ["", "Parameters", "Pupil's IoU", "Against ResDenseDilateNet", "mIoU", "MAE", "Error (%)"],
        (
            [
                name,
                f"{outcome.parameters / 1e6:.2f}M",
                with_interval(outcome.iou, groups, 3),
                with_interval(outcome.iou - outcomes["ResDenseDilateNet"].iou, groups, 3),
                f"{outcome.mean_iou.mean():.3f}",
                f"{outcome.absolute_error.mean():.4f}",
                with_interval(outcome.errors[outcome.read_out], groups),
            ]
            for name, outcome in outcomes.items()
        ),
    )


def _trial(build: Callable[[], nn.Module], data: Data, steps: int) -> Outcome:
    torch.manual_seed(0)
    return examine(teach(MaskLearner(MASK_ALONE, build()), data, _RECIPE, steps), data)


if __name__ == "__main__":
    main()
