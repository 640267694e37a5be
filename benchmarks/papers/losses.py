"""ResDenseDilateNet's table 2 and figure 7: the losses and the ablation, on real and on rendered pupils.

Every row learns from the mask alone for `--steps`, and then with its own loss for half as many again. Rows with the
same network share the first part, so they differ by their loss and by nothing else.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import nn

from benchmarks.papers.box_losses import BOX_LOSSES
from benchmarks.papers.mask_experiments import (
    MASK_ALONE,
    READ_OUTS,
    BoxLearner,
    Evaluation,
    ExperimentData,
    evaluate,
    train_network,
)
from benchmarks.papers.study import print_table, run_all, study_arguments, with_interval
from ml.models.resdensedilate.network import ResDenseDilateNet
from ml.models.resdensedilate.train import MaskLearner

_LEARNERS: dict[str, Callable[[], MaskLearner]] = {
    "mask alone": partial(MaskLearner, MASK_ALONE),
    "centring": partial(MaskLearner, replace(MASK_ALONE, centring_from=0)),
    **{name: partial(BoxLearner, loss) for name, loss in BOX_LOSSES.items()},
}
_ROWS = [("ResNet", "mask alone"), ("ResNet", "centring"), *(("ResNet and DDCM", loss) for loss in _LEARNERS)]


def main() -> None:
    options = study_arguments(__doc__, steps=400).parse_args()
    for name, data in (("rendered", ExperimentData.rendered()), ("nir-22k", ExperimentData.real(options.data))):
        starts = run_all({f"{name} {net}": partial(_start, net, data, options.steps) for net, _ in _ROWS}, options)
        runs = {
            f"{name} {net}, {loss}": partial(_resume, starts[f"{name} {net}"], loss, data, options.steps // 2)
            for net, loss in _ROWS
        }
        evaluations = {run.removeprefix(f"{name} "): evaluation for run, evaluation in run_all(runs, options).items()}
        _report(name, evaluations, [group for group, _ in data.test_set])


def _start(network: str, data: ExperimentData, steps: int) -> nn.Module:
    torch.manual_seed(0)
    return train_network(MaskLearner(MASK_ALONE, ResDenseDilateNet("DDCM" in network)), data, MASK_ALONE.recipe, steps)


def _resume(network: nn.Module, loss: str, data: ExperimentData, steps: int) -> Evaluation:
    learner = _LEARNERS[loss]()
    learner.network = network
    recipe = replace(MASK_ALONE.recipe, learning_rate=MASK_ALONE.recipe.learning_rate / 2)
    return evaluate(train_network(learner, data, recipe, steps, seed=1), data)


def _report(name: str, evaluations: dict[str, Evaluation], groups: list[str]) -> None:
    errors = {row: evaluation.errors[evaluation.read_out] for row, evaluation in evaluations.items()}
    print_table(
        f"{name}: relative positioning error (%), {len(groups)} frames",
        ["", "Centre by", "Mean", "Against the full network, mask alone", "Median", "IoU", *READ_OUTS],
        (
            [
                row,
                evaluation.read_out,
                with_interval(errors[row], groups, 2),
                with_interval(errors[row] - errors["ResNet and DDCM, mask alone"], groups, 2),
                f"{np.median(errors[row]):.2f}",
                f"{evaluation.iou.mean():.3f}",
                *(f"{values.mean():.2f}" for values in evaluation.errors.values()),
            ]
            for row, evaluation in evaluations.items()
        ),
    )
    print_table(
        f"{name}: the mean of each group",
        ["Group", *_LEARNERS],
        (
            [
                group,
                *(f"{errors[f'ResNet and DDCM, {loss}'][np.array(groups) == group].mean():.2f}" for loss in _LEARNERS),
            ]
            for group in sorted(set(groups))
        ),
    )


if __name__ == "__main__":
    main()
