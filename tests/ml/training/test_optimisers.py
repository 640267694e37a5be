import pytest
import torch

from ml.config import OptimizerConfig
from ml.training.optimisers import make_optimiser


@pytest.mark.parametrize(
    ("name", "reference", "betas"),
    [("adam", torch.optim.Adam, (0.9, 0.999)), ("adamw", torch.optim.AdamW, (0.9, 0.98))],
)
def test_adam_steps_as_torchs_own_does(name, reference, betas):
    ours, theirs = torch.ones(3, 4), torch.ones(3, 4)
    optimisers = [
        make_optimiser([ours], OptimizerConfig(0.1, optimiser=name, weight_decay=0.3)),
        reference([theirs], 0.1, betas, weight_decay=0.3),
    ]
    scaler = torch.amp.GradScaler("cpu", init_scale=1.0)
    scaler.scale(torch.ones(()))
    for gradient in torch.randn(5, 3, 4, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            scaler.step(optimiser)
        scaler.update()
    assert torch.allclose(ours, theirs, atol=1e-6) and not torch.allclose(ours, torch.ones(3, 4))
