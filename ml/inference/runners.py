"""Runs a saved network: through ONNX Runtime on a CPU, through torch on a GPU."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime

from ml.inference.model_folder import ModelFolder, Network
from ml.pupil import Array

if TYPE_CHECKING:
    from torch import nn

Runner = Callable[[Array], list[Array]]
OpenRunner = Callable[[Network], Runner]  # for the networks of one model


def onnx_runner(folder: Path, network: Network) -> Runner:
    options = onnxruntime.SessionOptions()
    # Callers run a batch per thread, which also spreads decoding and fitting over the cores.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(ModelFolder(folder).onnx(network), options, ["CPUExecutionProvider"])
    return lambda pixels: list(session.run(None, {"pixels": pixels}))


def torch_runner(module: "nn.Module") -> Runner:
    import torch

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    module.to(device).eval()

    @torch.inference_mode()
    def run(pixels: Array) -> list[Array]:
        outputs = module(torch.from_numpy(pixels).to(device))
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    return run


@cache
def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # Spares a machine without a driver the seconds that importing torch takes.
        return False
    import torch

    return torch.cuda.is_available()
