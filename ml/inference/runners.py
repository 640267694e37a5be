"""Runs a saved network: through ONNX Runtime on a CPU, through torch on a GPU."""

import shutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime

from ml.pupil import Kind
from ml.shapes import Array

if TYPE_CHECKING:
    from torch import nn

Runner = Callable[[Array], list[Array]]


def choose_runner(folder: Path, network: str, kind: Kind, gpu: bool, package: str) -> Runner:
    """`package` is the model's, whose `train.load` is imported only for a GPU."""
    if gpu and has_gpu():
        return torch_runner(import_module(f"{package}.train").load(folder, kind).get_submodule(network))
    return onnx_runner(folder, network)


def onnx_runner(folder: Path, network: str) -> Runner:
    options = onnxruntime.SessionOptions()
    # Callers run a batch per thread, which also spreads decoding and fitting over the cores.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / f"{network}.onnx", options, ["CPUExecutionProvider"])
    return lambda pixels: list(session.run(None, {"pixels": pixels}))


def torch_runner(module: "nn.Module") -> Runner:
    import torch

    device = torch.device("cuda" if has_gpu() else "cpu")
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
