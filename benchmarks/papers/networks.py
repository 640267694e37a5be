"""ResDenseDilateNet's table 1: the same steps, frames and mask loss for it and for four other networks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from benchmarks.papers.baselines import BASELINES
from benchmarks.papers.mask_experiments import MASK_ALONE, Evaluation, ExperimentData, evaluate, train_network
from benchmarks.papers.study import print_table, run_all, study_arguments, with_interval
from ml.models.resdensedilate.network import ResDenseDilateNet
from ml.models.resdensedilate.train import MaskLearner

_RECIPE = replace(MASK_ALONE.recipe, learning_rate=1e-3, batch_size=16)


def main() -> None:
    options = study_arguments(__doc__, steps=200).parse_args()
    data = ExperimentData.real(options.data)
    networks = BASELINES | {"ResDenseDilateNet": ResDenseDilateNet}
    evaluations = run_all(
        {name: partial(_experiment, build, data, options.steps) for name, build in networks.items()}, options
    )
    groups = [group for group, _ in data.test_set]
    print_table(
        f"{options.steps} steps of {_RECIPE.batch_size} images, {len(groups)} test frames",
        ["", "Parameters", "Pupil's IoU", "Against ResDenseDilateNet", "mIoU", "MAE", "Error (%)"],
        (
            [
                name,
                f"{evaluation.parameters / 1e6:.2f}M",
                with_interval(evaluation.iou, groups, 3),
                with_interval(evaluation.iou - evaluations["ResDenseDilateNet"].iou, groups, 3),
                f"{evaluation.mean_iou.mean():.3f}",
                f"{evaluation.absolute_error.mean():.4f}",
                with_interval(evaluation.errors[evaluation.read_out], groups),
            ]
            for name, evaluation in evaluations.items()
        ),
    )


def _experiment(build: Callable[[], nn.Module], data: ExperimentData, steps: int) -> Evaluation:
    torch.manual_seed(0)
    return evaluate(train_network(MaskLearner(MASK_ALONE, build()), data, _RECIPE, steps), data)


if __name__ == "__main__":
    main()
