"""Runs a network of the `fast` model: through ONNX Runtime on a CPU, through torch on a GPU."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

import onnxruntime

from ml.pupil import Array

Runner = Callable[[Array], list[Array]]


def onnx_runner(folder: Path, network: str) -> Runner:
    options = onnxruntime.SessionOptions()
    # Callers run a batch per thread, which also spreads decoding and fitting over the cores.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / f"{network}.onnx", options, ["CPUExecutionProvider"])
    return lambda pixels: list(session.run(None, {"pixels": pixels}))


def torch_runner(folder: Path, network: str) -> Runner:
    import torch

    from ml.fast.train import load
    from ml.training import best_device

    device = best_device()
    module = load(folder).get_submodule(network).to(device)

    @torch.inference_mode()
    def run(pixels: Array) -> list[Array]:
        return [output.cpu().numpy() for output in module(torch.from_numpy(pixels).to(device))]

    return run


@cache
def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # Spares a machine without a driver the seconds that importing torch takes.
        return False
    import torch

    return torch.cuda.is_available()
