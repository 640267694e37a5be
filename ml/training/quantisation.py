"""Turns a stored network's convolutions into 8-bit integers, in which they run about twice as fast."""

import logging
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from ml.inference.model_folder import ModelFolder, Network
from ml.pupil import Array

_QUANTISED = ("Conv", "Relu", "Add", "Resize")


def quantise(folder: Path, network: Network, pixels: Array) -> None:
    """Replace the network's file. Each layer's integers span the range that it takes on these inputs."""
    file = ModelFolder(folder).onnx(network)
    graph = onnx.load(file).graph
    # What comes before the first convolution standardises the input, and what comes after the last reads positions.
    convolutions = [index for index, node in enumerate(graph.node) if node.op_type == "Conv"]
    body = graph.node[convolutions[0] : convolutions[-1] + 2]
    nodes = [node.name for node in body if node.op_type in _QUANTISED and "numbers" not in node.name]
    logging.disable(logging.WARNING)  # It advises an optimisation that the export has made already.
    try:
        # Weights of seven bits, since processors without VNNI overflow with eight.
        settings = {"activation_type": QuantType.QUInt8, "per_channel": True, "reduce_range": True}
        quantize_static(file, file, _Inputs(pixels), nodes_to_quantize=nodes, **settings)
    finally:
        logging.disable(logging.NOTSET)


class _Inputs(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, pixels: Array) -> None:
        self._batches = iter([{"pixels": pixels}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)
