"""A trained module on disk: weights to train on from or run on a GPU, and ONNX to run without torch."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import nn

WEIGHTS_FILE = "weights.safetensors"
Module = TypeVar("Module", bound=nn.Module)


def restore(module: Module, folder: Path) -> Module:
    weights = load_file(folder / WEIGHTS_FILE)  # A face model of version 0.1 also holds a locator.
    module.load_state_dict({name: weights[name] for name in module.state_dict()})
    return module.eval()


def store(module: nn.Module, folder: Path, networks: Mapping[str, tuple[int, int]], any_size: bool = False) -> None:
    """`networks` names the module's parts that predict, each with its input's rows and columns."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: w.half() if w.ndim > 1 else w for name, w in module.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(serialise({name: w.contiguous() for name, w in weights.items()}))
    restore(module, folder)  # so that both files hold the same, rounded, weights
    for name, shape in networks.items():
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            warnings.filterwarnings("ignore", "Converting a tensor to a Python")  # Only the batch's size will vary.
            # The tracing exporter takes a fraction of a second; its successor, ten.
            torch.onnx.export(
                module.get_submodule(name),
                (torch.rand(2, 1, *shape),),
                folder / f"{name}.onnx",
                input_names=["pixels"],
                dynamic_axes={"pixels": {0: "batch", **({2: "rows", 3: "columns"} if any_size else {})}},
                dynamo=False,
            )
