"""A trained module on disk: weights to train on from or run on a GPU, and ONNX to run without torch."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import nn

from ml.inference.model_folder import STORED_NAMES, ModelFolder, Network

Module = TypeVar("Module", bound=nn.Module)


def restore(module: Module, folder: Path) -> Module:
    weights = load_file(ModelFolder(folder).weights)
    module.load_state_dict({key: weights[_stored_key(key)] for key in module.state_dict()})
    return module.eval()


def store(module: nn.Module, folder: Path, networks: Mapping[Network, tuple[int, int]], any_size: bool = False) -> None:
    """Save the module. `networks` names its submodules that predict, each with its input's rows and columns."""
    folder.mkdir(parents=True, exist_ok=True)
    files = ModelFolder(folder)
    weights = {_stored_key(key): w.half() if w.ndim > 1 else w for key, w in module.state_dict().items()}
    files.weights.write_bytes(serialise({key: w.contiguous() for key, w in weights.items()}))
    restore(module, folder)  # so that both files hold the same, rounded, weights
    axes = {"pixels": {0: "batch", 2: "rows", 3: "columns"} if any_size else {0: "batch"}}
    for name, shape in networks.items():
        network, file = module.get_submodule(name), files.onnx(name)
        pixels = torch.rand(2, 1, *shape)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            warnings.filterwarnings("ignore", "Converting a tensor to a Python")  # Only the batch's size will vary.
            # The tracing exporter takes a fraction of a second; its successor, ten.
            torch.onnx.export(network, (pixels,), file, input_names=["pixels"], dynamic_axes=axes, dynamo=False)


def _stored_key(key: str) -> str:
    network, dot, rest = key.partition(".")
    return STORED_NAMES.get(network, network) + dot + rest
